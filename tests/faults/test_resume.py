import json
import random
import re
import shutil
import signal
import time
from dataclasses import replace
from functools import partial

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from faults.rig import FORKS, SETTINGS, files_of, line_of, perform, stamps_of, wait_until
from foxhunt_rt import InputError
from foxhunt_rt.jobs.worker import Worker
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.results.method import METHOD
from foxhunt_rt.runtime import Device
from support.runs import DEVICES, market

COMMANDS = ["train", "study"]


@pytest.fixture
def folds_trained(monkeypatch):
    folds, run = [], Worker.run

    def logged(self, task, *rest):
        folds.append(task.fold.index)
        return run(self, task, *rest)

    monkeypatch.setattr(Worker, "run", logged)
    return folds


def kill(work, out, entries, delay):
    """Soon after that many files and drafts have appeared, so at any speed of the machine."""
    process = FORKS.Process(target=work)
    process.start()
    try:
        wait_until(lambda: len(list(out.rglob("*.*"))) >= entries or not process.is_alive())
        time.sleep(delay)
    finally:
        process.kill()
        process.join()
    return process.exitcode


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("command", COMMANDS)
def test_work_killed_again_and_again_keeps_its_finished_folds_and_ends_with_the_same_bytes(
    undisturbed, tmp_path, command, device
):
    expected, chance, kept = files_of(undisturbed(command, device)), random.Random(command), {}
    options = SETTINGS[command] | {"device": device, "resume": True}
    work = partial(getattr(foxhunt_rt, command), market(), tmp_path, **options)

    endings = []
    for entries in sorted(chance.sample(range(1, len(expected) + 1), 6)):
        endings.append(kill(work, tmp_path, entries, chance.choice([0, chance.random() / 20])))
        left = {path: held for path, held in files_of(tmp_path).items() if path.suffix != ".draft"}
        assert [path for path, held in left.items() if held != expected[path]] == []
        for job in tmp_path.rglob("job.json"):
            kept = stamps_of(job.parent) | kept
    work()

    assert {-signal.SIGKILL} <= set(endings) <= {-signal.SIGKILL, 0}
    assert kept and kept.items() <= stamps_of(tmp_path).items()
    assert files_of(tmp_path) == expected


def test_only_the_unfinished_fold_is_trained_and_drafts_are_cleared(
    undisturbed, unfinished, folds_trained
):
    (unfinished / "fold-2").mkdir()
    for name in (".summary.json", "fold-2/.bars.parquet"):
        (unfinished / f"{name}.{'0f' * 16}.draft").write_text("half")
    summary = perform("train", unfinished, resume=True)
    assert folds_trained == [2]
    assert files_of(unfinished) == files_of(undisturbed("train"))
    assert summary == json.loads((unfinished / "summary.json").read_text())


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("agent.safetensors", lambda held: held[:-1]),
        ("job.json", lambda held: held.replace(b'"updates": 2', b'"updates": 3')),
    ],
)
def test_a_fold_with_a_damaged_file_is_trained_again(undisturbed, unfinished, name, damage):
    path = unfinished / "fold-0" / name
    path.write_bytes(damaged := damage(whole := path.read_bytes()))
    assert damaged != whole
    perform("train", unfinished, resume=True)
    assert files_of(unfinished) == files_of(undisturbed("train"))


@pytest.mark.parametrize("command", COMMANDS)
def test_unfinished_work_is_refused_without_the_flag_and_resumed_from_any_file_of_its_bars(
    undisturbed, data, tmp_path, command
):
    ignore = shutil.ignore_patterns("summary.json", "study.json", "report.html")
    out = shutil.copytree(undisturbed(command), tmp_path / "out", ignore=ignore)
    before, line = stamps_of(out), line_of(command, data, out)

    refused = foxhunt(*line)
    assert (refused.status, stamps_of(out)) == (2, before)
    assert "unfinished work. Add --resume" in refused.stderr
    resumed, jobs = foxhunt(*line, "--resume"), len(list(out.rglob("job.json")))
    assert resumed.status == 0
    assert f"{jobs} of {jobs} folds had finished" in resumed.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_finished_work_is_refused_without_the_flag_and_unchanged_with_it(
    undisturbed, tmp_path, command, folds_trained
):
    out = shutil.copytree(undisturbed(command), tmp_path / "out")
    folds_trained.clear()
    with pytest.raises(InputError, match="already holds results"):
        perform(command, out)
    (out / "report.html").unlink()
    perform(command, out, resume=True)
    assert (folds_trained, files_of(out)) == ([], files_of(undisturbed(command)))


