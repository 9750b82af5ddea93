import json
import os
import re
import subprocess
import sys
from unittest.mock import ANY

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt.cli.console import stdout
from foxhunt_rt.cli.main import main
from foxhunt_rt.cli.tables import show_rows, show_table
from foxhunt_rt.report import rows
from report.pages import Page
from support.runs import TINY, TINY_OPTIONS, market


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("cli") / "[red]run"
    flags = ("--folds", 2, "--epochs", 1, "--seed", 7, "--device", "cpu", "--set=point_value=1e4")
    done = foxhunt("train", data, "--out", out, *flags, *TINY_OPTIONS)
    assert done.status == 0, done.stderr
    return out, done, json.loads((out / "summary.json").read_text())


def test_train_gives_what_its_python_mirror_gives(trained, data, tmp_path):
    settings = TINY | {"folds": 2, "epochs": 1, "seed": 7, "point_value": 1e4}
    assert foxhunt_rt.train(data, tmp_path, device="cpu", **settings) == trained[2]


def test_train_names_its_data_device_and_folder_and_shows_progress(trained, data):
    out, done, _ = trained
    saved = f"Saved in {out}\nReport: {out}/report.html"
    for text in (f"Data: {data}", "Device: cpu, as asked", saved):
        assert text in done.stdout
    assert re.match(r"Training: .* so far\n\w+: .* left\n", done.stderr)


def test_train_shows_the_three_windows_beside_the_baselines_and_every_warning(trained):
    _, done, summary = trained
    printed = " ".join(done.stdout.split())
    for fold in summary["folds"]:
        windows = [fold[name] for name in ("train", "validation", "test")]
        agent = " ".join(f"{window['total_return']:+.2%}" for window in windows)
        held = " ".join(f"{window['buy_and_hold']['total_return']:+.2%}" for window in windows)
        rest = (f"{key} {fold['test'][key]['total_return']:+.2%}" for key in ("momentum", "ridge"))
        assert f"total return {agent} buy-and-hold {held} {' '.join(rest)}" in printed
    whole = [summary["test"], *map(summary["test"].get, ("buy_and_hold", "momentum", "ridge"))]
    assert (
        " ".join(["max drawdown", *(f"{each['equity_drawdown']:.2%}" for each in whole)]) in printed
    )
    assert f"profit {whole[0]['cash_pnl']:+,.2f} " in printed
    assert Page.of(trained[0]).headline in printed
    assert printed.count("training validation test") == 2
    assert summary["warnings"]
    assert all(warning in printed for warning in summary["warnings"])


def test_a_first_run_speaks_in_a_traders_words(trained):
    out, done, _ = trained
    for text in (done.stdout, Page.of(out).text, foxhunt("train", "--help").stdout):
        assert not re.findall(r"(?i)slot 121|aux_dir|p_up|\bH6|\bWR\b|in-fold|net return", text)


def test_the_widest_figures_fit_80_columns_unbroken(trained, capsys, monkeypatch):
    monkeypatch.setattr(stdout, "_width", 80)
    widest = trained[2]["test"] | {"win_rate": 0.999, "win_rate_interval": [0.207, 1.0]}
    widest |= {"ruined": True, "total_return": -12.3456}
    show_table("Title", rows.WINDOW, dict.fromkeys(("training", "validation", "test"), widest))
    lines = capsys.readouterr().out.splitlines()
    assert any(line.count("99.9% (20.7-100)") == 3 and "win rate" in line for line in lines)
    assert any(line.count("ruined, -1234.56%") == 3 for line in lines)


@pytest.mark.parametrize("count", range(1, 10))
def test_no_number_is_cut_in_two_however_many_columns_there_are(count, capsys, monkeypatch):
    monkeypatch.setattr(stdout, "_width", 80)
    for digits in range(4, 12):
        numbers = [f"{10**digits + column:+,.2f}" for column in range(count)]
        cells = [["direction accuracy", *numbers], ["win rate", *["48.6% (42.1-55.2)"] * count]]
        show_rows(None, ["forecast band", *["buy-and-hold"] * (count - 1)], cells)
        words = capsys.readouterr().out.split()
        assert set(numbers) <= set(words)
        assert (words.count("buy-and-hold"), words.count("(42.1-55.2)")) == (count - 1, count)


