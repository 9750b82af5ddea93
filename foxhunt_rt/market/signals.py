"""A user's own inputs, and what a bar may know of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Bars, Floats, Indices
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds, clock_of, first_passing
from foxhunt_rt.market.readers.series.stamped import Stamped
from foxhunt_rt.market.readers.series.steps import SHORTEST_STEP
from foxhunt_rt.market.readers.timestamps.zones import find_zone
from foxhunt_rt.spelling import folded

_NOTHING = Stamped(np.empty(0, np.int64), np.empty(0))
_MONTH = range(29 * DAY, 31 * DAY + 1)


@dataclass(frozen=True, eq=False)
class Signal:
    """One named input.

    Attributes:
        lag: The seconds from a row's stamp until it may be used.
        series: By symbol in capitals, or under "" alone if it is the same for all instruments.
        by_day: Whether its stamps were dates, which now stand at the ends of their days.
    """

    name: str
    lag: int
    series: Mapping[str, Stamped]
    source: str
    by_day: bool

    def of(self, symbol: str) -> Stamped:
        return self.series.get("", self.series.get(folded(symbol), _NOTHING))

    def rows_at(self, symbol: str, closes: Nanoseconds) -> Indices:
        """The latest row whose stamp plus lag is at or before each close, or -1."""
        return self.of(symbol).time.searchsorted(closes - self.lag * NANOSECONDS, "right") - 1

    def at(self, symbol: str, closes: Nanoseconds) -> Floats:
        """What is known of it at each of an instrument's closes, or NaN."""
        return self.values_in(symbol, self.rows_at(symbol, closes))

    def values_in(self, symbol: str, rows: Indices) -> Floats:
        values = self.of(symbol).values
        known = values[rows] if len(values) else np.empty(len(rows))
        known[rows < 0] = np.nan
        return known


def span_of(bars: Bars, timezone: str | ZoneInfo | None = None) -> tuple[Nanoseconds, Nanoseconds]:
    """When each bar opens and closes, which a session that it was cut to may narrow."""
    timetable = bars.origin.timetable
    if timetable and (span := timetable.span(bars.time.view(np.int64))):
        return span
    return bars.starts.view(np.int64), closes_of(bars.starts, bars.bar_seconds, timezone)


def closes_of(
    time: NDArray[np.datetime64], bar_seconds: int, timezone: str | ZoneInfo | None = None
) -> Nanoseconds:
    """When the bars that start at these times end, on days when the clocks change too."""
    starts, length = time.astype("M8[ns]", copy=False).view(np.int64), bar_seconds * NANOSECONDS
    closes = starts + length
    if length % DAY == 0:
        zone = find_zone(str(timezone or "UTC"))
        clock = clock_of(starts, zone)
        ends = clock + length
        if length in _MONTH:
            months = pd.DatetimeIndex(clock.view("M8[ns]")) + pd.DateOffset(months=1)
            ends = months.to_numpy(np.int64)
        closes = np.where(clock % DAY, starts + (ends - clock), first_passing(ends, zone))
    # A day that is stamped at its end may seem to start an hour early when the clocks change.
    cut_short = np.flatnonzero(np.diff(starts) < (SHORTEST_STEP if length == DAY else 1) * length)
    closes[cut_short] = np.minimum(closes[cut_short], starts[cut_short + 1])
    return closes
