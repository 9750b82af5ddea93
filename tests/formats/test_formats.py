"""What a release has stored opens whole in every later one. `store.py` made each folder here."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.agent import checkpoint
from foxhunt_rt.results import outputs
from foxhunt_rt.results.job import is_finished
from foxhunt_rt.workflows.paper import state
from report.pages import Page

HERE = Path(__file__).parent
FORMATS = sorted(int(path.name) for path in HERE.glob("[0-9]*"))
AGENT = "run/fold-0/agent.safetensors"
ROUNDING = 1e-5  # between one BLAS and another


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / "stored")


def test_every_format_has_a_stored_folder():
    newest = max(module.FORMAT_VERSION for module in (checkpoint, outputs, state))
    assert list(range(1, newest + 1)) == FORMATS


def test_a_stored_agent_repeats_its_test(stored):
    then = pd.read_parquet(stored / "run/fold-0/bars.parquet")
    again = stored / "again"
    foxhunt_rt.backtest(
        stored / AGENT, stored / "bars.parquet", again, start=then["time"][0], device="cpu"
    )
    assert then["target"].nunique() > 1
    now = pd.read_parquet(again / "bars.parquet")[then.columns]
    pd.testing.assert_frame_equal(now, then, atol=ROUNDING)


def test_a_stored_run_is_whole_and_gets_its_report(stored):
    test = json.loads((stored / "run/summary.json").read_text())["test"]
    assert is_finished(stored / "run/fold-0")
    assert f"Its net return was {test['net_return']:+.2%}" in Page.of(stored / "run").text


def test_a_stored_paper_state_goes_on_with_its_open_trade(stored):
    later = [json.loads(line) for line in (stored / "later.jsonl").read_text().splitlines()]
    assert later[0]["answer"]["position"]
    with foxhunt_rt.PaperTrader(stored / AGENT, stored / "paper") as trader:
        for line in later:
            now, then = trader.step(line["bar"]), line["answer"]
            np.testing.assert_allclose(now["q"], then.pop("q"), atol=ROUNDING)
            assert {key: now[key] for key in then} == pytest.approx(then, abs=ROUNDING)
