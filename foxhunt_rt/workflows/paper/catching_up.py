"""The bars of a history that a state has not taken, traded as if they had been fed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from foxhunt_rt.agent.market import visible
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import LEVELS, Bars
from foxhunt_rt.market.clocks import DAY, NANOSECONDS
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.signals import span_of
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.clock import as_datetime, as_nanoseconds
from foxhunt_rt.workflows.paper.feed import ORDER_FLOW, Bar, Closed
from foxhunt_rt.workflows.paper.folder import Folder
from foxhunt_rt.workflows.paper.history import revision, row_of, rows_before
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
_OF_ONE_RUN = ("input", "absent", "unclosed", "held", "revised", "again")


@dataclass(frozen=True, eq=False)
class _Arrears:
    """One instrument's whole bars, of which those from `first` on are to be traded.

    Those from `since` up to `first` came too late for that, and only pass on what they paid.
    """

    bars: Bars
    since: int
    first: int
    gap: float  # by which the history has restated the last bar that was taken
    building: Building | None  # as the history leaves it

    def closed(self, row: int, track: Track, pays: bool) -> Closed:
        bars, start = self.bars, self.since if row == self.first else row
        bar = Bar.last_of(with_last_factor(bars[row : row + 1]))
        unused = {*ORDER_FLOW} - {*track.required}
        unused |= {*LEVELS} if row < len(bars) - 1 else set()  # they are the last row's
        values = {key: value for key, value in bar.values.items() if key not in unused}
        values["adjustment"] = bars.adjustment[start : row + 1].sum().item()
        values["adjustment"] += self.gap * (row == self.first)
        factor = bars.payout_factor if pays else None
        payout = 1.0 if factor is None else (factor[row] / factor[max(start - 1, 0)]).item()
        signals = {name: column[row].item() for name, column in bars.signals.items()}
        return Closed(Bar(bar.time, values), payout, signals)


class CatchUp:
    """Whatever is wrong with the history is refused here, before any bar is traded.

    Attributes:
        state: That from which it starts: with the history's new instruments, and its warnings.
    """

    def __init__(self, trading: Trading, history: Universe, state: State) -> None:
        self._trading, self._setup = trading, trading.setup
        self._found: dict[str, str] = {}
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

        self._found |= self._about(history, state, decided)
        passed = _OF_ONE_RUN if self._due else ()
        lasting = {k: v for k, v in state.warnings.items() if not k.startswith(passed)}
        self.state = replace(state, warnings=lasting | self._found)

    def run(self, folder: Folder) -> int:
        """Save after each time's bars. Returns how many times there were."""
        due = self._due
        for number, time in enumerate(sorted(due), 1):
            state = folder.state
            for name, row in due[time]:
                state = self._trade(state, name, row, is_late=number < len(due))
            folder.save(state)
        if parts := dict(self._unfinished(folder.state)):
            folder.save(replace(folder.state, tracks=folder.state.tracks | parts))
        return len(due)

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
        if decided and self._due and max(self._due) <= decided:
            warning = (
                f"More bars have come since the orders of {decided.isoformat()} were given. The "
                "new orders replace those: if you have placed them, trade only to the positions."
            )
            yield "again", warning

    def _trade(self, state: State, name: str, row: int, is_late: bool) -> State:
        arrears, track = self._arrears[name], state.tracks[name]
        contract = contract_at_end(arrears.bars[row : row + 1]) or track.contract
        building = track.building or arrears.building
        building = building and replace(building, line=None, bar=None, owed=(0.0, 1.0))
        track = replace(track, contract=contract, building=building)
        state = replace(state, tracks=state.tracks | {name: track}, clock=self._setup.clock.options)
        closed = arrears.closed(row, track, self._setup.config.dividends)
        return self._trading.trade(state, name, closed, caught_up=True, late=is_late)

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
        """Without a last bar that is still open. A day's market may shut before its bar ends."""
        building = Building.after(bars, self._setup.clock) if self._setup.clock.builds else None
        if building and building.bar and bars.time[-1] == latest:
            bars = bars[:-1]
        if len(bars) and bars.bar_seconds * NANOSECONDS < DAY:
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
        """Instruments that have had no bar warm up, and are traded from the state's last time. If
        it has none, that is the history's last, which so gives the first orders."""
        start = state.last_time or _time_of(history, -1)
        new = {
            name: bars
            for name, bars in history.instruments.items()
            if not state.tracks.get(name, Track()).bar
        }
        past = {
            name: bars[:rows] for name, bars in new.items() if (rows := rows_before(bars, start))
        }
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
                f"New in the history, and traded since {start.isoformat()}: "
                f"{listing(strangers, 12)}."
            )
        blank = {name: Track(self._seen_of(bars)) for name, bars in new.items()}
        book = state.book and state.book.joined_by(latest)
        return replace(state, tracks=state.tracks | blank | tracks, book=book)

    def _owed(self, state: State, name: str, bars: Bars, building: Building | None) -> _Arrears:
        track, clock, gap = state.tracks[name], self._setup.clock, 0.0
        since = first = rows_before(bars, track.bar.time + timedelta.resolution) if track.bar else 0
        if state.book and state.book.closes:
            sized_at = datetime.fromtimestamp(state.book.time, UTC)
            first = max(since, rows_before(bars, sized_at))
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
                self._found["unmet"] = (
                    f"The history of {name} lacked the last bar taken, of "
                    f"{track.bar.time.isoformat()}, so any bars, dividends or rolls before its "
                    "next one were missed. Give a history that reaches back to that bar."
                )
            gap, warning = revision(name, track.bar, bars)
            self._found |= {f"revised of {name}": warning} if warning else {}
        return _Arrears(bars, since, first, gap, building)

    def _seen_of(self, bars: Bars) -> list[str]:
        is_hidden = self._setup.config.order_flow == "hidden"
        return [key for key in offered_by(bars) if not (is_hidden and key in ORDER_FLOW)]


def _time_of(bars: Bars | Universe, row: int) -> datetime:
    return as_datetime(bars.time[[row]].view(np.int64))
