"""One agent on several instruments, through each command."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from faults.rig import files_of
from report.pages import Page, rows_of
from support.portfolios import (
    DAYS,
    TEST_START,
    daily,
    universe,
    wandering,
    wide,
    with_other_future,
)
from support.runs import DEVICES, TINY, TINY_OPTIONS

SETTINGS = TINY | {"test_start": TEST_START, "refit": "4mo", "instruments.HALTS.point_value": 5}


@pytest.fixture(scope="module", params=DEVICES)
def run(request, tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("portfolio"), universe()
    result = foxhunt_rt.train(frames, folder, device=request.param, **SETTINGS)
    agent = folder / "fold-0" / "agent.safetensors"
    return SimpleNamespace(
        folder=folder, frames=frames, result=result, agent=agent, device=request.param
    )


def test_folds_cut_every_instrument_at_the_same_times(run):
    folds = run.result["folds"]
    assert [fold["test"]["start"][:10] for fold in folds] == [
        TEST_START,
        "2004-01-01",
        "2004-05-03",
    ]
    for fold in folds:
        assert fold["train"]["end"] < fold["validation"]["start"]
        assert fold["validation"]["end"] < fold["test"]["start"]
    for name, rows in run.result.bars.groupby("symbol", observed=True):
        assert list(rows["time"]) == list(run.frames[name].loc[TEST_START:].index)
    assert run.result.bars["time"].is_monotonic_increasing


def test_an_instrument_with_too_few_bars_is_named_and_still_traded(run):
    (warning,) = (text for text in run.result["warnings"] if "Too few bars" in text)
    assert ": LATE." in warning
    assert wide(run.result.bars, "quantity")["LATE"].any()


def test_each_fold_starts_with_the_equity_that_the_last_one_left(run):
    for key in (None, "buy_and_hold"):
        tests = [fold["test"][key] if key else fold["test"] for fold in run.result["folds"]]
        equity = 1_000_000 + np.cumsum([test["cash_pnl"] for test in tests])
        assert [test["capital"] for test in tests] == pytest.approx([1_000_000, *equity[:-1]])
        assert run.result.equity[key or "equity"].iloc[-1] == pytest.approx(equity[-1])
    assert run.result.trades["cash_pnl"].sum() == pytest.approx(run.result["test"]["cash_pnl"])


def test_a_folds_own_targets_give_its_quantities_and_trades(run):
    test, folder = run.result["folds"][1]["test"], run.folder / "fold-1"
    dates = {"test_start": test["start"], "test_end": test["end"], "capital": test["capital"]}
    again = foxhunt_rt.simulate(folder / "bars.parquet", run.frames, **run.result["config"] | dates)
    columns = ["target", "position", "quantity", "pnl", "net_return", "cash_pnl"]
    bars = pd.read_parquet(folder / "bars.parquet")
    assert bars["quantity"].any()
    pd.testing.assert_frame_equal(again.bars[columns], bars[columns], rtol=1e-9)
    assert list(again.trades["symbol"]) == list(pd.read_csv(folder / "trades.csv")["symbol"])


def test_an_instrument_is_traded_in_a_portfolio_as_it_is_alone(run):
    options = {"start": TEST_START, "device": run.device}
    whole = foxhunt_rt.backtest(run.agent, run.frames, sizing="units", **options).bars
    for name in ("HALTS", "LATE"):
        alone = foxhunt_rt.backtest(run.agent, {name: run.frames[name]}, **options)
        assert alone["config"]["sizing"] == "units"
        columns, own = ["target", "pnl", "cash_pnl", "p_up"], whole[whole["symbol"] == name]
        np.testing.assert_allclose(own[columns], alone.bars[columns], atol=1e-5)


def test_an_agent_trades_instruments_that_it_never_saw(run):
    others = {"X": wandering(7), "Y": wandering(8)}
    test = foxhunt_rt.backtest(run.agent, others, start=TEST_START, device=run.device)
    assert test["config"]["sizing"] == "risk"
    assert set(test.trades["symbol"]) == {"X", "Y"}


@pytest.mark.parametrize("name", ["CALM", "ENDS", "LATE"])
def test_no_instruments_future_changes_an_earlier_target_or_quantity(run, name):
    time = DAYS[np.random.default_rng(len(name) + ord(name[0])).integers(740, 825)]
    frames = run.frames | {name: with_other_future(run.frames[name], time, seed=9)}
    changed = foxhunt_rt.train(frames, device=run.device, **SETTINGS).bars
    known = run.result.bars
    pd.testing.assert_frame_equal(
        known[known["time"] < time], changed[changed["time"] < time], check_exact=True
    )
    assert known[known["time"] < time]["quantity"].any() and not known.equals(changed)


def test_a_resumed_run_carries_the_equity_as_an_unbroken_one_does(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    shutil.rmtree(folder / "fold-1")
    (folder / "summary.json").unlink()
    foxhunt_rt.train(run.frames, folder, resume=True, device=run.device, **SETTINGS)
    assert files_of(folder) == files_of(run.folder)
    renamed = {f"{name}2": frame for name, frame in run.frames.items()}
    with pytest.raises(foxhunt_rt.InputError, match="instruments=CALM, ENDS"):
        foxhunt_rt.train(renamed, folder, resume=True, device=run.device, **SETTINGS)


def test_the_report_splits_the_total_by_instrument_and_by_year(run):
    page, bars = Page.of(run.folder), run.result.bars
    for title, groups, column in (
        ("Instrument by instrument", bars["symbol"], 2),
        ("Year by year", bars["time"].dt.year, -3),
    ):
        made = bars["cash_pnl"].groupby(groups, observed=True).sum() / 1e6
        shown = {row[0]: row[column] for row in rows_of(page.panel(title))}
        assert shown == {str(key): f"{value:+.2%}" for key, value in made.items()}


def test_the_report_gives_the_worth_held_and_traded_over_the_capital(tmp_path):
    days = DAYS[:522]  # two years
    frames = {
        name: daily(np.zeros(len(days)), days, price) for name, price in (("A", 10), ("B", 30))
    }
    targets = pd.DataFrame({"A": 1.0, "B": np.where(np.arange(522) < 261, -1.0, 0)}, days)
    foxhunt_rt.simulate(targets, frames, tmp_path, sizing="units", capital=100, cost_bps=0)
    page = Page.of(tmp_path)
    assert [row[3:] for row in rows_of(page.panel("Instrument by instrument"))] == [
        ["10.0%", "0.10", "1"],
        ["15.0%", "0.30", "1"],
    ]
    assert [row[-2:] for row in rows_of(page.panel("Year by year"))] == [
        ["39.8%", "0.40"],
        ["10.1%", "0.40"],
    ]


def test_after_a_ruin_no_later_fold_trades(tmp_path):
    frames = universe()
    frames["CALM"].iloc[720:, :4] *= 0.1
    result = foxhunt_rt.train(
        frames,
        tmp_path,
        device="cpu",
        **SETTINGS,
        positions=(1, 2),
        instrument_risk=0.5,
        brackets=False,
    )
    first, *later = (fold["test"] for fold in result["folds"])
    assert first["ruined"] and result["test"]["cash_pnl"] == pytest.approx(first["cash_pnl"])
    assert [(test["capital"], test["trades"], test["cash_pnl"]) for test in later] == [
        (0, 0, 0)
    ] * 2
    assert "ruined" in Page.of(tmp_path).headline


def test_a_study_chains_its_folds_as_a_run_does_and_counts_the_portfolios_days(run, tmp_path):
    arms = {"plain": {}, "dear": {"instruments.CALM.cost_bps": 50}}
    study = foxhunt_rt.study(
        run.frames, tmp_path, arms=arms, seeds=1, device=run.device, **SETTINGS
    )
    plain, dear = study["arms"]
    for key in ("total_return", "sharpe", "trades"):
        assert plain[key] == pytest.approx(run.result["test"][key])
    assert plain["momentum"]["total_return"] == pytest.approx(
        run.result["test"]["momentum"]["total_return"]
    )
    assert dear["buy_and_hold"]["total_return"] < plain["buy_and_hold"]["total_return"]
    assert study["blocks"] == round(np.sqrt(len(run.result.equity)))
    assert "instruments.CALM.cost_bps=50" in Page.of(tmp_path).text


def test_copies_of_an_instrument_are_no_more_evidence_than_it_is():
    frames, settings = dict.fromkeys("ABCD", wandering(0)), TINY | {"device": "cpu", "epochs": 1}
    (one,), (four,) = (
        foxhunt_rt.train(data, **settings)["folds"] for data in (frames["A"], frames)
    )
    assert four["epochs"][0]["independent_bars"] == pytest.approx(one["train"]["bars"])
    assert four["test"]["aux_dir_samples"] == one["test"]["aux_dir_samples"]


def test_daily_bars_get_defaults_of_their_own_unless_told_otherwise():
    small = {key: value for key, value in TINY.items() if key not in ("horizon", "episode_steps")}
    three_years = wandering(0, days=DAYS[:756])
    config = foxhunt_rt.train(three_years, device="cpu", **small | {"folds": 3})["config"]
    assert (config["horizon"], config["episode_steps"]) == (20, 64)
    with pytest.raises(foxhunt_rt.InputError, match="The data has 756 bars"):
        foxhunt_rt.train(three_years, config=foxhunt_rt.Config(horizon=200), **small)


def test_instruments_that_are_each_too_short_are_refused_although_their_calendar_is_long():
    frames = {f"S{n}": wandering(n, days=DAYS[150 * n :][:300]) for n in range(5)}
    with pytest.raises(foxhunt_rt.InputError, match="No instrument has enough bars"):
        foxhunt_rt.train(frames, **TINY)


def test_the_commands_take_symbols_and_tables_of_instruments(tmp_path):
    names, data, settings = ["=SUM(1)", "NA", "007"], tmp_path / "all.csv", tmp_path / "run.toml"
    frames = dict(zip(names, universe().values(), strict=False))
    pd.concat(frames, names=["symbol"]).to_csv(data)
    settings.write_text("[instruments.007]\npoint_value = 50\n")
    options = [data, "--symbols", "all", "--config", settings, *TINY_OPTIONS]

    described = json.loads(foxhunt("inspect", *options, "--json").stdout)
    assert {name: each["bars"] for name, each in described["instruments"].items()} == {
        name: len(frame) for name, frame in frames.items()
    }
    assert "3 instruments" in foxhunt("inspect", *options).stdout
    assert foxhunt("train", *options, "--device=cpu", "--out", tmp_path / "run").status == 0
    trades = pd.read_csv(tmp_path / "run/fold-0/trades.csv", keep_default_na=False)
    assert set(trades["symbol"]) == {"'=SUM(1)", "NA", "007"}
    values = (trades["cash_pnl"] / trades["pnl"]).round().groupby(trades["symbol"]).max()
    assert values.to_dict() == {"'=SUM(1)": 1, "NA": 1, "007": 50}
    shown = rows_of(Page.of(tmp_path / "run").panel("Instrument by instrument"))
    assert {row[0]: int(row[-1]) for row in shown} == {
        name.lstrip("'"): count for name, count in trades["symbol"].value_counts().items()
    }

    twice = foxhunt("inspect", data, "--symbol", "NA", "--symbol", "007")
    assert twice.status == 0 and "--symbols NA,007" in twice.stdout + twice.stderr


def test_the_smoke_audits_a_portfolio(tmp_path):
    pd.concat(universe(), names=["symbol"]).to_parquet(data := tmp_path / "all.parquet")
    done = foxhunt("smoke", data, "--symbols=all", "--device=cpu", *TINY_OPTIONS)
    assert done.status == 0 and "The system works" in done.stdout


def test_a_halt_across_a_folds_end_and_tests_too_short_for_a_volatility_target_are_named():
    halted = wandering(2)
    frames = {"A": wandering(1), "B": pd.concat([halted[:770], 0.3 * halted[800:]])}
    gap = frames["B"]["open"].iloc[770] / frames["B"]["close"].iloc[769] - 1

    def warnings(refit):
        settings = TINY | {"test_start": TEST_START, "refit": refit, "volatility_target": 0.1}
        return " ".join(foxhunt_rt.train(frames, device="cpu", **settings)["warnings"])

    short, long = warnings("4mo"), warnings("1y")
    assert f"B from 2003-12-12 ({gap:+.1%})" in short and "Halts that span" not in long
    assert "short of volatility_target" in short and "short of volatility_target" not in long


def test_the_targets_of_one_instrument_are_not_traded_on_another_that_was_named():
    targets = pd.DataFrame({"NQ": 1.0}, DAYS)
    with pytest.raises(foxhunt_rt.InputError, match="targets are for NQ, and the bars are of ES"):
        foxhunt_rt.simulate(targets, {"ES": wandering(0)})
    assert foxhunt_rt.simulate(targets, wandering(0))["trades"] == 1