def test_backtest_reproduces_a_fold(trained, data, tmp_path):
    out, _, summary = trained
    test, fold = summary["folds"][0]["test"], out / "fold-0"
    window = ("--start", test["start"], "--end", test["end"], "--device", "cpu")
    done = foxhunt("backtest", fold / "agent.safetensors", data, "--out", tmp_path, *window)

    assert done.status == 0
    assert f"{test['total_return']:+.2%}" in done.stdout
    for name in ("bars.parquet", "trades.csv"):
        assert (tmp_path / name).read_bytes() == (fold / name).read_bytes()


def test_inspect_json_is_all_that_is_printed(data):
    done, bars = foxhunt("inspect", data, "--json"), market()
    described = {
        "source": str(data),
        "layouts": [ANY],
        "symbols": [],
        "bars": 1000,
        "start": "2020-01-01T00:00:00+00:00",
        "end": "2020-01-04T11:15:00+00:00",
        "bar_seconds": 300,
        "first_close": pytest.approx(bars.close[0]),
        "last_close": pytest.approx(bars.close[-1]),
        "volume": pytest.approx(bars.volume.sum()),
        "gaps": {"count": 0, "longest_seconds": 0, "longest_after": None},
        "repairs": [],
        "order_flow": "taker_buy_volume",
        "signed_volume": pytest.approx(sum(2 * bars.taker_buy_volume - bars.volume)),
        "order_flow_imbalance": None,
        "rolls": [],
        "dividends": [],
        "funding": None,
    }
    assert json.loads(done.stdout) == described | {
        "instruments": {data.stem: described},
        "signals": {},
        "enough_to_train": False,
        "bars_needed": 2072,
        "warnings": [],
    }


def test_inspect_says_whether_the_settings_can_train(data):
    assert "needs 2,072" in foxhunt("inspect", data).stdout
    assert "enough to train" in foxhunt("inspect", data, *TINY_OPTIONS).stdout


def test_every_data_option_reaches_the_reader(tmp_path):
    frame = market()[:12].to_frame().assign(symbol="A")
    frame["time"] = frame["time"].dt.tz_localize(None)
    frame.loc[7, "adjustment"] = 0.5
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.assign(symbol="B", volume=9.0).to_csv(tmp_path / "b.csv", index=False)
    options = ("--symbol", "B", "--timezone", "Asia/Tokyo", "--stamped", "end", "--bar", "10m")
    seen = json.loads(foxhunt("inspect", tmp_path, "--json", *options).stdout)

    assert (seen["volume"], seen["bar_seconds"]) == (12 * 9.0, 600)
    assert seen["start"] == "2019-12-31T14:50:00+00:00"
    roll = {"time": "2019-12-31T15:30:00+00:00", "adjustment": 0.5, "from": None, "to": None}
    assert seen["rolls"] == [roll]


