"""What a release has stored opens whole in every later one. `store.py` made each folder here."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import foxhunt_rt
from cli.shell import foxhunt
from faults.rig import files_of, stamps_of
from foxhunt_rt.agent import checkpoint
from foxhunt_rt.config import GUARDS, before_their_time
from foxhunt_rt.results import outputs
from foxhunt_rt.results.final import read_final
from foxhunt_rt.results.job import is_finished
from foxhunt_rt.results.upgrade import OLD_RIDGE
from foxhunt_rt.workflows.paper import state
from report.pages import Page, rewrite, rows_of
from support.portfolios import wandering
from support.runs import TINY

HERE = Path(__file__).parent
FORMATS = sorted(int(path.name) for path in HERE.iterdir() if path.name.isdigit())
AGENT = "run/fold-0/agent.safetensors"
ROUNDING = 1e-5  # between one BLAS and another


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / "stored")


@pytest.fixture(params=[each for each in FORMATS if (HERE / str(each) / "portfolio").exists()])
def portfolio(request, tmp_path):
    return shutil.copytree(HERE / str(request.param) / "portfolio", tmp_path / "stored")


only_format_1 = pytest.mark.parametrize("stored", [1], indirect=True)


def test_every_format_has_a_stored_folder():
    newest = max(module.FORMAT_VERSION for module in (checkpoint, outputs))
    assert list(range(1, newest + 1)) == FORMATS
    assert all((HERE / f"paper-{k}").exists() for k in range(newest + 1, state.FORMAT_VERSION + 1))


def test_a_stored_agent_repeats_its_test(stored):
    then = pd.read_parquet(stored / "run/fold-0/bars.parquet")
    again = stored / "again"
    foxhunt_rt.backtest(
        stored / AGENT, stored / "bars.parquet", again, start=then["time"][0], device="cpu"
    )
    assert then["target"].nunique() > 1
    now = pd.read_parquet(again / "bars.parquet")[then.columns]
    pd.testing.assert_frame_equal(now, then, atol=ROUNDING)


def test_a_stored_final_agent_keeps_its_mark_its_tests_and_its_decisions():
    folder = HERE / "5-final"
    agent, then = folder / "final/agent.safetensors", pd.read_parquet(folder / "later.parquet")
    now = foxhunt_rt.backtest(agent, folder / "bars.parquet", start=then["time"][0], device="cpu")
    assert now["out_of_sample"] and then["target"].nunique() > 1
    pd.testing.assert_frame_equal(now.bars[then.columns], then, atol=ROUNDING)

    with safe_open(agent, "np") as file:
        tested = json.loads(file.metadata()["foxhunt_rt"])["tested"]
    loaded = checkpoint.Checkpoint.load(agent)
    assert loaded.is_final and tested.items() <= vars(loaded.tested).items()
    assert is_finished(agent.parent) and read_final(folder)["end"] == loaded.seen[1]


@pytest.mark.parametrize("stored", [1, 5], indirect=True)
def test_an_agent_from_before_final_fits_is_none_and_tells_of_no_test(stored):
    loaded = checkpoint.Checkpoint.load(stored / AGENT)
    assert (loaded.is_final, loaded.tested) == (False, None)


def with_dividends(folder):
    bars = pd.read_parquet(folder / "bars.parquet")
    return bars.assign(adj_close=bars["close"] * 1.004 ** (bars.index // 9))


@pytest.mark.parametrize("stored", [1, 2, 3], indirect=True)
def test_what_was_stored_before_dividends_goes_on_without_them(stored):
    def pnl(data, **settings):
        result = foxhunt_rt.backtest(stored / AGENT, data, device="cpu", **settings)
        return result.bars["pnl"].tolist()

    paying = with_dividends(stored)
    assert pnl(stored / "bars.parquet") == pnl(paying) != pnl(paying, dividends=True)
    (stored / "run/summary.json").rename(stored / "summary.json")
    resumed = foxhunt_rt.train(paying, stored / "run", **settings_of(stored / "summary.json"))
    assert (resumed["config"]["dividends"], resumed["config"]["bar_clock"]) == (False, "utc")
    foxhunt_rt.study(paying, stored / "study", seeds=5, **settings_of(stored / "study/study.json"))


@pytest.mark.parametrize("stored", [1, 2, 3, 4], indirect=True)
def test_what_was_stored_before_halts_still_trades_in_them(stored):
    bars = pd.read_parquet(stored / "bars.parquet").drop(
        columns="taker_buy_volume", errors="ignore"
    )
    bars.loc[400:499, ["open", "high", "low", "close"]] = bars["close"][399]
    bars.loc[400:499, "volume"] = 0

    def fills(**settings):
        result = foxhunt_rt.backtest(stored / AGENT, bars, device="cpu", **settings)
        return np.count_nonzero(np.diff(result.bars["position"][399:500]))

    assert fills() > 0 == fills(halts=True)


def total_return(fold):
    """Of one unit of capital at the first close, from the tables alone."""
    pnl, close = (
        pd.read_csv(fold / "trades.csv")["pnl"],
        pd.read_parquet(fold / "hindsight.parquet")["close"],
    )
    return pnl.sum() / close[0]


def settings_of(summary):
    return json.loads(summary.read_text())["config"] | {"device": "cpu", "resume": True}


@pytest.mark.parametrize(("kind", "tables"), [("run", "run/fold-0"), ("backtest", "backtest")])
def test_a_stored_test_gets_a_report_in_money_and_is_left_as_it_was(stored, kind, tables):
    before, page = files_of(stored), Page.of(stored / kind)
    assert f"a total return of {total_return(stored / tables):+.2%}" in page.text
    assert "Slot 121" not in page.text
    assert before.items() < files_of(stored).items()


@pytest.mark.parametrize("table", ["run/fold-0/trades.csv", "study/arm-1/seed-4/fold-0/trades.csv"])
def test_a_changed_table_of_a_stored_fold_is_named(stored, table):
    (stored / table).write_text((stored / table).read_text().replace(".", "0.", 1))
    done = foxhunt("report", stored / table.partition("/")[0])
    assert (done.status, f"{table} is changed" in done.stderr) == (2, True)


def test_a_stored_study_gets_a_report_in_money(stored):
    first, second = (
        np.mean([total_return(fold) for fold in stored.glob(f"study/arm-{arm}/*/fold-0")])
        for arm in (0, 1)
    )
    page = Page.of(stored / "study")
    assert rows_of(page.panel("The arms"))[2] == ["total return", f"{first:+.2%}", f"{second:+.2%}"]
    assert f"The difference is {100 * (second - first):+.2f} percentage points" in page.text


@pytest.mark.parametrize("finished", [True, False])
def test_a_stored_run_resumes_and_keeps_its_fold(stored, finished):
    run, then = stored / "run", json.loads((stored / "run/summary.json").read_text())
    settings, fold = settings_of(run / "summary.json"), stamps_of(run / "fold-0")
    if not finished:
        (run / "summary.json").unlink()
    now = foxhunt_rt.train(stored / "bars.parquet", run, **settings)

    assert stamps_of(run / "fold-0") == fold
    assert len(pd.read_parquet(run / "equity.parquet")) == then["test"]["bars"]
    for test in (now["test"], now["folds"][0]["test"]):
        assert test["total_return"] == pytest.approx(total_return(run / "fold-0"))
        assert test["net_return"] == then["test"]["net_return"]
    options = (f"--set={key}={value}" for key, value in then["config"].items())
    done = foxhunt(
        "train", stored / "bars.parquet", "--out", run, "--resume", "--device=cpu", *options
    )
    assert done.status == 0
    assert done.stdout.count("An earlier release stored") == (then["format_version"] == 1)


@only_format_1
@pytest.mark.parametrize(
    "damage",
    [
        lambda summary: summary.pop("config"),
        lambda summary: summary.pop("data"),
        lambda summary: summary.pop("test"),
        lambda summary: summary["folds"][0]["test"].update(bars=5),
        lambda summary: summary["config"].update(horizon=-1),
    ],
)
def test_a_stored_run_with_a_damaged_summary_is_refused_by_name(stored, damage):
    settings = settings_of(summary := stored / "run/summary.json")
    rewrite(summary, damage)
    with pytest.raises(foxhunt_rt.InputError, match=r"results in .*run are damaged"):
        foxhunt_rt.train(stored / "bars.parquet", summary.parent, **settings)


@only_format_1
def test_a_stored_warning_that_the_money_belies_is_withdrawn(stored):
    def mislead(study):
        study["warnings"] += [
            "It still lost money.",
            "And even that was not found to help.",
            "Kept.",
        ]

    rewrite(stored / "study/study.json", mislead)
    *_, kept, old_ridge = Page.of(stored / "study").warnings
    assert (kept, old_ridge) == ("Kept.", OLD_RIDGE)
    assert not re.findall("still lost money|found to help", Page.of(stored / "study").text)


def test_a_stored_study_resumes_and_its_report_is_the_one_that_it_had(stored):
    study, then = stored / "study", json.loads((stored / "study/study.json").read_text())
    page, jobs = Page.of(study), stamps_of(study / "arm-0")
    now = foxhunt_rt.study(
        stored / "bars.parquet", study, seeds=5, **settings_of(study / "study.json")
    )
    assert stamps_of(study / "arm-0") == jobs
    for new, old in zip(now["comparisons"], then["comparisons"], strict=True):
        assert new | {"interval": None} == pytest.approx(old | {"interval": None})
    again = Page.of(study)
    assert rows_of(again.panel("The arms")) == rows_of(page.panel("The arms"))
    assert (again.headline, set(again.warnings)) == (page.headline, set(page.warnings))


@pytest.mark.parametrize("stored", [1, 5], indirect=True)
def test_a_stored_run_gains_a_final_agent_and_keeps_its_files(stored):
    run, settings = stored / "run", settings_of(stored / "run/summary.json")
    before = files_of(run)
    now = foxhunt_rt.train(stored / "bars.parquet", run, final=True, **settings)
    assert before.items() < files_of(run).items()
    tested = checkpoint.Checkpoint.load(run / "final/agent.safetensors").tested
    assert tested.mean_return * tested.bars == pytest.approx(now["test"]["total_return"])


def test_a_program_written_against_the_release_still_runs(tmp_path):
    program = [sys.executable, HERE / "release_program.py"]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_its_launches_still_run(fake_driver, tmp_path, monkeypatch):
    monkeypatch.setenv("FOXHUNT_ARCHS", "sm_90")
    run = fake_driver.python(HERE / "release_program.py", "launches", tmp_path)
    assert (run.returncode, run.kernels) == (0, ["scale"] * 3), run.stderr


def assert_paper_goes_on(stored, **options):
    later = [json.loads(line) for line in (stored / "later.jsonl").read_text().splitlines()]
    assert later[0]["answer"]["position"]
    for line in later:  # so that it is also opened as it is saved now
        with foxhunt_rt.PaperTrader(stored / AGENT, stored / "paper", **options) as trader:
            now = trader.step(line["bar"])
        for key, then in line["answer"].items():
            assert now[key] == pytest.approx(then, abs=ROUNDING), key


def test_a_stored_paper_state_goes_on_with_its_open_trade(stored):
    assert_paper_goes_on(stored)


def test_a_stored_portfolio_goes_on_with_its_book(portfolio):
    assert_paper_goes_on(portfolio, signals=portfolio / "signals.csv")


def test_a_stored_portfolio_repeats_its_test_and_resumes(portfolio):
    then, bars = pd.read_parquet(portfolio / "run/fold-0/bars.parquet"), portfolio / "bars.parquet"
    data = {"symbols": "all", "signals": portfolio / "signals.csv"}
    now = foxhunt_rt.backtest(portfolio / AGENT, bars, start=then["time"][0], device="cpu", **data)
    assert then["quantity"].any()
    pd.testing.assert_frame_equal(now.bars[then.columns], then, atol=ROUNDING)

    summary, fold = portfolio / "run/summary.json", stamps_of(portfolio / "run/fold-0")
    settings, total = settings_of(summary), json.loads(summary.read_text())["test"]["total_return"]
    summary.unlink()
    resumed = foxhunt_rt.train(bars, portfolio / "run", signal_lag="1d", **data | settings)
    assert stamps_of(portfolio / "run/fold-0") == fold
    assert resumed["test"]["total_return"] == pytest.approx(total)


@pytest.mark.parametrize("stored", [1, 2], indirect=True)
def test_a_run_from_before_forecasts_resumes_on_realised_rewards_unasked(stored):
    def with_default_guards(inputs):
        inputs["settings"] |= {"hurdle": 2.0, "select_features": True}

    rewrite(stored / "run/inputs.json", with_default_guards)
    (stored / "run/summary.json").unlink()
    settings = {key: value for key, value in TINY.items() if key not in GUARDS}
    now = foxhunt_rt.train(
        stored / "bars.parquet", stored / "run", resume=True, device="cpu", **settings
    )
    assert now["config"]["reward"] == "per_bar" and now["folds"][0]["forecast"] is None


def test_a_run_of_format_1_on_daily_bars_resumes_with_the_defaults_that_it_began_with(tmp_path):
    days = pd.bdate_range("2000", periods=2100, tz="UTC")
    bars, small = wandering(0, days=days), TINY | {"epochs": 1, "device": "cpu"}
    del small["horizon"], small["episode_steps"]
    small |= before_their_time()
    foxhunt_rt.train(bars, tmp_path, horizon=200, episode_steps=512, **small)
    with pytest.raises(foxhunt_rt.InputError, match="horizon=200, not 20"):
        foxhunt_rt.train(bars, tmp_path, resume=True, **small)
    rewrite(tmp_path / "inputs.json", lambda inputs: inputs.update(format_version=1))
    assert foxhunt_rt.train(bars, tmp_path, resume=True, **small)["config"]["horizon"] == 200


@pytest.mark.parametrize("stored", [each for each in FORMATS if each >= 5], indirect=True)
def test_a_stored_search_is_reported_and_resumes_with_its_trials(stored):
    search = stored / "search"
    then, trials = (
        json.loads((search / "tune.json").read_text()),
        stamps_of(search / "fold-0/trials"),
    )
    assert f"{then['defaults']['test']['total_return']:+.2%}" in Page.of(search).text
    options = TINY | {"epochs": 1, "trials": 3, "device": "cpu", "resume": True}
    now = foxhunt_rt.tune(stored / "bars.parquet", search, **options)
    assert now["folds"][0]["trials"] == then["folds"][0]["trials"]
    assert stamps_of(search / "fold-0/trials") == trials
