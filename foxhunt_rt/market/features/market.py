"""Slots 0..40: returns, range, volatility, volume and the calendar."""

import math

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import FINE_LADDER, LADDER, Family
from foxhunt_rt.market.features.memory import Memory, Spans
from foxhunt_rt.market.features.tape import USUAL_SPAN, Tape, contrast, share

_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES
_WEEK_ANGLES = [math.tau * minute / _WEEK_MINUTES for minute in range(_WEEK_MINUTES)]
_CIRCLE = np.array([[wave(angle) for angle in _WEEK_ANGLES] for wave in (math.sin, math.cos)])


def _lagged_return(tape: Tape, memory: Memory, lags: Spans) -> Floats:
    shocks = memory.extend("shock", tape.shock, max(lags))
    return np.array([shocks[max(lags) - lag : len(shocks) - lag] for lag in lags])


def _trend(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.drift("shock", tape.shock, spans)


def _channel(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """Where the close lies between the lowest low (-1) and the highest high (1)."""
    above = memory.highest("high", tape.high, spans) - tape.close
    below = memory.highest("low", -tape.low, spans) + tape.close
    return (below - above) / (below + above + tape.sigma)


def _shape(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    gap = tape.open - tape.previous_close
    upper_wick = tape.high - np.maximum(tape.open, tape.close)
    lower_wick = np.minimum(tape.open, tape.close) - tape.low
    return tape.in_sigmas(np.array([gap, tape.high - tape.low, upper_wick, lower_wick]))


def _volatility(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    # In units of the current sigma, so that `contrast` sees numbers of order one.
    size = memory.mean("size", np.abs(tape.shock) * tape.sigma, (*spans, USUAL_SPAN)) / tape.sigma
    return contrast(size[:-1], size[-1])


def _volume(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.mean("root", np.sqrt(tape.volume), spans) - 1.0


def _autocorrelation(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """Positive where moves have tended to continue, negative where they have reversed."""
    echo = tape.shock * memory.previous("shock", tape.shock)
    return memory.drift("echo", np.sign(echo) * np.sqrt(np.abs(echo)), spans)


def _skew(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """The variance that came from rises less that from falls, as a share of both."""
    signed = memory.decayed_sum("signed", tape.shock * np.abs(tape.shock), spans)
    return share(signed, memory.decayed_sum("square", tape.shock**2, spans))


def _efficiency(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """How much of the bars' ranges their bodies cover."""
    body = memory.decayed_sum("body", tape.in_sigmas(np.abs(tape.close - tape.open)), spans)
    return share(body, memory.decayed_sum("range", tape.in_sigmas(tape.high - tape.low), spans))


def _calendar(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """No cycle is longer than a week: a month or a season would only identify the bar."""
    day, week = tape.minute % _DAY_MINUTES * 7, tape.minute % _WEEK_MINUTES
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
    Family("clock", _calendar, parts=("day_sin", "day_cos", "week_sin", "week_cos")),
)
