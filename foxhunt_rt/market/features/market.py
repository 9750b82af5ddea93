"""Slots 0..40: returns, range, volatility, volume and the calendar."""

import math

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import FINE_LADDER, LADDER, Family
from foxhunt_rt.market.features.rolling import Rolling, Spans
from foxhunt_rt.market.features.unitless import USUAL_SPAN, UnitlessBars, contrast, share

_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES
_WEEK_ANGLES = [math.tau * minute / _WEEK_MINUTES for minute in range(_WEEK_MINUTES)]
_CIRCLE = np.array([[wave(angle) for angle in _WEEK_ANGLES] for wave in (math.sin, math.cos)])


def _lagged_return(bars: UnitlessBars, rolling: Rolling, lags: Spans) -> Floats:
    shocks = rolling.extend("shock", bars.shock, max(lags))
    return np.array([shocks[max(lags) - lag : len(shocks) - lag] for lag in lags])


def _trend(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.drift("shock", bars.shock, spans)


def _channel(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """Where the close lies between the lowest low (-1) and the highest high (1)."""
    above = rolling.highest("high", bars.high, spans) - bars.close
    below = rolling.highest("low", -bars.low, spans) + bars.close
    return (below - above) / (below + above + bars.sigma)


def _shape(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    gap = bars.open - bars.previous_close
    upper_wick = bars.high - np.maximum(bars.open, bars.close)
    lower_wick = np.minimum(bars.open, bars.close) - bars.low
    return bars.in_sigmas(np.array([gap, bars.high - bars.low, upper_wick, lower_wick]))


def _volatility(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    # In units of the current sigma, so that `contrast` sees numbers of order one.
    size = rolling.mean("size", np.abs(bars.shock) * bars.sigma, (*spans, USUAL_SPAN)) / bars.sigma
    return contrast(size[:-1], size[-1])


def _volume(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.mean("root", np.sqrt(bars.volume), spans) - 1.0


def _autocorrelation(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """Positive where moves have tended to continue, negative where they have reversed."""
    echo = bars.shock * rolling.previous("shock", bars.shock)
    return rolling.drift("echo", np.sign(echo) * np.sqrt(np.abs(echo)), spans)


def _skew(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """The variance that came from rises less that from falls, as a share of both."""
    signed = rolling.decayed_sum("signed", bars.shock * np.abs(bars.shock), spans)
    return share(signed, rolling.decayed_sum("square", bars.shock**2, spans))


def _efficiency(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """How much of the bars' ranges their bodies cover."""
    body = rolling.decayed_sum("body", bars.in_sigmas(np.abs(bars.close - bars.open)), spans)
    return share(body, rolling.decayed_sum("range", bars.in_sigmas(bars.high - bars.low), spans))


def _calendar(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """No cycle is longer than a week: a month or a season would only identify the bar."""
    day, week = bars.minute % _DAY_MINUTES * 7, bars.minute % _WEEK_MINUTES
    return np.concatenate((_CIRCLE[:, day], _CIRCLE[:, week]))


FAMILIES = (
    Family("return_lag", _lagged_return, (0, 1, 2)),
    Family("trend", _trend, FINE_LADDER),
    Family("channel", _channel, LADDER[1:]),
    Family("bar", _shape, parts=("gap", "range", "upper_wick", "lower_wick")),
    Family("volatility", _volatility, LADDER),
    Family("volume", _volume, (1, *LADDER)),
    Family("autocorrelation", _autocorrelation, (64, 256)),
    Family("skew", _skew, (64,)),
    Family("efficiency", _efficiency, (16, 256)),
    # The calendar is never news.
    Family("clock", _calendar, (), ("day_sin", "day_cos", "week_sin", "week_cos"), math.inf),
)
