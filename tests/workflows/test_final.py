import json
import pickle
import shutil
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from faults.rig import files_of, stamps_of
from foxhunt_rt import InputError
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.formatting import minute
from foxhunt_rt.jobs import worker
from foxhunt_rt.market.features import WARMUP_BARS, compute_features
from foxhunt_rt.market.times import iso
from foxhunt_rt.ops.reference.device import ReferenceOps
from report.pages import Page
from support.portfolios import TEST_START, universe
from support.runs import FORECASTING, TINY, TINY_OPTIONS, market, with_another_future
from support.training import diverging_if

AGENT = "final/agent.safetensors"
QUICK = TINY | {"epochs": 1, "device": "cpu"}


def results_in(folder):
    return {path: held for path, held in files_of(folder).items() if path.name != "report.html"}


def final_of(folder):
    return json.loads((folder / "final/job.json").read_text())["summary"]


@pytest.fixture(scope="module")
def fitted(run, tmp_path_factory):
    """The same as `run`, with a final agent."""
    folder = tmp_path_factory.mktemp("final")
    train = partial(foxhunt_rt.train, run.bars, device=run.device, final=True, **run.settings)
    result, agent = train(folder), Checkpoint.load(folder / AGENT)
    return SimpleNamespace(folder=folder, result=result, agent=agent, train=train)


def test_a_final_agent_changes_no_other_result_and_can_be_added_later(run, fitted, tmp_path):
    plain, whole = results_in(run.folder), results_in(fitted.folder)
    assert plain.items() < whole.items()
    assert {str(path) for path in whole.keys() - plain} == {AGENT, "final/job.json"}

    out = shutil.copytree(run.folder, tmp_path / "run")
    with pytest.raises(InputError, match="--final --resume to add a final agent"):
        fitted.train(out)
    folds = stamps_of(out / "fold-0") | stamps_of(out / "fold-1")
    fitted.train(out, resume=True)
    assert files_of(out) == files_of(fitted.folder)
    assert folds.items() < stamps_of(out).items()


def test_a_final_agent_is_kept_by_a_resume_and_made_again_if_damaged(fitted, tmp_path):
    out = shutil.copytree(fitted.folder, tmp_path / "run")
    kept = stamps_of(out / "final")
    for final in (True, False):
        assert fitted.train(out, resume=True, final=final).final_agent
    assert stamps_of(out / "final") == kept
    (out / AGENT).write_bytes(b"half")
    fitted.train(out, resume=True)
    assert files_of(out) == files_of(fitted.folder)


def test_it_is_marked_untested_and_carries_the_folds_tests_end_to_end(run, fitted):
    test, tested = run.summary["test"], fitted.agent.tested
    assert fitted.agent.is_final
    assert (tested.bars, tested.trades, tested.capital) == (300, test["trades"], test["capital"])
    assert tested.mean_return * 300 == pytest.approx(test["total_return"])
    assert final_of(fitted.folder).keys().isdisjoint({"train", "validation", "test"})


def test_the_report_and_a_notebook_say_that_it_is_untested(run, fitted):
    pages = [(each / "report.html").read_text() for each in (run.folder, fitted.folder)]
    assert ["So it is untested" in page for page in pages] == [False, True]
    cells = [each._repr_html_() for each in (run.summary, fitted.result)]
    assert ["final_agent, which is untested" in cell for cell in cells] == [False, True]


def test_its_scaler_and_its_span_are_of_all_the_bars(run, fitted):
    assert fitted.agent.seen == (iso(run.bars.time[WARMUP_BARS]), iso(run.bars.time[-1]))
    values = compute_features(run.bars).values[WARMUP_BARS:]
    np.testing.assert_allclose(fitted.agent.scaler.mean, values.mean(0, dtype=float), atol=1e-6)


