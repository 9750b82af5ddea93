from collections import defaultdict

import numpy as np
import pytest

from foxhunt_rt import Config
from foxhunt_rt.evaluation.deflated_sharpe import Track
from foxhunt_rt.evaluation.study import comparisons
from foxhunt_rt.evaluation.study.comparisons import summarise_arms
from foxhunt_rt.evaluation.study.replicates import Replicate
from foxhunt_rt.evaluation.study.summary import Arm, in_words

BLOCKS = 10


def compare_arms(results):
    return comparisons.compare_arms(results, "total_return", "win_rate")


def replicate(returns, trades, wins):
    return Replicate({}, None, {}, {}, {"total_return": returns}, trades, wins, wins)


def arm(number, *, seeds=5, earns=0.0, win_rate=0.5, trades=50):
    rng, replicates = np.random.default_rng(number), {}
    for seed in range(seeds):
        counts = np.full(BLOCKS, float(trades))
        returns = rng.normal(earns / BLOCKS, 0.01, BLOCKS) * bool(trades)
        wins = rng.binomial(trades, win_rate, BLOCKS).astype(float)
        replicates[seed] = replicate(returns, counts, wins)
    return {Arm(number, f"arm {number}", Config(), ()): replicates}


def verdicts(results):
    return [comparison["verdict"] for comparison in compare_arms(results)]


def test_five_seeds_find_a_large_effect_and_four_say_why_not():
    assert verdicts(arm(0) | arm(1, earns=0.3, win_rate=0.3)) == ["helps", "hurts"]
    assert verdicts(arm(0) | arm(1)) == ["inconclusive"] * 2
    for comparison in compare_arms(arm(0) | arm(1, earns=0.3, win_rate=0.3, seeds=4)):
        assert (comparison["verdict"], comparison["interval"]) == ("inconclusive", None)
        assert "needs 5 seeds that finished, and there are 4" in in_words(comparison)


def test_an_arm_that_stays_flat_earns_zero_and_has_no_win_rate():
    results = arm(0, earns=-0.3) | arm(1, trades=0)
    returns, wins = compare_arms(results)
    lost = np.mean(
        [each.returns["total_return"].sum() for each in next(iter(results.values())).values()]
    )
    assert (returns["verdict"], returns["difference"]) == ("helps", pytest.approx(-lost))
    assert (wins["verdict"], wins["difference"]) == ("inconclusive", None)
    assert "arm 1 traded in 0 of 5 seeds" in wins["reason"]


def test_an_arm_with_many_trades_in_too_few_seeds_is_told_which_it_lacks():
    busy, flat = (next(iter(arm(1, trades=count).values())) for count in (50, 0))
    _, wins = compare_arms(arm(0) | dict.fromkeys(arm(1), busy | {0: flat[0]}))
    assert "arm 1 traded in 4 of 5 seeds, and made 400.0 trades a seed" in wins["reason"]


def test_two_flat_arms_do_not_differ():
    returns, _ = compare_arms(arm(0, trades=0) | arm(1, trades=0))
    assert (returns["verdict"], returns["interval"]) == ("inconclusive", [0, 0])
    assert returns["smallest_effect"] is None
    assert "percentage points. Neither made a trade" in in_words(returns)


def test_the_win_rate_is_over_all_trades():
    results = arm(0) | arm(1, win_rate=0.6, trades=7)
    before, after = (
        sum(each.wins.sum() for each in replicates.values())
        / sum(each.trades.sum() for each in replicates.values())
        for replicates in results.values()
    )
    assert [*compare_arms(results)][1]["difference"] == pytest.approx(after - before)


def seed(sharpe, track):
    summary = defaultdict(float, sharpe=sharpe)
    return Replicate(summary, track, {}, defaultdict(float), {}, *np.zeros((3, BLOCKS)))


def test_a_leak_is_no_trial_and_deflates_no_other_arm():
    def trial(index, sharpe, **settings):
        track = Track(sharpe, days=101, skew=0, kurtosis=1)
        return {Arm(index, str(index), Config(**settings), ()): {0: seed(sharpe, track)}}

    def deflated(results):
        return [each["deflated_sharpe"] for each in summarise_arms(results)]

    honest, leak = trial(0, 0.1) | trial(1, 0.05), trial(2, 3.0, bridge="leak")
    assert deflated(honest | leak) == [*deflated(honest), None]
    assert deflated(trial(0, 0.1) | leak) == [pytest.approx(0.8413, abs=1e-4), None]  # one sigma


def test_one_lucky_seed_does_not_speak_for_four_that_stayed_flat():
    flat = dict.fromkeys(range(5), seed(None, None))
    lucky = flat | {0: seed(10.0, Track(sharpe=1.0, days=400, skew=0, kurtosis=3))}
    arms = summarise_arms({Arm(0, "a", Config(), ()): flat, Arm(1, "b", Config(), ()): lucky})
    assert [(each["sharpe"], each["deflated_sharpe"]) for each in arms] == [(None, None), (2, 0.2)]


def test_more_arms_widen_every_interval():
    two, four = (next(compare_arms(arm(0) | arm(1) | more)) for more in ({}, arm(2) | arm(3)))
    assert two["difference"] == four["difference"]
    assert four["interval"][0] < two["interval"][0] < two["interval"][1] < four["interval"][1]
    assert two["smallest_effect"] > (two["interval"][1] - two["interval"][0]) / 2


def trading(number, trades, win_rates, rng):
    """An arm with these trades by seed and block."""
    wins = rng.binomial(trades, win_rates).astype(float)
    replicates = {
        seed: replicate(np.zeros(BLOCKS), row.astype(float), wins[seed])
        for seed, row in enumerate(trades)
    }
    return {Arm(number, f"arm {number}", Config(), ()): replicates}


@pytest.mark.parametrize(
    ("by_seed", "by_block", "expected"),
    [
        ([1] * 5, [1] * 8 + [100] * 2, "5.0 seeds and 2.1 blocks"),
        ([1] * 4 + [100], [1] * BLOCKS, "1.0 seeds and 10.0 blocks"),
    ],
)
def test_trades_that_bunch_together_get_no_verdict_on_the_win_rate(by_seed, by_block, expected):
    bunched = trading(1, 5 * np.outer(by_seed, by_block), 0.9, np.random.default_rng(0))
    _, wins = compare_arms(arm(0) | bunched)
    assert (wins["verdict"], wins["interval"]) == ("inconclusive", None)
    assert f"arm 1 bunch together: in effect they come from {expected}" in wins["reason"]


@pytest.mark.parametrize("shape", [(16, 1), (1, BLOCKS)], ids=["seeds", "blocks"])
def test_uneven_trades_get_wrong_verdicts_no_more_often_than_promised(shape):
    """Four seeds, or blocks, hold nearly all the trades, and each has luck of its own."""
    rng, trials = np.random.default_rng(0), 1500
    weights = np.where(np.arange(max(shape)) < 4, 300, 1).reshape(shape)
    trades, wrong = np.broadcast_to(weights, (16, BLOCKS)), 0
    for _ in range(trials):
        luck = rng.normal(0.5, 0.05, shape)
        _, wins = compare_arms(trading(0, trades, 0.5, rng) | trading(1, trades, luck, rng))
        assert wins["interval"]
        wrong += wins["verdict"] != "inconclusive"
    assert wrong / trials < 0.025 + 3 * np.sqrt(0.025 * 0.975 / trials)
