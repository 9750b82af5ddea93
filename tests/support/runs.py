"""A run small enough to repeat in every test that needs one."""

from dataclasses import replace

import pytest

from foxhunt_rt import Config
from foxhunt_rt.config import GUARDS
from foxhunt_rt.market.bars import BOOK, COLUMNS
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.results.tables import Tables

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]

TINY = {
    "folds": 1,
    "epochs": 2,
    "horizon": 10,
    "envs": 8,
    "rollout_steps": 8,
    "episode_steps": 32,
    "batch_size": 16,
    "updates_per_cycle": 2,
    "cycles_per_epoch": 1,
    # Large steps, so that four updates leave an agent whose decisions depend on the state.
    "learning_rate": 0.003,
    "average_rate": 1.0,
    "select_features": False,
    "hurdle": 0.0,
}
# Paid by a forecast, with just enough updates to follow a strong one.
FORECASTING = {key: value for key, value in TINY.items() if key not in GUARDS} | {
    "updates_per_cycle": 15,
    "batch_size": 32,
    "learning_rate": 0.001,
}
TINY_OPTIONS = [f"--set={key}={value}" for key, value in TINY.items()]


def market(seed=0):
    return planted_market("drift", 1000, seed, ic=0.3).bars


def read_tables(folder, summary):
    """`summary` has the `config` and the `data` of the test in that folder."""
    return Tables.read(folder, Config(**summary["config"]), summary["data"])


def with_another_future(bars, first):
    """The same bars before `first`, and those of another market from there on."""
    other = market(seed=99)
    columns = {name: getattr(bars, name).copy() for name in COLUMNS if name not in BOOK}
    for name, column in columns.items():
        column[first:] = getattr(other, name)[first:]
    return replace(bars, **columns)
