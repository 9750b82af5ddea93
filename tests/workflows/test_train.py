import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import Config, InputError
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.jobs import preparation, worker
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.ops.devices import open_device
from support.compare import assert_close, assert_equal
from support.lone import market_of
from support.runs import TINY, market, read_tables, with_another_future


def agent_bytes(folder, fold=0):
    return (folder / f"fold-{fold}" / "agent.safetensors").read_bytes()


def test_a_run_leaves_its_files_and_no_others(run):
    files = {str(path.relative_to(run.folder)) for path in run.folder.rglob("*.*")}
    names = ("agent.safetensors", "bars.parquet", "hindsight.parquet", "trades.csv", "job.json")
    folds = {f"fold-{k}/{name}" for k in (0, 1) for name in names}
    assert files == {"inputs.json", "summary.json", "equity.parquet", "report.html"} | folds


def test_the_summary_returned_is_the_one_saved(run):
    summary = run.summary
    assert json.loads((run.folder / "summary.json").read_text()) == summary
    assert summary["format_version"] == 5
    assert summary["device"].startswith(run.device)
    assert Config(**summary["config"]) == Config(**run.settings, sizing="units")
    assert (summary["updates"], summary["env_steps"]) == (2 * 2 * 2, 2 * 2 * 8 * 8)


def test_each_window_is_given_by_its_first_and_last_bar(run):
    times = run.bars.to_frame()["time"]
    folds = walk_forward(run.bars.time, Config(**run.settings))
    for fold, summary in zip(folds, run.summary["folds"], strict=True):
        for name in ("train", "validation", "test"):
            window = getattr(fold, name)
            assert pd.Timestamp(summary[name]["start"]) == times[window[0]]
            assert pd.Timestamp(summary[name]["end"]) == times[window[-1]]


def test_the_tables_bear_out_the_test_figures(run):
    prices = run.bars.to_frame().set_index("time")
    for fold in run.summary["folds"]:
        folder, test = run.folder / f"fold-{fold['fold']}", fold["test"]
        bars = pd.read_parquet(folder / "bars.parquet")
        trades = pd.read_csv(folder / "trades.csv", parse_dates=["entry_time", "exit_time"])

        assert " ".join(bars) == (
            "time target position pnl net_return p_up q_0 q_1 q_2 symbol quantity cash_pnl"
        )
        assert " ".join(trades) == (
            "entry_time exit_time side entry_price exit_price stop_price target_price gross_pnl "
            "pnl exit_reason gross_cash_pnl cash_pnl symbol"
        )
        assert list(bars["time"]) == list(prices[test["start"] : test["end"]].index)
        assert (bars["target"] == bars.filter(like="q_").to_numpy().argmax(axis=1) - 1).all()
        assert bars["net_return"].sum() == pytest.approx(test["net_return"])
        assert len(trades) == test["trades"] > 0
        assert (trades["pnl"] > 0).mean() == test["win_rate"]
        assert trades["pnl"].sum() == pytest.approx(bars["pnl"].sum())
        assert np.allclose(trades["entry_price"], prices["open"][trades["entry_time"]], rtol=1e-12)
        assert set(trades["exit_reason"]) <= {"signal", "stop", "target", "timeout", "end"}


def test_the_overall_test_joins_those_of_the_folds(run):
    overall, (first, second) = run.summary["test"], (f["test"] for f in run.summary["folds"])
    assert (overall["start"], overall["end"]) == (first["start"], second["end"])
    for key in ("bars", "trades", "cash_pnl", "net_return"):
        assert overall[key] == pytest.approx(first[key] + second[key])


def test_a_test_comes_back_from_its_files_with_the_same_figures(run):
    stored = read_tables(run.folder / "fold-1", run.summary)
    assert stored.figures(market_of(run.bars)) == run.summary["folds"][1]["test"]


def test_the_tables_hold_the_very_fills_and_trades_that_the_device_made(run):
    config, agent, host = Config(**run.settings), Checkpoint.load(run.agent), market_of(run.bars)
    ops = open_device(run.device).ops
    evaluator = Evaluator(ops, DeviceMarket(ops, host), config)
    test = evaluator.continuous(agent.weights, agent.scaler, host.universe.window(range(700, 850)))
    stored = read_tables(run.agent.parent, run.summary)
    for name in ("target", "position", "pnl", "net_return"):
        assert_equal(stored.bars[name], test.decisions[name], name)
    for name in ("side", "entry_price", "exit_price", "gross_pnl", "pnl"):
        assert_close(stored.trades[name], test.trades[name], 1e-12, 0, name)


def test_a_folds_agent_carries_what_its_own_test_showed(run):
    for fold in run.summary["folds"]:
        folder, test = run.folder / f"fold-{fold['fold']}", fold["test"]
        agent = Checkpoint.load(folder / "agent.safetensors")
        gains = pd.read_parquet(folder / "bars.parquet")["cash_pnl"] / test["capital"]
        stretches = gains.to_numpy().reshape(5, 30).sum(axis=1)
        assert not agent.is_final
        assert vars(agent.tested) == pytest.approx(
            {key: test[key] for key in ("bars", "capital", "trades")}
            | {"mean_return": test["total_return"] / 150, "return_std": gains.std()}
            | {"long_run_std": stretches.std(ddof=1) / 30**0.5, "blocks": 5, "instruments": 1}
        )


