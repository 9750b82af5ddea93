"""Plain statistics of shares and returns. What is undefined is None, never NaN."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.warnings import holes
from foxhunt_rt.ops._walk import deepest_fall

_Z = NormalDist().inv_cdf(0.975)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
DAYS_A_YEAR = 365.25
_DAY = np.timedelta64(1, "D")


def count(hits: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(hits))


def share(hits: NDArray[np.bool_]) -> float | None:
    return count(hits) / len(hits) if len(hits) else None


def wilson_interval(rate: float | None, samples: int) -> list[float] | None:
    """The 95% Wilson score interval of a rate that was seen in that many independent samples."""
    if rate is None:
        return None
    weight = _Z**2 / samples
    centre = (rate + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return [max(centre - reach, 0.0), min(centre + reach, 1.0)]


def student_quantile(freedom: float, share: float) -> float:
    """Of Student's t, for a freedom of 1 or more and a share above a half.

    To import SciPy's takes about as long as to train on a GPU. With t = sqrt(freedom) sinh(u), the
    density is a multiple of cosh(u) ** -freedom. That is smooth enough for Gauss's rule, and it
    falls, so Newton's steps from zero never overshoot.
    """
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)
    half = math.acosh(math.exp(36 / freedom)) / 2  # twice this further on, nothing is left of it
    u, step = 0.0, math.inf
    while step > 1e-9:
        tail = half * float(_WEIGHTS @ np.cosh(u + half * (_NODES + 1)) ** -freedom)
        step = (tail - (1 - share) / peak) * math.cosh(u) ** freedom
        u += step
    return math.sqrt(freedom) * math.sinh(u)


def dated(times: NDArray[np.datetime64], session: str | None) -> NDArray[np.datetime64]:
    """Times that fall on the UTC dates of these ones' trading days. Daily bars have theirs."""
    hours = Session.given(session)
    if not hours or (np.diff(times) >= np.timedelta64(22, "h")).all():
        return times
    return hours.days(times.view(np.int64)).view("M8[ns]")


def trading_days_a_year(times: NDArray[np.datetime64], bar_seconds: int) -> float:
    """How often a UTC day has a bar: 365.25 for a market that never shuts, near 252 for shares."""
    # A hole in the history says nothing of the market's calendar.
    steps = np.diff(times.astype("datetime64[D]").view(np.int64))[~holes(times, bar_seconds)]
    elapsed = int(steps.sum())
    return DAYS_A_YEAR * (int(np.count_nonzero(steps)) / elapsed if elapsed else 1.0)


def sharpe(daily: Floats, days_a_year: float) -> float | None:
    """The annualised Sharpe ratio of those days' returns, with no risk-free rate."""
    if daily.min() == daily.max():
        return None
    return float(daily.mean() / daily.std(ddof=1) * math.sqrt(days_a_year))


def years_spanned(times: NDArray[np.datetime64]) -> float:
    return float((times[-1] - times[0]) / _DAY) / DAYS_A_YEAR


def day_starts(times: NDArray[np.datetime64]) -> NDArray[np.intp]:
    """The first of each UTC day. It searches for the midnights, which are far fewer than bars."""
    first, last = times[[0, -1]].astype("datetime64[D]")
    midnights = np.arange(first, last + _DAY, _DAY).astype(times.dtype)
    return np.unique(times.searchsorted(midnights))


def max_drawdown(returns: Floats) -> float:
    """The deepest fall of the running sum from an earlier peak, or from its start at zero."""
    return deepest_fall(returns, 0)[0]
