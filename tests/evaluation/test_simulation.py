import numpy as np
import pytest

from foxhunt_rt import Config
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.simulator import Simulator
from market.samples import ragged_market


@pytest.mark.parametrize("count", [2, 257, 258, 1500])
@pytest.mark.parametrize("hold", [3, 400, 10_000])
@pytest.mark.parametrize("brackets", [True, False])
def test_stretches_side_by_side_are_the_continuous_path(count, hold, brackets):
    bars = ragged_market(count)
    config = Config(brackets=brackets, horizon=90, cost_per_unit=0.01)
    simulation = Simulation(bars, compute_features(bars), range(count), config)
    world, ends = simulation.world, simulation.outcome_bars
    targets = np.random.default_rng(0).choice([-1.0, 0, 1, 2], count).repeat(hold)[:count]
    account, pnl = np.zeros(1, ACCOUNT), [0.0]
    for target in targets[:-1]:
        simulator = Simulator(world, account, None)
        simulator.step(np.array([target]))
        pnl.append(simulator.pnl[0])
    simulator.finish()
    pnl[-1] = simulator.pnl[0]
    for hint in (ends, np.arange(count).repeat(2).reshape(count, 2)):  # the second is wrong
        simulation.outcome_bars = hint
        np.testing.assert_allclose(simulation.run(targets).pnl, pnl, rtol=0, atol=1e-13)


def test_trades_that_only_time_out_take_a_few_passes_and_not_one_a_stretch(monkeypatch):
    bars = planted_market("noise", 20_000, seed=0).bars
    config = Config(stop_multiple=50, target_multiple=50)
    simulation = Simulation(bars, compute_features(bars), range(len(bars)), config)
    steps, step = [], Simulator.step
    monkeypatch.setattr(Simulator, "step", lambda *args: steps.append(step(*args)))
    trace = simulation.run(np.ones(len(bars)))
    assert (np.diff(np.unique(trace.accounts["entry_bar"])[-90:]) == 200).all()
    assert len(steps) <= 4 * 400


@pytest.mark.parametrize("brackets", [True, False])
@pytest.mark.parametrize("at_once", [1, 4000, 1 << 19])
def test_candidates_side_by_side_earn_what_each_does_alone(monkeypatch, brackets, at_once):
    monkeypatch.setattr("foxhunt_rt.evaluation.simulation._BARS_AT_ONCE", at_once)
    bars, rng, window = ragged_market(2000), np.random.default_rng(0), range(100, 2000)
    features, config = compute_features(bars), Config(brackets=brackets, horizon=90)
    simulation = Simulation(bars, features, window, config)
    candidates = [
        rng.choice([-1.0, 0, 1, 2], 1900).repeat(hold)[:1900] for hold in (1, 7, 150, 400, 1900)
    ]
    moves = (bars.close * features.sigma)[100:-1]
    alone = [(simulation.run(targets).pnl[1:] / moves).sum() for targets in candidates]
    assert simulation.total_rewards(candidates) == pytest.approx(alone, abs=1e-9)
