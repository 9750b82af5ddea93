"""Names from users' files, on the terminals that people have."""

import errno

import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.files import locked
from support import processes
from support.portfolios import wandering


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


def test_a_folder_that_cannot_be_locked_is_used_with_a_warning(tmp_path, monkeypatch, caplog):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    with locked(tmp_path, "taken"):
        assert "cannot be locked (No locks available)" in caplog.text
