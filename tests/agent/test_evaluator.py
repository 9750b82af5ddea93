from dataclasses import replace

import numpy as np
import pytest

from foxhunt_rt.agent.agent import Agent
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.layout import AUX_DIR_PROB_INDEX, ParameterTable
from foxhunt_rt.ops.tensors import unflatten
from support.compare import assert_close, assert_equal
from support.training import rough_market, small_config, small_job

TABLE = ParameterTable(3)


@pytest.fixture(scope="module")
def agent():
    return initial_weights(TABLE, small_job(), small_config()), small_job().scaler


def window(start, stop):
    return rough_market().universe.window(range(start, stop))


def evaluator(ops, market=None, **settings):
    config = small_config(episode_steps=50, **settings)
    return Evaluator(ops, DeviceMarket(ops, market or rough_market()), config)


@pytest.mark.parametrize(
    ("settings", "bridged"),
    [({}, True), ({"eval_aux": "neutral"}, False), ({"bridge": "off"}, False)],
)
def test_a_backtest_sees_the_previous_p_up_unless_told_to_be_neutral(ops, agent, settings, bridged):
    e = evaluator(ops, **settings)
    decisions = e.continuous(*agent, window(450, 482)).decisions
    last_state = ops.download(e.predictor.states[1:2])  # of the second of two instruments
    assert last_state[0, AUX_DIR_PROB_INDEX] == (decisions["p_up"][-2] if bridged else 0.5)
    assert (decisions["p_up"] != 0.5).all()

    alone = Agent(Checkpoint(*agent, small_config(), 300, "estimated", ("", "")), ops)
    assert_close(decisions["q"][-1, :3], alone.q_values(last_state)[0])
    assert_close(decisions["p_up"][-1], alone.p_up(last_state)[0])


def test_every_backtest_starts_afresh_with_one_half_in_slot_121(ops, agent):
    used = evaluator(ops)
    used.continuous(*agent, window(390, 460))
    first = used.continuous(*agent, window(400, 440)).decisions[0]
    assert_equal(
        first, evaluator(ops, eval_aux="neutral").continuous(*agent, window(400, 440)).decisions[0]
    )


def test_evaluation_ignores_sigma(ops, agent):
    weights, scaler = agent
    loud = weights.copy()
    for name, tensor in unflatten(TABLE, loud).items():
        tensor *= 50 if name.endswith("sigma") else 1
    runs = [evaluator(ops).continuous(w, scaler, window(400, 440)) for w in (weights, loud)]
    assert_equal(runs[0].decisions, runs[1].decisions)


def assert_end_to_end(run, parts):
    """`run` is those backtests, one after another."""
    firsts = np.cumsum([0, *(len(part.decisions) for part in parts[:-1])])
    entries = [first + part.entry_bars for first, part in zip(firsts, parts, strict=True)]
    assert_equal(run.entry_bars, np.concatenate(entries))
    assert_equal(run.trades, np.concatenate([part.trades for part in parts]))
    decisions = np.concatenate([part.decisions for part in parts])
    assert_close(run.decisions["q"], decisions["q"])
    for name in ("target", "position", "pnl"):
        assert_equal(run.decisions[name], decisions[name], name)


def test_lanes_tile_their_windows_and_each_is_a_backtest_of_its_own(ops, agent):
    e = evaluator(ops)
    first, second = e.in_lanes(*agent, [window(300, 420), window(430, 465)])

    def alone(instrument, start, stop):
        lane = window(start, stop)
        own = tuple(span for span in lane.spans if span.instrument == instrument)
        return e.continuous(*agent, replace(lane, spans=own))

    assert len(first.trades) + len(second.trades) > 10
    early, brief = [(0, 300, 350), (0, 350, 400)], [(1, 300, 304)]
    whole = [(2, 300, 340), (2, 340, 380), (2, 380, 420)]
    assert_end_to_end(first, [alone(*lane) for lane in early + brief + whole])
    assert_end_to_end(second, [alone(0, 430, 465), alone(2, 430, 465)])


@pytest.mark.parametrize("steps", [(290, 330), (390, 440), (690, 720), (880, 920)], ids=str)
def test_instruments_side_by_side_trade_as_each_does_in_a_market_of_its_own(ops, agent, steps):
    market, together, parts = rough_market(), window(*steps), []
    for instrument, bars, rows in together.spans:
        name = market.universe.names[instrument]
        history = market.universe.instruments[name]
        start = int(history.time.searchsorted(bars.time[0]))
        own = replace(market.universe, instruments={name: history[: start + len(bars)]})
        lane = own.window(range(start, start + len(bars)))
        parts.append(evaluator(ops, Market(own, market.signals)).continuous(*agent, lane))
        parts[-1].trades["exit_bar"] += rows.start - start
    assert sum(len(part.trades) > 0 for part in parts) > 1
    assert_end_to_end(evaluator(ops).continuous(*agent, together), parts)


def test_progress_adds_up_to_the_window(ops, agent):
    done = []
    evaluator(ops).continuous(*agent, window(300, 1400), done.append)
    assert done == [370 + 4 + 1024 + 500, 76]
