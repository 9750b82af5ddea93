"""Small markets for the tests to share."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import COLUMNS, PRICES, Bars
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.synthetic import planted_market

START = np.datetime64("2024-03-12T00:00", "ns")


def bars_of(rows, *, adjustment=None, seconds=60):
    """Bars from (open, high, low, close) rows, or from closes alone."""
    rows = np.asarray(rows, np.float64)
    prices = np.tile(rows, (4, 1)) if rows.ndim == 1 else rows.T.copy()
    return Bars(
        time=START + np.arange(len(rows)) * np.timedelta64(seconds, "s"),
        **dict(zip(PRICES, prices, strict=True)),
        volume=np.ones(len(rows)),
        adjustment=np.zeros(len(rows)) if adjustment is None else np.array(adjustment, np.float64),
        taker_buy_volume=None,
        bar_seconds=seconds,
    )


def table_of(count, first="2024-01-01", step="B", level=100):
    """A DataFrame of bars whose closes wander a little above `level`."""
    close = level + np.arange(count) % 7 / 4
    time = pd.date_range(first, periods=count, freq=step, tz="UTC")
    prices = {"open": close, "high": close + 1, "low": close - 1, "close": close}
    return pd.DataFrame({"time": time, **prices, "volume": 10.0})


def with_prices(bars, change):
    return replace(bars, **{name: change(getattr(bars, name)) for name in PRICES})


def ragged_market(count, seed=0, seconds=300):
    """A market with everything awkward: missing bars, price gaps, a coarse tick and rolls."""
    rng = np.random.default_rng(seed)
    bars = planted_market("switch", count, seed).bars
    jump = np.exp(np.cumsum(rng.normal(0, 3e-3, count) * (rng.random(count) < 0.05)))
    adjustment = rng.integers(-8, 9, count) / 4 * (rng.random(count) < 0.01)
    bars = with_prices(bars, lambda p: np.round(p * jump * 64) / 64 + np.cumsum(adjustment))
    steps = rng.choice([1, 2, 7, 200], count, p=[0.9, 0.06, 0.035, 0.005])
    time = START + np.cumsum(steps) * np.timedelta64(seconds, "s")
    return replace(bars, time=time, adjustment=adjustment, bar_seconds=seconds)


def with_book(bars, seed=0):
    """With quotes in all but the first few bars and a tenth of the rest."""
    rng, count = np.random.default_rng(seed), len(bars)
    quoted = (rng.random(count) < 0.9) & (np.arange(count) > 3)
    return replace(
        bars,
        order_flow_imbalance=quoted * rng.normal(0, 40, count),
        quoted_spread=quoted * rng.integers(1, 4, count) / 64,
        queue_imbalance=quoted * rng.uniform(-1, 1, count),
    )


def assert_same_bars(actual, expected):
    for name in (*COLUMNS, "bar_seconds"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), err_msg=name)


def assert_refused(data, *words, **options):
    with pytest.raises(InputError) as error:
        load_bars(data, **options)
    for word in words:
        assert word in str(error.value)


def has_warning(bars, words):
    return any(words in warning for warning in bars.warnings)
