import json

import numpy as np
import pytest

from foxhunt_rt import Config
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.evaluation.figures import measure
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.evaluation.statistics import wilson_interval
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT, DECISION, TRADE
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.simulator import Simulator
from market.samples import bars_of, ragged_market
from support.lone import market_of

CONFIG = Config(horizon=2)


def backtest_of(window, *, pnl=0.0, p_up=0.5, trades=()):
    """`trades` are pairs of gross and net PnL."""
    decisions, closed = np.zeros(len(window), DECISION), np.zeros(len(trades), TRADE)
    decisions["pnl"], decisions["p_up"] = pnl, p_up
    closed["gross_pnl"], closed["pnl"] = np.reshape(trades, (-1, 2)).T
    return window, Backtest(decisions, closed, np.zeros(len(trades), int))


def measured(backtest, bars, sigma, config):
    window, backtest = backtest
    return measure(backtest, Simulation(market_of(bars, sigma=sigma), window, config))


def buy_and_hold(bars, config):
    return Simulation(market_of(bars), range(len(bars)), config).held


def test_a_win_is_a_pnl_above_zero_before_or_after_costs():
    backtest = backtest_of(range(4), trades=[(3, 2), (1, 0), (0, -1), (-2, -3)])
    figures = measured(backtest, bars_of([1, 2, 3, 4]), np.ones(4), CONFIG)

    assert (figures["trades"], figures["gross_win_rate"], figures["win_rate"]) == (4, 0.5, 0.25)
    assert figures["gross_win_rate_interval"] == pytest.approx([0.150, 0.850], abs=5e-4)
    assert figures["win_rate_interval"] == pytest.approx([0.046, 0.699], abs=5e-4)


def test_the_reward_divides_by_the_volatility_known_a_bar_earlier():
    backtest = backtest_of(range(1, 4), pnl=[0, 0.02 * 2, -0.01 * 3])
    figures = measured(backtest, bars_of([1, 2, 3, 4, 5]), np.array([9, 0.01, 0.02, 9, 9]), CONFIG)

    assert figures["mean_reward"] == pytest.approx((0 + 2 - 0.5) / 3)
    assert figures["start"] == "2024-03-12T00:01:00+00:00"
    assert figures["end"] == "2024-03-12T00:03:00+00:00"


def test_direction_is_scored_only_where_the_window_shows_a_move():
    # Two bars ahead: up, equal, up, down, up. The last two labels would need later bars.
    bars = bars_of([10, 11, 12, 11, 13, 10, 14, 99, 99])
    backtest = backtest_of(range(7), p_up=[0.9, 0.9, 0.1, 0.1, 0.1, 0.9, 0.9])
    figures = measured(backtest, bars, np.ones(9), CONFIG)

    assert figures["aux_dir_acc"] == 2 / 4
    assert figures["aux_dir_base_rate"] == 3 / 4
    assert figures["aux_dir_samples"] == 2
    assert figures["aux_dir_acc_interval"] == wilson_interval(0.5, 2)


def test_no_figure_depends_on_a_bar_beyond_the_window():
    bars, rng = ragged_market(900), np.random.default_rng(0)
    backtest = backtest_of(range(100, 600), pnl=rng.normal(size=500), p_up=rng.random(500))
    sigma, config = rng.uniform(1, 2, 900), Config(horizon=50)
    assert measured(backtest, bars, sigma, config) == measured(
        backtest, bars[:600], sigma[:600], config
    )


def test_what_is_undefined_is_null():
    bars = bars_of([5, 5, 5], seconds=86_400)
    figures = measured(backtest_of(range(3)), bars, np.ones(3), CONFIG)
    figures = json.loads(json.dumps(figures, allow_nan=False))
    for key in ("win_rate", "gross_win_rate_interval", "sharpe", "aux_dir_acc"):
        assert figures[key] is None


def test_buy_and_hold_pays_both_ways_and_earns_nothing_from_a_roll():
    rows = [(99, 100, 99, 100), (101, 102, 101, 102), (152, 153, 152, 153)]
    bars = bars_of(rows, adjustment=[0, 0, 50])
    pnl = buy_and_hold(bars, Config(cost_bps=100, cost_per_unit=0.25))
    assert pnl == pytest.approx([0, 1 - 1.01 - 0.25, 1 - 1.53 - 0.25])


def test_buy_and_hold_is_what_the_simulator_pays_an_agent_that_stays_long():
    bars, config = (
        ragged_market(300),
        Config(brackets=False, cost_bps=3, cost_per_unit=0.01, reward="per_bar"),
    )
    assert bars.adjustment.any()
    ops, market = ReferenceOps(), market_of(bars)
    memory = Memory(ops)
    world = DeviceMarket(ops, market).world(
        memory, lambda: config, lambda: Scaler.fit(market.features.values), lambda: None
    )
    memory.reset()
    account, pnl = np.zeros(1, ACCOUNT), []
    for bar in range(1, len(bars)):
        simulator = Simulator(world, account, None)
        simulator.step(np.ones(1))
        if bar == len(bars) - 1:
            simulator.finish()
        pnl.append(simulator.pnl[0])

    assert buy_and_hold(bars, config)[1:] == pytest.approx(pnl, abs=1e-12)
