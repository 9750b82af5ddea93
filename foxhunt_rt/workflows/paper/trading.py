"""From the history to a first state, and from each state and bar to the next."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import visible
from foxhunt_rt.agent.reuse import ADJUSTABLE, about_funding, check_bar_size
from foxhunt_rt.agent.rules import trading_rules, venue_of
from foxhunt_rt.agent.stepper import Stepper, two_bars
from foxhunt_rt.config import Config, as_stored
from foxhunt_rt.errors import InputError
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.market.bars import BOOK, Bars, Floats, Origin
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.features import Features, FeatureStream
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.slots import fill_slots
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.payouts import with_payout
from foxhunt_rt.market.readers.columns.symbols import contract_of, root_of
from foxhunt_rt.market.readers.series.entitlements import UNPAID
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import seconds_of, yearly_volatility
from foxhunt_rt.ops.constants import LIMIT_REACHED
from foxhunt_rt.spelling import folded, meant_by
from foxhunt_rt.workflows.paper import warnings
from foxhunt_rt.workflows.paper.book import Book, Sizing, close_of
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.clock import Clock, as_nanoseconds, read_stamp, seconds_between
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar, Closed, Message, as_one
from foxhunt_rt.workflows.paper.funding import Funding
from foxhunt_rt.workflows.paper.inputs import Inputs
from foxhunt_rt.workflows.paper.intake import Arrival, rolled, take
from foxhunt_rt.workflows.paper.state import CONDITIONS, State, Track, in_units

_TRADING_SETTINGS = {*ADJUSTABLE, "positions", "horizon", "bridge", "order_flow"}


class Trading:
    """One agent under one set of rules. It keeps no state and touches no file."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        config: Config,
        clock: Clock,
        inputs: Inputs,
        funding: Funding | None,
    ) -> None:
        self._checkpoint = checkpoint
        self._config = config
        self._clock = clock
        self._inputs = inputs
        self._funding = funding
        self._venue = venue_of(config, checkpoint.config)
        self._stepper = Stepper(checkpoint, config)
        self._sizing = Sizing(config, clock.bar_seconds)
        self._is_sized = config.sizing == "risk"
        self._kept = _TRADING_SETTINGS - (
            set() if self._is_sized or config.daily_loss_limit else {"capital"}
        )
        self._settings = config.model_dump(mode="json", include=self._kept)
        self._settings |= {"funding": "rates"} if funding else {}

    def begin(self, names: Sequence[str], history: Universe | None) -> State:
        tracks, latest = dict.fromkeys(names, Track()), {}
        found = dict(warnings.about_warm_up(self._checkpoint, history))
        if history:
            check_bar_size(self._checkpoint, history.first)
            history = visible(history.map(_with_last_factor), self._config, self._checkpoint.config)
            found = dict(warnings.about_source(self._checkpoint, self._config, history)) | found
            for name, bars in history.instruments.items():
                tracks[name], latest[name] = self._warmed(name, bars)
                found |= warnings.about_session(tracks[name].building, bars, self._clock)
        for warning in about_funding(self._checkpoint, bool(self._funding)):
            found["unfunded"] = warning
        return State(
            agent=_digest(self._checkpoint),
            settings=self._settings,
            tracks=tracks,
            book=Book.new(self._config, latest) if self._is_sized else None,
            clock=self._clock.options if self._clock.builds else {},
            warnings=found,
        )

    def check_owns(self, state: State, name: str) -> None:
        """Refuse a state that was traded by another agent or under other rules."""
        if state.agent != _digest(self._checkpoint):
            raise InputError(
                f"{name} belongs to another agent. Give the agent that it was started with, or "
                "choose another --state folder."
            )
        now = self._config.model_dump(mode="json") | self._settings | self._clock.options
        then = as_stored({}).model_dump(mode="json", include=self._kept) | state.settings
        if changes := [
            f"{key}={value} (now {now.get(key)})"
            for key, value in (then | state.clock).items()
            if now.get(key) != value
        ]:
            raise InputError(
                f"{name} was started with {', '.join(changes)}. Go on with the same, or choose "
                "another --state folder."
            )

    def advance(self, state: State, name: str, message: Message) -> State:
        """The state after a line, which is `state` itself if that was its instrument's last."""
        clock, offered, track = self._clock, self._offered(message), state.tracks.get(name, Track())
        required = track.required if track.bar or track.building else offered
        stamp, values = (
            read_stamp(message["time"]),
            message.values(required, self._config.dividends, track.has_sunk),
        )
        instants = clock.instants(stamp)
        contract = rolled(track, message.contract, str(instants[0].date()))
        rolls = bool(track.contract) and contract != track.contract
        sent = Arrival(stamp, instants, values, self._inputs.sent(message), rolls)
        if (taken := take(track, clock, sent)) is None:
            return state
        building, closed = taken

        found = dict(warnings.about_message(stamp, clock, offered, values))
        found |= warnings.about_building(track, building)
        if rolls and not values["adjustment"]:
            found |= warnings.about_roll(track.contract["symbol"], message.contract, stamp)
        news = warnings.of_instrument(name, state, found)
        track = replace(track, required=required, contract=contract, building=building)
        tracks = state.tracks | {name: track}
        state = replace(state, clock=clock.options, tracks=tracks, warnings=state.warnings | news)
        due = [(name, bar) for bar in closed]
        if state.book and closed:  # which sizes the bars in order of time
            state, others = _overtaken(state, closed[-1].bar.time)
            due = sorted(due + others, key=lambda each: each[1].bar.time)
        for owner, bar in due:
            state = self._trade(state, owner, bar)
        return state

    def supposing_whole(self, state: State, name: str) -> State | None:
        """After the bar that waits, if it may be whole: to answer from, and not to keep."""
        building = state.tracks[name].building
        if not (building and building.bar and building.may_be_whole):
            return None
        state, due = _overtaken(state, building.bar.bar.time) if state.book else (state, [])
        for owner, bar in (*due, (name, building.bar)):
            state = self._trade(state, owner, bar)
        return state

    def _trade(self, state: State, name: str, closed: Closed) -> State:
        clock, track, bar = self._clock, state.tracks[name], closed.bar
        bars = as_one([bar], clock.bar_seconds)
        if track.building:
            bars = replace(bars, origin=Origin(timetable=track.building.timetable))
        if track.bar and closed.payout != 1:
            bars = with_payout(bars, track.bar.values["close"], closed.payout)
        signals = self._inputs.known(closed.signals, name, bars, track.signals)
        bars, memory, features, forecast, volatility = self._roll(track.features, bars, signals)
        doubts: dict[str, str] = {}
        if self._funding:
            rolling = Rolling(memory, "funding.")
            bars, doubts = self._funding.on(bars, name, list(state.tracks), rolling)
        records = two_bars(track.step, was_last := self._was_last(track, bars), bars, features)
        rules = trading_rules(self._config, [name])
        step = self._stepper.step(track.step, records, features, forecast, rules)
        if not np.isfinite([*step.q, step.p_up]).all():
            raise InputError("The agent's outputs are not finite for this bar. Train it anew.")
        book, held = state.book, {name: in_units(step)}
        is_locked = step.account["day_loss"] >= LIMIT_REACHED
        if book:
            close = close_of(records, volatility, step.target)
            book, held, is_locked = self._sizing.add(book, name, _in_turn(bars, book), close)
        if is_locked and self._venue.fills_again_today(bars.time.view(np.int64), clock.bar_seconds):
            held = {each: money | {"order": 0.0} for each, money in held.items()}

        pace, total = _pace(track, bar), track.total_pnl + held[name]["pnl"]
        moved = replace(
            track, features=memory, bar=bar, step=step, total_pnl=total, pace=pace, signals=signals
        )
        tracks = state.tracks | {name: moved}
        tracks |= {each: replace(tracks[each], held=money) for each, money in held.items()}

        source, sigma = (
            Universe(dict.fromkeys(tracks, bars), "the feed"),
            (track.step or step).sigma,
        )
        found = chain(
            warnings.about_step(track.bar, Bar.last_of(bars), sigma, pace["steps"], clock)
            if track.bar
            else warnings.about_source(self._checkpoint, self._config, source),
            warnings.about_bar(self._checkpoint, closed, track.pays_stated),
            warnings.about_early_close(track) if was_last else (),
            self._inputs.doubts(closed.signals, name, bars, signals),
        )
        news = warnings.of_instrument(name, state, dict(found) | doubts)
        return replace(state, tracks=tracks, book=book, warnings=state.warnings | news)

    def _was_last(self, track: Track, bar: Bars) -> bool:
        """Whether positions close with the bar before, which on a short day only this one shows."""
        if not (track.bar and self._venue.flat_at_close):
            return False
        time = np.append(as_nanoseconds(track.bar.time), bar.time.view(np.int64))
        return bool(self._venue.last_bars(time, bar.bar_seconds)[0])

    def _warmed(self, name: str, bars: Bars) -> tuple[Track, tuple[float, float]]:
        """After that history; and the time and the volatility of its last whole bar."""
        required = ["volume"] if bars.volume.any() else []
        required += [key for key in ORDER_FLOW if getattr(bars, key) is not None]
        building = Building.after(bars, self._clock) if self._clock.builds else None
        end = bars.starts.view(np.int64)[-1] + bars.bar_seconds * NANOSECONDS
        listings = ["", *(each for since, each in bars.origin.symbols if since < end)]
        held = contract_of(*listings[-1].partition(" #")[::2])
        if building and building.bar:
            bars = bars[:-1]
        if not len(bars):
            raise InputError(f"The history of {name} has no whole bar. Give more of it, or none.")

        known = self._inputs.over(name, bars)
        _, memory, _, _, volatility = self._roll({}, bars, known)
        last_step = np.diff(bars.time[-2:].astype("M8[s]").view(np.int64)).sum()
        track = Track(
            required,
            memory,
            Bar.last_of(bars),
            pace={"seconds": int(last_step), "steps": 0},
            signals={key: float(x[-1]) for key, x in known.items() if not np.isnan(x[-1])},
            pays_stated=set(UNPAID).isdisjoint(bars.warnings),
            contract={"symbol": held, "since": ""} if held else {},
            building=building,
        )
        return track, (float(seconds_of(bars.time[-1:])[0]), volatility)

    def _roll(
        self, memory: dict[str, Floats], bars: Bars, signals: Mapping[str, ArrayLike]
    ) -> tuple[Bars, dict[str, Floats], Features, Forecast | None, float]:
        """Those bars with their conditions, the memory after them, what the agent sees of them,
        and the last one's volatility."""
        bars = self._venue.subject(bars, Rolling(memory := dict(memory), CONDITIONS))
        agent, stream = self._checkpoint, FeatureStream(memory)
        features, memory = stream.push(bars), stream.state
        unknown = {each.name: math.nan for each in agent.signals}
        fill_slots(features.values, {**unknown, **signals}, agent.signals)
        forecast, rolling = None, Rolling(memory, "forecast.")
        if agent.forecaster:
            forecast = agent.forecaster.push(features.values, agent.scaler, rolling)
        volatility = yearly_volatility(bars, Rolling(memory, "sizing.")) if self._is_sized else [0]
        return bars, memory, features, forecast, float(volatility[-1])

    def _offered(self, message: Message) -> list[str]:
        """What the bar has besides prices, of all that the agent may see."""
        groups: list[tuple[str, ...]] = [("volume",)]
        if self._config.order_flow != "hidden":
            groups += [("taker_buy_volume",), BOOK]
        whole = (group for group in groups if all(name in message for name in group))
        return list(chain.from_iterable(whole))


