"""From each state and bar to the next."""

from dataclasses import replace
from datetime import datetime
from itertools import chain

import numpy as np

from foxhunt_rt.agent.rules import ticks_of, trading_rules
from foxhunt_rt.agent.stepper import Stepper, two_bars
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation import drift
from foxhunt_rt.market.bars import BOOK, Bars, Origin
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.payouts import with_payout
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import seconds_of
from foxhunt_rt.ops.constants import LIMIT_REACHED
from foxhunt_rt.workflows.paper import warnings
from foxhunt_rt.workflows.paper.book import Book, Sizing, close_of
from foxhunt_rt.workflows.paper.clock import as_nanoseconds, read_stamp, seconds_between
from foxhunt_rt.workflows.paper.entries import bar_entry
from foxhunt_rt.workflows.paper.feed import Bar, Closed, Message, as_one
from foxhunt_rt.workflows.paper.fills import fills_in
from foxhunt_rt.workflows.paper.history import Revision
from foxhunt_rt.workflows.paper.intake import Arrival, rolled, take
from foxhunt_rt.workflows.paper.setup import Setup
from foxhunt_rt.workflows.paper.splits import book_after, split_in, track_after
from foxhunt_rt.workflows.paper.state import DRIFT, FUNDING, State, Track, in_units
from foxhunt_rt.workflows.paper.warming import roll


class Trading:
    """One agent under one set of rules. It keeps no state and touches no file."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._checkpoint, self._config, self._clock = setup.checkpoint, setup.config, setup.clock
        self._inputs, self._funding, self._venue = setup.inputs, setup.funding, setup.venue
        self._stepper = Stepper(setup.checkpoint, setup.config)
        self._sizing = Sizing(setup.config, setup.clock.bar_seconds)
        self._seen_until = datetime.fromisoformat(setup.checkpoint.seen[1])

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
            state = self.trade(state, owner, bar)
        return state

    def supposing_whole(self, state: State, name: str) -> State | None:
        """After the bar that waits, if it may be whole: to answer from, and not to keep."""
        building = state.tracks[name].building
        if not (building and building.bar and building.may_be_whole):
            return None
        state, due = _overtaken(state, building.bar.bar.time) if state.book else (state, [])
        for owner, bar in (*due, (name, building.bar)):
            state = self.trade(state, owner, bar)
        return state

    def trade(
        self,
        state: State,
        name: str,
        closed: Closed,
        revision: Revision | None = None,
        **marks: bool,
    ) -> State:
        """`revision` is a history's, of the bar before. `marks` go into the journal's entry."""
        clock, track, bar = self._clock, state.tracks[name], closed.bar
        bars, revision, split = as_one([bar], clock.bar_seconds), revision or Revision(), 1.0
        if track.building:
            bars = replace(bars, origin=Origin(timetable=track.building.timetable))
        if track.bar and closed.payout != 1:
            last, split = track.bar.values["close"] / revision.split, split_in(closed.payout)
            bars = with_payout(bars, last + revision.gap, closed.payout, split)
        if revision.gap:
            bars = _with_gap(bars, revision.gap / split, revision.is_roll)
        if (ratio := revision.split * split) != 1:
            state = self._after_split(state, name, ratio, bars)
            track = state.tracks[name]
        signals = self._inputs.known(closed.signals, name, bars, track.signals)
        bars, memory, features, forecast, volatility = roll(
            self.setup, track.features, bars, signals
        )
        pace, doubts = _pace(track, bar), dict[str, str]()
        scaled = self._checkpoint.scaler.apply(features.values)[0]
        drift.remember(Rolling(memory, DRIFT), scaled, pace["seconds"] or clock.bar_seconds)
        if self._funding:
            rolling = Rolling(memory, FUNDING)
            bars, doubts = self._funding.on(bars, name, list(state.tracks), rolling)
        records = two_bars(track.step, was_last := self._was_last(track, bars), bars, features)
        rules = trading_rules(self._config, [name])
        rules["loss_points"] /= track.shares  # the step is that of one share of a unit
        step = self._stepper.step(track.step, records, features, forecast, rules)
        if not np.isfinite([*step.q, step.p_up]).all():
            raise InputError("The agent's outputs are not finite for this bar. Train it anew.")
        if has_foresight := bar.time < self._seen_until:
            doubts |= warnings.about_foresight(self._checkpoint, bar.time, state.took_over)
        if is_held := has_foresight and state.took_over:
            step = replace(step, target=step.account["position"])

        book, held = state.book, {name: in_units(step, track.shares)}
        is_locked = step.account["day_loss"] >= LIMIT_REACHED
        if book:
            close = close_of(records, volatility, step.target)
            book, held, is_locked = self._sizing.add(book, name, _in_turn(bars, book), close)
            fills = fills_in(records, rules, *book.before(name), book.totals)
        else:
            before = (track.step.account, track.step.target) if track.step else ({}, 0.0)
            fills = fills_in(records, rules, *before).times(track.shares)
        if is_locked and self._venue.fills_again_today(bars.time.view(np.int64), clock.bar_seconds):
            held = {each: money | {"order": 0.0} for each, money in held.items()}

        total = track.total_pnl + held[name]["pnl"]
        moved = replace(
            track, features=memory, bar=bar, step=step, total_pnl=total, pace=pace, signals=signals
        )
        tracks = state.tracks | {name: moved}
        tracks |= {each: replace(tracks[each], held=money) for each, money in held.items()}
        entry = bar_entry(self._config, name, tracks[name], fills, held_over=is_held, **marks)

        source, sigma = (
            Universe(dict.fromkeys(tracks, bars), "the feed"),
            (track.step or step).sigma,
        )
        found = chain(
            warnings.about_step(track.bar, Bar.last_of(bars), sigma, pace["steps"], clock)
            if track.bar
            else warnings.about_source(self._checkpoint, self._config, source),
            warnings.about_bar(closed, track.pays_stated),
            warnings.about_split(moved, ratio, self.setup.is_sized) if track.step else (),
            warnings.about_early_close(track) if was_last else (),
            self._inputs.doubts(closed.signals, name, bars, signals),
        )
        known = state.warnings | warnings.of_instrument(name, state, dict(found) | doubts)
        return replace(
            state, tracks=tracks, book=book, warnings=known, unsaved=(*state.unsaved, entry)
        )

    def _after_split(self, state: State, name: str, ratio: float, bar: Bars) -> State:
        """In the shares of that instrument's next bar. Earlier ones are sized in the old shares."""
        book, (tick,) = state.book, ticks_of(self._config, [name])
        if book:
            book = self._sizing.ready_for(book, _in_turn(bar, book))
            book = book_after(book, name, ratio, tick)
        track = track_after(state.tracks[name], ratio, tick)
        return replace(state, tracks=state.tracks | {name: track}, book=book)

    def _was_last(self, track: Track, bar: Bars) -> bool:
        """Whether positions close with the bar before, which on a short day only this one shows."""
        if not (track.bar and self._venue.flat_at_close):
            return False
        time = np.append(as_nanoseconds(track.bar.time), bar.time.view(np.int64))
        return bool(self._venue.last_bars(time, bar.bar_seconds)[0])

    def _offered(self, message: Message) -> list[str]:
        """What the bar has besides prices, of all that the agent may see."""
        groups: list[tuple[str, ...]] = [("volume",)]
        if self._config.order_flow != "hidden":
            groups += [("taker_buy_volume",), BOOK]
        whole = (group for group in groups if all(name in message for name in group))
        return list(chain.from_iterable(whole))


