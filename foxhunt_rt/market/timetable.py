"""Where the bars of one size begin and end, for files and feeds alike."""

from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.clocks import DAY, NANOSECONDS, WEEK, Nanoseconds, weekday
from foxhunt_rt.market.sessions import SLOT_SECONDS, Session, evident_session, rests_at_weekends

_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Timetable:
    """Bars count from the session's open, and a day is its trading day. Without a session, both
    count from midnight UTC. Weeks start on Monday."""

    seconds: int
    session: Session | None = None
    ends_on_friday: bool = False

    @classmethod
    def evident(
        cls, seconds: int, time: Nanoseconds, shorter: int, zone: ZoneInfo | None, by_exchange: bool
    ) -> Self:
        """For bars to be made of shorter ones, which start at these times."""
        if not by_exchange:
            return cls(seconds)
        length, session = seconds * NANOSECONDS, None
        if SLOT_SECONDS % seconds and shorter * NANOSECONDS < DAY:
            session = evident_session(time, shorter, zone)
        if session and length % DAY and not (length < DAY and session.is_punctual):
            session = None
        is_weekly = length == WEEK
        days = session.place(time)[0] if session and is_weekly else time
        return cls(seconds, session, is_weekly and rests_at_weekends(days))

    @property
    def _length(self) -> int:
        return self.seconds * NANOSECONDS

    def times(self, time: Nanoseconds) -> Nanoseconds:
        """The `Bars.time` of the bar that holds each time."""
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
        day, since_open = (
            self.session.place(time) if self.session else (time // DAY * DAY, time % DAY)
        )
        left = self.times(time) + self._length
        if not self.session and self._length % DAY:
            return left - time
        to_close = (self.session.length if self.session else DAY) - since_open
        if self._length < DAY:
            return np.where(to_close > 0, np.minimum(left - time, to_close), left - time)
        days = 4 - weekday(day) if self.ends_on_friday else (left - day) // DAY - 1
        return np.asarray(days * DAY + to_close)

    def about(self, time: Nanoseconds) -> list[str]:
        """What was assumed, if it matters to the bars that hold these times."""
        if not self.session or np.array_equal(
            self.times(time), Timetable(self.seconds).times(time)
        ):
            return []
        what = "Bars start at" if self._length < DAY else "Each trading day runs from"
        return [f"{what} the session's open, which the data shows to be {self.session}."]

    def _starts_of(self, times: Nanoseconds) -> Nanoseconds:
        return self.session.day_starts(times) if self.session and self._length >= DAY else times
