import numpy as np
import pytest

from foxhunt_rt.agent.agent import Agent
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.layout import AUX_DIR_PROB_INDEX, ParameterTable
from foxhunt_rt.ops.tensors import unflatten
from support.compare import assert_close, assert_equal
from support.training import rough_market, small_config, small_job

TABLE = ParameterTable(3)


@pytest.fixture(scope="module")
def agent():
    return initial_weights(TABLE, small_job(), 0.5), small_job().scaler


def evaluator(ops, **settings):
    config = small_config(episode_steps=50, **settings)
    return Evaluator(ops, DeviceMarket(ops, *rough_market()), config)


@pytest.mark.parametrize(
    ("settings", "bridged"),
    [({}, True), ({"eval_aux": "neutral"}, False), ({"bridge": "off"}, False)],
)
def test_a_backtest_sees_the_previous_p_up_unless_told_to_be_neutral(ops, agent, settings, bridged):
    e = evaluator(ops, **settings)
    decisions = e.continuous(*agent, range(400, 432)).decisions
    last_state = ops.download(e.predictor.states[:1])
    assert last_state[0, AUX_DIR_PROB_INDEX] == (decisions["p_up"][-2] if bridged else 0.5)
    assert (decisions["p_up"] != 0.5).all()

    alone = Agent(Checkpoint(*agent, small_config(), 300, "estimated", ("", "")), ops)
    assert_close(decisions["q"][-1, :3], alone.q_values(last_state)[0])
    assert_close(decisions["p_up"][-1], alone.p_up(last_state)[0])


def test_every_backtest_starts_afresh_with_one_half_in_slot_121(ops, agent):
    used = evaluator(ops)
    used.continuous(*agent, range(390, 460))
    first = used.continuous(*agent, range(400, 440)).decisions[0]
    assert_equal(
        first, evaluator(ops, eval_aux="neutral").continuous(*agent, range(400, 440)).decisions[0]
    )


def test_evaluation_ignores_sigma(ops, agent):
    weights, scaler = agent
    loud = weights.copy()
    for name, tensor in unflatten(TABLE, loud).items():
        tensor *= 50 if name.endswith("sigma") else 1
    runs = [evaluator(ops).continuous(w, scaler, range(400, 440)) for w in (weights, loud)]
    assert_equal(runs[0].decisions, runs[1].decisions)


def test_lanes_tile_their_windows_and_each_is_a_backtest_of_its_own(ops, agent):
    e = evaluator(ops)
    windows = [range(300, 420), range(430, 465)]
    runs = e.in_lanes(*agent, windows)
    assert [run.window for run in runs] == windows
    lanes = [range(300, 340), range(340, 380), range(380, 420), range(430, 465)]
    alone = [e.continuous(*agent, lane) for lane in lanes]

    def joined(backtests, part):
        return np.concatenate([getattr(backtest, part) for backtest in backtests])

    assert len(joined(runs, "trades")) > 10
    for part in ("trades", "entry_bars"):
        assert_equal(joined(runs, part), joined(alone, part))
    assert_close(joined(runs, "decisions")["q"], joined(alone, "decisions")["q"])


def test_progress_adds_up_to_the_window(ops, agent):
    done = []
    evaluator(ops).continuous(*agent, range(300, 1400), done.append)
    assert done == [1024, 76]
