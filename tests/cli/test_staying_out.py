"""An agent that finds no edge makes no trades. Every output says so, why, and what to do."""

import json

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.workflows.paper.trader import IDLE_BARS
from report.pages import Page, rows_of, text_of
from support.runs import TINY, market
from workflows.paper.desk import messages

REMEDY = "hurdle=0 and select_features=off"
# A high hurdle, every action tried and no bootstrapping teach even a tiny agent to stay out.
CAUTIOUS = TINY | {"select_features": True, "hurdle": 100, "epsilon": 1, "gamma": 0, "n_step": 1}
CAUTIOUS |= {"updates_per_cycle": 30, "epochs": 1}
OPTIONS = ["--device=cpu", *(f"--set={key}={value}" for key, value in CAUTIOUS.items())]


def one_line(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    path = tmp_path_factory.mktemp("noise") / "bars.parquet"
    planted_market("noise", 1000, 0).bars.to_frame().to_parquet(path)
    return path


@pytest.fixture(scope="module")
def run(noise, tmp_path_factory):
    out = tmp_path_factory.mktemp("flat")
    return out, foxhunt("train", noise, "--out", out, *OPTIONS, "--folds=2")


def test_a_run_ends_with_the_reason_and_its_report_gives_it_once(run):
    out, done = run
    assert REMEDY in one_line(done.stdout).partition("The agent made no trades")[2]
    assert done.stdout.count("Selected features: none") == 2
    page = Page.of(out)
    assert sum(REMEDY in warning for warning in page.warnings) == 1
    assert rows_of(page.panel("Selected features")) == [["Fold 0", "none"], ["Fold 1", "none"]]
    assert text_of(page.panel("Forecasts of each trade's outcome")).endswith(
        "There were no trades."
    )


def test_the_features_that_were_selected_are_shown(data, tmp_path, monkeypatch):
    monkeypatch.setattr("foxhunt_rt.jobs.preparation.selected_features", lambda *_: [0, 5])
    done = foxhunt("train", data, "--out", tmp_path, *OPTIONS)
    (fold,) = json.loads((tmp_path / "summary.json").read_text())["folds"]
    names = ", ".join(fold["selected_features"])
    assert f"Selected features: {names}" in done.stdout
    assert rows_of(Page.of(tmp_path).panel("Selected features")) == [["Fold 0", names]]


def test_a_backtest_gives_the_reason(run, noise):
    summary = foxhunt_rt.backtest(run[0] / "fold-0/agent.safetensors", noise, device="cpu")
    assert REMEDY in summary["warnings"][-1]


@pytest.mark.parametrize(("bars", "count"), [(IDLE_BARS - 1, 0), (IDLE_BARS + 5, 1)])
def test_paper_trading_gives_the_reason_once(run, noise, tmp_path, caplog, bars, count):
    history = foxhunt_rt.load_bars(noise)
    agent = run[0] / "fold-0/agent.safetensors"
    with foxhunt_rt.PaperTrader(agent, tmp_path, history[:-bars]) as trader:
        for bar in messages(history[-bars:]):
            trader.step(bar)
    assert sum(REMEDY in message for message in caplog.messages) == count


def test_paper_trading_does_not_call_an_agent_that_trades_idle(tmp_path, caplog):
    bars = market()
    foxhunt_rt.train(bars, tmp_path / "run", device="cpu", **TINY, positions=(-1, 1))
    agent, first = tmp_path / "run/fold-0/agent.safetensors", -IDLE_BARS - 5
    with foxhunt_rt.PaperTrader(agent, tmp_path / "paper", bars[:first]) as trader:
        for bar in messages(bars[first:]):
            trader.step(bar)
    assert "made no trade in" not in caplog.text


def test_a_study_of_flat_arms_does_not_pass_for_a_precise_null(noise, tmp_path):
    done = foxhunt("study", noise, "--out", tmp_path, *OPTIONS, "--seeds=5")
    page = Page.of(tmp_path)
    assert page.headline.startswith("No arm made a trade.")
    assert rows_of(page.panel("Total return: the difference from baseline"))[0][2].endswith(
        "no interval"
    )
    for text in (one_line(done.stdout), page.text):
        assert "No feature was selected in any fold of arms 'baseline', 'bridge'" in text
        assert "No seed of arms 'baseline', 'bridge' made a trade" in text
        assert REMEDY in text and "too few trades" not in text


def test_a_study_whose_control_stays_out_says_that_it_could_find_nothing(noise, tmp_path):
    arms = {"baseline": {"bridge": "off"}, "control": {"bridge": "leak"}}
    study = foxhunt_rt.study(noise, tmp_path, arms=arms, seeds=1, device="cpu", **CAUTIOUS)
    text = " ".join(study["warnings"])
    assert "even that was not found to help" in text
    assert "any fold of arm 'baseline', as" in text  # the leak needs no feature
