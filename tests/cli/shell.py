"""Runs the command in this process, as a shell would."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import NamedTuple

import pytest

from foxhunt_rt.cli.main import main


class Done(NamedTuple):
    status: int
    stdout: str
    stderr: str


def foxhunt(*arguments):
    stdout, stderr = StringIO(), StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return Done(ended.value.code, stdout.getvalue(), stderr.getvalue())
