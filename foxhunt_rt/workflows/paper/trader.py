"""`PaperTrader`: trading whose state lives in a folder, and is saved before each answer."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NotRequired, Self, TypeAlias, TypedDict
from zoneinfo import ZoneInfo

from foxhunt_rt.agent.agent import Agent, unwrap
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.reuse import adjusted
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import Config, fitted, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.files import clear_drafts, locked, user_path
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.load_universe import (
    FundingSources,
    Instruments,
    Lag,
    Names,
    SignalSources,
    load_universe,
)
from foxhunt_rt.market.readers.options import names_in
from foxhunt_rt.market.resample import duration, parse_bar_size
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.clock import Clock
from foxhunt_rt.workflows.paper.feed import Message
from foxhunt_rt.workflows.paper.funding import Funding
from foxhunt_rt.workflows.paper.inputs import Inputs
from foxhunt_rt.workflows.paper.state import STATE, State
from foxhunt_rt.workflows.paper.trading import Trading, instrument_of

History: TypeAlias = Instruments | Callable[[], Instruments | Universe] | None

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
    symbol: str
    quantity: float
    cash_pnl: float
    order: float
    orders: dict[str, float]
    waiting: NotRequired[bool]  # if more lines of the bar may yet come


class Waiting(TypedDict):
    """The reply to a line that completes no bar."""

    time: str
    symbol: str
    waiting: bool
    orders: dict[str, float]


class PaperTrader:
    """Trades on the CPU one bar at a time, exactly as a backtest would. It places no orders.

    It holds its folder until `close`, or the end of its `with` block. Any thread may use it.

    Args:
        agent: An `Agent`, or the path of an `agent.safetensors`.
        state: A new folder, to start flat; or this agent's, to go on where it stopped.
        history: Earlier bars to warm up the features: what `train` takes, or a function that gives
            that. Only a new state reads it.
        symbol: The one instrument to trade. Bars that name another are refused.
        symbols: Which of the history's instruments to trade. With no history, those named here or
            else those that the agent was trained on.
        signals: Tables of the agent's signals, for bars that do not bring their own.
        signal_lag: For those tables, in place of the agent's own.
        timezone: The zone of times that state none, in the history and in later bars.
        stamped: Whether those times are each bar's "start" or "end".
        bar: The agent's bar size, such as "1h", to build its bars from shorter ones.
        funding: As for `train`. Files are read again when they change.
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
        symbol: str | int | None = None,
        symbols: Names | None = None,
        signals: SignalSources | None = None,
        signal_lag: Lag | None = None,
        timezone: str | ZoneInfo | None = None,
        stamped: str = "start",
        bar: str | None = None,
        funding: FundingSources | None = None,
        **settings: Any,
    ) -> None:
        checkpoint, _ = unwrap(agent)
        config = adjusted(checkpoint.config, settings)
        clock = Clock(
            int(checkpoint.bar_seconds),
            timezone,
            stamped,
            bar is not None,
            bar_clock_of(config),
        )
        if bar is not None and parse_bar_size(bar) != clock.bar_seconds:
            size = duration(clock.bar_seconds)
            raise InputError(f"The agent was trained on {size} bars, not {bar}. Pass --bar {size}.")
        self._asked = _asked(symbol, symbols)
        folder = user_path(state, "state").absolute()
        inputs = Inputs(checkpoint.needed, signals, signal_lag, timezone)
        rates = None if funding is None else Funding(funding, timezone)
        read = partial(
            load_universe,
            symbol=symbol,
            symbols=symbols,
            bar=bar,
            needed=inputs.beside_bars,
            clock=clock.cut,
        )
        self._idle_bars = 0  # since it was opened, of a state that has never traded
        self._path = folder / STATE
        self._stepping = threading.Lock()

        taken = f"{folder} is in use by another trader. Stop it, or choose another --state folder."
        with ExitStack() as held:
            with _refusing_unwritable(folder):
                held.enter_context(locked(folder, taken))
                clear_drafts(folder)
                is_new = not self._path.exists()
            stored = None if is_new else State.load(self._path)
            past = None if stored else _load(history, read, timezone=timezone, stamped=stamped)
            names = list(stored.tracks) if stored else _names(past, self._asked, checkpoint)
            self._config = fitted(config, clock.bar_seconds, len(names))
            self._trading = Trading(checkpoint, self._config, clock, inputs, rates)
            self._state = stored or self._trading.begin(names, past)
            self._trading.check_owns(self._state, str(folder))
            self._of_tables = (*inputs.warnings, *(rates.warnings if rates else ()))
            self._known = checkpoint.instruments
            with _refusing_unwritable(folder):
                self._state.save(self._path)  # an old one too: better to fail now than at a bar
            self._held: ExitStack | None = held.pop_all()
        _log(self.warnings, known=())

    def step(self, bar: Mapping[str, Any]) -> Answer | Waiting:
        """Trade one closed bar, save the state, and answer. The last bar again changes nothing.

        Only with `bar=` is there a `Waiting` reply, to a line that completes no bar.

        Args:
            bar: Its `time`, `open`, `high`, `low`, `close` and `volume`; any order flow that the
                history had; at a futures roll, its `adjustment`; any `dividend`; in a portfolio,
                its `symbol`; and any `signals` that no table gives.

        Raises:
            InputError: The bar is malformed, or cannot follow the last one. Nothing has changed.
            OSError: The state cannot be saved. Nothing has changed, so the bar may be sent again.
        """
        with self._stepping:
            if self._held is None:
                raise RuntimeError("This PaperTrader is closed. Open its folder again to go on.")
            name = instrument_of(self._state, message := Message(bar), self._known, self._asked)
            state = self._trading.advance(self._state, name, message)
            if state is not self._state:
                state.save(self._path)
                known, self._state = self.warnings, state
                _log(self.warnings, known)
                self._note_idleness()
            if supposed := self._trading.supposing_whole(state, name):
                return {**_answer(supposed, name, self._config), "waiting": True}
            building = state.tracks[name].building
            if building and building.line and not building.is_answered:
                return _waiting(state, name, building.line.time)
            return _answer(state, name, self._config)

    @property
    def last_time(self) -> datetime | None:
        """The start, in UTC, of the last bar taken from the feed or the history."""
        return max(
            (each.bar.time for each in self._state.tracks.values() if each.bar), default=None
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the answers, since the state began: the latest of each kind.

        Each is also logged, when it arises and whenever the state is opened.
        """
        return (*self._state.warnings.values(), *self._of_tables)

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
        tracks = self._state.tracks.values()
        is_idle = not any(
            each.total_pnl or (each.step and (each.step.target or each.step.account["position"]))
            for each in tracks
        )
        self._idle_bars = self._idle_bars + 1 if is_idle else 0
        if self._idle_bars == IDLE_BARS:
            Observer().warned(
                f"The agent has made no trade in {IDLE_BARS} bars. {why_flat(self._config)}"
            )


def _load(history: History, read: Callable[..., Universe], **of_times: Any) -> Universe | None:
    """Beside bars that are loaded already, the options `of_times` are the feed's alone."""
    data = history() if callable(history) else history
    if data is None or isinstance(data, Universe):
        return data
    sources = (
        data.values()
        if isinstance(data, Mapping)
        else data
        if isinstance(data, list | tuple)
        else [data]
    )
    return read(data, **{} if all(isinstance(each, Bars) for each in sources) else of_times)


def _asked(symbol: str | int | None, symbols: Names | None) -> list[str]:
    if symbol is not None:
        return [str(symbol).strip()]
    named = [] if symbols is None else names_in(symbols, "--symbols")
    return [] if named == ["all"] or str(symbols).strip().lower() == "all" else named


def _names(history: Universe | None, asked: list[str], agent: Checkpoint) -> list[str]:
    return history.names if history else asked or list(agent.instruments or ["data"])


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


def _waiting(state: State, name: str, time: datetime) -> Waiting:
    orders = {key: each.held["order"] for key, each in state.tracks.items() if each.held}
    return {"time": time.isoformat(), "symbol": name, "waiting": True, "orders": orders}


def _answer(state: State, name: str, config: Config) -> Answer:
    tracks, track = state.tracks, state.tracks[name]
    assert track.bar and track.step and track.held
    step, held, time = track.step, track.held, track.bar.time
    point_values = dict(zip(tracks, terms_of(config, tracks, "point_value"), strict=True))
    return {
        "time": time.isoformat(),
        "target": step.target,
        "position": held["position"],
        "p_up": step.p_up,
        "q": list(step.q),
        "stop_price": held["stop_price"] if held["quantity"] else None,
        "target_price": held["target_price"] if held["quantity"] else None,
        "pnl": held["pnl"],
        "net_return": held["net_return"],
        "total_pnl": track.total_pnl,
        "total_cash_pnl": sum(point_values[key] * each.total_pnl for key, each in tracks.items()),
        "symbol": name,
        "quantity": held["quantity"],
        "cash_pnl": point_values[name] * held["pnl"],
        "order": held["order"],
        "orders": {
            key: each.held["order"]
            for key, each in tracks.items()
            if each.held and each.bar and each.bar.time == time
        },
    }
