"""Slots 40..65: who is buying, and what that does to the price."""

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import FINE_LADDER, LADDER, Family
from foxhunt_rt.market.features.rolling import Rolling, Spans
from foxhunt_rt.market.features.unitless import UnitlessBars, contrast, limit, share


def _flow(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.drift("flow", bars.flow, spans)


def _signed_volume(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return rolling.drift("signed", limit(bars.flow * bars.volume), spans)


def _one_sidedness(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """The share of the volume that was not met by the other side in its own bar."""
    unmatched = rolling.decayed_sum("unmatched", np.abs(bars.flow) * bars.volume, spans)
    return share(unmatched, rolling.decayed_sum("volume", bars.volume, spans))


def _persistence(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return _correlation(rolling.previous("flow", bars.flow), bars.flow, rolling, spans)


def _impact(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    return _correlation(bars.flow, bars.shock, rolling, spans)


def _follow_through(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """Whether the price has lately gone on the way that the bar before was pushed."""
    return _correlation(rolling.previous("flow", bars.flow), bars.shock, rolling, spans)


def _illiquidity(bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    """Movement for the root of the volume (after Amihud), against its level at 1,024 bars."""
    spans = (*spans, LADDER[-1])
    movement = rolling.decayed_sum("movement", np.abs(bars.shock) * bars.sigma, spans) / bars.sigma
    cost = share(movement, rolling.decayed_sum("volume", np.sqrt(bars.volume), spans))
    return contrast(cost[:-1], cost[-1])


def _correlation(x: Floats, y: Floats, rolling: Rolling, spans: Spans) -> Floats:
    """About zero, where both series are centred."""
    power = rolling.decayed_sum("xx", x * x, spans) * rolling.decayed_sum("yy", y * y, spans)
    return share(rolling.decayed_sum("xy", x * y, spans), np.sqrt(power))


FAMILIES = (
    Family("flow", _flow, (1, *FINE_LADDER)),
    Family("signed_volume", _signed_volume, (1, *LADDER[:-1])),
    Family("one_sidedness", _one_sidedness, (16, 256)),
    Family("flow_persistence", _persistence, (64, 256)),
    Family("flow_impact", _impact, (16, 256)),
    Family("flow_follow_through", _follow_through, (64, 1024)),
    Family("illiquidity", _illiquidity, (4, 64)),
)
