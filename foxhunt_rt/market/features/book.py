"""Slots 65..72: the top of the book, from quotes or else estimated from the bars."""

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import LADDER, Family
from foxhunt_rt.market.features.rolling import Rolling, Spans
from foxhunt_rt.market.features.unitless import UnitlessBars, contrast


def _imbalance(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.drift("imbalance", bars.imbalance, spans)


def _queue(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.drift("queue", bars.queue, spans)


def _spread(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return contrast(rolling.mean("spread", bars.spread, spans), np.ones(1))


def _pressure(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """Closes near the high mean that the offers gave way: the bars' view of book imbalance."""
    above, below = (bars.high - bars.close) / bars.sigma, (bars.close - bars.low) / bars.sigma
    return rolling.drift("location", contrast(below, above), spans)


def _bounce(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """A quarter of the squared spread in sigmas, as Abdi and Ranaldo estimate it from bars."""
    middle = (bars.high + bars.low) / 2
    before = rolling.previous("offset", bars.in_sigmas(bars.close - middle))
    return rolling.mean("product", before * bars.in_sigmas(bars.previous_close - middle), spans)


QUOTED = (
    Family("ofi", _imbalance, (1, 8, 64)),
    Family("queue", _queue, (1, 16)),
    Family("spread", _spread, (1, 64)),
)
ESTIMATED = (
    Family("pressure", _pressure, (1, *LADDER[:-1])),
    Family("bounce", _bounce, (16, 256)),
)