def test_python_gives_it_apart_from_the_folds_agents(run, fitted):
    states = np.ones((1, 128), np.float32)
    loaded = foxhunt_rt.Agent.load(fitted.folder / AGENT, run.device)
    for result in (fitted.result, pickle.loads(pickle.dumps(fitted.result))):
        assert np.array_equal(result.final_agent.q_values(states), loaded.q_values(states))
    assert (len(fitted.result.agents), run.summary.final_agent) == (2, None)


def test_a_backtest_of_it_on_the_last_bars_is_not_out_of_sample(run, fitted):
    start = iso(run.bars.time[-5])
    test = foxhunt_rt.backtest(fitted.result.final_agent, run.bars, start=start)
    assert not test["out_of_sample"]
    assert any("not out of sample" in warning for warning in test["warnings"])


def test_the_last_bars_shape_its_weights_and_its_forecast(tmp_path):
    agents = []
    for index, bars in enumerate([market(), with_another_future(market(), 950)]):
        out = tmp_path / str(index)
        foxhunt_rt.train(bars, out, final=True, device="cpu", **FORECASTING | {"epochs": 1})
        agents.append(Checkpoint.load(out / AGENT))
    assert not np.array_equal(agents[0].weights, agents[1].weights)
    assert agents[0].forecaster.to_json() != agents[1].forecaster.to_json()
    assert final_of(out)["forecast"]["test_skill"] is None


def test_no_epoch_trades_a_bar_in_two_lanes_at_once(monkeypatch):
    rows, in_lanes = [], Evaluator.in_lanes

    def logged(self, weights, scaler, windows, forecast):
        rows[:] = [row for window in windows for span in window.spans for row in span.rows]
        return in_lanes(self, weights, scaler, windows, forecast)

    monkeypatch.setattr(Evaluator, "in_lanes", logged)
    foxhunt_rt.train(market(), final=True, **QUICK)
    assert rows == list(range(WARMUP_BARS, 1000))


def test_realised_rewards_pick_its_epoch_on_held_out_bars_and_then_it_trains_on_all(
    tmp_path, monkeypatch
):
    windows, reset, validate = [], Trainer.reset, worker.Worker._validate

    def logged(self, job, *rest):
        windows.append(job.window)
        reset(self, job, *rest)

    def scripted(self, job, prepared, trials, number, cycles):
        epoch, weights = validate(self, job, prepared, trials, number, cycles)
        # On bars that it trains on, the first epoch would seem the best.
        epoch["validation"]["mean_reward"] = -number if job.window.stop == 1000 else number == 2
        return epoch, weights

    monkeypatch.setattr(Trainer, "reset", logged)
    monkeypatch.setattr(worker.Worker, "_validate", scripted)
    foxhunt_rt.train(market(), tmp_path, final=True, **QUICK | {"epochs": 3})
    assert windows[-2:] == [range(WARMUP_BARS, 790), range(WARMUP_BARS, 1000)]
    assert (final_of(tmp_path)["best_epoch"], final_of(tmp_path)["updates"]) == (2, 4)


def test_it_keeps_to_train_span_and_test_end_and_says_what_it_left_out(tmp_path, caplog):
    times, dates = market().time, {"test_end": iso(market().time[949]), "train_span": "2d"}
    for index, bars in enumerate([market(), with_another_future(market(), 950)]):
        foxhunt_rt.train(bars, tmp_path / str(index), final=True, **QUICK | dates)
    assert files_of(tmp_path / "0/final") == files_of(tmp_path / "1/final")
    assert Checkpoint.load(tmp_path / "0" / AGENT).seen == (iso(times[949 - 576]), iso(times[949]))
    page = Page.of(tmp_path / "0").text
    assert f"to {minute(iso(times[949]))} UTC. So it is untested" in page
    for text in (caplog.text, page):
        assert "not fitted on the 50 bars after test_end" in text


