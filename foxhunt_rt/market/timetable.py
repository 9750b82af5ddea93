"""Where the bars of one size begin and end, for files and feeds alike."""

import math
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.clocks import DAY, NANOSECONDS, WEEK, Nanoseconds, first_passing, weekday
from foxhunt_rt.market.sessions import SLOT_SECONDS, Session, evident_session, rests_at_weekends

_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Timetable:
    """Bars count from the session's open, and a day is its trading day. Without a session, both
    count from midnight UTC. Weeks start on Monday.

    A session that was given also ends a bar at its close, and keeps other hours out of its days.
    """

    seconds: int
    session: Session | None = None
    ends_on_friday: bool = False

    @property
    def _length(self) -> int:
        return self.seconds * NANOSECONDS

    @property
    def _given(self) -> Session | None:
        return self.session if self.session and self.session.is_given else None

    def holds(self, time: Nanoseconds) -> NDArray[np.bool_]:
        """Whether what happened at each time is part of any bar."""
        if self._given and self._length >= DAY:
            return self._given.is_open(time)
        return np.ones(len(time), np.bool_)

    def times(self, time: Nanoseconds) -> Nanoseconds:
        """The `Bars.time` of the bar that holds each time."""
        if self._given and self._length < DAY:
            return time - (time - self._given.stretch(time)[0]) % self._length
        if self.session:
            day, since_open = self.session.place(time)
            if self._length < DAY:
                return time - since_open % self._length
            time = day
        return time - (time - (0 if self._length % WEEK else _FIRST_MONDAY)) % self._length

    def starts(self, time: Nanoseconds) -> Nanoseconds:
        """When that bar starts, which for a trading day may be on the evening before its date."""
        return self._starts_of(self.times(time))

    def lead_seconds(self, times: Nanoseconds) -> NDArray[np.float64] | None:
        """As `Bars` have it, for bars of these `times`."""
        lead = times - self._starts_of(times)
        return lead / NANOSECONDS if lead.any() else None

    def left(self, time: Nanoseconds) -> Nanoseconds:
        """How long after each time its bar ends, or the market closes for the last time."""
        left = self.times(time) + self._length
        if self._given and self._length < DAY:
            return np.minimum(left, self._given.stretch(time)[1]) - time
        day, since_open = (
            self.session.place(time) if self.session else (time // DAY * DAY, time % DAY)
        )
        if not self.session and self._length % DAY:
            return left - time
        to_close = (self.session.length if self.session else DAY) - since_open
        if self._length < DAY:
            return np.where(to_close > 0, np.minimum(left - time, to_close), left - time)
        days = 4 - weekday(day) if self.ends_on_friday else (left - day) // DAY - 1
        return np.asarray(days * DAY + to_close)

    def span(self, times: Nanoseconds) -> tuple[Nanoseconds, Nanoseconds] | None:
        """When the bars of these `times` open and close, if the session was given."""
        if not (session := self._given):
            return None
        if self._length < DAY:
            return times, times + self.left(times)
        opens, zone = times + session.opens, ZoneInfo(session.zone)
        closes = opens + self._length - DAY + session.length
        return first_passing(opens, zone), first_passing(closes, zone)

    def about(self, time: Nanoseconds) -> list[str]:
        """What was assumed, if it matters to the bars that hold these times."""
        if (
            not self.session
            or self._given
            or np.array_equal(self.times(time), Timetable(self.seconds).times(time))
        ):
            return []
        what = "Bars start at" if self._length < DAY else "Each trading day runs from"
        return [f"{what} the session's open, which the data shows to be {self.session}."]

    def _starts_of(self, times: Nanoseconds) -> Nanoseconds:
        return self.session.day_starts(times) if self.session and self._length >= DAY else times


@dataclass(frozen=True)
class BarClock:
    """The settings `bar_clock` and `session`, which choose each instrument's timetable."""

    by_exchange: bool = True
    session: Session | None = None

    def finest(self, seconds: int) -> int:
        """The size of the bars that make up those of this size, on any timetable of its choice."""
        bells = (self.session.opens, self.session.length) if self.session else ()
        return math.gcd(seconds, SLOT_SECONDS, *(each // NANOSECONDS for each in bells))

    def timetable(
        self, seconds: int, time: Nanoseconds, shorter: int, zone: ZoneInfo | None
    ) -> Timetable:
        """For bars to be made of shorter ones, which start at these times."""
        if not self.by_exchange:
            return Timetable(seconds)
        length, session = seconds * NANOSECONDS, None
        if shorter * NANOSECONDS < DAY:
            session = self.session
            if not session and SLOT_SECONDS % seconds:
                session = evident_session(time, shorter, zone)
        if session and length % DAY and not (length < DAY and session.is_punctual):
            session = None
        is_weekly = length == WEEK
        days = session.place(time)[0] if session and is_weekly else time
        return Timetable(seconds, session, is_weekly and rests_at_weekends(days))
