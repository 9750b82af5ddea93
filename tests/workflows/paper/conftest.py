import shutil

import pytest

import foxhunt_rt
from support.runs import market
from workflows.paper.desk import FIRST, messages, trained


@pytest.fixture(scope="session")
def bars():
    return foxhunt_rt.load_bars(market())


@pytest.fixture(scope="session")
def agent_file(bars, tmp_path_factory):
    return trained(bars, tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def agent(agent_file):
    return foxhunt_rt.Agent.load(agent_file, "cpu")


@pytest.fixture(scope="session")
def history_file(bars, tmp_path_factory):
    """Answers name the instrument after its file, and bars in memory are named "data"."""
    path = tmp_path_factory.mktemp("data") / "data.parquet"
    bars[:FIRST].to_frame().to_parquet(path)
    return path


@pytest.fixture(scope="session")
def expected(agent, bars, tmp_path_factory):
    """The answers to the bars from FIRST on, of a trader that nothing disturbs."""
    with foxhunt_rt.PaperTrader(agent, tmp_path_factory.mktemp("calm"), bars[:FIRST]) as trader:
        return list(map(trader.step, messages(bars[FIRST:])))


@pytest.fixture
def feed(bars):
    return messages(bars[FIRST:])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture(scope="session")
def warmed(agent, bars, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warmed")
    foxhunt_rt.PaperTrader(agent, folder, bars[:FIRST]).close()
    return folder


@pytest.fixture
def trader(agent, warmed, folder):
    """Warmed on the bars before FIRST."""
    with foxhunt_rt.PaperTrader(agent, shutil.copytree(warmed, folder)) as trader:
        yield trader


@pytest.fixture
def stopped(trader, folder, feed):
    """A folder that has traded three bars."""
    with trader:
        for bar in feed[:3]:
            trader.step(bar)
    return folder
