import math
from fractions import Fraction

import numpy as np
import pytest

from foxhunt_rt.layout import MASKED, OUTCOME_PROFIT, OUTCOME_STOP, OUTCOME_TIMEOUT
from foxhunt_rt.market import labels
from foxhunt_rt.market._outcomes import follow_longs
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.labels import next_bar_labels, regime_labels, trade_outcomes
from foxhunt_rt.market.universe import Universe
from market.samples import bars_of, ragged_market, with_prices
from support.lone import window_of

SHORT, LONG = 0, 1


def test_direction_is_masked_when_equal_and_near_the_windows_end():
    bars = bars_of([5, 5, 6, 7, 6, 6, 9, 9])
    result = next_bar_labels(window_of(bars, range(1, 7)), horizon=2)
    assert result.dtype == np.int8
    assert result.tolist() == [1, MASKED, 0, 1, MASKED, MASKED]


def test_a_roll_is_not_a_rise():
    bars = bars_of([100, 109, 109, 110], adjustment=[0, 10, 0, 0])
    assert next_bar_labels(window_of(bars, range(4)), 1).tolist() == [0, MASKED, 1, MASKED]


def test_regimes_are_quintiles_of_coming_volatility_over_sigma():
    bars = ragged_market(1200)
    sigma = compute_features(bars).sigma
    result = regime_labels(window_of(bars, range(100, 1120)), sigma, horizon=20)
    returns = np.append(0, bars.close[1:] / (bars.close[:-1] + bars.adjustment[1:]) - 1)
    ratio = [np.linalg.norm(returns[t + 1 : t + 21]) / sigma[t] for t in range(100, 1100)]
    np.testing.assert_array_equal(result[:1000], np.argsort(np.argsort(ratio)) // 200)
    assert result[1000:].tolist() == [MASKED] * 20


@pytest.mark.parametrize("stop", [101, 110, 120, 121, 300])
def test_no_label_depends_on_a_bar_beyond_the_window(stop):
    def both(bars):
        sigma, window = compute_features(bars).sigma, window_of(bars, range(100, stop))
        return [next_bar_labels(window, 20), regime_labels(window, sigma, 20)]

    bars = ragged_market(400)
    changed = with_prices(bars, lambda prices: np.where(np.arange(400) < stop, prices, 3.0))
    np.testing.assert_array_equal(both(changed), both(bars))
    assert (both(bars)[1] != MASKED).sum() == max(stop - 120, 0)


def test_no_label_looks_into_the_next_instrument():
    closes = {"a": [5, 6, 4, 7], "b": [50, 60], "c": [9, 8, 7]}
    window = Universe({name: bars_of(each) for name, each in closes.items()}, "three").whole
    expected = np.array([0, 1, MASKED, MASKED, MASKED, MASKED, 0, MASKED, MASKED])
    np.testing.assert_array_equal(next_bar_labels(window, 2), expected)
    regimes = regime_labels(window, np.ones(9), 2)
    np.testing.assert_array_equal(regimes == MASKED, expected == MASKED)


FLAT = (128, 128, 128, 128)


@pytest.mark.parametrize(
    ("path", "adjustment", "expected"),
    [
        ([(128, 136, 127, 128), FLAT, FLAT], 0, (OUTCOME_PROFIT, 1)),
        ([FLAT, (128, 129, 120, 128), FLAT], 0, (OUTCOME_STOP, 2)),
        ([FLAT, (128, 140, 110, 128), FLAT], 0, (OUTCOME_STOP, 2)),
        ([FLAT, (136, 140, 110, 128), FLAT], 0, (OUTCOME_PROFIT, 2)),
        ([FLAT, FLAT, (128, 136, 128, 128)], 0, (OUTCOME_PROFIT, 3)),
        ([FLAT, FLAT, FLAT, (1, 1, 1, 1)], 0, (OUTCOME_TIMEOUT, 3)),
        ([FLAT, (148,) * 4, (148,) * 4], 20, (OUTCOME_TIMEOUT, 3)),
        ([FLAT, FLAT], 0, (MASKED, 3)),
    ],
    ids=["entry bar", "stop", "both", "open first", "last bar", "timeout", "roll", "data ends"],
)
def test_a_long_from_128_with_a_target_of_136_and_a_stop_of_120(path, adjustment, expected):
    bars = bars_of([FLAT, *path])
    bars.adjustment[2] = adjustment
    sigma = np.full(len(bars), 1 / 32)
    plan = {"horizon": 4, "target_multiple": 1.0, "stop_multiple": 1.0, "time_limit": 3}
    kind, bar = trade_outcomes(bars, sigma, **plan)
    assert (kind[1, LONG], bar[1, LONG]) == expected


@pytest.mark.parametrize("tick", [Fraction(1, 4), Fraction(1, 100), Fraction(3, 10), Fraction(5)])
def test_a_level_that_a_roll_moves_is_rounded_as_a_new_one_is(tick):
    shares = np.arange(200, 400) / 512  # of 64: eighths, so some lie half-way between two ticks
    opens, roll = np.full(len(shares), 64.0), 16.0
    exact, rounded = (labels._level(opens, opens, 1, shares, t) for t in (Fraction(0), tick))

    def outcome(low, high, target, stop):
        bars = np.array([[64.0, 64.0], [64.0, high], [1000.0, low], [0.0, roll]])
        levels = np.array([[target], [stop]]) - roll
        return follow_longs(*bars, *levels, 2, tick.as_integer_ratio())[0][0]

    for price, level in zip(exact, rounded, strict=True):
        assert outcome(1000, level, price, 0) == OUTCOME_PROFIT
        assert outcome(1000, np.nextafter(level, 0), price, 0) == OUTCOME_TIMEOUT
        assert outcome(level, 0, 1000, price) == OUTCOME_STOP
        assert outcome(np.nextafter(level, 1000), 0, 1000, price) == OUTCOME_TIMEOUT


def follow_one_trade(bars, sigma, entry, side, horizon, target_multiple, stop_multiple, time_limit):
    if entry == 0:
        return MASKED, len(bars)
    width = sigma[entry - 1] * math.sqrt(horizon)
    target = bars.open[entry] * (1.0 + side * target_multiple * width)
    stop = bars.open[entry] * (1.0 - side * stop_multiple * width)
    for bar in range(entry, min(entry + time_limit, len(bars))):
        touches = [(bars.low[bar], bars.high[bar])[::side]]
        if bar > entry:
            target += bars.adjustment[bar]
            stop += bars.adjustment[bar]
            touches.insert(0, (bars.open[bar], bars.open[bar]))
        for worst, best in touches:
            if side * worst <= side * stop:
                return OUTCOME_STOP, bar
            if side * best >= side * target:
                return OUTCOME_PROFIT, bar
        if bar == entry + time_limit - 1:
            return OUTCOME_TIMEOUT, bar
    return MASKED, len(bars)


@pytest.mark.parametrize("count", [1, 2, 15, 900])
@pytest.mark.parametrize("time_limit", [1, 20])
def test_outcomes_equal_those_of_following_each_trade(count, time_limit, monkeypatch):
    monkeypatch.setattr(labels, "_BLOCK_TRADES", 97)
    bars = ragged_market(count)
    sigma = compute_features(bars).sigma
    plan = {"horizon": 6, "target_multiple": 1.3, "stop_multiple": 0.7, "time_limit": time_limit}
    kind, bar = trade_outcomes(bars, sigma, **plan)
    expected = [
        [follow_one_trade(bars, sigma, entry, side, **plan) for side in (-1, 1)]
        for entry in range(count)
    ]
    assert (kind.dtype, bar.dtype) == (np.int8, np.int32)
    np.testing.assert_array_equal(np.stack([kind, bar], axis=-1), expected)
    if count == 900 and time_limit == 20:
        assert set(kind[:, SHORT]) == {MASKED, OUTCOME_PROFIT, OUTCOME_STOP, OUTCOME_TIMEOUT}
