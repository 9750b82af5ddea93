"""When bars can be traded, and on which day: the same for a whole history and for a feed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Conditions, Floats, Mask
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.rolls import roll_bars
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.warnings import stands_still

_FLOOR = 0.25  # of the price that has been furthest from zero
_NO_EXTREMES = np.array([0, np.inf])  # that price, and the lowest


@dataclass(frozen=True)
class Venue:
    """The settings that say when orders fill. `clock` is the session that the features follow."""

    session: Session | None = None
    flat_at_close: bool = False
    halts: bool = False
    clock: Session | None = None

    def subject(self, bars: Bars, rolling: Rolling | None = None) -> Bars:
        """With their conditions. `rolling` remembers any bars that came before."""
        time, seconds, rolling = bars.time.view(np.int64), bars.bar_seconds, rolling or Rolling({})
        found = Conditions(day=self.days(time, seconds), is_roll=roll_bars(bars))
        found["is_shut"] = ~self.is_open(time, seconds)
        if self.halts:
            found["is_shut"] |= _halted(bars, rolling)
        if self.flat_at_close:
            found["is_last"] = self.last_bars(time, seconds)
        if self.clock and _is_intraday(seconds):
            found["clock"] = self.clock.clock(time)
        if (floor := _floor(bars, rolling)) is not None:
            found["floor"] = floor
        return replace(bars, conditions=bars.conditions | found)

    def days(self, time: Nanoseconds, seconds: int) -> NDArray[np.int32]:
        if self.session and _is_intraday(seconds):
            time = self.session.days(time)
        return (time // DAY).astype(np.int32)

    def is_open(self, time: Nanoseconds, seconds: int) -> Mask:
        """Whether each bar starts inside the session, as a daily one always does."""
        if self.session and _is_intraday(seconds):
            return self.session.is_open(time)
        return np.ones(len(time), np.bool_)

    def fills_again_today(self, time: Nanoseconds, seconds: int) -> Mask:
        """Whether, by the clock, an order at each bar's close would fill on that bar's day."""
        ends = time + seconds * NANOSECONDS
        return np.asarray(self.days(ends, seconds) == self.days(time, seconds))

    def last_bars(self, time: Nanoseconds, seconds: int) -> Mask:
        """Of each day's session: it reaches the close or, on a short day, no other follows it."""
        if self.flat_at_close and seconds * NANOSECONDS > DAY:
            raise InputError("flat_at_close needs bars of a day or less, and these are longer.")
        is_open, day = self.is_open(time, seconds), self.days(time, seconds)
        is_last = ~self.fills_again_today(time, seconds)
        is_last[:-1] |= ~is_open[1:] | (day[1:] != day[:-1])
        return np.asarray(is_open & is_last)


def has_sunk(rolling: Rolling) -> bool:
    """Whether any of the bars that it remembers had a price of zero or below."""
    return bool(rolling.recall("extremes", _NO_EXTREMES)[1] <= 0)


def _is_intraday(seconds: int) -> bool:
    return seconds * NANOSECONDS < DAY


def _halted(bars: Bars, rolling: Rolling) -> Mask:
    """A feed cannot wait to see how long a halt will last, so one bar is enough."""
    has_traded = (
        np.logical_or.accumulate(bars.volume > 0) | rolling.recall("traded", np.zeros(1)).any()
    )
    rolling.keep("traded", has_traded[-1:].astype(float))
    return np.asarray(has_traded & stands_still(bars, rolling.previous("close", bars.close)))


def _floor(bars: Bars, rolling: Rolling) -> Floats | None:
    """It begins with the first price at zero or below, so that it foretells nothing."""
    furthest, lowest = rolling.recall("extremes", _NO_EXTREMES)
    low, high = bars.low.min(), bars.high.max()
    rolling.keep("extremes", np.array([max(furthest, high, -low), min(lowest, low)]))
    if not has_sunk(rolling):
        return None
    reach = np.maximum.accumulate(np.maximum(bars.high, -bars.low).clip(furthest))
    is_after = np.minimum.accumulate(bars.low.clip(max=lowest)) <= 0
    return np.asarray(is_after * np.where(reach > 0, _FLOOR * reach, 1))
