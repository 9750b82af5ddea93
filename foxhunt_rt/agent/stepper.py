"""A backtest with no end: one account on the CPU, moved by each bar as it arrives."""

from dataclasses import dataclass

import numpy as np

from foxhunt_rt.agent.bridge import bridged_in_tests, shown_of
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import fill_records
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.config import Config
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.layout import NEUTRAL_PROB
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.features import Features
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT, BAR, single
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.simulator import Simulator, greedy, size_of

# The fields of an ACCOUNT that pass from bar to bar. `entry_bar` counts from the latest bar.
CARRIED = (
    "entry_bar",
    "position",
    "day_loss",
    "entry_price",
    "stop_price",
    "target_price",
    "basis",
    "costs",
    "best",
    "worst",
    "last_trade",
    "last_reward",
    "mean_reward",
    "drawdown",
    "turnover",
)
_CONDITIONS = ("floor", "day", "is_shut")


@dataclass(frozen=True)
class Step:
    """What happened in a bar and was decided at its close, which is all that the next one needs."""

    close: float
    sigma: float
    conditions: dict[str, float]  # those of its BAR that bear on the next
    account: dict[str, float]
    pnl: float
    net_return: float
    target: float
    p_up: float
    q: list[float]


class Stepper:
    """The evaluator's operations, on a world of just two bars: the previous one and the new."""

    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        self._ops = ops = ReferenceOps()  # which is what the CPU device does with one row
        self._config = config
        self._scaler = np.stack([checkpoint.scaler.mean, checkpoint.scaler.scale])
        self._predictor = Predictor(ops, Memory(ops), len(config.positions), rows=1)
        self._predictor.load(checkpoint.weights)

    def step(
        self,
        previous: Step | None,
        records: np.ndarray,
        features: Features,
        forecast: Forecast | None,
        rules: np.ndarray,
    ) -> Step:
        """Fill the previous step's order in the later of `two_bars`, and decide. With no such
        step, start flat."""
        if (shown := shown_of(forecast, self._config)) is not None:
            shown = shown.repeat(2, axis=0)
        world = World(records, features.values.repeat(2, axis=0), self._scaler, rules, shown)
        if previous is None:
            account = single(ACCOUNT, bar=1)
            pnl = net_return = 0.0
        else:
            account = single(ACCOUNT, bar=0, **previous.account)
            simulator = Simulator(world, account, trades=None)
            simulator.step(np.array([previous.target]))
            pnl = simulator.pnl.item()
            net_return = pnl / size_of(records["close"], records)[0].item()

        q, p_up = self._predict(world, account, previous.p_up if previous else NEUTRAL_PROB)
        if forecast and self._config.bridge == "held_out":
            p_up = forecast.p_up.item()
        (action,), (mean_q,) = greedy(q)
        account["entry_bar"] -= 1  # this bar will be the first of the next world
        return Step(
            close=records["close"][1].item(),
            sigma=features.sigma.item(),
            conditions={name: records[name][1].item() for name in _CONDITIONS},
            account={name: account[name].item() for name in CARRIED},
            pnl=pnl,
            net_return=net_return,
            target=self._config.positions[action],
            p_up=p_up,
            q=mean_q.tolist(),
        )

    def _predict(self, world: World, account: np.ndarray, p_up: float) -> tuple[np.ndarray, float]:
        """Each member's Q-values and the new p_up, given the previous p_up."""
        ops, predictor, bridge = self._ops, self._predictor, np.full(1, p_up, self._ops.real)
        slot_121 = bridge if bridged_in_tests(self._config) else None
        ops.experience_state_gather(world, account, slot_121, predictor.states)
        predictor.forward(1)
        ops.bridge_copy(predictor.softmax, bridge)
        return predictor.q, bridge.item()


def two_bars(previous: Step | None, was_last: bool, bar: Bars, features: Features) -> np.ndarray:
    """The BARs of a step. Of the first, little matters but what was known at its close."""
    bars = np.zeros(2, BAR)
    if previous:
        known = {"close": previous.close, "sigma": previous.sigma, **previous.conditions}
        bars[:1] = single(BAR, **known, is_last=was_last)
    fill_records(bars[1:], bar, features.sigma)
    return bars
