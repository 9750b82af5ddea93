import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.cli import smoke
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation import figures
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.market.labels import next_bar_labels
from support.runs import DEVICES, TINY_OPTIONS, market
from support.training import diverging_if

RATE = r"[\d.]+% \([\d.]+-[\d.]+\)"


@pytest.fixture
def tiny_smoke(monkeypatch):
    monkeypatch.setattr(smoke, "_PLANTED_BARS", 1000)
    return lambda *options: foxhunt("smoke", "--device=cpu", *TINY_OPTIONS, "--epochs=1", *options)


@pytest.mark.parametrize("device", DEVICES)
def test_each_epoch_shows_its_losses_and_both_sides_of_the_sample(device, tmp_path):
    market().to_frame().to_csv(tmp_path / "bars.csv", index=False)
    options = [option for option in TINY_OPTIONS if "=epochs" not in option]
    line = [sys.executable, "-m", "foxhunt_rt.smoke", "bars.csv", "--device", device, *options]
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)

    assert done.returncode == 0, done.stdout + done.stderr
    epochs = re.findall(
        r"Fold 0, epoch (\d).*\n"
        r" +losses +trading [\d.]+, direction [\d.]+, volatility [\d.]+, outcome [\d.]+\n"
        rf" +training +direction accuracy {RATE}, base rate .*\n"
        rf" +validation +direction accuracy {RATE}, base rate .*\n"
        rf" +training +win rate before costs (?:{RATE}|n/a) of \d+ trades\n"
        rf" +validation +win rate before costs (?:{RATE}|n/a) of \d+ trades\n",
        done.stdout,
    )
    assert epochs == ["1", "2", "3"]
    assert "The system works" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["bars.csv"]


@pytest.mark.parametrize(
    ("wins", "trades", "verdict", "folds", "too_wide"),
    [
        (600, 1000, "passes", 2, False),
        (506, 1000, "passes", 2, True),
        (504, 1000, "inconclusive", 2, True),
        (502, 1000, "falsified", 1, True),
        (0, 0, "inconclusive", 2, False),
    ],
)
def test_every_verdict_exits_0_and_only_falsified_skips_folds(
    tiny_smoke, monkeypatch, tmp_path, wins, trades, verdict, folds, too_wide
):
    count = figures.wins_of

    def with_these_results(real):
        gross = [1.0] * wins + [-1.0] * (trades - wins)
        return count(pd.DataFrame({"gross_pnl": gross, "pnl": -1.0}))

    monkeypatch.setattr(figures, "wins_of", with_these_results)
    # The report and the verdict would refuse figures that trades.csv does not bear out.
    monkeypatch.setattr("foxhunt_rt.workflows.train.write_report", lambda folder: None)
    monkeypatch.setattr(smoke, "show_run", lambda folder, summary: None)
    done = tiny_smoke("--folds=2", "--out", tmp_path)

    assert done.status == 0
    assert f"H6 screen: {verdict}\n" in done.stdout
    assert ("too wide" in done.stdout) == too_wide
    assert ("no win rate to judge" in done.stdout) == (trades == 0)
    assert ("further folds were skipped" in done.stdout) == (folds == 1)
    assert "no test of H6" not in done.stdout
    assert "says nothing of H6 on real ones" in done.stdout
    assert len(json.loads((tmp_path / "summary.json").read_text())["folds"]) == folds
    assert len(list(tmp_path.glob("fold-*"))) == folds


@pytest.mark.parametrize(("test", "validation", "stops"), [(0.4, 0.6, True), (0.6, 0.4, False)])
def test_only_the_first_fold_s_test_window_is_screened(test, validation, stops):
    def wins(rate):
        return {"gross_win_rate": rate, "gross_win_rate_interval": [rate, rate]}

    fold = {"test": wins(test), "validation": wins(validation), "train": wins(validation)}
    assert smoke._falsifies(fold | {"fold": 0}) == stops
    assert not smoke._falsifies(fold | {"fold": 1})


def test_an_agent_that_does_not_reload_fails_the_smoke(tiny_smoke, monkeypatch):
    monkeypatch.setattr(Checkpoint, "save", lambda self, path: path.write_bytes(b"junk"))
    done = tiny_smoke()
    assert done.status == 1
    assert "The system is broken. Fold 0: the saved agent does not load" in done.stdout


def test_a_loss_that_is_not_finite_fails_the_smoke(tiny_smoke, monkeypatch):
    monkeypatch.setattr(Trainer, "cycles", diverging_if(lambda _: True))
    done = tiny_smoke()
    assert done.status == 1
    assert "not finite" in done.stderr


@pytest.mark.parametrize("setting", ["bridge=off", "eval_aux=neutral"])
def test_a_neutral_slot_121_is_called_the_baseline(tiny_smoke, setting):
    done = tiny_smoke("--set", setting)
    assert re.search(
        r"H6 screen: \w+\nThe forecast was not shown.* baseline and no test of H6", done.stdout
    )


def test_the_seed_reaches_the_run(tiny_smoke, tmp_path):
    tiny_smoke("--seed=7", "--out", tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["config"]["seed"] == 7


def test_no_window_of_the_planted_market_runs_one_way():
    universe, config = smoke._planted(), Config(**smoke.SETTINGS)
    (fold,) = walk_forward(universe.time, config)
    for window in map(universe.window, (fold.train, fold.validation, fold.test)):
        inside = window.spans[0].bars
        labels = next_bar_labels(window, config.horizon)[: -config.horizon]
        assert labels.mean() == pytest.approx(0.5, abs=0.05)
        assert inside.close[-1] / inside.open[1] == pytest.approx(1, abs=0.1)
