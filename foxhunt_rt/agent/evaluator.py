"""Greedy backtests of given weights: a continuous path for each instrument, or short lanes."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foxhunt_rt.agent.break_even import zero_break_evens
from foxhunt_rt.agent.bridge import bridged_in_tests
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.config import Config
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.layout import NEUTRAL_PROB
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Window, joined
from foxhunt_rt.ops.buffers import Buffer, Ledger, Traders
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT, DECISION, TRADE
from foxhunt_rt.ranges import equal_parts

_STEPS_PER_REPORT = 1024
_MAX_WINDOWS = 2  # in-fold and validation

Advance = Callable[[int], None]  # told how many more bars are done


@dataclass(frozen=True)
class Backtest:
    """What an agent did in one window."""

    decisions: np.ndarray  # a DECISION for each of its bars
    trades: np.ndarray  # the closed TRADEs, in the order of their entries
    entry_bars: np.ndarray  # which are these of its bars


class _Lane(NamedTuple):
    instrument: int
    rows: range


class Evaluator:
    """Runs the mu weights, and draws nothing. Every lane starts flat, with 0.5 in slot 121.

    Its `config` may be replaced by one of the same shape.
    """

    _scaler: Scaler
    _forecast: Forecast | None
    _windows: Sequence[Window]

    def __init__(self, ops: Ops, market: DeviceMarket, config: Config) -> None:
        self._ops = ops
        self.config = config
        self.memory = memory = Memory(ops)
        bars, instruments = market.host.rows, len(market.host.universe.instruments)
        lanes = bars // config.episode_steps + _MAX_WINDOWS * instruments
        # Callbacks that held the evaluator would keep its buffers until a garbage collection.
        me: Evaluator = weakref.proxy(self)

        self.world = market.world(
            memory, lambda: me.config, lambda: me._scaler, lambda: me._forecast
        )
        self.stand_in = market.stand_in(memory, config, lambda: me._forecast, lambda: me._windows)
        self.predictor = Predictor(ops, memory, len(config.positions), lanes)
        self.accounts = memory.filled("accounts", (lanes,), ACCOUNT)
        self.prev_aux_dir_prob = memory.filled("p_up", (lanes,), ops.real, NEUTRAL_PROB)
        self.ledger = Ledger(
            decisions=memory.filled("decisions", (bars,), DECISION),
            trades=memory.filled("trades", (bars,), TRADE),
        )

    def continuous(
        self,
        weights: np.ndarray,
        scaler: Scaler,
        window: Window,
        advance: Advance | None = None,
        forecast: Forecast | None = None,
    ) -> Backtest:
        """An account for each instrument through the whole window, a bar at a time."""
        self._reset(scaler, forecast, [window])
        self._run(weights, _accounts(_paths([window]), len(window)), advance)
        return self._read([window])[0]

    def in_lanes(
        self,
        weights: np.ndarray,
        scaler: Scaler,
        windows: Sequence[Window],
        forecast: Forecast | None = None,
    ) -> list[Backtest]:
        """Up to two windows that do not overlap, each cut into lanes no longer than an episode."""
        self._reset(scaler, forecast, windows)
        self._run(weights, _accounts(_paths(windows), self.config.episode_steps), None)
        return self._read(windows)

    def _reset(self, scaler: Scaler, forecast: Forecast | None, windows: Sequence[Window]) -> None:
        self._scaler, self._forecast, self._windows = scaler, forecast, windows
        self.memory.reset()

    def _run(self, weights: np.ndarray, accounts: np.ndarray, advance: Advance | None) -> None:
        ops, predictor, count = self._ops, self.predictor, len(accounts)
        ops.upload(self.accounts[:count], accounts)
        predictor.load(weights, count)

        traders = Traders(
            *(self.world, predictor.network, self.accounts[:count], predictor.q[:count]),
            softmax=predictor.softmax[:count],
            p_up=self.prev_aux_dir_prob[:count],
            is_bridged=bridged_in_tests(self.config),
            stand_in=self.stand_in,
        )
        steps = int(accounts["bars_left"].max())
        for done in range(0, steps, _STEPS_PER_REPORT):
            stretch = min(_STEPS_PER_REPORT, steps - done)
            ops.backtest(traders, predictor.states[:count], self.ledger, stretch)
            if advance:
                ops.synchronize()
                advance(int((accounts["bars_left"] - done).clip(0, stretch).sum()))

    def _read(self, windows: Sequence[Window]) -> list[Backtest]:
        paths = [path.rows for path in _paths(windows)]
        first, stop = min(rows.start for rows in paths), max(rows.stop for rows in paths)

        def by_window(buffer: Buffer) -> Iterator[np.ndarray]:
            """From one copy, since each has to wait for the device."""
            array = self._ops.download(buffer[first:stop])
            for window in windows:
                yield joined(
                    array[s.rows.start - first : s.rows.stop - first] for s in window.spans
                )

        def closed(by_entry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            (opened,) = np.nonzero(by_entry["side"])
            return zero_break_evens(by_entry.take(opened), self.config.largest_position), opened

        trades = list(map(closed, by_window(self.ledger.trades)))
        each = zip(by_window(self.ledger.decisions), trades, strict=True)
        return [Backtest(decisions, *own) for decisions, own in each]


def _paths(windows: Sequence[Window]) -> tuple[_Lane, ...]:
    return tuple(_Lane(span.instrument, span.rows) for window in windows for span in window.spans)


@lru_cache(16)  # every epoch of a fold asks for the same
def _accounts(paths: tuple[_Lane, ...], longest: int) -> np.ndarray:
    """A flat ACCOUNT at the start of each lane that the paths are cut into."""
    lanes = [_Lane(path.instrument, rows) for path in paths for rows in _cut(path.rows, longest)]
    accounts = np.zeros(len(lanes), ACCOUNT)
    accounts["instrument"] = [lane.instrument for lane in lanes]
    accounts["bar"] = [lane.rows.start for lane in lanes]
    accounts["bars_left"] = [len(lane.rows) for lane in lanes]
    accounts.flags.writeable = False
    return accounts


def _cut(rows: range, longest: int) -> list[range]:
    """The fewest lanes of near-equal length that tile the rows."""
    return equal_parts(rows, -(-len(rows) // longest))
