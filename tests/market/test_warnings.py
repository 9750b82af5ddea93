"""Data that loads, but only with a warning."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.bars import PRICES
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.synthetic import planted_market
from market.samples import table_of

BARS = planted_market("noise", 1000, 0).bars
AT_BAR_288 = "1, first at 2020-01-02T00:00:00 UTC"


@pytest.fixture
def frame():
    return BARS.to_frame()


def said(data):
    return " ".join(load_bars(data).warnings)


@pytest.mark.parametrize("factor", [0.25, 0.8, 10, 1.012])
def test_a_split_or_a_roll_is_a_jump_unless_it_has_an_adjustment(frame, factor):
    frame.loc[288:, list(PRICES)] *= factor
    assert f"bad tick: {AT_BAR_288}" in said(frame)
    frame.loc[288, "adjustment"] = frame["close"][287] * (factor - 1)
    assert not said(frame)


@pytest.mark.parametrize(("column", "factor"), [("high", 10), ("low", 0.1)])
def test_a_bad_tick_is_a_jump(frame, column, factor):
    frame.loc[288, column] *= factor
    assert f"bad tick: {AT_BAR_288}" in said(frame)


def test_news_overnight_is_no_jump(frame):
    frame.loc[288:, list(PRICES)] *= 1.14
    assert not said(frame.drop(range(100, 288)))


@pytest.mark.parametrize(
    ("bar", "pause", "hole"), [("5min", "6D", False), ("5min", "7D", True), ("7D", "7D", False)]
)
def test_a_hole_is_longer_than_a_week_and_two_bars(frame, bar, pause, hole):
    frame["time"] = pd.date_range("2020", periods=len(frame), freq=bar, tz="UTC")
    frame.loc[288:, "time"] += pd.Timedelta(pause)
    assert ("week in the history: 1, first at" in said(frame)) == hole


@pytest.mark.parametrize(
    ("minutes", "mixed"), [([60], True), ([60] * 6 + [1080], True), ([10, 15, 20, 35], False)]
)
def test_a_run_of_longer_bars_is_told_from_a_thin_market(frame, minutes, mixed):
    steps = np.append(np.resize(minutes, 100), [5] * 900)
    frame["time"] = pd.to_datetime(np.cumsum(steps), unit="m", utc=True)
    assert ("longer step than 300 seconds: 99, first" in said(frame)) == mixed


@pytest.mark.parametrize("volume", [{}, {"volume": 0}, {"volume": np.nan}, {"volume": -1}])
def test_no_volume_gets_one_warning(frame, volume):
    (warning,) = load_bars(frame[["time", *PRICES]].assign(**volume)).warnings
    assert "Every volume is zero, or there is no volume column" in warning


def test_a_closed_market_that_is_filled_with_flat_bars_is_reported(frame):
    frame = frame.drop(columns="taker_buy_volume")
    frame.loc[288:575, [*PRICES, "volume"]] = [*[frame["close"][287]] * 4, 0]
    assert "repeat the last close: 288, first at 2020-01-02T00:00:00 UTC" in said(frame)
    assert "repeat the last close" not in said(frame.drop(range(300, 576)))


def test_loading_bars_again_repeats_no_warning(frame):
    frame.loc[288:, list(PRICES)] /= 4
    assert len(load_bars(load_bars(frame)).warnings) == 1


def test_swapped_or_shifted_prices_are_called_misaligned(frame):
    assert "look misaligned" in said(frame.rename(columns={"high": "close", "close": "high"}))
    assert "leak the future" in said(frame.assign(close=frame["close"].shift(-1))[:-1])
    few = said(frame.assign(high=frame["high"].mask(frame.index % 20 == 0, frame["low"])))
    assert "widened" in few
    assert "misaligned" not in few


def test_made_up_highs_and_lows_still_load(frame):
    made_up = frame.assign(high=frame["close"] * 1.0001, low=frame["close"] * 0.9999)
    assert "and the close in 0%" in said(made_up)


def test_a_halt_is_named_and_its_reopening_is_no_bad_tick():
    frame = table_of(200, step="min")
    frame.loc[50:59, ["open", "high", "low", "close", "volume"]] = [frame.close[49]] * 4 + [0]
    frame.loc[60:, ["open", "high", "low", "close"]] *= 0.7
    (warning,) = load_bars(frame).warnings
    assert "likely halt" in warning and "10, first at 2024-01-01T00:50" in warning
