"""Names from users' files, on the terminals that people have."""

import errno
import logging

import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.cli import streams
from support import processes
from support.portfolios import wandering
from support.runs import TINY_OPTIONS


@pytest.fixture
def bars(tmp_path):
    frames = {"A\x1b[2J": wandering(0), "日本": wandering(1)}
    pd.concat(frames, names=["symbol"]).to_csv(tmp_path / "bars.csv")
    return tmp_path / "bars.csv"


@pytest.mark.parametrize("options", [[], ["--symbols=all"]])
def test_an_escape_code_in_a_symbol_is_written_out(bars, options):
    _, stdout, stderr = foxhunt("inspect", bars, *options)
    assert "\x1b" not in stdout + stderr and r"A\x1b[2J" in stdout + stderr


def test_a_terminal_that_lacks_a_names_letters_gets_the_rest(bars):
    command = "-m", "foxhunt_rt", "inspect", bars, "--symbols=all"
    done = processes.python(*command, PYTHONIOENCODING="ascii")
    assert done.returncode == 0 and "??" in done.stdout


def test_an_escape_code_in_a_logged_warning_is_written_out(capsys):
    with streams.guarded():
        logging.getLogger("foxhunt_rt").warning("%s is new.", "A\x1b[2J")
    assert capsys.readouterr().err == "Warning: A\\x1b[2J is new.\n"


def test_a_folder_that_cannot_be_locked_is_used_with_a_warning(data, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    done = foxhunt("train", data, "--out", tmp_path, "--device=cpu", *TINY_OPTIONS)
    assert done.status == 0
    assert f"Warning: {tmp_path} cannot be locked (No locks available)" in done.stderr
