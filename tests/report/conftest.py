import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

import foxhunt_rt
from foxhunt_rt.jobs.worker import Worker
from report.pages import HOSTILE, write_backtest
from support.runs import TINY, market


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A run, a backtest of bars that its agent has seen, that agent's paper trading, and a study
    with an arm that failed."""
    root, bars, run = tmp_path_factory.mktemp("results"), market(), Worker.run
    bars = replace(bars, source=HOSTILE)
    foxhunt_rt.train(bars, root / "run", device="cpu", **TINY | {"folds": 2, "cost_bps": 0})
    agent = root / "run/fold-0/agent.safetensors"
    foxhunt_rt.backtest(agent, bars, root / "backtest", device="cpu", cost_bps=1)
    for stop in (850, 860):
        history = {HOSTILE: bars[:stop]}
        with foxhunt_rt.PaperTrader(agent, root / "paper", history, catch_up=True) as trader:
            trader.report()

    def failing(self, task, *rest):
        if task.seed >= 100:
            raise FloatingPointError(HOSTILE)
        return run(self, task, *rest)

    dear = {"cost_bps": 30, "positions": (-1, 1), "folds": 2, "horizon": 5}
    arms = {"plain": {}, HOSTILE: dear, "broken": {"seed": 100}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "run", failing)
        settings = TINY | {"epochs": 1, "seed": 3}
        foxhunt_rt.study(bars, root / "study", arms=arms, seeds=5, device="cpu", **settings)
    return root


@pytest.fixture
def copy(results, tmp_path):
    return lambda kind: shutil.copytree(results / kind, tmp_path / kind)


@pytest.fixture
def backtest(results, tmp_path):
    like = json.loads((results / "backtest/summary.json").read_text())
    return partial(write_backtest, tmp_path, like)
