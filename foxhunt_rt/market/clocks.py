"""Times as counts of nanoseconds, and what a zone's clocks make of them."""

from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Nanoseconds = NDArray[np.int64]  # since 1970

NANOSECONDS = 1_000_000_000  # in a second
MINUTE = 60 * NANOSECONDS
DAY = 86_400 * NANOSECONDS
WEEK = 7 * DAY


def weekday(time: Nanoseconds) -> Nanoseconds:
    """In UTC, from 0 for Monday."""
    return (time // DAY + 3) % 7


def clock_of(time: Nanoseconds, zone: ZoneInfo) -> Nanoseconds:
    """What the zone's clocks showed at each time."""
    import pandas as pd

    local = pd.DatetimeIndex(time.view("M8[ns]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return np.asarray(local.to_numpy(np.int64))


def first_passing(clock: Nanoseconds, zone: ZoneInfo) -> Nanoseconds:
    """When the zone's clocks first reached each reading, or skipped it."""
    import pandas as pd

    local = pd.DatetimeIndex(clock.view("M8[ns]"))
    times = local.tz_localize(zone, np.full(len(local), True), nonexistent="shift_forward")
    return np.asarray(times.to_numpy(np.int64))