def instrument_of(
    state: State, message: Message, trained_on: Sequence[str], asked: Sequence[str]
) -> str:
    """A contract stands for its root. `asked` are the only symbols to trade, if any were named.

    Otherwise a lone instrument takes every bar, unless it is a portfolio's.
    """
    first, *others = state.tracks
    symbol = str(message["symbol"]).strip() if "symbol" in message else ""
    spellings = [folded(symbol), root_of(folded(symbol)) or ""]
    known = {_bare(folded(name)): name for name in state.tracks}
    wanted = {_bare(folded(name)) for name in asked}
    wanted |= {meant_by(name, known) for name in wanted}
    if symbol and asked and wanted.isdisjoint(map(_bare, spellings)):
        raise InputError(
            f"The bar is of {symbol[:60]}, and was left out: only {listing(asked, 12)} "
            f"{'are' if asked[1:] else 'is'} traded."
        )
    if not others and (asked or not (len(trained_on) > 1 and first in trained_on and symbol)):
        return first
    if not symbol:
        names = listing(list(state.tracks), 12)
        raise InputError(f"The bar has no symbol. Say which it is of: {names}.")
    exact = {folded(name): name for name in state.tracks}
    return (
        exact.get(spellings[0]) or exact.get(spellings[1]) or known.get(_bare(spellings[0]), symbol)
    )


