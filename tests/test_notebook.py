import copy
import json
import pickle
import tempfile
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.agent.trainer import Trainer
from report.pages import HOSTILE, Page, rows_of, text_of
from support.runs import TINY, market
from support.training import diverging_if


@pytest.fixture
def nowhere(tmp_path, monkeypatch):
    """The working and the temporary folder, in which nothing may be left."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.iterdir())


def test_a_run_without_a_folder_is_the_same_run_and_has_its_files_tables(run, nowhere):
    result = foxhunt_rt.train(run.bars, device=run.device, **run.settings)
    assert isinstance(result, dict) and json.loads(json.dumps(result)) == run.summary

    folds = sorted(run.folder.glob("fold-*"))
    bars = pd.concat([pd.read_parquet(fold / "bars.parquet") for fold in folds], ignore_index=True)
    pd.testing.assert_frame_equal(result.bars, bars)
    pd.testing.assert_frame_equal(result.equity, pd.read_parquet(run.folder / "equity.parquet"))
    assert len(result.trades) == result["test"]["trades"]
    assert result.trades["entry_time"].isin(bars["time"]).all()

    for agent, fold in zip(result.agents, result["folds"], strict=True):
        again = foxhunt_rt.backtest(
            agent, run.bars, start=fold["test"]["start"], end=fold["test"]["end"]
        )
        assert (again["device"], again["pnl"]) == (result["device"], fold["test"]["pnl"])
        assert again.trades["cash_pnl"].sum() == pytest.approx(again["cash_pnl"])
        assert again.equity["equity"].iloc[-1] == pytest.approx(
            again["capital"] + again["cash_pnl"]
        )
        assert len(again.bars) == again["bars"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_result_can_be_copied_and_pickled_as_a_dict_can(run, clone):
    states = np.ones((1, 128))
    q = run.summary.agents[1].q_values(states)
    twin = clone(run.summary)
    assert twin == run.summary and twin.bars.equals(run.summary.bars)
    assert np.array_equal(twin.agents[1].q_values(states), q)


def test_jupyter_and_ipython_show_the_verdict_the_figures_and_the_warnings(run):
    result, page = copy.copy(run.summary), Page.of(run.folder)
    result["warnings"] = [HOSTILE]
    shown = ElementTree.fromstring(result._repr_html_())
    assert rows_of(shown) == rows_of(page.panel("The agent and the baselines"))
    printed = []
    result._repr_pretty_(SimpleNamespace(text=printed.append), False)
    for text in (text_of(shown), *printed):
        assert text.startswith(page.headline) and text.endswith(HOSTILE)
        assert f"{result['test']['ridge']['total_return']:+.2%}" in text


def test_a_studys_tables_hold_every_arm_and_seed(tmp_path):
    arms = {HOSTILE: {}, "long": {"positions": (0, 1), "folds": 2}}
    study = foxhunt_rt.study(
        market(), tmp_path, arms=arms, seeds=2, device="cpu", **TINY | {"epochs": 1}
    )
    ends, trades = (
        study.equity.groupby(["arm", "seed"])["equity"].last(),
        study.trades.value_counts(["arm", "seed"]),
    )
    for arm in study["arms"]:
        for each in arm["replicates"]:
            key = arm["name"], each["seed"]
            assert ends[key] / each["capital"] - 1 == pytest.approx(each["total_return"])
            assert trades[key] == each["trades"]
    assert len(study.bars) == 4 * 300
    assert f"against {HOSTILE}" in text_of(ElementTree.fromstring(study._repr_html_()))


def test_without_a_folder_nothing_is_resumed_and_no_lost_file_is_named(nowhere, monkeypatch):
    with pytest.raises(foxhunt_rt.InputError, match="needs the `out`"):
        foxhunt_rt.train(market(), resume=True)
    is_due = iter([False, True])
    monkeypatch.setattr(Trainer, "cycles", diverging_if(lambda _: next(is_due)))
    with pytest.raises(FloatingPointError, match=r"epoch 2: .* no agent is kept") as stop:
        foxhunt_rt.train(market(), device="cpu", **TINY)
    assert "safetensors" not in str(stop.value)
