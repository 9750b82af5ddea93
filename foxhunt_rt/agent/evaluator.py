"""Greedy backtests of given weights: one continuous path, or many lanes side by side."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foxhunt_rt.agent.break_even import zero_break_evens
from foxhunt_rt.agent.bridge import bridged_in_tests
from foxhunt_rt.agent.market import DeviceMarket
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.config import Config
from foxhunt_rt.layout import NEUTRAL_PROB
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.buffers import Ledger
from foxhunt_rt.ops.interface import Ops, Work
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT, DECISION, TRADE

_STEPS_PER_GRAPH = 32
_STEPS_PER_REPORT = 32 * _STEPS_PER_GRAPH
_MAX_WINDOWS = 2  # in-fold and validation

Advance = Callable[[int], None]  # told how many more steps are done


@dataclass(frozen=True)
class Backtest:
    """What an agent did in one window."""

    window: range
    decisions: np.ndarray  # a DECISION for each bar of the window
    trades: np.ndarray  # the closed TRADEs, in order
    entry_bars: np.ndarray  # where each of them opened, as an index into all bars


class Evaluator:
    """Runs the mu weights, and draws nothing. Every lane starts flat, with 0.5 in slot 121."""

    _scaler: Scaler
    _windows: Sequence[range]

    def __init__(self, ops: Ops, market: DeviceMarket, config: Config) -> None:
        self._ops = ops
        self._config = config
        self._graphs: dict[int, Work] = {}
        self.memory = memory = Memory(ops)
        bars = len(market.bars)
        lanes = bars // config.episode_steps + _MAX_WINDOWS
        # Callbacks that held the evaluator would keep its buffers until a garbage collection.
        me: Evaluator = weakref.proxy(self)

        self.world = market.world(memory, config, lambda: me._scaler)
        self.predictor = Predictor(ops, memory, len(config.positions), lanes)
        self.accounts = memory.filled("accounts", (lanes,), ACCOUNT)
        self.prev_aux_dir_prob = memory.filled("p_up", (lanes,), ops.real, NEUTRAL_PROB)
        self.ledger = Ledger(
            decisions=memory.filled("decisions", (bars,), DECISION),
            trades=memory.filled("trades", (bars,), TRADE),
        )
        if config.bridge == "leak":
            self.future = memory.initialised(
                "future", (bars,), np.int8, lambda: _directions(market.bars, config, me._windows)
            )

    def continuous(
        self, weights: np.ndarray, scaler: Scaler, window: range, advance: Advance | None = None
    ) -> Backtest:
        """One account through the whole window, a bar at a time."""
        self._reset(scaler, [window])
        self._run(weights, [window], advance)
        return self._read(window)

    def in_lanes(
        self, weights: np.ndarray, scaler: Scaler, windows: Sequence[range]
    ) -> list[Backtest]:
        """Up to two windows that do not overlap, each cut into lanes no longer than an episode."""
        lanes = [lane for window in windows for lane in _cut(window, self._config.episode_steps)]
        self._reset(scaler, windows)
        self._run(weights, lanes, None)
        return [self._read(window) for window in windows]

    def _reset(self, scaler: Scaler, windows: Sequence[range]) -> None:
        self._scaler, self._windows = scaler, windows
        self.memory.reset()

    def _run(self, weights: np.ndarray, lanes: list[range], advance: Advance | None) -> None:
        ops, count = self._ops, len(lanes)
        accounts = np.zeros(count, ACCOUNT)
        accounts["bar"] = [lane.start for lane in lanes]
        accounts["bars_left"] = [len(lane) for lane in lanes]

        ops.upload(self.accounts[:count], accounts)
        self.predictor.load(weights)

        if count not in self._graphs:
            me: Evaluator = weakref.proxy(self)
            self._graphs[count] = ops.capture(lambda: me._steps(count))
        steps = max(map(len, lanes))
        for done in range(0, steps, _STEPS_PER_REPORT):
            stretch = min(_STEPS_PER_REPORT, steps - done)
            for _ in range(0, stretch, _STEPS_PER_GRAPH):
                self._graphs[count]()
            if advance:
                ops.synchronize()
                advance(stretch)

    def _steps(self, lanes: int) -> None:
        ops, config, predictor = self._ops, self._config, self.predictor
        accounts, states, q = self.accounts[:lanes], predictor.states[:lanes], predictor.q[:lanes]
        softmax, p_up = predictor.softmax[:lanes], self.prev_aux_dir_prob[:lanes]
        slot_121 = p_up if bridged_in_tests(config) else None
        for _ in range(_STEPS_PER_GRAPH):
            ops.backtest_state_gather(self.world, accounts, slot_121, states)
            predictor.forward(lanes)
            if config.bridge == "leak":
                ops.leak(self.future, accounts, softmax)
            ops.bridge_copy(softmax, p_up)
            ops.backtest_step(self.world, q, p_up, accounts, self.ledger)

    def _read(self, window: range) -> Backtest:
        rows = slice(window.start, window.stop)
        trades = self._ops.download(self.ledger.trades[rows])
        (opened,) = np.nonzero(trades["side"])
        decisions = self._ops.download(self.ledger.decisions[rows])
        closed = zero_break_evens(trades[opened], self._config.largest_position)
        return Backtest(window, decisions, closed, window.start + opened)


def _directions(bars: Bars, config: Config, windows: Sequence[range]) -> np.ndarray:
    """What the leak control gives away. Even that stays within each window."""
    labels = [next_bar_labels(bars, config.horizon, each.start, each.stop) for each in windows]
    return np.asarray(np.max(labels, axis=0))


def _cut(window: range, longest: int) -> list[range]:
    """The fewest lanes of near-equal length that tile the window."""
    count = -(-len(window) // longest)
    edges = (window.start + len(window) * k // count for k in range(count + 1))
    return [range(start, stop) for start, stop in pairwise(edges)]
