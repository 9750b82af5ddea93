from dataclasses import replace

import numpy as np
import pytest

from foxhunt_rt.forecast.selection import selected_features
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.features import Features, compute_features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.synthetic import planted_market
from support.lone import window_of

COUNT = 20_000  # more than a block
WINDOW = range(500, COUNT - 500)


@pytest.fixture
def x():
    return np.random.default_rng(0).standard_normal((COUNT, FEATURE_DIM), np.float32)


def selected(x, forecast, noise=1.0):
    """From a market whose next return, in sigmas, is the forecast plus noise."""
    rewards = forecast + noise * np.random.default_rng(1).standard_normal(COUNT)
    close = np.cumprod(np.append(1, 1 + 1e-4 * rewards[:-1]))
    bars = planted_market("noise", COUNT, 0).bars
    bars = replace(bars, open=close, high=close, low=close, close=close)
    scaler = Scaler.fit(x[WINDOW.start : WINDOW.stop])
    features = Features(x, np.full(COUNT, 1e-4))
    return selected_features(features, scaler, window_of(bars, WINDOW), threads=3)


def test_single_features_and_pairs_are_found_whatever_their_sign(x):
    assert selected(x, 0.1 * x[:, 3] - 0.06 * x[:, 103] + 0.06 * x[:, 0] * x[:, 70]) == [
        0,
        3,
        70,
        103,
    ]


def test_a_feature_that_only_resembles_a_selected_one_is_left_out(x):
    x[:, 9] += x[:, 3]
    assert selected(x, 0.2 * x[:, 3]) == [3]


def test_a_steady_rise_selects_no_feature(x):
    assert selected(x, 0.2) == []


def test_a_feature_that_foretells_only_volatility_is_left_out(x):
    assert selected(x, 0.0, noise=np.exp(x[:, 5])) == []


def test_a_feature_that_knows_only_the_past_return_is_left_out(x):
    assert selected(x, 0.2 * np.roll(x[:, 3], -1)) == []


def test_no_bar_outside_the_window_counts(x):
    forecast = 100 * x[:, 3]
    forecast[WINDOW.start : WINDOW.stop - 1] = 0
    assert selected(x, forecast) == []


def test_constant_features_and_constant_prices_are_harmless(x):
    x[:, 10:20] = 7
    assert selected(x, 0.1 * x[:, 3]) == [3]
    assert selected(x, 0.0, noise=0.0) == []


def test_noise_seldom_passes_off_one_of_the_real_features():
    def any_selected(seed):
        bars = planted_market("noise", 4000, seed).bars
        features, window = compute_features(bars), window_of(bars, range(288, 4000))
        return bool(selected_features(features, Scaler.fit(features.values[288:]), window))

    # At a rate of 5%, more than 5 in 40 has a chance of 1.4%.
    assert sum(map(any_selected, range(40))) <= 5
