from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import Config
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import DeviceMarket
from foxhunt_rt.layout import ParameterTable
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.simulator import Simulator
from foxhunt_rt.research.folds import walk_forward
from foxhunt_rt.research.retrace import retrace
from foxhunt_rt.research.ridge import ridge_targets
from foxhunt_rt.research.tables import Tables
from market.samples import ragged_market
from research.rig import with_another_future


@pytest.mark.parametrize("count", [2, 257, 258, 1500])
@pytest.mark.parametrize("hold", [3, 400, 10_000])
@pytest.mark.parametrize("brackets", [True, False])
def test_stretches_side_by_side_are_the_continuous_path(count, hold, brackets):
    bars, ops = ragged_market(count), ReferenceOps()
    config = Config(brackets=brackets, horizon=90, cost_per_unit=0.01)
    market = DeviceMarket(ops, bars, compute_features(bars))
    world, (_, ends) = market.world(Memory(ops), config, None), market.outcomes(config)
    targets = np.random.default_rng(0).choice([-1.0, 0, 1, 2], count).repeat(hold)[:count]
    account, pnl = np.zeros(1, ACCOUNT), [0.0]
    for target in targets[:-1]:
        simulator = Simulator(world, account, None)
        simulator.step(np.array([target]))
        pnl.append(simulator.pnl[0])
    simulator.finish()
    pnl[-1] = simulator.pnl[0]
    for hint in (ends, np.arange(count).repeat(2).reshape(count, 2)):  # the second is wrong
        np.testing.assert_allclose(retrace(world, targets, hint).pnl, pnl, rtol=0, atol=1e-13)


def test_trades_that_only_time_out_take_a_few_passes_and_not_one_a_stretch(monkeypatch):
    bars, ops = planted_market("noise", 20_000, seed=0).bars, ReferenceOps()
    config = Config(stop_multiple=50, target_multiple=50)
    market = DeviceMarket(ops, bars, compute_features(bars))
    steps, step = [], Simulator.step
    monkeypatch.setattr(Simulator, "step", lambda *args: steps.append(step(*args)))
    world, (_, ends) = market.world(Memory(ops), config, None), market.outcomes(config)
    trace = retrace(world, np.ones(len(bars)), ends)
    assert (np.diff(np.unique(trace.accounts["entry_bar"])[-90:]) == 200).all()
    assert len(steps) <= 4 * 400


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


def test_gross_return_less_the_cost_of_turnover_is_the_net_return(run):
    tables = Tables.read(run.agent.parent)
    hindsight, test = tables.hindsight, run.summary["folds"][0]["test"]
    net = hindsight["gross_return"] - 1e-4 * hindsight["turnover"]
    assert hindsight["turnover"].sum() > 0
    np.testing.assert_allclose(net, tables.bars["net_return"], rtol=0, atol=1e-14)
    assert hindsight["buy_and_hold"].sum() == pytest.approx(test["buy_and_hold"]["net_return"])
    known = hindsight["rose"] >= 0
    assert ((tables.bars["p_up"] > 0.5) == hindsight["rose"])[known].mean() == test["aux_dir_acc"]


@pytest.mark.parametrize("call", [0, 1, 2])
def test_the_outcome_head_is_asked_at_entries_and_marked_by_the_market(run, tmp_path, call):
    agent = Checkpoint.load(run.agent)
    weights, table = agent.weights.copy(), ParameterTable(3)
    weights[table.tensors["aux.trade_outcome.fc2.bias"].offset + call] = 1e3
    replace(agent, weights=weights).save(tmp_path / "agent")
    foxhunt_rt.backtest(tmp_path / "agent", run.bars, tmp_path / "out", device=run.device)
    tables = Tables.read(tmp_path / "out")

    asked = tables.hindsight[tables.hindsight["outcome"] >= 0]
    assert set(asked["outcome_called"]) == {call}
    trades = pd.merge(asked, tables.trades, left_on="time", right_on="entry_time")
    outcomes = trades["exit_reason"].map({"target": 0, "stop": 1, "timeout": 2}).dropna()
    assert len(trades) == len(asked) >= len(outcomes) > 0
    assert list(trades["outcome"][outcomes.index]) == list(outcomes)
    assert tables.hindsight["ridge"].isna().all()  # no earlier bars to fit it on
