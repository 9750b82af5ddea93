import numpy as np

from foxhunt_rt import Config
from foxhunt_rt.evaluation.baselines import ridge_targets
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.synthetic import planted_market
from support.runs import with_another_future


def ridge_on(bars, **settings):
    config = Config(folds=1, **settings)
    (fold,) = walk_forward(len(bars), config)
    return ridge_targets(bars, compute_features(bars), fold, config), fold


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
