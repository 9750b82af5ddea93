from dataclasses import replace

import numpy as np

from foxhunt_rt import Config
from foxhunt_rt.evaluation.baselines import held_positions, ridge_targets
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.market.universe import Universe
from support.lone import market_of
from support.runs import with_another_future


def ridge_on(bars, **settings):
    config = Config(folds=1, **settings)
    (fold,) = walk_forward(bars.time, config)
    return ridge_targets(market_of(bars), fold, config), fold


def test_ridge_finds_a_planted_drift_unless_costs_forbid_it():
    bars = planted_market("drift", 20_000, seed=0, ic=0.3).bars
    targets, fold = ridge_on(bars)
    moves = np.diff(np.log(bars.close[fold.test.start :]))
    assert targets[:-1] @ moves > 4 * moves.std() * np.sqrt(len(moves))
    assert not ridge_on(bars, cost_bps=5000)[0].any()
    assert set(ridge_on(bars, positions=(0, 2))[0]) == {0, 2}


def test_ridge_sees_no_later_bar():
    bars = planted_market("drift", 1000, seed=0, ic=1).bars
    settings = {"horizon": 10, "episode_steps": 32}
    targets, fold = ridge_on(bars, **settings)
    changed, _ = ridge_on(with_another_future(bars, 800), **settings)
    known = 800 - fold.test.start
    assert (targets[:known] == changed[:known]).all()
    assert (targets != changed).any()


def with_bounce(bars, size):
    """Each open and close is at the bid or the offer, at random."""
    rng = np.random.default_rng(0)
    opens, close = (x * (1 + rng.choice([-size, size], len(x))) for x in (bars.open, bars.close))
    high, low = np.max([bars.high, opens, close], 0), np.min([bars.low, opens, close], 0)
    return replace(bars, open=opens, high=high, low=low, close=close)


def test_ridge_does_not_chase_a_bounce_that_no_order_can_get():
    # From close to close, to turn at every bar would earn several times these costs.
    bars = with_bounce(planted_market("noise", 20_000, seed=0).bars, 5e-4)
    targets, _ = ridge_on(bars, cost_bps=0.5, gamma=0)
    assert np.count_nonzero(np.diff(targets)) < len(targets) / 20


def test_a_bounce_does_not_hide_a_drift_from_ridge():
    planted = planted_market("drift", 20_000, seed=0, ic=0.3)
    targets, fold = ridge_on(with_bounce(planted.bars, 2e-3), gamma=0.5)
    assert np.corrcoef(targets, planted.drift[fold.test.start :])[0, 1] > 0.5


def test_ridge_is_chosen_with_the_brackets_that_it_will_pay_for():
    bars = planted_market("drift", 20_000, seed=0, ic=0.3).bars
    dear = {"cost_bps": 5, "time_limit": 1}  # with brackets, a round trip every bar
    assert ridge_on(bars, brackets=False, **dear)[0].any()
    assert not ridge_on(bars, brackets=True, **dear)[0].any()


def test_a_band_enters_beyond_one_threshold_and_leaves_under_the_other():
    forecast = np.array([0.9, 1.1, 0.6, 0.4, 0.9, -1.1, -0.6, 1.2, -0.2, -1.5])
    window = Universe.of(planted_market("noise", len(forecast), 0).bars).whole
    held = held_positions(window, forecast, 1, Config(), leave=0.5)
    assert list(held) == [0, 1, 1, 0, 0, -1, -1, 1, 0, -1]
