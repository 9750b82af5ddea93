"""Which rows are one instrument, and which are one of its contracts."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.load_targets import load_targets
from foxhunt_rt.market.load_universe import load_universe
from market.samples import assert_refused, table_of


def tickers(**levels):
    return pd.concat(table_of(30, level=at).assign(ticker=name) for name, at in levels.items())


TWINS = tickers(TPC=100, TpC=25, kPEPE=7)


@pytest.mark.parametrize(
    ("typed", "name", "level"),
    [("TPC", "TPC", 100), ("TpC", "TpC", 25), ("tpc", "TPC", 100), ("KPEPE", "kPEPE", 7)],
)
def test_a_symbol_is_its_very_spelling_or_else_the_only_one_like_it(typed, name, level):
    bars = load_bars(TWINS, symbol=typed)
    assert (bars.origin.name, len(bars), bars.close[0]) == (name, 30, level)
    assert load_universe(TWINS, symbols=[typed]).instruments[name].close[0] == level


def test_the_very_spelling_may_come_in_a_later_table():
    assert load_bars([tickers(TPC=100), tickers(TpC=25)], symbol="TpC").close[0] == 25


def test_tickers_that_differ_in_case_are_never_pooled():
    assert_refused(tickers(TPC=100, TpC=25), "several symbols: TPC, TpC")
    assert load_universe(TWINS, symbols="all").names == ["kPEPE", "TPC", "TpC"]
    with pytest.raises(InputError, match="has no tPc"):
        load_bars(TWINS, symbol="tPc")


def test_a_ticker_that_was_only_typed_in_small_letters_is_the_same():
    frame = table_of(30).assign(ticker=["aapl", "Aapl", "AAPL"] * 10)
    assert len(load_bars(frame)) == 30


def test_twins_keep_their_own_terms_signals_and_targets():
    config = Config(instruments={"TPC": {"cost_bps": 2}, "TpC": {"cost_bps": 9}})
    assert terms_of(config, ["TpC", "TPC"], "cost_bps") == [9, 2]
    own = pd.DataFrame({"time": "2023-12-01", "symbol": ["TPC", "TpC"], "carry": [1.0, 2.0]})
    universe = load_universe(TWINS, symbols="TPC,TpC", signals=own)
    assert [bars.signals["carry"][0] for bars in universe.instruments.values()] == [1, 2]
    wide = pd.DataFrame({"TPC": 1.0, "TpC": -1.0}, table_of(30)["time"])
    assert load_targets(wide).for_each(universe)[0].tolist() == [1] * 30 + [-1] * 30


def stitched(first, second, title="contract"):
    old, new = table_of(20), table_of(40, level=110)[20:]
    return pd.concat([old.assign(**{title: first}), new.assign(**{title: second})])


@pytest.mark.parametrize(
    ("months", "title", "symbol"),
    [
        ((202403, 202406), "contract", None),
        (("2024-03", "2024-06"), "Contract Month", None),
        (("Mar 24", "Jun 24"), "delivery_month", "ES"),
        (("28-Mar-2024", "27-Jun-2024"), "Expiry", "NIFTY"),
        (("03/15/2024", "06/21/2024"), "expiration", None),
        (("2024H", "2024M"), "contract", None),
        ((2403, 2406), "expiry", "IF"),
        (("ESH4", "ESM4"), "contract", "ES"),
    ],
)
@pytest.mark.parametrize("symbols", [None, "all"])
def test_a_change_of_contract_month_is_a_roll(months, title, symbol, symbols):
    frame = stitched(*months, title).assign(**({"symbol": symbol} if symbol else {}))
    (bars,) = load_universe(frame, symbols=symbols).instruments.values()
    assert len(bars) == 40
    assert np.flatnonzero(bars.adjustment).tolist() == [20]
    assert bars.adjustment[20] == frame["open"].iloc[20] - frame["close"].iloc[19]


def test_a_blank_contract_month_is_refused_rather_than_losing_the_rolls():
    frame = stitched("Mar 24", "Jun 24", "expiry")
    frame.loc[5, "expiry"] = None
    assert_refused(frame, "row 5: expiry", "no contract")


def test_a_share_beside_futures_has_no_expiry():
    both = [
        stitched("Mar 24", "Jun 24", "expiry").assign(symbol="CL"),
        table_of(9).assign(symbol="SPY"),
    ]
    crude, share = load_universe(pd.concat(both), symbols="all").instruments.values()
    assert (np.count_nonzero(crude.adjustment), share.origin.symbols[0][1]) == (1, "SPY")


def test_one_contract_month_can_still_be_picked():
    assert load_bars(stitched(202403, 202406), symbol=202406).close.min() == 110


def test_tickers_that_look_like_months_and_days_to_expiry_are_no_contracts():
    assert_refused(stitched(200011, 200012, "ticker"), "several symbols")
    assert not load_bars(table_of(30).assign(expiry=range(30, 0, -1))).adjustment.any()


@pytest.mark.parametrize("bad", [-999.0, 0.0, np.nan])
def test_a_bad_price_counts_only_in_a_contract_that_is_used(bad):
    front = table_of(10, level=20).assign(symbol="CLM0", volume=900.0)
    dying = table_of(10, level=18).assign(symbol="CLK0")
    dying.loc[4, ["low", "close"]] = bad
    both = pd.concat([front, dying])
    np.testing.assert_array_equal(load_bars(both, symbol="CL").close, front["close"])
    assert_refused(both, ": close", symbol="CLK0")
