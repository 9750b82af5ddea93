"""Small trainers on a rough market, for the tests of operations and of the agent."""

from functools import cache

import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.config import Config
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.scaler import Scaler

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
POSITIONS = {2: (0, 1), 3: (-1, 0, 1), 7: (-2, -1, -0.3, 0, 0.3, 1, 2)}
WINDOW = range(300, 1500)

SMALL = {
    "envs": 24,
    "batch_size": 40,
    "rollout_steps": 8,
    "episode_steps": 11,
    "replay_rollouts": 2,
    "updates_per_cycle": 2,
    "horizon": 6,
    "cost_per_unit": 0.01,
    "hurdle": 0.0,
}


def make_bars(prices, adjustment=0.0):
    """Bars from rows of open, high, low and close."""
    columns = np.array(prices, np.float64).T
    count = columns.shape[1]
    time = np.datetime64("2024-01-01", "ns") + np.arange(count) * np.timedelta64(300, "s")
    volume = np.random.default_rng(0).lognormal(size=count)
    return Bars(time, *columns, volume, np.zeros(count) + adjustment, None, 300)


@cache
def rough_market(count=2400):
    """Prices on a tick, with gaps at the open and frequent rolls; and their features."""
    rng = np.random.default_rng(7)
    adjustment = np.where(rng.random(count) < 0.02, rng.integers(-40, 40, count) / 4, 0)
    gap = np.where(rng.random(count) < 0.1, rng.integers(-30, 31, count) / 4, 0)
    body = rng.integers(-8, 9, count) / 4
    close = 1000 + np.cumsum(adjustment + gap + body)
    opened = close - body
    high = np.maximum(opened, close) + rng.integers(0, 8, count) / 4
    low = np.minimum(opened, close) - rng.integers(0, 8, count) / 4
    bars = make_bars(np.column_stack([opened, high, low, close]), adjustment)
    return bars, compute_features(bars)


def small_config(actions=3, **settings):
    return Config(**SMALL | {"positions": POSITIONS[actions]} | settings)


def small_job(seed=2**40 + 5, fold=1, window=WINDOW):
    _, features = rough_market()
    return Job(seed, fold, window, Scaler.fit(features.values[window.start : window.stop]))


def small_trainer(ops, actions=3, **settings):
    trainer = Trainer(ops, DeviceMarket(ops, *rough_market()), small_config(actions, **settings))
    trainer.reset(small_job())
    return trainer


def contents(ops, memory):
    """The bytes of every registered buffer."""
    return {name: ops.download(b).tobytes() for name, b in memory.registry.buffers.items()}
