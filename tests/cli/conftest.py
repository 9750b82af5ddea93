import pytest

from support.runs import market


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A CSV of bars, under a name that rich would take for markup."""
    path = tmp_path_factory.mktemp("data") / "[bold]bars:smile:.csv"
    market().to_frame().to_csv(path, index=False)
    return path