def test_the_scaler_is_fitted_on_the_training_window_alone(run):
    window = walk_forward(run.bars.time, Config(**run.settings))[0].train
    values = compute_features(run.bars).values[window.start : window.stop]
    mean = Checkpoint.load(run.agent).scaler.mean
    np.testing.assert_allclose(mean, values.mean(axis=0, dtype=float), atol=1e-6)


def test_the_same_seed_gives_the_same_bytes_and_another_does_not(run, tmp_path):
    foxhunt_rt.train(run.bars.to_frame(), tmp_path / "same", device=run.device, **run.settings)
    config = Config(**run.settings)
    foxhunt_rt.train(run.bars, tmp_path / "other", device=run.device, config=config, seed=1)

    for fold in (0, 1):
        assert agent_bytes(tmp_path / "same", fold) == agent_bytes(run.folder, fold)
    other = Checkpoint.load(tmp_path / "other" / "fold-0" / "agent.safetensors")
    assert other.config == Config(**run.settings, seed=1)
    assert not np.array_equal(other.weights, Checkpoint.load(run.agent).weights)


def test_changing_all_that_follows_validation_changes_no_weight(run, tmp_path):
    fold = walk_forward(run.bars.time, Config(**run.settings))[0]
    bars = with_another_future(run.bars, fold.validation.stop)
    changed = foxhunt_rt.train(bars, tmp_path, device=run.device, **run.settings)["folds"][0]

    # Only what its test showed may differ.
    shown = Checkpoint.load(run.agent).tested
    agent = tmp_path / "fold-0" / "agent.safetensors"
    replace(Checkpoint.load(agent), tested=shown).save(agent)
    assert agent_bytes(tmp_path) == agent_bytes(run.folder)
    assert changed["epochs"] == run.summary["folds"][0]["epochs"]
    assert changed["test"] != run.summary["folds"][0]["test"]


def test_changing_all_that_follows_training_changes_no_loss_or_in_fold_figure(run, tmp_path):
    fold = walk_forward(run.bars.time, Config(**run.settings))[0]
    bars = with_another_future(run.bars, fold.train.stop)
    changed = foxhunt_rt.train(bars, tmp_path, device=run.device, **run.settings)["folds"][0]

    for before, after in zip(run.summary["folds"][0]["epochs"], changed["epochs"], strict=True):
        assert (before["losses"], before["train"]) == (after["losses"], after["train"])
        assert before["validation"] != after["validation"]


def test_the_epoch_that_did_best_on_validation_is_saved_and_tested(tmp_path, monkeypatch):
    settings = TINY | {"device": "cpu"}
    measure = worker.measure

    def train_with(rewards, out):
        # Each epoch measures in-fold, then validation. In-fold, later is always better.
        script = iter([x for epoch, reward in enumerate(rewards) for x in (epoch, reward)] + [0])
        monkeypatch.setattr(
            worker, "measure", lambda *a, **k: measure(*a, **k) | {"mean_reward": next(script)}
        )
        (fold,) = foxhunt_rt.train(market(), out, **settings | {"epochs": len(rewards)})["folds"]
        return fold, Checkpoint.load(out / "fold-0" / "agent.safetensors").weights

    peaked, kept = train_with([0.1, 0.3, 0.2], tmp_path / "peaked")
    stopped, second = train_with([0.1, 0.3], tmp_path / "stopped")
    _, third = train_with([0.1, 0.3, 0.4], tmp_path / "rising")

    assert (peaked["best_epoch"], peaked["validation"]["mean_reward"]) == (2, 0.3)
    assert peaked["train"] == peaked["epochs"][1]["train"]
    assert peaked["test"] == stopped["test"]
    assert np.array_equal(kept, second)
    assert not np.array_equal(kept, third)


@pytest.mark.parametrize(("hurdle", "kept"), [(0, 1), (2, 2)])
def test_an_epoch_that_stays_out_beats_one_that_earns_less_than_the_hurdle(
    tmp_path, monkeypatch, hurdle, kept
):
    # In-fold and validation for each epoch. On 100 independent bars the hurdle is 0.2 a unit.
    trading, flat = {"mean_reward": 0.19, "exposure": 1}, {"mean_reward": 0, "exposure": 0}
    script, measure = iter([{}, trading, {}, flat]), worker.measure
    monkeypatch.setattr(preparation, "crowding", lambda window, sigma: len(window) / 100)
    monkeypatch.setattr(worker, "measure", lambda *a, **k: measure(*a, **k) | next(script))
    summary = foxhunt_rt.train(market(), tmp_path, device="cpu", **TINY | {"hurdle": hurdle})
    assert summary["folds"][0]["best_epoch"] == kept


@pytest.mark.parametrize(
    "name",
    ["summary.json", "equity.parquet", "trades.csv", "report.html", "fold-3/agent.safetensors"],
)
@pytest.mark.parametrize("resume", [False, True])
def test_results_are_never_overwritten(tmp_path, name, resume):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match="already holds results"):
        foxhunt_rt.train(market(), tmp_path, resume=resume, device="cpu", **TINY)
    assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize("out", ["file", "file/run"])
def test_a_folder_that_cannot_be_made_is_refused_before_the_data_is_read(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write in"):
        foxhunt_rt.train(tmp_path / "absent.csv", tmp_path / out)


def test_refused_input_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="has 1,000 bars"):
        foxhunt_rt.train(market(), tmp_path / "runs" / "first")
    assert not list(tmp_path.iterdir())


def test_a_config_of_another_type_is_refused(tmp_path):
    with pytest.raises(InputError, match="config must be a Config"):
        foxhunt_rt.train(market(), tmp_path, config="settings.toml")