def test_inspect_shows_what_was_assumed_and_takes_the_options_that_settle_it(tmp_path):
    rows = ["01/02/2024,5,9,4,6,", "01/03/2024,6,6,5,7,2", "01/04/2024,7,8,6,7,3"]
    (path := tmp_path / "a.csv").write_text(
        "\n".join(["When,O,H,L,C,V", *rows, "01/08/2024,,,,7,1"])
    )
    assert "--columns time=TITLE" in foxhunt("inspect", path).stderr
    assert "--date-format" in foxhunt("inspect", path, "--columns", "time=When").stderr
    done = foxhunt("inspect", path, "--columns", "time=When", "--date-format", "MM/DD/YYYY")
    printed = " ".join(done.stdout.split())
    for words in (
        "4 bars of 1d, 2024-01-02 00:00 to 2024-01-08",
        "time=When, open=O",
        "Gaps: 1",
        "Order flow: estimated",
        "became flat bars: 1",
        "widened to contain the open and close: 1",
        "Blank volumes were taken as zero: 1",
        "taken as UTC",
    ):
        assert words in printed


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train [/b]absent.csv --out {new}", "[/b]absent.csv"),
        ("train {data} --out {new}", "needs 2,072"),
        ("train {data} --out {run}", "already holds results"),
        ("train {data} --out {data}", "Cannot write in"),
        ("train {data} --out {new} --folds 0", "folds cannot be 0"),
        ("train {data} --out {new} --set epoch=2", "Did you mean epochs?"),
        ("train {data} --out {new} --config {data}", "not valid TOML"),
        ("backtest {data} {data} --out {new}", "not a foxhunt_rt agent"),
        ("backtest {run} {data} --out {new}", "RUN/fold-K/agent.safetensors"),
        ("backtest {agent} {data} --out {new} --device tpu", "Use auto, cpu, cuda"),
        ("backtest {agent} {data} --out {new} --start yesterday", "ISO 8601"),
        ("backtest {agent} {data} --out {new} --set gamma=0.5", "cannot change"),
        ("backtest {agent} {data} --out {run}", "already holds results"),
        ("inspect {data} --json --bar 7m", "whole multiple"),
        ("smoke {data}", "needs 2,072"),
        ("smoke --out {run}", "already holds results"),
    ],
)
def test_bad_input_exits_2_with_one_message(trained, data, tmp_path, line, words):
    run, new = trained[0], tmp_path / "new"
    paths = {"data": data, "run": run, "new": new, "agent": run / "fold-0/agent.safetensors"}
    done = foxhunt(*(word.format(**paths) for word in line.split()))

    assert done.status == 2
    (message,) = done.stderr.splitlines()
    assert words in message
    assert not new.exists()


@pytest.mark.parametrize("command", ["foxhunt_rt", "foxhunt_rt train", "foxhunt_rt.smoke"])
def test_help_imports_nothing_heavy(command):
    line = [sys.executable, "-X", "importtime", "-m", *command.split(), "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +([\w.]+)", done.stderr))

    assert "Usage: foxhunt-rt" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "scipy", "pyarrow", "cuda.bindings"}


def test_the_public_names_are_these_and_all_load():
    names = (
        "Agent Config InputError PaperTrader TradingEnv backtest features load_bars simulate study "
        "train tune"
    )
    assert " ".join(dir(foxhunt_rt)) == names
    assert all(getattr(foxhunt_rt, name).__name__ == name for name in foxhunt_rt.__all__)


@pytest.mark.parametrize(
    "line",
    [
        "train bars.csv --out ~nobodyx/a",
        "smoke --out ~nobodyx/a",
        "backtest ~nobodyx/a bars.csv --out out",
        "inspect ~nobodyx/a",
        "inspect bars.csv --config ~nobodyx/a",
    ],
)
def test_an_unknown_home_folder_is_bad_input(line):
    done = foxhunt(*line.split())
    assert done.status == 2
    assert "~nobodyx/a starts in a home folder that is not known" in done.stderr


@pytest.mark.parametrize(("device", "started"), [("cuda", True), ("cpu", False)])
def test_a_gpu_starts_up_while_the_data_is_read(fake_driver, tmp_path, device, started):
    arguments = ["train", tmp_path / "absent.csv", "--out", tmp_path / "run", "--device", device]
    run = fake_driver.python("-m", "foxhunt_rt", *arguments)
    assert run.returncode == 2
    assert ("cuDevicePrimaryCtxRetain" in run.log.calls) == started


@pytest.mark.parametrize(
    ("options", "queues"), [([], "8"), (["--folds=9"], "32"), (["--set=refit=1y"], "32")]
)
@pytest.mark.fake
def test_only_a_run_that_may_have_many_folds_takes_every_hardware_queue(options, queues, tmp_path):
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)
    with pytest.raises(SystemExit):
        main(["train", str(tmp_path / "absent.csv"), "--out", str(tmp_path / "run"), *options])
    assert os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] == queues
