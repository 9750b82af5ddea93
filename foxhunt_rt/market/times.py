"""Times as they are written in outputs, and as users give them for a window."""

from datetime import date, datetime, timedelta
from typing import TypeAlias

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars

Time: TypeAlias = str | date | np.datetime64


def iso(time: np.datetime64) -> str:
    return str(pd.Timestamp(time, tz="UTC").isoformat())


def window_between(bars: Bars, start: Time | None, end: Time | None) -> range:
    """The bars that start from `start` to `end`, both included. A bare date is its whole day."""
    times = bars.time.astype("datetime64[us]")  # nanoseconds overflow in the year 2262
    first = 0 if start is None else times.searchsorted(_span("--start", start)[0])
    stop = len(bars) if end is None else times.searchsorted(_span("--end", end)[1], "right")
    window = range(first, stop)
    if len(window) < 2:
        raise InputError(
            f"A backtest needs two bars or more, and there are {len(window)} from "
            f"{start or 'the start'} to {end or 'the end'}. Choose --start and --end within the "
            f"data, which runs from {iso(bars.time[0])} to {iso(bars.time[-1])}."
        )
    return window


def _span(option: str, time: Time) -> tuple[np.datetime64, np.datetime64]:
    """The first and the last instant that a time names, in UTC."""
    text = str(time).strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{option} {text!r} is not an ISO 8601 time. Write it like 2025-03-01, "
            "2025-03-01T14:30 (UTC) or 2025-03-01T09:30-05:00."
        ) from None
    offset = np.timedelta64(moment.utcoffset() or timedelta())
    first = np.datetime64(moment.replace(tzinfo=None), "us") - offset
    if len(text) > len("2025-03-01"):
        return first, first
    return first, first + np.timedelta64(1, "D") - np.timedelta64(1, "us")
