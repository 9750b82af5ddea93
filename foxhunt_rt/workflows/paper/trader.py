"""`PaperTrader`: trading whose state lives in a folder, and is saved before each answer."""

import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from foxhunt_rt.agent.agent import Agent, unwrap
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.reuse import adjusted
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import fitted
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.files import clear_drafts, locked, user_path
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.load_universe import (
    FundingSources,
    Lag,
    Names,
    SignalSources,
    load_universe,
)
from foxhunt_rt.market.resample import duration, parse_bar_size
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.answers import Answer, Waiting, answer, waiting
from foxhunt_rt.workflows.paper.clock import Clock
from foxhunt_rt.workflows.paper.entries import agent_entry
from foxhunt_rt.workflows.paper.feed import Message
from foxhunt_rt.workflows.paper.folder import Folder, refusing_unwritable
from foxhunt_rt.workflows.paper.funding import Funding
from foxhunt_rt.workflows.paper.history import History, load
from foxhunt_rt.workflows.paper.inputs import Inputs
from foxhunt_rt.workflows.paper.opening import open_state
from foxhunt_rt.workflows.paper.orders import Exit, Order, orders_of
from foxhunt_rt.workflows.paper.ownership import check_can_take_over, check_owns
from foxhunt_rt.workflows.paper.reporting import about_drift, write_paper_report
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.state import STATE, State
from foxhunt_rt.workflows.paper.symbols import asked_for, instrument_of
from foxhunt_rt.workflows.paper.trading import Trading

IDLE_BARS = 100


class PaperTrader:
    """Trades on the CPU one bar at a time, exactly as a backtest would. It places no orders.

    It holds its folder until `close`, or the end of its `with` block. Any thread may use it.

    Args:
        agent: An `Agent`, or the path of an `agent.safetensors`.
        state: A new folder, to start flat; or this agent's, to go on where it stopped.
        history: Earlier bars to warm up the features: what `train` takes, or a function that gives
            that. An old state reads it only to catch up, or for a retrained agent.
        symbol: The one instrument to trade. Bars that name another are refused.
        symbols: Which of the history's instruments to trade. With no history, those named here or
            else those that the agent was trained on.
        signals: Tables of the agent's signals, for bars that do not bring their own.
        signal_lag: For those tables, in place of the agent's own.
        timezone: The zone of times that state none, in the history and in later bars.
        stamped: Whether those times are each bar's "start" or "end".
        bar: The agent's bar size, such as "1h", to build its bars from shorter ones.
        funding: As for `train`. Files are read again when they change.
        catch_up: Trade the history's bars that are later than the state's last. A new state
            trades the history's last ones. `to_place` then has the orders.
        retrained: Let this agent take over another's state, with its account and its journal.
        settings: On top of the agent's own. Only those may change that a backtest may change, and
            only for a new state or a retrained agent.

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
        catch_up: bool = False,
        retrained: bool = False,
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
        self._asked = asked_for(symbol, symbols)
        self._path = folder = user_path(state, "state").absolute()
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
        read_history = partial(load, history, read, timezone=timezone, stamped=stamped)
        self._idle_bars = 0  # since it was opened, of a state that has never traded
        self._stepping = threading.Lock()

        taken = f"{folder} is in use by another trader. Stop it, or choose another --state folder."
        with ExitStack() as held:
            with refusing_unwritable(folder):
                held.enter_context(locked(folder, taken))
                clear_drafts(folder)
                is_new = not (folder / STATE).exists()
            stored = None if is_new else State.load(folder / STATE)
            past = None if stored else read_history()
            names = list(stored.tracks) if stored else _names(past, self._asked, checkpoint)
            config = fitted(config, clock.bar_seconds, len(names))
            self._setup = setup = Setup(checkpoint, config, clock, inputs, rates)
            self._trading = Trading(setup)

            if stored:
                retrained = retrained and stored.agent != setup.digest
                (check_can_take_over if retrained else check_owns)(setup, stored, str(folder))
                past = read_history() if retrained or catch_up else None
            opening = open_state(self._trading, stored, names, past, catch_up)
            heading = agent_entry(setup, opening.state)
            with refusing_unwritable(folder):
                self._folder = Folder(folder, opening.state, heading)
            _log(opening.notices, known=())
            if arrears := opening.arrears:
                arrears.run(self._folder)
            self._caught_up = len(arrears.times) if arrears else 0
            self._exits = arrears.exits if arrears else []
            self._splits = arrears.splits if arrears else {}
            self._of_start = (
                *(arrears.doubts if arrears else ()),
                *inputs.warnings,
                *(rates.warnings if rates else ()),
                *about_drift(self._folder.state, heading),
            )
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
            state, message, config = self._folder.state, Message(bar), self._setup.config
            name = instrument_of(state, message, self._setup.checkpoint.instruments, self._asked)
            if (state := self._trading.advance(state, name, message)) is not self._folder.state:
                known = self.warnings
                self._folder.save(state)
                _log(self.warnings, known)
                self._note_idleness()
            if supposed := self._trading.supposing_whole(state, name):
                return {**answer(supposed, name, config), "waiting": True}
            building = state.tracks[name].building
            if building and building.line and not building.is_answered:
                return waiting(state, name, building.line.time)
            return answer(state, name, config)

    @property
    def to_place(self) -> list[Order]:
        """What to do at the next open in each instrument that has been traded."""
        return orders_of(self._setup, self._folder.state, self._splits)

    @property
    def exits(self) -> list[Exit]:
        """The positions that ended with no order, as at a stop, in the bars caught up on."""
        return self._exits

    @property
    def caught_up(self) -> int:
        """How many bars it caught up on when it was opened. Those of one time count as one."""
        return self._caught_up

    @property
    def last_time(self) -> datetime | None:
        """The start, in UTC, of the last bar taken from the feed or the history."""
        return self._folder.state.last_time

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the answers, since the state began: the latest of each kind.

        Each is also logged, when it arises and whenever the state is opened.
        """
        return (*self._folder.state.warnings.values(), *self._of_start)

    def report(self) -> Path:
        """Write the folder's `report.html`, and return its path."""
        return write_paper_report(self._path)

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
        tracks = self._folder.state.tracks.values()
        is_idle = not any(
            each.total_pnl or (each.step and (each.step.target or each.step.account["position"]))
            for each in tracks
        )
        self._idle_bars = self._idle_bars + 1 if is_idle else 0
        if self._idle_bars == IDLE_BARS:
            Observer().warned(
                f"The agent has made no trade in {IDLE_BARS} bars. {why_flat(self._setup.config)}"
            )


def _names(history: Universe | None, asked: list[str], agent: Checkpoint) -> list[str]:
    return history.names if history else asked or list(agent.instruments or ["data"])


def _log(warnings: tuple[str, ...], known: tuple[str, ...]) -> None:
    for warning in warnings:
        if warning not in known:
            Observer().warned(warning)