def _bare(symbol: str) -> str:
    """A feed may call BTCUSDT BTC/USDT."""
    return re.sub(r"[\W_]", "", symbol)


def _overtaken(state: State, time: datetime) -> tuple[State, list[tuple[str, Closed]]]:
    """The bars that still wait for their last lines, though a later one is about to be traded."""
    tracks, overtaken = dict(state.tracks), []
    for name, track in state.tracks.items():
        if track.building and (bar := track.building.bar) and bar.bar.time < time:
            tracks[name] = replace(track, building=replace(track.building, bar=None))
            overtaken.append((name, bar))
    return replace(state, tracks=tracks), overtaken


def _with_last_factor(bars: Bars) -> Bars:
    """The feed may go on with the rows of their `to_frame`."""
    own = {} if bars.payout_factor is None else {"payout_factor": float(bars.payout_factor[-1])}
    levels = own | dict(bars.origin.last_levels)
    return replace(bars, origin=replace(bars.origin, last_levels=tuple(levels.items())))


def _in_turn(bar: Bars, book: Book) -> float:
    """Its time, unless the book has gone past that."""
    if (time := float(seconds_of(bar.time)[0])) < book.time and book.closes:
        raise InputError(
            f"The bar of {iso(bar.time[0])} comes after a later one of {next(iter(book.closes))}, "
            "whose size depended on it. Send all the instruments' bars in order of time."
        )
    return time


def _pace(track: Track, bar: Bar) -> dict[str, int]:
    seconds = seconds_between(track.bar.time, bar.time) if track.bar else 0
    steps = track.pace["steps"] + 1 if seconds == track.pace["seconds"] else 1
    return {"seconds": seconds, "steps": steps}


def _digest(checkpoint: Checkpoint) -> str:
    """Of the numbers alone, so that an agent saved again by a later release is still the same."""
    digest = hashlib.sha256()
    for array in (checkpoint.weights, checkpoint.scaler.mean, checkpoint.scaler.scale):
        digest.update(array.tobytes())
    return f"sha256:{digest.hexdigest()}"
