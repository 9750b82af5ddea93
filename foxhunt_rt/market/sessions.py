"""When a market trades, as the user gives it or as the times of its bars show it."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.clocks import (
    DAY,
    MINUTE,
    NANOSECONDS,
    WEEK,
    Nanoseconds,
    clock_of,
    first_passing,
    weekday,
)
from foxhunt_rt.moments import Hours

SLOT_SECONDS = 15 * 60  # sessions and time zones start on a quarter of an hour

_SLOT = SLOT_SECONDS * NANOSECONDS
# Nearly every exchange changes its clocks when one of these does.
_ZONES = ("UTC", "America/New_York", "Europe/London", "Australia/Sydney")
_THEIR_NEIGHBOURS = ("America/Chicago", "Europe/Berlin", "Europe/Athens")
_STRAYS = 0.1  # a time of day with bars on no more than this share of the days counts as closed
_SLACK = DAY // 12  # by which a week may open early or close late
_CHANCE = 1e-3  # that a market which never closes leaves such a pause by luck


@dataclass(frozen=True)
class Session:
    """Times are nanoseconds on the zone's clock.

    Attributes:
        opens: From the midnight that begins the trading day, so below zero on the evening before.
        is_punctual: Whether most days have a bar at the open. A thin market's day starts by chance.
        is_given: Whether it is the user's, who then means it for every day, weekends too.
    """

    zone: str
    opens: int
    length: int
    is_punctual: bool = True
    is_given: bool = False

    @classmethod
    def given(cls, setting: str | None) -> Self | None:
        if setting is None:
            return None
        hours = Hours.of(setting)
        opens, length = hours.opens * MINUTE, hours.minutes * MINUTE
        return cls(hours.zone, opens - DAY * (opens + length > DAY), length, is_given=True)

    def __str__(self) -> str:
        hours, minutes = divmod(self.opens % DAY // MINUTE, 60)
        return f"{hours:02}:{minutes:02} {self.zone}"

    def clock(self, time: Nanoseconds) -> Nanoseconds:
        """What a clock shows that strikes midnight at each open."""
        return clock_of(time, ZoneInfo(self.zone)) - self.opens

    def is_open(self, time: Nanoseconds) -> NDArray[np.bool_]:
        return self.clock(time) % DAY < self.length

    def stretch(self, time: Nanoseconds) -> tuple[Nanoseconds, Nanoseconds]:
        """When the session, or the pause between two, that holds each time begins and ends."""
        days = np.unique(np.unique(time // DAY)[:, None] + np.arange(-2, 3)) * DAY
        bells = (days[:, None] + self.opens + np.array([0, self.length])).ravel()
        edges = first_passing(bells, ZoneInfo(self.zone))
        after = edges.searchsorted(time, "right")
        return edges[after - 1], edges[after]

    def place(self, time: Nanoseconds) -> tuple[Nanoseconds, Nanoseconds]:
        """Each time's trading day, as its midnight in UTC, and how long after the open it is.

        A stray time outside the hours belongs to the nearer session.
        """
        since = self.clock(time)
        day = (since + (DAY - self.length) // 2) // DAY * DAY
        if self.length == DAY and not self.is_given:  # its only pause is the weekend
            early, late = (weekday((since + by) // DAY * DAY) for by in (_SLACK, -_SLACK))
            day += DAY * ((weekday(day) == 6) & (early == 0)) - DAY * (
                (weekday(day) == 5) & (late == 4)
            )
        return day, since - day

    def days(self, time: Nanoseconds) -> Nanoseconds:
        """Of times in order: each runs from one close to the next, even if the clocks go back."""
        return np.maximum.accumulate((self.clock(time) - self.length) // DAY + 1) * DAY

    def day_starts(self, day: Nanoseconds) -> Nanoseconds:
        """Midnight UTC if the market is closed then, and otherwise the nearest time that it is."""
        opens = day + self.opens - (clock_of(day, ZoneInfo(self.zone)) - day)
        return np.asarray(np.clip(day, opens - (DAY - self.length), opens))


def evident_session(time: Nanoseconds, seconds: int, zone: ZoneInfo | None) -> Session | None:
    """That of bars of this size: it opens where the longest pause of each day, or week, ends."""
    covered = max(seconds // SLOT_SECONDS, 1)
    slots = np.unique(np.unique(time // _SLOT)[:, None] + np.arange(covered)) * _SLOT
    names = dict.fromkeys([*([zone.key] if zone else []), *_ZONES])
    clocks = {name: clock_of(slots, ZoneInfo(name)) for name in names}
    for period in (DAY, WEEK):
        pauses = {name: _longest_pause(clock, period, covered) for name, clock in clocks.items()}
        name = max(pauses, key=lambda name: pauses[name].length)
        pause = pauses[name]
        if pause.length >= (DAY if period == WEEK else _SLOT):
            length = DAY if period == WEEK else DAY - pause.length
            middle = pause.ends + length // 2 - int(clocks[name][0] - slots[0])  # in UTC
            session = Session(name, pause.ends - middle // DAY * DAY, length, pause.ends_sharply)
            return session if period == WEEK else _closing_with(session, time, seconds)
    return None


def zone_with(offset: int, time: Nanoseconds) -> str | None:
    """An exchange's zone whose clock was that far ahead of UTC at that one time."""
    names = (*_ZONES[1:], *_THEIR_NEIGHBOURS)
    return next((name for name in names if clock_of(time, ZoneInfo(name)) - time == offset), None)


def clocks_changed(earlier: datetime, later: datetime, zone: ZoneInfo) -> bool:
    """In that zone, or at any large exchange."""
    return any(
        earlier.astimezone(each).utcoffset() != later.astimezone(each).utcoffset()
        for each in (zone, *map(ZoneInfo, _ZONES))
    )


def rests_at_weekends(day: Nanoseconds) -> bool:
    return bool(np.ptp(day) >= 2 * WEEK and (weekday(day) < 5).all())


@dataclass(frozen=True)
class _Pause:
    length: int = 0
    ends: int = 0  # as a time of day
    ends_sharply: bool = False


def _closing_with(session: Session, time: Nanoseconds, seconds: int) -> Session:
    """At the end of its last bar, which need not be on a quarter of an hour."""
    ends = session.place(time)[1] + seconds * NANOSECONDS
    last = ends[(ends > session.length - _SLOT) & (ends <= session.length)]
    return (
        replace(session, length=int(last.max()))
        if seconds < SLOT_SECONDS and len(last)
        else session
    )


def _longest_pause(clock: Nanoseconds, period: int, slots_a_bar: int) -> _Pause:
    """Of those that come round in each period. It has no length unless it is beyond chance."""
    counts = np.bincount(clock % period // _SLOT, minlength=period // _SLOT)
    most = int(counts.max())
    busy = np.flatnonzero(counts > _STRAYS * most)
    idle = np.diff(busy, prepend=busy[-1] - len(counts)) - 1
    longest, first = int(idle.max()), int(busy[idle.argmax()])
    chance = len(counts) * math.pow(1 - counts.mean() / most, most * longest / slots_a_bar)
    if counts[first] < 2 or chance > _CHANCE:
        return _Pause()
    return _Pause(longest * _SLOT, first * _SLOT % DAY, bool(2 * counts[first] >= most))