@pytest.mark.parametrize("name", ["summary.json", "equity.parquet"])
def test_a_finished_run_remakes_a_changed_file_from_its_folds(
    undisturbed, tmp_path, folds_trained, name
):
    out = shutil.copytree(undisturbed("train"), tmp_path / "out")
    folds_trained.clear()
    (out / name).write_bytes(changed := (out / name).read_bytes().replace(b"flat", b"flit"))
    assert changed != (undisturbed("train") / name).read_bytes()
    perform("train", out, resume=True)
    assert (folds_trained, files_of(out)) == ([], files_of(undisturbed("train")))


def test_a_finished_run_keeps_its_summary_when_its_bars_come_from_elsewhere(
    undisturbed, data, tmp_path
):
    out = shutil.copytree(undisturbed("train"), tmp_path / "out")
    perform("train", out, data=data, resume=True)
    assert files_of(out) == files_of(undisturbed("train"))


def with_one_volume_changed():
    bars = market()
    volume = bars.volume.copy()
    volume[500] += 1
    return replace(bars, volume=volume)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gamma": 0.5, "seed": 1}, "began with seed=0, not 1; gamma=0.97, not 0.5."),
        ({"folds": 2}, "folds=3, not 2"),
        ({"data": market()[:-1]}, "bars=1000, not 999"),
        ({"data": with_one_volume_changed()}, "other data (other values of volume)"),
        ({"data": replace(market(), taker_buy_volume=None)}, "taker_buy_volume, not estimated"),
        ({"resume": "no"}, "resume must be True or False"),
    ],
)
def test_a_change_is_refused_by_name_and_touches_nothing(unfinished, change, words):
    before = stamps_of(unfinished)
    with pytest.raises(InputError) as refusal:
        perform("train", unfinished, **{"resume": True} | change)
    assert words in str(refusal.value)
    assert stamps_of(unfinished) == before


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"hardware": ["NVIDIA H100"]}, "the device NVIDIA H100, not cpu"),
        ({"format_version": 99}, "newer format"),
        ({"data": None}, "is damaged"),
    ],
)
def test_other_hardware_and_inputs_that_cannot_be_read_are_refused(unfinished, edit, words):
    path = unfinished / "inputs.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(InputError, match=words):
        perform("train", unfinished, resume=True)


def begun_by(out, **release):
    (path,) = (each for each in (out / "inputs.json", out / "plan.json") if each.exists())
    path.write_text(json.dumps(json.loads(path.read_text()) | release))


@pytest.mark.parametrize("command", COMMANDS)
def test_another_release_goes_on_unless_its_method_would_give_other_results(
    undisturbed, tmp_path, command, folds_trained
):
    out = shutil.copytree(undisturbed(command), tmp_path / "out")
    folds_trained.clear()
    begun_by(out, version="0.0.1", method=0)
    perform(command, out, resume=True)  # with nothing left to mix

    max(out.rglob("job.json")).unlink()
    with pytest.raises(InputError, match=r"0\.0\.1 \(method 0\).* Resume it with 0\.0\.1"):
        perform(command, out, resume=True)
    begun_by(out, method=METHOD)
    perform(command, out, resume=True)
    assert len(folds_trained) == 1


def test_no_final_agent_is_added_to_the_tests_of_another_method(undisturbed, tmp_path):
    begun_by(out := shutil.copytree(undisturbed("train"), tmp_path / "out"), method=0)
    with pytest.raises(InputError, match="gives other results"):
        perform("train", out, resume=True, final=True)


def test_another_signal_lag_is_named(tmp_path):
    signals = market().to_frame().set_index("time")["volume"].rename("busy")
    perform("train", tmp_path, signals=signals, signal_lag="1h", folds=1)
    with pytest.raises(InputError, match=r"began with --signal-lag 1h, not 90m\. Resume"):
        perform("train", tmp_path, signals=signals, signal_lag="90m", folds=1, resume=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_sticky_fault_stops_the_work_with_one_message_and_blames_no_job(
    fake_driver, data, tmp_path, command
):
    line = ["-m", "foxhunt_rt", *line_of(command, data, tmp_path), "--device=cuda"]
    stopped = fake_driver.python(*line, faulty_launch=30)
    assert stopped.returncode == 1
    assert (stopped.stdout + stopped.stderr).count("ILLEGAL_ADDRESS") == 1
    assert re.search("Error: The GPU faulted.* Add --resume", stopped.stderr)
    assert not list(tmp_path.glob("s*.json"))
    assert fake_driver.python(*line, "--resume").returncode == 0


@pytest.mark.fake
def test_a_card_is_known_by_its_kind_and_not_by_its_number():
    assert open_device("cuda").hardware == Device().name
