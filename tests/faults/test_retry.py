"""Commands that have no --resume, killed as they write and then run again."""

import pytest

from cli.shell import foxhunt
from faults.rig import files_of, killed_before
from support.runs import TINY_OPTIONS


@pytest.fixture(params=["backtest", "simulate"])
def line(request, undisturbed, data):
    """All but the --out."""
    fold = undisturbed("train") / "fold-0"
    if request.param == "simulate":
        return ["simulate", fold / "bars.parquet", data]
    return ["backtest", fold / "agent.safetensors", data, "--end=2020-01-01T12:00", "--device=cpu"]


@pytest.mark.parametrize("name", ["manifest.json", "out/trades.csv", "out/summary.json"])
def test_the_retry_of_a_killed_test_gives_the_same_files(line, tmp_path, name):
    foxhunt(*line, "--out", whole := tmp_path / "whole")
    killed_before(name, *line, "--out", out := tmp_path / "out")
    assert foxhunt("report", out).status == 2
    assert foxhunt(*line, "--out", out).status == 0
    assert files_of(out) == files_of(whole)
    assert {path.name for path in out.iterdir()} == {path.name for path in whole.iterdir()}


def test_a_users_file_in_the_place_of_one_that_a_kill_left_is_kept(line, tmp_path):
    killed_before("out/summary.json", *line, "--out", out := tmp_path / "out")
    (out / "trades.csv").write_text("my own")
    before, refused = files_of(out), foxhunt(*line, "--out", out)
    assert (refused.status, "(trades.csv)" in refused.stderr, files_of(out)) == (2, True, before)


def test_a_kill_after_the_last_file_leaves_results_that_are_kept(line, tmp_path):
    killed_before(".summary.json.*.draft", *line, "--out", tmp_path, event="shutil.rmtree")
    before = files_of(tmp_path)
    assert (foxhunt(*line, "--out", tmp_path).status, files_of(tmp_path)) == (2, before)
    assert foxhunt("report", tmp_path).status == 0


def test_a_killed_smoke_goes_on_and_a_finished_one_is_kept(data, tmp_path):
    line = "smoke", data, "--out", tmp_path, "--device=cpu", *TINY_OPTIONS
    killed_before("summary.json", *line)
    assert "The system works" in foxhunt(*line).stdout
    assert "already holds results" in foxhunt(*line).stderr


def test_a_smoke_leaves_another_runs_unfinished_work_alone(data, unfinished):
    before = files_of(unfinished)
    refused = foxhunt("smoke", data, "--out", unfinished, "--device=cpu", *TINY_OPTIONS)
    assert (refused.status, files_of(unfinished)) == (2, before)
