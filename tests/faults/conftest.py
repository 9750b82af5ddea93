import shutil
from functools import cache

import pytest

from faults.rig import perform
from support.runs import market


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The folder of a command to which nothing happened, which tests only read."""

    @cache
    def folder_of(command, device):
        perform(command, folder := tmp_path_factory.mktemp(command), device)
        return folder

    return lambda command, device="cpu": folder_of(command, device)


@pytest.fixture
def unfinished(undisturbed, tmp_path):
    """A run that ended after the second of its three folds."""
    ignore = shutil.ignore_patterns("fold-2", "summary.json", "report.html")
    return shutil.copytree(undisturbed("train"), tmp_path / "run", ignore=ignore)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The same bars, in a file whose name a shell would take apart."""
    path = tmp_path_factory.mktemp("data") / "it's $my bars.parquet"
    market().to_frame().to_parquet(path)
    return path
