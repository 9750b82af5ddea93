"""The ONNX model answers as its agent does, and its metadata is enough to repeat a backtest."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import foxhunt_rt
from agent.outsider import decisions
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.agent.export import onnx_model
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.market.load_universe import load_universe
from support.runs import FORECASTING, TINY, market

FORMATS = Path(__file__).parents[1] / "formats"
AGENTS = sorted(str(path.relative_to(FORMATS)) for path in FORMATS.rglob("agent.safetensors"))
ROUNDING = 1e-5  # between one library's matrix products and another's


def session_of(agent):
    model = onnx_model(unwrap(agent)[0])
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same_answers(agent):
    session = session_of(agent)
    for rows in (0, 1, 2, 301):
        states = np.random.default_rng(rows).normal(size=(rows, 128)).astype(np.float32)
        answers = session.run(["q", "p_up"], {"states": states})
        for answer, own in zip(answers, (agent.q_values(states), agent.p_up(states)), strict=True):
            np.testing.assert_allclose(answer, own, rtol=0, atol=ROUNDING, strict=True)
    assert min(answer.std(axis=0).min() for answer in answers) > 10 * ROUNDING


def assert_repeats_its_backtest(agent, data, start, **reading):
    """The outsider has the model, the features, and what a broker would tell of its fills."""
    session = session_of(agent)
    told = json.loads(session.get_modelmeta().custom_metadata_map["foxhunt_rt"])
    test = foxhunt_rt.backtest(agent, data, start=start, sizing="units", device="cpu", **reading)
    lags = {signal["name"]: signal["lag"] for signal in told["signals"]}
    universe = visible(
        load_universe(data, needed=lags, **reading), foxhunt_rt.Config(**told["config"])
    )
    features = Market(universe, signals=()).features
    assert test.bars["target"].nunique() > 1
    for name, span in zip(universe.names, universe.whole.spans, strict=True):
        own = features.values[span.rows]
        bars = span.bars.to_frame().assign(sigma=features.sigma[span.rows], **span.bars.signals)
        theirs, trades = (table[table["symbol"] == name] for table in (test.bars, test.trades))
        theirs = theirs[:-1]  # the last bar's fills include the exit after its decision
        made = decisions(session, name, own, bars, theirs[["time", "position", "pnl"]], trades)
        expected = theirs[made.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(made, expected, check_dtype=False, rtol=0, atol=ROUNDING)


def test_every_stored_format_is_tried():
    formats = {path.name for path in FORMATS.glob("[0-9]*")}
    assert formats <= {Path(name).parts[0] for name in AGENTS}


@pytest.mark.parametrize("name", AGENTS)
def test_a_stored_agent_exports_with_the_same_answers(name):
    assert_same_answers(foxhunt_rt.Agent.load(FORMATS / name, "cpu"))


@pytest.mark.parametrize("positions", [(0, 1), (-3, -2, -1, 0, 0.5, 1, 2)])
def test_any_number_of_positions_exports(positions):
    run = foxhunt_rt.train(market(), device="cpu", positions=positions, **TINY | {"epochs": 1})
    assert_same_answers(run.agents[0])


@pytest.mark.parametrize("name", [name for name in AGENTS if "run/fold-0" in name])
def test_a_stored_agents_backtest_can_be_repeated_outside(name):
    path = FORMATS / name
    folder = path.parents[2]
    signals = folder / "signals.csv"
    reading = {"symbols": "all", "signals": signals} if signals.exists() else {}
    start = pd.read_parquet(path.with_name("bars.parquet"))["time"][0]
    assert_repeats_its_backtest(path, folder / "bars.parquet", start, **reading)


@pytest.mark.parametrize(
    "settings",
    [
        FORECASTING | {"bridge": "held_out", "stop_multiple": 0.5, "cost_per_unit": 0.001},
        TINY | {"bridge": "held_out", "tick_size": 0.01, "slippage_ticks": 1, "time_limit": 4},
        TINY | {"eval_aux": "neutral", "positions": (-1, 1, 2), "brackets": False},
    ],
    ids=["forecast", "forecast only in the bridge", "no bridge"],
)
def test_each_kind_of_agents_backtest_can_be_repeated_outside(settings):
    bars = foxhunt_rt.load_bars(FORMATS / "5/bars.parquet")  # its forecast often changes side
    (agent,) = foxhunt_rt.train(bars, device="cpu", **settings).agents
    assert_repeats_its_backtest(agent, bars, bars.time[700])