def test_too_few_bars_in_its_span_are_refused_before_any_training(tmp_path):
    late = (np.arange(1000) >= 990) * np.timedelta64(9, "D")
    bars = replace(market(), time=market().time + late)
    with pytest.raises(InputError, match=r"final fit has too few bars.*longer train_span"):
        foxhunt_rt.train(bars, tmp_path, final=True, train_span="2d", **QUICK)
    assert not list(tmp_path.iterdir())


def test_a_portfolios_knows_late_listings_and_is_the_same_beside_the_folds(tmp_path, monkeypatch):
    options = QUICK | {"folds": 2, "test_start": TEST_START, "final": True}
    run = foxhunt_rt.train(universe(), tmp_path / "a", **options)
    agent, equity = Checkpoint.load(tmp_path / "a" / AGENT), run.equity["equity"]
    assert ("LATE" in agent.instruments, agent.tested.instruments) == (True, 4)
    returns = equity.pct_change().fillna(0)  # sizing by risk compounds
    assert (agent.tested.bars, agent.tested.mean_return, agent.tested.return_std) == pytest.approx(
        (len(equity), returns.mean(), returns.std())
    )
    monkeypatch.setattr(ReferenceOps, "useful_queues", 3)
    foxhunt_rt.train(universe(), tmp_path / "b", **options)
    assert files_of(tmp_path / "b") == files_of(tmp_path / "a")


def test_a_final_fit_that_diverges_is_named_and_the_tests_are_still_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "cycles", diverging_if(lambda t: t._assigned.fold))
    foxhunt_rt.train(market(), tmp_path / "plain", **QUICK)
    for _ in range(2):  # in a new run, and in a finished one
        with pytest.raises(FloatingPointError, match=r"in the final fit, epoch 1.*report\.html"):
            foxhunt_rt.train(market(), tmp_path / "run", final=True, resume=True, **QUICK)
        assert files_of(tmp_path / "run") == files_of(tmp_path / "plain")


def test_a_search_chooses_on_the_last_bars_and_fits_as_train_would(tmp_path):
    options = QUICK | {"trials": 2, "vary": {"learning_rate": (0.0001, 0.01)}, "resume": True}
    tune = partial(foxhunt_rt.tune, market(), **options)
    tune(later := tmp_path / "later")
    plain = results_in(later)
    result = tune(later, final=True)
    tune(tmp_path / "at once", final=True)
    assert plain.items() < files_of(later).items() == files_of(tmp_path / "at once").items()

    final, agent = final_of(later), Checkpoint.load(later / AGENT)
    assert final["ranked_on"] == [iso(market().time[step]) for step in (800, 999)]
    best = max(final["trials"], key=lambda trial: trial["sharpe"])
    assert final["chosen"] == best["settings"]
    assert agent.tested.mean_return * 300 == pytest.approx(result["test"]["total_return"])

    settings = QUICK | final["chosen"]
    halves = {"test_start": iso(market().time[600]), "folds": 2}
    ranked = foxhunt_rt.train(market(), **settings | halves)["folds"][1]
    assert ranked["test"]["total_return"] == best["total_return"] != 0
    foxhunt_rt.train(market(), tmp_path / "run", final=True, **settings)
    assert np.array_equal(agent.weights, Checkpoint.load(tmp_path / "run" / AGENT).weights)


@pytest.mark.parametrize("command", [["train"], ["tune", "--trials=2"]])
def test_the_commands_say_where_it_is_and_that_the_tests_are_not_of_it(command, tmp_path):
    market().to_frame().to_parquet(data := tmp_path / "bars.parquet")
    out = tmp_path / "out"
    done = foxhunt(*command, data, "--out", out, "--final", "--device=cpu", *TINY_OPTIONS)
    assert f"Final agent: {out / AGENT}" in done.stdout
    assert "untested: the tests above speak for the method" in " ".join(done.stdout.split())


def test_final_must_be_true_or_false():
    with pytest.raises(InputError, match="final must be True or False, not 'no'"):
        foxhunt_rt.train(market(), final="no")
