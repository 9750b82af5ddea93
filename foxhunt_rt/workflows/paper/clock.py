"""When a feed's bar starts, and whether it can be the next one."""

import math
import re
import reprlib
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.timestamps.dates import YEARS
from foxhunt_rt.market.readers.timestamps.zones import find_zone

_LONGEST_CLOSURE = timedelta(days=7)
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?|\d(\.\d+)?E\+1[6-8]")
_SHORTEST_STEP = 0.9  # of a bar, which allows for the day on which the clocks go forward
_SESSION_GRID = 15 * 60  # sessions and time zones start on a quarter of an hour


class Clock:
    """Reads times as `load_bars` does with the same `timezone` and `stamped`."""

    def __init__(self, bar_seconds: int, timezone: str | ZoneInfo | None, stamped: str) -> None:
        if stamped not in ("start", "end"):
            raise InputError(f"--stamped must be start or end, not {stamped!r}.")
        self.bar_seconds = bar_seconds
        self.length = timedelta(seconds=bar_seconds)
        self.longest_pause = max(_LONGEST_CLOSURE, 2 * self.length)
        self._zone = find_zone(str(timezone or "UTC"))
        self.assumes_utc = timezone is None
        self._lag = self.length if stamped == "end" else timedelta()
        self.options = {"timezone": self._zone.key, "stamped": stamped}

    def starts(self, stamp: datetime) -> list[datetime]:
        """When the bar starts in UTC: two times, if the clocks went back over its stamp."""
        if stamp.tzinfo:
            return [stamp.astimezone(UTC) - self._lag]
        first, second = (stamp.replace(tzinfo=self._zone, fold=n).astimezone(UTC) for n in (0, 1))
        if first > second:
            raise InputError(
                f"The time {stamp} never happened in {self._zone}, where the clocks skipped it. "
                "Check --timezone."
            )
        return sorted({first - self._lag, second - self._lag})

    def check_follows(self, start: datetime, last: datetime) -> None:
        """Any later bar may, except one that is out of step or would shut out the real ones."""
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
        step = seconds_between(last, start)
        grid = math.gcd(self.bar_seconds, _SESSION_GRID)
        if step < _SHORTEST_STEP * self.bar_seconds or step % grid:
            raise InputError(
                f"The bar of {this} starts {step} seconds after the last one, and the agent was "
                f"trained on {self.bar_seconds}-second bars. Send bars of that size, on the same "
                "grid of times."
            )
        if start > max(last, datetime.now(UTC)) + self.longest_pause:
            raise InputError(
                f"The bar of {this} is in the future, and long after the last one, of {previous}. "
                "Check its time."
            )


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
