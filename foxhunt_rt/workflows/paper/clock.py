"""When a feed's bar starts, and whether it can be the next one."""

import math
import re
import reprlib
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.dating import dated
from foxhunt_rt.market.readers.series.steps import SHORTEST_STEP, starts_of
from foxhunt_rt.market.readers.timestamps.dates import YEARS
from foxhunt_rt.market.readers.timestamps.zones import find_zone
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.sessions import SLOT_SECONDS, clocks_changed
from foxhunt_rt.market.timetable import BarClock

_LONGEST_CLOSURE = timedelta(days=7)
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?|\d(\.\d+)?E\+1[6-8]")
_HOUR = 3600


class Clock:
    """Reads times as `load_bars` does with the same `timezone` and `stamped`.

    `builds` says that the feed's lines may be shorter than a bar, and `cut` how they then make one.
    """

    def __init__(
        self,
        bar_seconds: int,
        timezone: str | ZoneInfo | None,
        stamped: str,
        builds: bool,
        cut: BarClock,
    ) -> None:
        if stamped not in ("start", "end"):
            raise InputError(f"--stamped must be start or end, not {stamped!r}.")
        self.bar_seconds, self.builds, self.stamped_at_end = bar_seconds, builds, stamped == "end"
        self.length, self.cut = timedelta(seconds=bar_seconds), cut
        self.longest_pause = max(_LONGEST_CLOSURE, 2 * self.length)
        self.zone = find_zone(str(timezone or "UTC"))
        self.assumes_utc = timezone is None
        self.options = {"timezone": self.zone.key, "stamped": stamped}
        self.options |= {"bar": duration(bar_seconds)} if builds else {}

    def instants(self, stamp: datetime) -> list[datetime]:
        """The stamp in UTC: two times, if the clocks went back over it."""
        if stamp.tzinfo:
            return [stamp.astimezone(UTC)]
        first, second = (stamp.replace(tzinfo=self.zone, fold=n).astimezone(UTC) for n in (0, 1))
        if first > second:
            raise InputError(
                f"The time {stamp} never happened in {self.zone}, where the clocks skipped it. "
                "Check --timezone."
            )
        return sorted({first, second})

    def dated(self, stamp: datetime, instant: datetime, seconds: int) -> tuple[datetime, float]:
        """The `time` and the `lead_seconds` of a bar of that size, stamped at that instant."""
        start = as_nanoseconds(instant)
        if self.stamped_at_end:
            is_month = seconds * NANOSECONDS > 28 * DAY  # one stamp cannot show four weeks
            start = starts_of(start, seconds) if is_month else start - seconds * NANOSECONDS
        if not self.cut.by_exchange:
            return as_datetime(start), 0
        ahead = stamp.utcoffset() or instant.astimezone(self.zone).utcoffset() or timedelta()
        time = dated(start, np.array([int(ahead.total_seconds()) * NANOSECONDS]), seconds)
        return as_datetime(time), (time - start).item() / NANOSECONDS

    def check_later(self, start: datetime, last: datetime) -> None:
        """Any later time will do, except one that would shut out the real ones."""
        this, previous = start.isoformat(), last.isoformat()
        if start == last:
            raise InputError(
                f"The bar of {this} has been taken already, from the history or with other "
                "values. Send each bar once, after it has closed."
            )
        if start < last:
            raise InputError(
                f"The bar of {this} is older than the last one, of {previous}. Send only later "
                "bars."
            )
        if start > max(last, datetime.now(UTC)) + self.longest_pause:
            raise InputError(
                f"The bar of {this} is in the future, and long after the last one, of {previous}. "
                "Check its time."
            )

    def check_in_step(self, start: datetime, last: datetime, last_step: int) -> None:
        """Refuse a bar of a shorter size, or one that leaves a grid which the last bar was on."""
        step, grid = seconds_between(last, start), math.gcd(self.bar_seconds, SLOT_SECONDS)
        was_on_grid = not self._roundness(last) % grid or (last_step and not last_step % grid)
        is_astray = was_on_grid and step % grid and self._roundness(start) % grid
        is_astray = is_astray and not self._is_a_bell(start)
        is_short = step < SHORTEST_STEP * self.bar_seconds and not self._cut_short(last, start)
        if is_astray or is_short:
            raise InputError(
                f"The bar of {start.isoformat()} starts {step} seconds after the last one, and the "
                f"agent was trained on {self.bar_seconds}-second bars. Send bars of that size, on "
                f"the same grid of times, or pass --bar {duration(self.bar_seconds)} to build them."
            )

    def _cut_short(self, last: datetime, start: datetime) -> bool:
        """Whether a bell, a holiday, a clock change or a late open explains a short step."""
        if self._is_a_bell(start):
            return True
        if self.length >= timedelta(weeks=1):
            days = last.date(), start.date()
            if self.length == timedelta(weeks=1):
                return days[0].isocalendar()[:2] != days[1].isocalendar()[:2]
            return days[0].month != days[1].month and self.length > timedelta(days=28)
        is_an_hour_short = seconds_between(last, start) == self.bar_seconds - _HOUR
        if is_an_hour_short and clocks_changed(last - self.length, start, self.zone):
            return True
        return self._roundness(start) > self._roundness(last)

    def _is_a_bell(self, time: datetime) -> bool:
        """Whether the given session opens or closes then."""
        session, instant = self.cut.session, as_nanoseconds(time)
        return bool(session and session.stretch(instant)[0] == instant)

    def _roundness(self, time: datetime) -> int:
        """The longest part of a bar of which the time is a whole number."""
        return math.gcd(math.floor(time.timestamp()), self.bar_seconds)


def as_nanoseconds(time: datetime) -> Nanoseconds:
    return np.array([time.replace(tzinfo=None)], "M8[ns]").view(np.int64)


def as_datetime(time: Nanoseconds) -> datetime:
    return _UNIX + timedelta(microseconds=time.item() // 1000)


def seconds_between(earlier: datetime, later: datetime) -> int:
    """In whole seconds of the clock, since some recorders stamp a few milliseconds late."""
    return math.floor(later.timestamp()) - math.floor(earlier.timestamp())


def read_stamp(value: object) -> datetime:
    """From ISO 8601, a Unix time, or any object that prints as one of those."""
    text = str(value).strip().upper().replace(" UTC", "Z")
    try:
        stamp = _from_epoch(text) if _EPOCH.fullmatch(text) else datetime.fromisoformat(text)
        if stamp.year in YEARS:
            return stamp
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"The time {reprlib.repr(value)} is not ISO 8601 or a Unix time, from {YEARS[0]} to "
        f"{YEARS[-1]}. Write it like 2025-03-01T14:30:00Z or 1740839400."
    )


def _from_epoch(text: str) -> datetime:
    """Its size shows its unit: below 1e11 seconds, below 1e14 milliseconds, and so on."""
    seconds = Decimal(text)
    while seconds >= 10**11:
        seconds /= 1000
    return _UNIX + timedelta(microseconds=round(seconds * 10**6))
