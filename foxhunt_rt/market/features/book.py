"""Slots 65..72: the top of the book, from quotes or else estimated from the bars."""

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import LADDER, Family
from foxhunt_rt.market.features.memory import Memory, Spans
from foxhunt_rt.market.features.tape import Tape, contrast


def _imbalance(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.drift("imbalance", tape.imbalance, spans)


def _queue(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return memory.drift("queue", tape.queue, spans)


def _spread(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    return contrast(memory.mean("spread", tape.spread, spans), np.ones(1))


def _pressure(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """Closes near the high mean that the offers gave way: the bars' view of book imbalance."""
    above, below = (tape.high - tape.close) / tape.sigma, (tape.close - tape.low) / tape.sigma
    return memory.drift("location", contrast(below, above), spans)


def _bounce(tape: Tape, memory: Memory, spans: Spans) -> Floats:
    """A quarter of the squared spread in sigmas, as Abdi and Ranaldo estimate it from bars."""
    middle = (tape.high + tape.low) / 2
    before = memory.previous("offset", tape.in_sigmas(tape.close - middle))
    return memory.mean("product", before * tape.in_sigmas(tape.previous_close - middle), spans)


QUOTED = (
    Family("ofi", _imbalance, (1, 8, 64)),
    Family("queue", _queue, (1, 16)),
    Family("spread", _spread, (1, 64)),
)
ESTIMATED = (
    Family("pressure", _pressure, (1, *LADDER[:-1])),
    Family("bounce", _bounce, (16, 256)),
)
