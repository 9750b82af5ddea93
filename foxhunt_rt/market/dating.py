"""The date of a daily bar whose day does not start at midnight UTC."""

from collections.abc import Iterator

import numpy as np

from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds, weekday

A_DAY_EARLY = (
    "The daily bars start late in the day from Sunday to Thursday, UTC, so they are probably dated "
    "a day early. Give plain dates or, if they start at midnight on the exchange, its --timezone."
)

_FRIDAY, _SUNDAY = 4, 6
_FEW_WEEKS = 15  # bars


def dated(starts: Nanoseconds, offset: Nanoseconds, bar_seconds: int) -> Nanoseconds:
    """As `Bars.time`: a day that starts in Tokyo on Monday keeps that date, though it is still
    Sunday in UTC. `offset` is how far the exchange's clock is ahead of UTC."""
    if bar_seconds * NANOSECONDS % DAY:
        return starts
    return np.asarray(np.maximum(starts, (starts + offset) // DAY * DAY))


def about_dates(bars: Bars) -> Iterator[str]:
    time = bars.time.view(np.int64)
    if bars.bar_seconds * NANOSECONDS != DAY or len(bars) < _FEW_WEEKS:
        return
    days = weekday(time)
    if _SUNDAY in days and _FRIDAY not in days and (time % DAY >= DAY // 2).all():
        yield A_DAY_EARLY
