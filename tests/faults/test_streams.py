"""Standard streams that are closed, full, or have lost their reader."""

import json
import os
import pty
import subprocess
import sys

import pytest

from faults.rig import PATIENCE, PROGRAM, line_of


def run(command, redirection="", **streams):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(shell, input="{}\n", text=True, timeout=PATIENCE, **pipes)


@pytest.fixture
def abandoned(request):
    """The writing end of a pipe or a terminal, whose other end has been closed."""
    reader, writer = getattr(request, "param", os.pipe)()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def paper(undisturbed, tmp_path):
    agent = undisturbed("train") / "fold-0/agent.safetensors"
    return [*PROGRAM, "paper", agent, "--state", tmp_path]


@pytest.mark.parametrize(
    ("command", "abandoned"), [("train", pty.openpty), ("study", os.pipe)], indirect=["abandoned"]
)
def test_work_is_finished_although_nobody_reads_its_output(data, tmp_path, command, abandoned):
    done = run([*PROGRAM, *line_of(command, data, tmp_path)], stdout=abandoned, stderr=abandoned)
    assert (done.returncode, (tmp_path / "report.html").exists()) == (0, True)


def test_output_to_a_full_disk_is_reported_once_the_results_are_saved(data, tmp_path):
    done = run([*PROGRAM, *line_of("train", data, tmp_path)], ">/dev/full")
    assert (done.returncode, (tmp_path / "report.html").exists()) == (1, True)
    assert "standard output: No space left on device" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("options", [[], ["--json"], ["--help"]])
def test_a_reader_that_has_had_enough_is_no_error(data, abandoned, options):
    done = run([*PROGRAM, "inspect", data, *options], stdout=abandoned)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_error_keeps_its_status_and_stays_out_of_the_output(tmp_path, abandoned):
    command = [*PROGRAM, "report", tmp_path]
    for done in (run(command, "2>&-"), run(command, stderr=abandoned)):
        assert (done.returncode, done.stdout) == (2, "")


def test_no_file_takes_the_number_of_a_closed_stream():
    code = (
        "import os, sys; from foxhunt_rt.cli.streams import guarded\n"
        "with guarded(): sys.exit(os.open(os.devnull, os.O_RDONLY))"
    )
    assert run([sys.executable, "-c", code], "<&- >&- 2>&-").returncode == 3


INTERRUPTED_AS_A_WRITE_RETURNS = """
import sys
from foxhunt_rt.cli import streams

def interrupt(frame, event, function):
    if event == "c_return" and function.__name__ == "write" and frame.f_globals is vars(streams):
        raise KeyboardInterrupt

with streams.guarded():
    try:
        sys.setprofile(interrupt)
        sys.stdout.write("once\\n")
    except KeyboardInterrupt:
        print("and no more")
"""


def test_ctrl_c_during_a_write_does_not_repeat_its_text():
    done = run([sys.executable, "-c", INTERRUPTED_AS_A_WRITE_RETURNS])
    assert done.stdout == "once\nand no more\n"


@pytest.mark.parametrize(
    ("redirection", "status", "words"),
    [("<&-", 0, "Stopped."), (">&-", 1, "Error: Cannot write to standard output: it is closed.")],
)
def test_paper_stops_without_its_input_or_its_output(paper, redirection, status, words):
    done = run(paper, redirection)
    assert done.returncode == status
    assert done.stderr.splitlines()[-1].startswith(words)


def test_paper_gives_its_answers_and_nothing_else_without_standard_error(paper, abandoned):
    for done in (run(paper, "2>&-"), run(paper, stderr=abandoned)):
        assert (done.returncode, json.loads(done.stdout)["line"]) == (0, 1)
