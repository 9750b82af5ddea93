"""Slots 40..65: who is buying, and what that does to the price."""

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import FINE_LADDER, LADDER, Family
from foxhunt_rt.market.features.memory import Memory, Spans
from foxhunt_rt.market.features.tape import Tape, contrast, limit, share


def _flow(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.drift("flow", tape.flow, spans)


def _signed_volume(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.drift("signed", limit(tape.flow * tape.volume), spans)


def _one_sidedness(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """The share of the volume that was not met by the other side in its own bar."""
    unmatched = memory.decayed_sum("unmatched", np.abs(tape.flow) * tape.volume, spans)
    return share(unmatched, memory.decayed_sum("volume", tape.volume, spans))


def _persistence(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return _correlation(memory.previous("flow", tape.flow), tape.flow, memory, spans)


def _impact(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return _correlation(tape.flow, tape.shock, memory, spans)


def _follow_through(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """Whether the price has lately gone on the way that the bar before was pushed."""
    return _correlation(memory.previous("flow", tape.flow), tape.shock, memory, spans)


def _illiquidity(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """Movement for the root of the volume (after Amihud), against its level at 1,024 bars."""
    spans = (*spans, LADDER[-1])
    movement = memory.decayed_sum("movement", np.abs(tape.shock) * tape.sigma, spans) / tape.sigma
    cost = share(movement, memory.decayed_sum("volume", np.sqrt(tape.volume), spans))
    return contrast(cost[:-1], cost[-1])


def _correlation(x: Floats, y: Floats, memory: Memory, spans: Spans) -> Floats:
    """About zero, where both series are centred."""
    power = memory.decayed_sum("xx", x * x, spans) * memory.decayed_sum("yy", y * y, spans)
    return share(memory.decayed_sum("xy", x * y, spans), np.sqrt(power))


FAMILIES = (
    Family("flow", _flow, (1, *FINE_LADDER)),
    Family("signed_volume", _signed_volume, (1, *LADDER[:-1])),
    Family("one_sidedness", _one_sidedness, (16, 256)),
    Family("flow_persistence", _persistence, (64, 256)),
    Family("flow_impact", _impact, (16, 256)),
    Family("flow_follow_through", _follow_through, (64, 1024)),
    Family("illiquidity", _illiquidity, (4, 64)),
)
