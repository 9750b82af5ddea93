import math

import numpy as np
import pytest
from scipy import signal, stats

from foxhunt_rt.evaluation.deflated_sharpe import Track, deflated_sharpe
from foxhunt_rt.evaluation.intervals import count_blocks, uncertainty

DAYS = 121
TRIALS = 1500


@pytest.mark.parametrize(("trials", "expected"), [(100, 0.900397), (46, 0.950502)])
def test_the_example_of_bailey_and_lopez_de_prado(trials, expected):
    track = Track(sharpe=2.5 / math.sqrt(250), days=1250, skew=-3, kurtosis=10)
    assert deflated_sharpe(track, trials, 0.5 / 250) == pytest.approx(expected, abs=5e-7)


def test_a_track_has_the_moments_of_its_days():
    daily = np.random.default_rng(0).gamma(2, size=50) - 1
    track = Track.of(daily)
    assert track.skew == pytest.approx(stats.skew(daily))
    assert track.kurtosis == pytest.approx(stats.kurtosis(daily, fisher=False))
    assert Track.of(np.zeros(9)) is None


def test_with_only_the_seeds_varying_it_is_students_interval():
    totals = np.array([1.0, 4, 2, 8, 5])
    reach = uncertainty(np.tile(totals[:, None] / 6, 6), comparisons=2).reach
    assert reach == pytest.approx(stats.t.ppf(1 - 0.05 / 4, 4) * stats.sem(totals))


def test_more_seeds_do_not_shrink_the_luck_of_the_history():
    history = np.random.default_rng(0).normal(size=11)
    few, many = (uncertainty(np.tile(history, (seeds, 1)), 1).reach for seeds in (5, 500))
    assert (
        few
        == pytest.approx(many)
        == pytest.approx(stats.t.ppf(0.975, 10) * 11 * stats.sem(history))
    )


def studies(seeds, by_seed, by_day, by_both, memory):
    """Differences by block, whose true value is zero. `memory` is the days' autocorrelation."""
    rng, blocks = np.random.default_rng(0), count_blocks(DAYS, DAYS)
    for _ in range(TRIALS):
        days = signal.lfilter([1], [1, -memory], rng.normal(0, by_day, DAYS))
        parts = days + rng.normal(0, by_seed, (seeds, 1)) + rng.normal(0, by_both, (seeds, DAYS))
        yield parts.reshape(seeds, blocks, -1).sum(axis=2)


@pytest.mark.parametrize("seeds", [5, 16])
@pytest.mark.parametrize(
    "luck", [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0.2, 1, 2, 0), (0.05, 1, 1, 0.4)]
)
def test_wrong_verdicts_are_as_rare_as_promised_and_the_smallest_effect_is_found(seeds, luck):
    means, spreads = zip(
        *((parts.sum(axis=1).mean(), uncertainty(parts, 1)) for parts in studies(seeds, *luck)),
        strict=True,
    )
    reaches = np.array([spread.reach for spread in spreads])
    effect = np.mean([spread.smallest_effect for spread in spreads])
    chance = 3 * math.sqrt(0.05 * 0.95 / TRIALS)
    assert np.mean(np.abs(means) > reaches) < 0.05 + chance
    assert np.mean(effect + np.array(means) > reaches) > 0.7


@pytest.mark.parametrize(("shape", "lasting"), [((5, 17), (5, 1)), ((16, 5), (1, 5))])
def test_the_many_do_not_lend_their_degrees_of_freedom_to_the_few(shape, lasting):
    """Five seeds or blocks each have some luck of their own, and the rest is in single cells."""
    rng, trials, wrong = np.random.default_rng(0), 6000, 0
    for _ in range(trials):
        parts = rng.normal(size=shape) + rng.normal(0, 0.5, lasting)
        wrong += abs(parts.sum(axis=1).mean()) > uncertainty(parts, comparisons=2).reach
    assert wrong / trials < 0.025 + 3 * math.sqrt(0.025 * 0.975 / trials)
