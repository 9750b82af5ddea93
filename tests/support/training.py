"""Small trainers on a rough market, for the tests of operations and of the agent."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.config import Config
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.layout import FORECAST_DIM
from foxhunt_rt.market.bars import COLUMNS, PRICES, Bars
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.universe import Universe

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
POSITIONS = {2: (0, 1), 3: (-1, 0, 1), 7: (-2, -1, -0.3, 0, 0.3, 1, 2)}
WINDOW = range(300, 1500)

# The steps at which each instrument has a bar.
LISTINGS = {
    "early": np.r_[:400, 430:700],  # halts, and ends inside the window
    "brief": np.r_[:304],  # has too few bars in it for an episode
    "whole": np.r_[:2400],
    "late": np.r_[900:1600],  # warms up inside it
    "unlisted": np.r_[2350:2400],
}

SMALL = {
    "envs": 24,
    "batch_size": 40,
    "rollout_steps": 8,
    "episode_steps": 11,
    "replay_rollouts": 2,
    "updates_per_cycle": 2,
    "horizon": 6,
    "cost_per_unit": 0.01,
    "instruments": {"early": {"cost_bps": 4.0}, "late": {"cost_bps": 0.5, "cost_per_unit": 0.125}},
    "hurdle": 0.0,
}


# Every rule of the market at once.
RULES = {
    "session": "02:00-21:00 UTC",
    "flat_at_close": True,
    "tick_size": 0.05,
    "slippage_ticks": 1.5,
    "borrow_rate": 0.5,
    "roll_cost": True,
    "daily_loss_limit": 8,
}


def make_bars(prices, adjustment=0.0):
    """Bars from rows of open, high, low and close."""
    columns = np.array(prices, np.float64).T
    count = columns.shape[1]
    time = np.datetime64("2024-01-01", "ns") + np.arange(count) * np.timedelta64(300, "s")
    volume = np.random.default_rng(0).lognormal(size=count)
    return Bars(time, *columns, volume, np.zeros(count) + adjustment, None, 300)


@cache
def rough_bars(count=2400, seed=7):
    """Prices on a tick, with gaps at the open and frequent rolls."""
    rng = np.random.default_rng(seed)
    adjustment = np.where(rng.random(count) < 0.02, rng.integers(-40, 40, count) / 4, 0)
    gap = np.where(rng.random(count) < 0.1, rng.integers(-30, 31, count) / 4, 0)
    body = rng.integers(-8, 9, count) / 4
    close = 1000 + np.cumsum(adjustment + gap + body)
    opened = close - body
    high = np.maximum(opened, close) + rng.integers(0, 8, count) / 4
    low = np.minimum(opened, close) - rng.integers(0, 8, count) / 4
    return make_bars(np.column_stack([opened, high, low, close]), adjustment)


@cache
def ruled(market):
    """With halts, funding, prices that cross zero, and a session every 24 bars, under RULES."""

    def harder(bars):
        rng, count = np.random.default_rng(len(bars)), len(bars)
        is_halted = (rng.random(count) < 0.05).repeat(3)[:count] & (np.arange(count) > 0)
        traded = np.maximum.accumulate(np.arange(count) * ~is_halted)
        prices = {
            name: np.where(is_halted, bars.close[traded], getattr(bars, name)) - bars.close[40]
            for name in PRICES
        }
        at_open, within = rng.normal(0, 0.1, (2, count)) * (rng.random((2, count)) < 0.2)
        start = np.datetime64("2024-01-01", "ns")
        return replace(
            bars,
            **prices,
            time=start + 12 * (bars.time - start),
            bar_seconds=3600,
            volume=bars.volume * ~is_halted,
            conditions={"funding": at_open, "funding_within": within},
        )

    return Market(visible(market.universe.map(harder), Config(**RULES)))


@cache
def rough_market():
    """The instruments of LISTINGS, with a signal that is often not known."""
    instruments = {}
    for seed, (name, steps) in enumerate(LISTINGS.items(), 5):
        bars, rng = rough_bars(seed=seed), np.random.default_rng(seed)
        columns = {key: x[steps] for key in COLUMNS if (x := getattr(bars, key)) is not None}
        carry = np.where(rng.random(len(steps)) < 0.3, np.nan, rng.normal(5e4, 300, len(steps)))
        instruments[name] = replace(bars, **columns, signals={"carry": carry})
    return Market(Universe(instruments, "rough", signal_lags={"carry": None}))


def by_row():
    """Each row's instrument in the rough market, and whether WINDOW trains on it."""
    instrument = np.repeat(range(len(LISTINGS)), [len(steps) for steps in LISTINGS.values()])
    trained = [
        np.isin(steps, WINDOW) & (np.arange(len(steps)) >= WARMUP_BARS)
        for steps in LISTINGS.values()
    ]
    return instrument, np.concatenate(trained)


def last_trained(instruments):
    """The last row of each of those instruments that WINDOW trains on."""
    instrument, trained = by_row()
    last = np.zeros(len(LISTINGS), int)
    np.maximum.at(last, instrument[trained], np.flatnonzero(trained))
    return last[instruments]


def small_config(actions=3, **settings):
    return Config(**SMALL | {"positions": POSITIONS[actions]} | settings)


@cache
def rough_forecast():
    rng, rows = np.random.default_rng(3), rough_market().rows
    columns = rng.normal(0, 0.1, rows), rng.normal(size=(rows, FORECAST_DIM)), rng.random(rows)
    return Forecast(*(column.astype(np.float32) for column in columns))


@cache
def small_job(seed=2**40 + 5, fold=1, window=WINDOW, hurdle=0.0):
    scaler = rough_market().scaler(rough_market().warm(window))
    return Job(seed, fold, window, hurdle, scaler, forecast=rough_forecast(), reward_scale=2.5)


def market_for(settings):
    return ruled(rough_market()) if "session" in settings else rough_market()


def small_trainer(ops, actions=3, **settings):
    market = market_for(settings)
    trainer = Trainer(ops, DeviceMarket(ops, market), small_config(actions, **settings))
    trainer.reset(small_job(hurdle=trainer.config.hurdle))
    return trainer


def latest_states(trainer):
    """Those of the last rollout, where they lie in the ring."""
    ring, steps = trainer.replay.ring.states, trainer.config.rollout_steps
    first = (int(trainer.ops.download(trainer.job)["steps"][0]) - steps) % len(ring)
    return ring[first : first + steps]


def contents(ops, memory):
    """The bytes of every registered buffer."""
    return {name: ops.download(b).tobytes() for name, b in memory.registry.buffers.items()}


def diverging_if(is_due):
    """In place of `Trainer.cycles`: a loss is NaN whenever `is_due(trainer)` says so."""
    cycles = Trainer.cycles

    def spoilt(trainer, *given):
        for losses in cycles(trainer, *given):
            yield {"td": np.nan} if is_due(trainer) else losses

    return spoilt
