"""`benchmarks/drift.py` measures the same rates on more markets."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from foxhunt_rt.evaluation import drift
from foxhunt_rt.market.features import WARMUP_BARS, compute_features
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.stream import feature_names
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.synthetic import planted_market

FIRST, LIVE = 5000, 200
NAMES = [*feature_names(False)[:-1], "vix"]


def drifted(seed, change=lambda bars: bars, signal=lambda values: values, live=LIVE):
    """The signal is stationary too, and slow."""
    bars = change(planted_market("noise", FIRST + live, seed).bars)
    features, memory = compute_features(bars).values, Rolling({})
    features[:, -1] = lfilter([1], [1, -0.98], np.random.default_rng(seed).normal(size=len(bars)))
    features[FIRST:, -1] = signal(features[FIRST:, -1])
    for row in Scaler.fit(features[WARMUP_BARS:FIRST]).apply(features[FIRST:]):
        drift.remember(memory, row, bars.bar_seconds)
    found = drift.shifts([memory], NAMES, (FIRST - WARMUP_BARS) * bars.bar_seconds)
    return found and [each.name for each in found]


def test_a_stationary_market_is_seldom_warned_of():
    assert sum(bool(drifted(seed)) for seed in range(500, 540)) <= 2


def test_a_market_that_loses_its_volume_is_warned_of_by_name():
    def emptied(bars):
        kept = np.arange(len(bars)) < FIRST
        return replace(
            bars, volume=bars.volume * kept, taker_buy_volume=bars.taker_buy_volume * kept
        )

    assert all("volume" in drifted(seed, emptied)[0] for seed in range(5))


@pytest.mark.parametrize("signal", [lambda x: x + 40, lambda x: 100 * x], ids=["level", "unit"])
def test_a_signal_that_changes_is_named(signal):
    assert "vix" not in drifted(501) and "vix" in drifted(501, signal=signal)


def test_too_few_bars_say_nothing():
    assert drifted(500, signal=lambda x: x + 40, live=drift.FEWEST_BARS - 1) is None
