"""A user's own strategy: the positions that it wants, set against the bars."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import NANOSECONDS, Bars, Floats, Indices, Nanoseconds
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.readers.columns.symbols import root_of
from foxhunt_rt.market.readers.timestamps.zones import TAKEN_AS_UTC

_OTHER_CLOCK = (
    "The targets' times state no zone, and were taken as UTC. If they follow a local clock, they "
    "are traded hours early or late: give them their zone, or pass --timezone."
)


@dataclass(frozen=True, eq=False)
class Targets:
    """In time order, each once. A time is the start of the bar at whose close it is decided."""

    source: str
    time: Nanoseconds
    values: Floats
    symbol: str  # "" if they name none
    warnings: tuple[str, ...]

    def for_each(self, bars: Bars) -> tuple[Floats, list[str]]:
        """The target in force at each close, or NaN before the first; and what was assumed."""
        held = [name.partition(" #")[0] for _, name in bars.origin.symbols]
        if self.symbol and held and self.symbol not in {*held, *map(root_of, held)}:
            raise InputError(
                f"The targets are for {self.symbol}, and the bars are of {held[0]}. Give both the "
                "same symbol, or give the targets none."
            )
        renamed = {} if TAKEN_AS_UTC in bars.warnings else {TAKEN_AS_UTC: _OTHER_CLOCK}
        read = [renamed.get(warning, warning) for warning in self.warnings]
        at, notes = self._bars_of(bars)
        wanted = np.full(len(bars) + 1, np.nan)  # the last takes those after the bars' end
        wanted[at] = self.values
        return pd.Series(wanted[:-1], copy=False).ffill().to_numpy(), [*read, *notes]

    def _bars_of(self, bars: Bars) -> tuple[Indices, list[str]]:
        """A target with no bar of its own waits for the next, which can only make it late."""
        starts, length = bars.time.view(np.int64), bars.bar_seconds * NANOSECONDS
        # Most often a target stands on every bar from some first one.
        first = int(starts.searchsorted(self.time[0]))
        if np.array_equal(starts[first : first + len(self.time)], self.time):
            return np.arange(first, first + len(self.time)), []

        at = starts.searchsorted(self.time)
        astray = starts.take(at, mode="clip") != self.time
        if (within := astray & (at > 0) & (self.time < starts[at - 1] + length)).any():
            row = within.argmax()
            raise InputError(
                f"{self.source}: the target of {utc(self.time[row])} falls within the bar that "
                f"starts at {utc(starts[at[row] - 1])}. Stamp each target with the start of the "
                "bar at whose close it is decided, in the bars' own time zone."
            )
        early, late = astray & (at == 0), at == len(bars)
        notes = [
            f"Targets {what}: {rows.sum():,}, first at {utc(self.time[rows.argmax()])}."
            for what, rows in {
                "before the first bar, of which the last still holds there": early,
                "at a time with no bar were put off to the next bar's close": astray
                & ~early
                & ~late,
                "after the last bar were left out": late,
            }.items()
            if rows.any()
        ]
        return at, notes
