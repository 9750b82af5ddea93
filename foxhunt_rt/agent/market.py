"""One copy of a market on a device, and the world that an account sees of it."""

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar, cast

import numpy as np

from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM, MAX_ACTIONS
from foxhunt_rt.market.bars import BOOK, Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.labels import trade_outcomes
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.buffers import Buffer, World
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import BAR, RULES, single

_Result = TypeVar("_Result")


class DeviceMarket:
    """Bars and unscaled features, which any number of trainers and evaluators only read."""

    def __init__(self, ops: Ops, bars: Bars, features: Features) -> None:
        self.bars = bars
        self.features = features
        self.sigma = features.sigma
        self._ops = ops
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, object] = {}
        self._features = ops.constant(features.values)
        memory = Memory(ops)
        self._records = memory.initialised(
            "bars", (len(bars),), BAR, lambda: bar_records(bars, features.sigma)
        )
        self._load(memory)

    def once(self, key: Hashable, work_out: Callable[[], _Result]) -> _Result:
        """What all jobs on this market share. The first to ask works it out, and others wait."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work_out()
            return cast(_Result, self._results[key])

    def outcomes(self, config: Config) -> tuple[Buffer, Buffer]:
        """`trade_outcomes` on the device, worked out once for all configs that plan alike."""
        plan = (config.horizon, config.target_multiple, config.stop_multiple, config.plan_bars)
        return self.once(("outcomes", plan), lambda: self._follow_plans(config))

    def world(self, memory: Memory, config: Config, scaler: Callable[[], Scaler]) -> World:
        """This market under the rules of `config`. Each reset asks `scaler` anew."""

        def scaling() -> np.ndarray:
            return np.stack([scaler().mean, scaler().scale])

        return World(
            bars=memory.registry.keep("world.bars", self._records),
            features=memory.registry.keep("world.features", self._features),
            scaler=memory.initialised("world.scaler", (2, FEATURE_DIM), np.float32, scaling),
            rules=memory.constant("world.rules", trading_rules(config)),
        )

    def _follow_plans(self, config: Config) -> tuple[Buffer, Buffer]:
        table = cache(partial(plan_outcomes, self.bars, self.sigma, config))
        memory, shape = Memory(self._ops), (len(self.bars), 2)
        kinds = memory.initialised("kinds", shape, np.int8, lambda: table()[0])
        ends = memory.initialised("ends", shape, np.int32, lambda: table()[1])
        self._load(memory)
        return kinds, ends

    def _load(self, memory: Memory) -> None:
        """Contents are made by this reset, so a dry run, which skips it, computes nothing."""
        memory.reset()
        self._ops.synchronize()  # other queues may read them


def visible(bars: Bars, config: Config) -> Bars:
    """The bars without what the config hides from the agent."""
    hidden: dict[str, Any] = dict.fromkeys(("taker_buy_volume", *BOOK))
    return replace(bars, **hidden) if config.order_flow == "hidden" else bars


def bar_records(bars: Bars, sigma: Floats) -> np.ndarray:
    records = np.empty(len(bars), BAR)
    for field in ("open", "high", "low", "close", "adjustment"):
        records[field] = getattr(bars, field)
    records["sigma"] = sigma
    return records


def plan_outcomes(bars: Bars, sigma: Floats, config: Config) -> tuple[np.ndarray, np.ndarray]:
    return trade_outcomes(
        bars,
        sigma,
        horizon=config.horizon,
        target_multiple=config.target_multiple,
        stop_multiple=config.stop_multiple,
        time_limit=config.plan_bars,
    )


def trading_rules(config: Config) -> np.ndarray:
    return single(
        RULES,
        positions=np.pad(config.positions, (0, MAX_ACTIONS - len(config.positions))),
        largest_position=config.largest_position,
        cost_rate=config.cost_bps / 10_000,
        cost_per_unit=config.cost_per_unit,
        target_multiple=config.target_multiple,
        stop_multiple=config.stop_multiple,
        root_horizon=math.sqrt(config.horizon),
        hurdle=config.hurdle,
        time_limit=config.plan_bars,
        actions=len(config.positions),
        brackets=config.brackets,
        per_trade=config.reward == "per_trade",
    )
