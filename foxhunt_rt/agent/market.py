"""One copy of a market on a device, and the world that an account sees of it."""

import math
from collections.abc import Callable

import numpy as np

from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM, MAX_ACTIONS
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import BAR, RULES, single


class DeviceMarket:
    """Bars and unscaled features, read-only, for any number of trainers and evaluators."""

    def __init__(self, ops: Ops, bars: Bars, features: Features) -> None:
        self.bars = bars
        self.sigma = features.sigma
        records = np.empty(len(bars), BAR)
        for field in ("open", "high", "low", "close", "adjustment"):
            records[field] = getattr(bars, field)
        records["sigma"] = features.sigma
        self._records = ops.constant(records)
        self._features = ops.constant(features.values)
        ops.synchronize()  # other queues may read them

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


def trading_rules(config: Config) -> np.ndarray:
    return single(
        RULES,
        positions=np.pad(config.positions, (0, MAX_ACTIONS - len(config.positions))),
        largest_position=max(map(abs, config.positions)),
        cost_rate=config.cost_bps / 10_000,
        cost_per_unit=config.cost_per_unit,
        target_multiple=config.target_multiple,
        stop_multiple=config.stop_multiple,
        root_horizon=math.sqrt(config.horizon),
        time_limit=config.plan_bars,
        actions=len(config.positions),
        brackets=config.brackets,
    )
