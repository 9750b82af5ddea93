"""`sum[t] = decay * sum[t - 1] + values[t]` without a step of Python for each value.

Within a block, the sum is a running total of values divided by powers of the decay, times those
powers. Blocks are counted from the first value ever, so where the calls are cut changes no bit.
SciPy's `lfilter` is no faster, and takes a second to import.
"""

from functools import cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Floats

Spans = tuple[int, ...]

_BLOCK = 256  # the fastest decay, a third, falls to 1e-122 in a block


@cache
def decays(spans: Spans) -> Floats:
    """A column with each span's decay."""
    return np.array([[(span - 1) / (span + 1)] for span in spans])


@cache
def starting_at(first: float, spans: Spans) -> Floats:
    """A state. Its rows: the sums before this block, the block's totals, and its length so far."""
    return np.outer([first, 0.0, 0.0], np.ones(len(spans)))


def decayed_sums(values: Floats, spans: Spans, state: Floats) -> tuple[Floats, Floats]:
    """A row of sums for each span, and the state after them. `values` is not empty."""
    powers, forgetful = _powers(spans)
    before, total, filled = state[0], state[1], int(state[2, 0])
    if filled == _BLOCK:
        before, total, filled = (before + total) * powers[:, -1], np.zeros(len(spans)), 0

    if len(values) == 1:  # the same arithmetic, for a live feed
        total = total + values / powers[:, filled]
        sums = ((before + total) * powers[:, filled])[:, None]
    else:
        sums, before, total = _in_blocks(values, powers, before, total, filled)
    sums[forgetful] = values

    after = np.empty_like(state)
    after[0], after[1], after[2] = before, total, (filled + len(values) - 1) % _BLOCK + 1
    return sums, after


def _in_blocks(
    values: Floats, powers: Floats, before: Floats, total: Floats, filled: int
) -> tuple[Floats, Floats, Floats]:
    stop = filled + len(values)
    padded = np.zeros(stop + -stop % _BLOCK)
    padded[filled:stop] = values
    totals = padded.reshape(-1, _BLOCK) / powers[:, None]  # [spans, blocks, _BLOCK]
    totals[:, 0, filled] += total
    np.cumsum(totals, axis=2, out=totals)

    ends = totals[:, :, -1].copy()
    befores = np.array(list(map(_carry, before.tolist(), ends.tolist(), powers[:, -1].tolist())))
    totals += befores[:, :, None]
    totals *= powers[:, None]
    return totals.reshape(len(powers), -1)[:, filled:stop], befores[:, -1], ends[:, -1]


def _carry(first: float, totals: list[float], fade: float) -> list[float]:
    """The sum before each block."""
    return list(accumulate(totals[:-1], lambda sum_, total: (sum_ + total) * fade, initial=first))


@cache
def _powers(spans: Spans) -> tuple[Floats, NDArray[np.bool_]]:
    """Each decay's powers from the first on; and the rows with no memory, which get ones."""
    forgetful = decays(spans) == 0
    factors = np.where(forgetful, 1.0, decays(spans))
    return factors.repeat(_BLOCK, axis=1).cumprod(axis=1), forgetful[:, 0]
