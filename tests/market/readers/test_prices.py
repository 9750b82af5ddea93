"""Prices at or below zero: which are real, and which only mark a missing one."""

import pandas as pd
import pytest

from foxhunt_rt import InputError, load_bars
from support.portfolios import wandering

PRICES = ["open", "high", "low", "close"]
FRAME = wandering(0)[:30]


def with_row(*prices):
    frame = FRAME.copy()
    frame.iloc[9, :4] = prices
    return frame


@pytest.mark.parametrize(
    "prices", [(18, 19, -40.3, -37.6), (-37.6,) * 4, (9, 9, -5, 0), (0.5, 1, -2.5, -1)]
)
def test_a_real_price_below_zero_is_kept_and_warned_of(prices):
    bars = load_bars(with_row(*prices))
    assert tuple(bars.to_frame()[PRICES].iloc[9]) == prices
    assert any("price of zero or below: 1," in warning for warning in bars.warnings)
    assert load_bars(bars, bar="1w").low.min() == prices[2]


@pytest.mark.parametrize(
    "prices", [(0,) * 4, (-1,) * 4, (-999,) * 4, (100, 101, 0, 100), (100, 101, 99, -100.5)]
)
def test_a_mark_for_a_missing_price_or_a_wrong_sign_is_refused(prices):
    with pytest.raises(InputError, match=r"row 9.* is not a positive price"):
        load_bars(with_row(*prices))


def test_trades_and_quotes_pass_through_zero():
    time, price = pd.date_range("2020-04-20", periods=4, freq="30s", tz="UTC"), [0.5, 0, -1, -2.5]
    trades = pd.DataFrame({"time": time, "price": price, "size": 1})
    assert load_bars(trades, bar="1m").close.tolist() == [0, -2.5]
    quotes = pd.DataFrame({"time": time, "bid": price}).eval("bid = bid - 0.25\nask = bid + 0.5")
    assert load_bars(quotes, bar="1m").close.tolist() == [0, -2.5]


def test_a_rolls_gap_is_taken_from_a_close_below_zero():
    old, new = with_row(18, 19, -40.5, -37.5)[:11], FRAME.assign(volume=1.0)
    old.iloc[9, 4] = 0.5  # so that the next day is the new contract's
    bars = load_bars(
        pd.concat({"CLK0": old, "CLM0": new}, names=["symbol"]).reset_index(), symbol="CL"
    )
    assert bars.adjustment[10] == new["close"].iloc[9] + 37.5
