"""From the history to a first state, and from each state and bar to the next."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import trading_rules, visible
from foxhunt_rt.agent.reuse import ADJUSTABLE, check_bar_size
from foxhunt_rt.agent.stepper import Stepper, two_bars
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.market.bars import BOOK, Bars, Floats
from foxhunt_rt.market.features import Features, FeatureStream
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.slots import fill_slots
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.symbols import root_of
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import seconds_of, yearly_volatility
from foxhunt_rt.workflows.paper import warnings
from foxhunt_rt.workflows.paper.book import Book, Sizing, close_of
from foxhunt_rt.workflows.paper.clock import Clock, read_stamp, seconds_between
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar, Message
from foxhunt_rt.workflows.paper.inputs import Inputs
from foxhunt_rt.workflows.paper.state import State, Track, in_units

_TRADING_SETTINGS = {*ADJUSTABLE, "positions", "horizon", "bridge", "order_flow"}


class Trading:
    """One agent under one set of rules. It keeps no state and touches no file."""

    def __init__(
        self, checkpoint: Checkpoint, config: Config, clock: Clock, inputs: Inputs
    ) -> None:
        self._checkpoint = checkpoint
        self._config = config
        self._clock = clock
        self._inputs = inputs
        self._stepper = Stepper(checkpoint, config)
        self._sizing = Sizing(config, clock.bar_seconds)
        self._is_sized = config.sizing == "risk"

    def begin(self, names: Sequence[str], history: Universe | None) -> State:
        tracks, latest = dict.fromkeys(names, Track()), {}
        found = dict(warnings.about_warm_up(self._checkpoint, history))
        if history:
            check_bar_size(self._checkpoint, history.first)
            history = visible(history, self._config)
            found = dict(warnings.about_source(self._checkpoint, self._config, history)) | found
            for name, bars in history.instruments.items():
                known = self._inputs.over(name, bars)
                memory, _, _, volatility = self._roll({}, bars, known)
                required = ["volume"] if bars.volume.any() else []
                required += [key for key in ORDER_FLOW if getattr(bars, key) is not None]
                signals = {key: float(x[-1]) for key, x in known.items() if not np.isnan(x[-1])}
                tracks[name] = Track(required, memory, Bar.last_of(bars), signals=signals)
                latest[name] = float(seconds_of(bars.time[-1:])[0]), volatility
        kept = _TRADING_SETTINGS - (set() if self._is_sized else {"capital"})
        return State(
            agent=_digest(self._checkpoint),
            settings=self._config.model_dump(mode="json", include=kept),
            tracks=tracks,
            book=Book.new(self._config, latest) if self._is_sized else None,
            warnings=found,
        )

    def check_owns(self, state: State, name: str) -> None:
        """Refuse a state that was traded by another agent or under other rules."""
        if state.agent != _digest(self._checkpoint):
            raise InputError(
                f"{name} belongs to another agent. Give the agent that it was started with, or "
                "choose another --state folder."
            )
        now = self._config.model_dump(mode="json") | self._clock.options
        if changes := [
            f"{key}={value} (now {now[key]})"
            for key, value in (state.settings | state.clock).items()
            if now[key] != value
        ]:
            raise InputError(
                f"{name} was started with {', '.join(changes)}. Go on with the same, or choose "
                "another --state folder."
            )

    def advance(self, state: State, name: str, message: Message) -> State:
        """The state after a bar, which is `state` itself if that bar was its instrument's last."""
        clock, offered, track = self._clock, self._offered(message), state.tracks.get(name, Track())
        required = track.required if track.bar else offered
        stamp, values = read_stamp(message["time"]), message.values(required)
        readings = [Bar(start, values) for start in clock.starts(stamp)]
        if track.step and track.bar in readings:
            return state
        bar = self._following(track.bar, readings) if track.bar else readings[0]

        bars = bar.as_bars(clock.bar_seconds)
        signals = self._inputs.known(message, name, bars, track.signals)
        memory, features, forecast, volatility = self._roll(track.features, bars, signals)
        rules = trading_rules(self._config, [name])
        step = self._stepper.step(track.step, bars, features, forecast, rules)
        if not np.isfinite([*step.q, step.p_up]).all():
            raise InputError("The agent's outputs are not finite for this bar. Train it anew.")
        book, held = state.book, {name: in_units(step)}
        if book:
            close = close_of(two_bars(track.step, bars, step.sigma), volatility, step.target)
            book, held = self._sizing.add(book, name, _in_turn(bars, book), close)

        pace, total = _pace(track, bar), track.total_pnl + held[name]["pnl"]
        moved = Track(required, memory, bar, step, None, total, pace, signals)
        tracks = state.tracks | {name: moved}
        tracks |= {each: replace(tracks[each], held=money) for each, money in held.items()}

        source = Universe(dict.fromkeys(tracks, bars), "the feed")
        found = chain(
            warnings.about_step(track.bar, bar, (track.step or step).sigma, pace["steps"], clock)
            if track.bar
            else warnings.about_source(self._checkpoint, self._config, source),
            warnings.about_bar(self._checkpoint, bar),
            warnings.about_message(stamp, clock, offered, bar),
            self._inputs.doubts(message, name, bars, signals),
        )
        news = warnings.of_instrument(name, state, dict(found))
        return replace(
            state, clock=clock.options, tracks=tracks, book=book, warnings=state.warnings | news
        )

    def _roll(
        self, memory: dict[str, Floats], bars: Bars, signals: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Floats], Features, Forecast | None, float]:
        """The memory after those bars, what the agent sees of them, and the last's volatility."""
        agent, stream = self._checkpoint, FeatureStream(memory)
        features, memory = stream.push(bars), stream.state
        unknown = {each.name: math.nan for each in agent.signals}
        fill_slots(features.values, {**unknown, **signals}, agent.signals)
        forecast, rolling = None, Rolling(memory, "forecast.")
        if agent.forecaster:
            forecast = agent.forecaster.push(features.values, agent.scaler, rolling)
        volatility = yearly_volatility(bars, Rolling(memory, "sizing.")) if self._is_sized else [0]
        return memory, features, forecast, float(volatility[-1])

    def _offered(self, message: Message) -> list[str]:
        """What the bar has besides prices, of all that the agent may see."""
        groups: list[tuple[str, ...]] = [("volume",)]
        if self._config.order_flow != "hidden":
            groups += [("taker_buy_volume",), BOOK]
        whole = (group for group in groups if all(name in message for name in group))
        return list(chain.from_iterable(whole))

    def _following(self, last: Bar, readings: list[Bar]) -> Bar:
        """Of the two passes of an hour that the clocks repeat, the nearer to the bar now due."""
        due = last.time + self._clock.length
        bar = min(readings, key=lambda reading: abs(reading.time - due))
        self._clock.check_follows(bar.time, last.time)
        if last.values["close"] + bar.values["adjustment"] <= 0:
            raise InputError(
                "The adjustment takes the previous close to zero or below. It must be the new "
                "contract's price less the old one's."
            )
        return bar


def instrument_of(state: State, message: Message, trained_on: Sequence[str]) -> str:
    """A contract stands for its root. A lone one takes every bar, unless it is a portfolio's."""
    first, *others = state.tracks
    if not others and not (len(trained_on) > 1 and first in trained_on and "symbol" in message):
        return first
    if "symbol" not in message or not (symbol := str(message["symbol"]).strip()):
        names = listing(list(state.tracks), 12)
        raise InputError(f"The bar has no symbol. Say which it is of: {names}.")
    known = {name.upper(): name for name in state.tracks}
    return known.get(symbol.upper()) or known.get(root_of(symbol.upper()) or "") or symbol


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
