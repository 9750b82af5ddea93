"""The trailing volatility by which positions are sized."""

import numpy as np

from foxhunt_rt.market.bars import Bars, Floats, return_on
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.features.rolling import Rolling

DAY_SECONDS = 86_400
YEAR_SECONDS = 365.25 * DAY_SECONDS
FEWEST_MOVES = 20

_SPAN_DAYS = 60
_SLOWER = 16  # times that span
_FLOOR = 0.25  # of the slower volatility, so that prices that stand still buy no vast position


def patience(bar_seconds: int) -> int:
    """The seconds between two bars beyond which it is a halt, and no weekend or holiday."""
    return max(7 * DAY_SECONDS, 2 * bar_seconds)


def volatility_span(bar_seconds: int) -> int:
    return max(_SPAN_DAYS * DAY_SECONDS // bar_seconds, _SPAN_DAYS)


def yearly_volatility(bars: Bars, rolling: Rolling) -> Floats:
    """At each close, or zero until the price has moved FEWEST_MOVES times.

    Squared returns are set against the time that they took, so it needs to know no calendar.
    """
    before = rolling.previous("close", bars.close, bars.open[0] - bars.adjustment[0])
    returns = return_on(before + bars.adjustment, bars.close, bars.floor)
    seconds = seconds_of(bars.time)
    steps = seconds - rolling.previous("time", seconds, seconds[0] - bars.bar_seconds)
    years = np.minimum(steps, patience(bars.bar_seconds)) / YEAR_SECONDS

    span = volatility_span(bars.bar_seconds)
    spans = span, _SLOWER * span
    squares = rolling.decayed_sum("squares", returns**2, spans)
    recent, slower = np.sqrt(squares / rolling.decayed_sum("years", years, spans))
    is_known = rolling.total("moves", (returns != 0).astype(float)) >= FEWEST_MOVES
    return np.asarray(np.maximum(recent, _FLOOR * slower) * is_known)


def seconds_of(time: np.ndarray) -> Floats:
    return time.view(np.int64) / NANOSECONDS
