"""Dividends and splits, however a table states them, against sums worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.market.bars import PRICES
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.payouts import with_payouts
from market.samples import has_warning, table_of

PAID = {17: 0.62, 42: 0.8}
FREE = {"cost_bps": 0, "sizing": "units"}


def stock(split=None):
    """As traded: it opens at the last close, less any dividend. It splits on bar 30."""
    frame, cash = table_of(60), np.zeros(60)
    cash[[*PAID]] = [*PAID.values()]
    close = 50 + np.random.default_rng(0).integers(-9, 10, 60).cumsum() / 50 - cash.cumsum()
    opens = np.append(50, close[:-1]) - cash
    factor = 1 / (1 - cash / np.append(50, close[:-1]))
    frame = frame.assign(open=opens, close=close, high=opens + 1, low=opens - 1, dividend=cash)
    frame["adj_close"] = close * factor.cumprod() / factor.prod()
    if split:
        frame.loc[:29, [*PRICES, "dividend"]] *= split
        frame.loc[:29, "volume"] /= split
        frame["split"] = np.where(frame.index == 30, split, 0)
    return frame.round(dict.fromkeys(PRICES, 4)).rename(columns={"split": "split coefficient"})


def pnl(frame, target, **settings):
    targets = pd.Series(target, frame["time"][:1])
    return foxhunt_rt.simulate(targets, frame, **FREE | settings).bars["pnl"].sum()


PRICE_GAIN = stock()["close"].iloc[-1] - stock()["open"].iloc[1]


@pytest.mark.parametrize("split", [None, 4, 1.5, 0.1])
@pytest.mark.parametrize("left_out", [[], ["dividend"], ["adj_close"]])
@pytest.mark.parametrize("target", [1.0, -2.0])
def test_longs_receive_and_shorts_pay(split, left_out, target):
    frame = stock(split).drop(columns=left_out)
    assert pnl(frame, target) == pytest.approx(target * (PRICE_GAIN + 1.42))
    bars = load_bars(frame)
    assert has_warning(bars, "total returns") and not has_warning(bars, "jumps")
    np.testing.assert_array_equal(bars.close, frame["close"])


def test_they_can_be_left_out():
    assert pnl(stock(), 1.0, dividends=False) == pytest.approx(PRICE_GAIN)


def test_neither_is_a_move_to_features_or_stops():
    plain = stock().drop(columns=["dividend", "adj_close"])
    plain[[*PRICES]] = plain[[*PRICES]].mul(stock()["adj_close"] / stock()["close"], axis=0)
    seen, expected = (foxhunt_rt.features(frame) for frame in (stock(4), plain))
    pd.testing.assert_frame_equal(seen, expected, atol=1e-3)

    calm = stock(4).assign(high=lambda f: f[["open", "close"]].max(axis=1))
    calm = calm.assign(low=calm[["open", "close"]].min(axis=1))
    targets = pd.Series(1.0, calm["time"][25:26])
    rules = FREE | {"brackets": True, "horizon": 200, "stop_multiple": 3, "target_multiple": 3}
    assert len(foxhunt_rt.simulate(targets, calm, **rules).trades) == 1
    assert len(foxhunt_rt.simulate(targets, calm, dividends=False, **rules).trades) > 1


@pytest.mark.parametrize("decimals", [2, 4, 6])
def test_rounding_is_no_dividend(decimals):
    frame = stock().drop(columns="dividend").round({"adj_close": decimals})
    paid = with_payouts(load_bars(frame)).dividend
    assert np.flatnonzero(paid).tolist() == [*PAID]
    assert paid[[*PAID]] == pytest.approx([*PAID.values()], abs=1.1 * 10**-decimals)


def test_a_split_that_the_closes_have_already_is_not_applied_again():
    frame = stock().assign(**{"Stock Splits": np.where(np.arange(60) == 30, 4, 0)})
    assert pnl(frame, 1.0) == pytest.approx(PRICE_GAIN + 1.42)


@pytest.mark.parametrize("decimals", [2, 12])
def test_closes_that_are_adjusted_already_are_not_paid_twice(decimals):
    frame = stock()
    frame[[*PRICES]] = frame[[*PRICES]].mul(frame.pop("adj_close") / frame["close"], axis=0)
    frame = frame.round(dict.fromkeys(PRICES, decimals)).assign(**{"Stock Splits": 0.0})
    bars = load_bars(frame)
    assert bars.payout_factor is None and has_warning(bars, "adjusted for dividends already")
    assert load_bars(frame, columns="dividend=dividend").payout_factor is not None


@pytest.mark.parametrize("cells", [0.62, "yes"])
def test_a_dividend_column_that_holds_no_payments_is_not_used(cells):
    bars = load_bars(stock().drop(columns="adj_close").assign(dividend=cells))
    assert bars.payout_factor is None and has_warning(bars, "not used")


def test_an_adjusted_close_that_wanders_is_not_used():
    frame = stock().drop(columns="dividend")
    bars = load_bars(frame.assign(adj_close=frame["close"] - 20))
    assert bars.payout_factor is None and has_warning(bars, "do not explain")


def test_files_that_were_adjusted_on_different_days_join():
    frame = stock().drop(columns="dividend")
    older = frame[:35].assign(adj_close=lambda f: f.adj_close * f.close[34] / f.adj_close[34])
    paid = with_payouts(load_bars([older, frame[25:]])).dividend
    assert np.flatnonzero(paid).tolist() == [*PAID]


@pytest.mark.parametrize("split", [None, 4])
def test_weeks_and_filtered_days_keep_the_total_return(split):
    days = load_bars(stock(split))
    for bars in (load_bars(days, bar="1w"), load_bars(days.to_frame().drop([17, 30, 42]))):
        seen = with_payouts(bars)
        growth = np.prod(seen.close[1:] / (seen.close[:-1] + seen.adjustment[1:]))
        adjusted = stock()["adj_close"]
        assert growth == pytest.approx(adjusted[59] / adjusted[4 if len(bars) == 12 else 0])
        assert np.abs(seen.open[1:] / (seen.close[:-1] + seen.adjustment[1:]) - 1).max() < 0.01


def test_loaded_bars_and_a_table_keep_the_dividends_of_both():
    frame = stock().drop(columns="dividend")
    for parts in ([load_bars(frame[:30]), frame[30:]], [frame[:30], load_bars(frame[30:])]):
        assert np.flatnonzero(with_payouts(load_bars(parts)).dividend).tolist() == [*PAID]
    apart = [load_bars(stock(4)[:35]), load_bars(stock(4)[35:])]
    assert load_bars(apart).payout_factor[-1] == pytest.approx(
        load_bars(stock(4)).payout_factor[-1]
    )


@pytest.mark.parametrize(("split", "move"), [(1.25, 1.09), (0.5, 0.7), (1.5, 1.2)])
def test_a_split_on_a_day_of_news_counts_and_survives_reloading(split, move):
    frame = stock(split)
    frame.loc[30:, [*PRICES, "adj_close"]] *= move
    bars = load_bars(frame)
    for factor in (bars.payout_factor, load_bars(bars).payout_factor):
        assert factor[30] / factor[29] == pytest.approx(split)


def test_an_adjusted_close_settles_whether_a_small_split_is_in_the_closes():
    frame = stock().assign(**{"Stock Splits": np.where(np.arange(60) == 30, 1.05, 0)})
    frame.loc[30:, [*PRICES, "adj_close"]] *= 0.96
    assert np.flatnonzero(with_payouts(load_bars(frame)).dividend).tolist() == [*PAID]


def test_pepsi_has_its_known_total_return(market_data):
    bars = with_payouts(load_bars(market_data / "stocks_1d", symbol="PEP"))
    bars = bars[: int(bars.time.searchsorted(np.datetime64("2026-01-01")))]
    growth = np.prod(bars.close[1:] / (bars.close[:-1] + bars.adjustment[1:]))
    assert (np.count_nonzero(bars.dividend), growth) == (40, pytest.approx(1.96424, abs=2e-5))
