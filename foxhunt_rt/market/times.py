"""Times as they are written in outputs, and as users give them for a window."""

from bisect import bisect_left
from datetime import date
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.moments import Moment

Time: TypeAlias = str | date | np.datetime64
Times: TypeAlias = NDArray[np.datetime64]


def iso(time: np.datetime64) -> str:
    return str(pd.Timestamp(time, tz="UTC").isoformat())


def window_between(times: Times, start: Time | None, end: Time | None) -> range:
    """The bars that start from `start` to `end`, both included. A bare date is its whole day."""
    first = 0 if start is None else count_before(times, first_instant(start, "--start"))
    stop = len(times) if end is None else bars_through(times, end, "--end")
    window = range(first, stop)
    if len(window) < 2:
        raise InputError(
            f"A backtest needs two bars or more, and there are {len(window)} from "
            f"{start or 'the start'} to {end or 'the end'}. Choose --start and --end within the "
            f"data, which runs from {iso(times[0])} to {iso(times[-1])}."
        )
    return window


def bars_through(times: Times, moment: Time, option: str) -> int:
    return count_before(times, _span(option, moment)[1] + np.timedelta64(1, "us"))


def count_before(times: Times, instant: np.datetime64) -> int:
    """Bar by bar, since an instant beyond the year 2262 would overflow the bars' nanoseconds."""
    return bisect_left(times, instant, key=lambda time: time.astype("datetime64[us]"))


def first_instant(moment: Time, option: str) -> np.datetime64:
    return _span(option, moment)[0]


def _span(option: str, time: Time) -> tuple[np.datetime64, np.datetime64]:
    """The first and the last instant that a time names, in UTC."""
    try:
        moment = Moment.of(time)
    except ValueError:
        raise InputError(
            f"{option} {str(time).strip()!r} is not an ISO 8601 time. Write it like 2025-03-01, "
            "2025-03-01T14:30 (UTC) or 2025-03-01T09:30-05:00."
        ) from None
    first = np.datetime64(moment.clock, "us") - np.timedelta64(moment.offset)
    if not moment.is_day:
        return first, first
    return first, first + np.timedelta64(1, "D") - np.timedelta64(1, "us")
