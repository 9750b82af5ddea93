"""A user's own strategy: the positions that it wants, set against the bars."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Floats, Indices, carried_forward
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.notes import grouped, listing, utc
from foxhunt_rt.market.readers.columns.symbols import listed, root_of
from foxhunt_rt.market.readers.series.stamped import Stamped, united
from foxhunt_rt.market.readers.timestamps.zones import TAKEN_AS_UTC
from foxhunt_rt.market.universe import Universe, joined
from foxhunt_rt.spelling import folded, meant_by

_OTHER_CLOCK = (
    "The targets' times state no zone, and were taken as UTC. If they follow a local clock, they "
    "are traded hours early or late: give them their zone, or pass --timezone."
)


@dataclass(frozen=True, eq=False)
class Targets:
    """A time is the start of the bar at whose close a target is decided.

    Attributes:
        series: By symbol in capitals. A lone one may be under "", or a word in lower case that is
            perhaps no symbol.
        wide: Whether instruments shared rows, so that each has some where it has no bar.
    """

    source: str
    series: Mapping[str, Stamped]
    wide: bool
    warnings: tuple[str, ...]

    @property
    def first(self) -> int:
        return min(int(own.time[0]) for own in self.series.values())

    def for_each(self, universe: Universe) -> tuple[Floats, list[str]]:
        """The target in force at each row's close, or NaN before any; and what was assumed."""
        symbols = self._symbols_of(universe)
        held, notes = {}, {}
        for name, bars in universe.instruments.items():
            wanted = np.full(len(bars) + 1, np.nan)  # the last takes those after the bars' end
            notes[name] = list[str]()
            if parts := [self.series[symbol] for symbol in symbols.get(name, ())]:
                own = united(parts, f"{self.source} has different targets of {name}")
                at, notes[name] = self._bars_of(own, bars, universe)
                wanted[at] = own.values
            held[name] = carried_forward(wanted[:-1])

        in_utc = any(TAKEN_AS_UTC in warning for warning in universe.warnings)
        warnings = [_OTHER_CLOCK if w == TAKEN_AS_UTC and not in_utc else w for w in self.warnings]
        warnings += grouped(notes)
        idle = [name for name, targets in held.items() if np.isnan(targets[-1])]
        if idle and len(held) > 1:
            warnings.append(f"Instruments with no targets, which stay flat: {listing(idle, 10)}.")
        used = {symbol for own in symbols.values() for symbol in own}
        if spare := [symbol for symbol in self.series if symbol not in used]:
            warnings.append(
                f"Targets that were left out, since their instruments were not loaded: "
                f"{listing(spare, 10)}. Choose the instruments with --symbols."
            )
        return joined(held.values()), warnings

    def _symbols_of(self, universe: Universe) -> Mapping[str, list[str]]:
        """By instrument: its own name, or else those of its root or its contracts."""
        names = {folded(name): name for name in universe.names}
        kin = {
            symbol: name
            for name, bars in universe.instruments.items()
            for _, contract in bars.origin.symbols
            for symbol in (listed(contract), root_of(contract))
        }
        first, *others = self.series
        is_loose = not first or first != folded(first)
        if len(names) == 1 and not others and (is_loose or not (kin or universe.is_named)):
            return {universe.names[0]: [first]}

        found, taken = defaultdict(list), {folded(symbol) for symbol in self.series}
        for symbol in self.series:
            if (own := meant_by(symbol, names) if is_loose else symbol) in names:
                found[names[own]].append(symbol)
            elif (name := kin.get(symbol)) and folded(name) not in taken:
                found[name].append(symbol)
        if found:
            return found
        if is_loose:
            raise InputError(
                f"The targets name no instrument, and there are {len(names):,}: "
                f"{listing(universe.names, 5)}. Give a column for each, or a symbol column."
            )
        raise InputError(
            f"The targets are for {listing([*self.series], 5)}, and the bars are of "
            f"{listing(universe.names, 5)}. Give both the same symbols. For one instrument, pick "
            "its targets with --symbol, or call their column target."
        )

    def _bars_of(
        self, own: Stamped, bars: Bars, universe: Universe
    ) -> tuple[Indices | slice, list[str]]:
        """A target with no bar of its own waits for the next, which can only make it late."""
        time, starts, length = own.time, bars.time.view(np.int64), bars.bar_seconds * NANOSECONDS
        # Most often a target stands on every bar from some first one.
        first = int(starts.searchsorted(time[0]))
        if np.array_equal(starts[first : first + len(time)], time):
            return slice(first, first + len(time)), []

        if bars.lead_seconds is not None:  # a day may be stamped with its date or with its start
            dates, starts = starts, bars.starts.view(np.int64)
            at = dates.searchsorted(time).clip(max=len(bars) - 1)
            time = np.where(dates[at] == time, starts[at], time)
        at = starts.searchsorted(time)
        astray = starts.take(at, mode="clip") != time
        within = astray & (at > 0) & (time < starts[at - 1] + length)
        if self.wide:
            astray &= within & astray.all()
        if len(universe.instruments) > 1:  # another instrument's bar is a time like any other
            calendar = universe.time.view(np.int64)
            astray &= calendar.take(calendar.searchsorted(time), mode="clip") != time
        if (within := within & astray).any():
            row = within.argmax()
            raise InputError(
                f"{self.source}: the target of {utc(time[row])} falls within the bar that starts "
                f"at {utc(starts[at[row] - 1])}. Stamp each target with the start of the bar at "
                "whose close it is decided, in the bars' own time zone."
            )
        early, late = astray & (at == 0), astray & (at == len(bars))
        put_off = astray & ~early & ~late
        notes = [
            f"Targets {what}: {rows.sum():,}, first at {utc(time[rows.argmax()])}."
            for what, rows in {
                "before the first bar, of which the last still holds there": early,
                "at a time with no bar were put off to the next bar's close": put_off,
                "after the last bar were left out": late,
            }.items()
            if rows.any()
        ]
        return at, notes
