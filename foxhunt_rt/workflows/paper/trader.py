"""`PaperTrader`: trading whose state lives in a folder, and is saved before each answer."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict
from zoneinfo import ZoneInfo

from foxhunt_rt.agent.agent import Agent, unwrap
from foxhunt_rt.agent.reuse import adjusted
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.files import clear_drafts, locked, user_path
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.load import Data, load_bars
from foxhunt_rt.workflows.paper.clock import Clock
from foxhunt_rt.workflows.paper.feed import Message
from foxhunt_rt.workflows.paper.state import STATE, State
from foxhunt_rt.workflows.paper.trading import Trading

History: TypeAlias = Data | Callable[[], Data] | None

IDLE_BARS = 100


class Answer(TypedDict):
    """All as of the bar's close. docs/reference/paper-protocol.md describes each key."""

    time: str
    target: float
    position: float
    p_up: float
    q: list[float]
    stop_price: float | None
    target_price: float | None
    pnl: float
    net_return: float
    total_pnl: float
    total_cash_pnl: float


class PaperTrader:
    """Trades on the CPU one bar at a time, exactly as a backtest would. It places no orders.

    It holds its folder until `close`, or the end of its `with` block. Any thread may use it.

    Args:
        agent: An `Agent`, or the path of an `agent.safetensors`.
        state: A new folder, to start flat; or this agent's, to go on where it stopped.
        history: Earlier bars to warm up the features: what `load_bars` takes or returns, or a
            function that gives that. Only a new state reads it.
        timezone: The zone of times that state none, in the history and in later bars.
        stamped: Whether those times are each bar's "start" or "end".
        settings: On top of the agent's own. Only those may change that a backtest may change, and
            only for a new state.

    Raises:
        InputError: The agent, the history, a setting or the folder cannot be used.
    """

    def __init__(
        self,
        agent: Agent | str | os.PathLike[str],
        state: str | os.PathLike[str],
        history: History = None,
        *,
        timezone: str | ZoneInfo | None = None,
        stamped: str = "start",
        **settings: Any,
    ) -> None:
        checkpoint, _ = unwrap(agent)
        config = adjusted(checkpoint.config, settings)
        clock = Clock(int(checkpoint.bar_seconds), timezone, stamped)
        folder = user_path(state, "state").absolute()
        self._trading = Trading(checkpoint, config, clock)
        self._config = config
        self._idle_bars = 0  # since it was opened, of a state that has never traded
        self._path = folder / STATE
        self._stepping = threading.Lock()

        taken = f"{folder} is in use by another trader. Stop it, or choose another --state folder."
        with ExitStack() as held:
            with _refusing_unwritable(folder):
                held.enter_context(locked(folder, taken))
                clear_drafts(folder)
                is_new = not self._path.exists()
            if is_new:
                self._state = self._trading.begin(_load(history, timezone, stamped))
            else:
                self._state = State.load(self._path)
                self._trading.check_owns(self._state, str(folder))
            with _refusing_unwritable(folder):
                self._state.save(self._path)  # an old one too: better to fail now than at a bar
            self._held: ExitStack | None = held.pop_all()
        _log(self.warnings, known=())

    def step(self, bar: Mapping[str, Any]) -> Answer:
        """Trade one closed bar, save the state, and answer. The last bar again changes nothing.

        Args:
            bar: Its `time`, `open`, `high`, `low`, `close` and `volume`; any order flow that the
                history had; and at a futures roll, its `adjustment`.

        Raises:
            InputError: The bar is malformed, or cannot follow the last one. Nothing has changed.
            OSError: The state cannot be saved. Nothing has changed, so the bar may be sent again.
        """
        with self._stepping:
            if self._held is None:
                raise RuntimeError("This PaperTrader is closed. Open its folder again to go on.")
            state = self._trading.advance(self._state, Message(bar))
            if state is not self._state:
                state.save(self._path)
                known, self._state = self.warnings, state
                _log(self.warnings, known)
                self._note_idleness()
            return _answer(state, self._config.point_value)

    @property
    def last_time(self) -> datetime | None:
        """The start, in UTC, of the last bar taken from the feed or the history."""
        bar = self._state.bar
        return bar.time if bar else None

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the answers, since the state began: the latest of each kind.

        Each is also logged, when it arises and whenever the state is opened.
        """
        return tuple(self._state.warnings.values())

    def close(self) -> None:
        """Release the folder. Any position stays open in it. To close twice is harmless."""
        with self._stepping:
            if self._held is not None:
                self._held.close()
            self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _note_idleness(self) -> None:
        """A stream of zeros looks like a broken feed."""
        state = self._state
        assert state.step
        is_idle = not (state.step.target or state.step.account["position"] or state.total_pnl)
        self._idle_bars = self._idle_bars + 1 if is_idle else 0
        if self._idle_bars == IDLE_BARS:
            Observer().warned(
                f"The agent has made no trade in {IDLE_BARS} bars. {why_flat(self._config)}"
            )


def _load(history: History, timezone: str | ZoneInfo | None, stamped: str) -> Bars | None:
    data = history() if callable(history) else history
    return None if data is None else load_bars(data, timezone=timezone, stamped=stamped)


def _log(warnings: tuple[str, ...], known: tuple[str, ...]) -> None:
    for warning in warnings:
        if warning not in known:
            Observer().warned(warning)


@contextmanager
def _refusing_unwritable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise InputError(
            f"Cannot write in {folder}: {problem.strerror}. Make room or allow writing "
            "there, or choose another --state folder."
        ) from None


def _answer(state: State, point_value: float) -> Answer:
    assert state.bar and state.step
    step, position = state.step, state.step.account["position"]
    return {
        "time": state.bar.time.isoformat(),
        "target": step.target,
        "position": position,
        "p_up": step.p_up,
        "q": list(step.q),
        "stop_price": step.account["stop_price"] if position else None,
        "target_price": step.account["target_price"] if position else None,
        "pnl": step.pnl,
        "net_return": step.net_return,
        "total_pnl": state.total_pnl,
        "total_cash_pnl": point_value * state.total_pnl,
    }