def _overtaken(state: State, time: datetime) -> tuple[State, list[tuple[str, Closed]]]:
    """The bars that still wait for their last lines, though a later one is about to be traded."""
    tracks, overtaken = dict(state.tracks), []
    for name, track in state.tracks.items():
        if track.building and (bar := track.building.bar) and bar.bar.time < time:
            tracks[name] = replace(track, building=replace(track.building, bar=None))
            overtaken.append((name, bar))
    return replace(state, tracks=tracks), overtaken


def _with_gap(bar: Bars, gap: float, is_roll: bool) -> Bars:
    """Whatever part of an adjustment is not a dividend costs what a roll does."""
    paid = np.zeros(1) if bar.dividend is None else bar.dividend
    return replace(bar, adjustment=bar.adjustment + gap, dividend=paid if is_roll else paid - gap)


def _in_turn(bar: Bars, book: Book) -> float:
    """Its time, unless the book has gone past that."""
    if book.has_passed(time := float(seconds_of(bar.time)[0])):
        later = f"a later one of {next(iter(book.closes))}" if book.closes else "the last orders"
        raise InputError(
            f"The bar of {iso(bar.time[0])} comes after {later}, whose size depended on it. Send "
            "all the instruments' bars in order of time."
        )
    return time


def _pace(track: Track, bar: Bar) -> dict[str, int]:
    seconds = seconds_between(track.bar.time, bar.time) if track.bar else 0
    steps = track.pace["steps"] + 1 if seconds == track.pace["seconds"] else 1
    return {"seconds": seconds, "steps": steps}
