"""The bars of a history that a state has not taken, traded as if they had been fed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from foxhunt_rt.agent.market import visible
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import LEVELS, Bars
from foxhunt_rt.market.clocks import DAY, NANOSECONDS
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.signals import span_of
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import seconds_of
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.clock import as_datetime, as_nanoseconds
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar, Closed
from foxhunt_rt.workflows.paper.folder import Folder
from foxhunt_rt.workflows.paper.history import Revision, revision, row_of, rows_before, rows_up_to
from foxhunt_rt.workflows.paper.orders import Exit, exit_in
from foxhunt_rt.workflows.paper.state import State, Track
from foxhunt_rt.workflows.paper.trading import Trading
from foxhunt_rt.workflows.paper.warming import (
    contract_at_end,
    offered_by,
    warmed,
    with_last_factor,
)
from foxhunt_rt.workflows.paper.warnings import Warnings, about_source

# The kinds of warning that last only until there are new bars.
_OF_ONE_RUN = ("input", "absent", "unclosed", "held", "revised", "again", "shares")


@dataclass(frozen=True, eq=False)
class _Arrears:
    """One instrument's whole bars, of which those from `first` on are to be traded.

    Those from `since` up to `first` came too late for that, and only pass on what they paid.
    """

    bars: Bars
    since: int
    first: int
    revision: Revision  # of the last bar that was taken
    building: Building | None  # as the history leaves it

    def closed(self, row: int, track: Track, pays: bool) -> Closed:
        bars, start = self.bars, self.since if row == self.first else row
        bar = Bar.last_of(with_last_factor(bars[row : row + 1]))
        unused = {*ORDER_FLOW} - {*track.required}
        unused |= {*LEVELS} if row < len(bars) - 1 else set()  # they are the last row's
        values = {key: value for key, value in bar.values.items() if key not in unused}
        values["adjustment"] = bars.adjustment[start : row + 1].sum().item()
        factor = bars.payout_factor if pays else None
        payout = 1.0 if factor is None else (factor[row] / factor[max(start - 1, 0)]).item()
        signals = {name: column[row].item() for name, column in bars.signals.items()}
        return Closed(Bar(bar.time, values), payout, signals)


class CatchUp:
    """Whatever is wrong with the history is refused here, before any bar is traded.

    Attributes:
        state: That from which it starts: with the history's new instruments, and its warnings.
        doubts: Warnings of a history that brings an instrument nothing new, which no state keeps.
        splits: The ratios of those that it shows in such instruments, which no state keeps either.
        times: Those that have new bars, in order.
        exits: Those in the bars that it has traded.
    """

    def __init__(self, trading: Trading, history: Universe, state: State) -> None:
        self._trading, self._setup = trading, trading.setup
        self._found: dict[str, str] = {}
        self.exits: list[Exit] = []
        self.splits: dict[tuple[str, str], float] = {}  # by an order's symbol and time
        decided = state.last_time if any(each.step for each in state.tracks.values()) else None
        whole, buildings = {}, {}
        for name, bars in history.instruments.items():
            self._setup.inputs.check_beside(bars)
            whole[name], buildings[name] = self._whole(name, bars, history.time[-1])
        state = self._joined(state, history := replace(history, instruments=whole))
        self._arrears = {
            name: self._owed(state, name, bars, buildings[name]) for name, bars in whole.items()
        }
        self._due: dict[datetime, list[tuple[str, int]]] = defaultdict(list)
        for name, each in self._arrears.items():
            for row in range(each.first, len(each.bars)):
                self._due[_time_of(each.bars, row)].append((name, row))
        self.times, self.doubts = sorted(self._due), tuple(self._about_unmoved(state))

        self._found |= self._about(history, state, decided)
        passed = _OF_ONE_RUN if self._due else ()
        lasting = {k: v for k, v in state.warnings.items() if not k.startswith(passed)}
        self.state = replace(state, warnings=lasting | self._found)

    def run(self, folder: Folder) -> None:
        """Save after each time's bars."""
        for time in self.times:
            state = folder.state
            is_late = time < max(self.times[-1], state.last_time or time)
            for name, row in self._due[time]:
                before, state = state.tracks[name], self._trade(state, name, row, is_late)
                if ended := exit_in(state.unsaved[-1], before, state.tracks[name]):
                    self.exits.append(ended)
            folder.save(state)
        if parts := dict(self._unfinished(folder.state)):
            folder.save(replace(folder.state, tracks=folder.state.tracks | parts))

    def _about(self, history: Universe, state: State, decided: datetime | None) -> Warnings:
        """`decided` is the time of the latest orders."""
        agent, config = self._setup.checkpoint, self._setup.config
        yield from about_source(agent, config, visible(history, config, agent.config))
        if absent := [name for name in state.tracks if name not in history.instruments]:
            warning = (
                f"The history has no bars of {listing(absent, 12)}. Any position there stays open, "
                "at its last price."
            )
            yield "absent", warning
        if unmet := [
            name
            for name, each in self._arrears.items()
            if (last := state.tracks[name].bar)
            and each.first < len(each.bars)
            and row_of(each.bars, last.time) is None
        ]:
            warning = (
                f"The history lacked the last bar taken of {listing(unmet, 12)}, so any bars, "
                "dividends or rolls before its next one were missed. Give a history that reaches "
                "back to the last run's."
            )
            yield "unmet", warning
        if decided and self.times and self.times[0] <= decided:
            warning = (
                f"More bars have come since the orders of {decided.isoformat()} were given. The "
                "new orders replace those: if you have placed them, trade only to the positions."
            )
            yield "again", warning

    def _about_unmoved(self, state: State) -> Iterator[str]:
        behind = []
        for name, each in self._arrears.items():
            if (last := state.tracks[name].bar) and each.first == len(each.bars):
                if _time_of(each.bars, -1) < last.time:
                    behind.append(name)
                elif (revised := revision(name, state.tracks[name], each.bars)).warning:
                    yield revised.warning
                    if revised.split != 1:
                        self.splits[name, last.time.isoformat()] = revised.split
        if behind:
            yield (
                f"The history of {listing(behind, 12)} ends before the last bar taken. Check that "
                "it is the latest."
            )

    def _trade(self, state: State, name: str, row: int, is_late: bool) -> State:
        arrears, track = self._arrears[name], state.tracks[name]
        contract = contract_at_end(arrears.bars[row : row + 1]) or track.contract
        building = track.building or arrears.building
        building = building and replace(building, line=None, bar=None, owed=(0.0, 1.0))
        track = replace(track, contract=contract, building=building)
        state = replace(state, tracks=state.tracks | {name: track}, clock=self._setup.clock.options)
        closed = arrears.closed(row, track, self._setup.config.dividends)
        revised = arrears.revision if row == arrears.first else None
        return self._trading.trade(state, name, closed, revised, caught_up=True, late=is_late)

    def _unfinished(self, state: State) -> Iterator[tuple[str, Track]]:
        """The tracks whose bar the history has more of than the feed had sent."""
        for name, arrears in self._arrears.items():
            track, new = state.tracks[name], arrears.building
            if not (new and new.bar and new.line and track.bar and (old := track.building)):
                continue
            if new.bar.bar.time > track.bar.time and (
                not old.line or new.line.time > old.line.time
            ):
                building = replace(old, line=new.line, bar=new.bar, is_answered=False)
                yield name, replace(track, building=building)

    def _whole(self, name: str, bars: Bars, latest: np.datetime64) -> tuple[Bars, Building | None]:
        """Without a last bar that is still open."""
        building = Building.after(bars, self._setup.clock) if self._setup.clock.builds else None
        if building and building.bar and bars.time[-1] == latest:
            bars = bars[:-1]
        if len(bars) and _trades_to_its_end(bars):
            now = as_nanoseconds(datetime.now(UTC))[0]
            if (closed := int(span_of(bars)[1].searchsorted(now, "right"))) < len(bars):
                self._found["unclosed"] = (
                    f"The history's bars from {iso(bars.time[closed])} on have not closed yet, and "
                    "were left for later. If they have, check --timezone and --stamped."
                )
                bars, building = bars[:closed], building and replace(building, line=None, bar=None)
        if not len(bars):
            raise InputError(f"The history of {name} has no whole bar. Give more of it.")
        return bars, building

    def _joined(self, state: State, history: Universe) -> State:
        """Instruments that have had no bar warm up, and are traded after the state's last time.
        If it has none, they are from the history's last, which so gives the first orders."""
        start = state.last_time or _time_of(history, -1)
        warming = rows_up_to if state.last_time else rows_before
        new = {
            name: bars
            for name, bars in history.instruments.items()
            if not state.tracks.get(name, Track()).bar
        }
        past = {name: bars[:rows] for name, bars in new.items() if (rows := warming(bars, start))}
        tracks, latest, found = warmed(
            self._setup, replace(history, instruments=past) if past else None
        )
        if not state.last_time:  # it began with no history, and said so
            self._found |= found
            state = replace(
                state, warnings={k: v for k, v in state.warnings.items() if k != "warm-up"}
            )
        if strangers := [name for name in new if name not in state.tracks]:
            self._found["joined"] = (
                f"New in the history, and traded from after {start.isoformat()}: "
                f"{listing(strangers, 12)}."
            )
        blank = {name: Track(self._seen_of(bars)) for name, bars in new.items()}
        # Orders that have been given must not be sized again, so there they join with a bar.
        book = state.book and (state.book if state.book.closes else state.book.joined_by(latest))
        return replace(state, tracks=state.tracks | blank | tracks, book=book)

    def _owed(self, state: State, name: str, bars: Bars, building: Building | None) -> _Arrears:
        track, clock, revised = state.tracks[name], self._setup.clock, Revision()
        since = first = rows_up_to(bars, track.bar.time) if track.bar else 0
        if state.book:
            first += sum(map(state.book.has_passed, seconds_of(bars.time[since:]).tolist()))
        if since < first < len(bars):
            self._found[f"late of {name}"] = (
                f"{name}: Its bars from {iso(bars.time[since])} to {iso(bars.time[first - 1])} "
                "came after other instruments' later ones, and were passed over. Update all the "
                "instruments' history together."
            )
        if track.bar and first < len(bars):
            if lacking := [key for key in track.required if key not in offered_by(bars)]:
                raise InputError(
                    f"The history of {name} has no {', '.join(lacking)}, and its earlier bars had. "
                    "Give a history like the one that the state began with."
                )
            clock.check_later(_time_of(bars, -1), track.bar.time)
            if row_of(bars, track.bar.time) is None:
                clock.check_in_step(_time_of(bars, first), track.bar.time, track.pace["seconds"])
            revised = revision(name, track, bars)
            self._found |= {f"revised of {name}": revised.warning} if revised.warning else {}
        return _Arrears(bars, since, first, revised, building)

    def _seen_of(self, bars: Bars) -> list[str]:
        is_hidden = self._setup.config.order_flow == "hidden"
        return [key for key in offered_by(bars) if not (is_hidden and key in ORDER_FLOW)]


def _trades_to_its_end(bars: Bars) -> bool:
    """A market may shut before a bar of a day or more ends, unless it has had no day off."""
    if (length := bars.bar_seconds * NANOSECONDS) != DAY:
        return length < DAY
    week = np.diff(bars.time[-8:].view(np.int64))
    return len(week) == 7 and bool((week < DAY + DAY // 2).all())


def _time_of(bars: Bars | Universe, row: int) -> datetime:
    return as_datetime(bars.time[[row]].view(np.int64))
