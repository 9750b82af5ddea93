"""Days, instants, zones and trading hours, as settings and options give them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

# By itself, `fromisoformat` would take the offset's sign for a T, and the offset for a time of day.
_BARE_DAY = re.compile(r"(\d{4}-?(?:\d\d-?\d\d|W\d\d(?:-?\d)?)) ?(Z|[-+]\d\d(?::?\d\d)?)?")
_HOURS = re.compile(r"(\d\d?):([0-5]\d)\s*(?:[-\u2013\u2014]|to)\s*(\d\d?):([0-5]\d),?\s+(\S+)")
_DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Moment:
    clock: datetime  # as it was written, with no zone
    offset: timedelta  # of that clock from UTC
    is_day: bool

    @classmethod
    def of(cls, written: object) -> Self:
        """A date or a time of any library, or of TOML, prints as ISO 8601.

        Raises:
            ValueError: This does not.
        """
        text = str(written).strip()
        day = _BARE_DAY.fullmatch(text)
        time = datetime.fromisoformat(day.expand(r"\1T00:00\2") if day else text)
        return cls(time.replace(tzinfo=None), time.utcoffset() or timedelta(), bool(day))


@dataclass(frozen=True)
class Hours:
    """In minutes after midnight. A close that is no later than the open is on the next day."""

    opens: int
    closes: int
    zone: str

    @classmethod
    def of(cls, written: object) -> Self:
        """Raises: ValueError, with the remedy."""
        if not (match := _HOURS.fullmatch(str(written).strip())):
            raise ValueError("write an open, a close and a zone, like 09:30-16:00 America/New_York")
        opens, closes = (60 * int(match[at]) + int(match[at + 1]) for at in (1, 3))
        if opens >= _DAY_MINUTES or closes > _DAY_MINUTES:
            raise ValueError("its times must be from 00:00 to 24:00")
        # Those two are zones, but with no summer time, which nobody who writes them means.
        if not (zone := zone_named(match[5])) or zone.key in ("EST", "MST"):
            raise ValueError("name its zone by a place, like America/New_York, or as UTC")
        return cls(opens, closes, zone.key)

    @property
    def minutes(self) -> int:
        return (self.closes - self.opens) % _DAY_MINUTES or _DAY_MINUTES

    def __str__(self) -> str:
        opens, closes = (f"{time // 60:02}:{time % 60:02}" for time in (self.opens, self.closes))
        return f"{opens}-{closes} {self.zone}"


def zone_named(name: str) -> ZoneInfo | None:
    """In any letter case."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = (each for each in available_timezones() if each.lower() == name.lower())
        return next(map(ZoneInfo, known), None)
