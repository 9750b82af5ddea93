"""How long the bars are, from the steps between their times, and so where each one starts."""

from collections.abc import Sequence

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Floats, Indices
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.readers.series.rows import Rows
from foxhunt_rt.market.readers.too_few import TooFewBarsError

SHORTEST_STEP = 0.9  # of a bar, which allows for February and for the day the clocks go forward

_ENOUGH_STEPS = 5  # of one length, for an instrument's bars to differ from the others'
_ENOUGH_ROWS = 20  # for one file's commonest step to be its bar size


def find_bar_seconds(parts: Sequence[Rows], source: str, usual: int | None = None) -> int:
    """`usual` is the size that other instruments have."""
    sizes = {}
    for part in parts:
        if part.bar_seconds:
            sizes[part.bar_seconds] = part.name
        elif len(parts) > 1 and len(part.time) >= _ENOUGH_ROWS and np.ptp(part.time):
            # A thin market's commonest step is a matter of chance.
            seconds, share = _commonest_step(part.time, part.name)
            sizes |= {seconds: part.name} if share > 0.5 else {}
    if len(sizes) > 1:
        listing = " and ".join(f"{name} has {size}-second bars" for size, name in sizes.items())
        raise InputError(f"The bar sizes differ: {listing}. Load one size at a time.")
    if sizes:
        return next(iter(sizes))
    time = np.concatenate([part.time for part in parts])
    return usual if usual and _allows(time, usual) else _commonest_step(time, source)[0]


def shown_bar_seconds(parts: Sequence[Rows]) -> int | None:
    """An instrument's bar size, if it has enough bars to speak for others."""
    if not parts or parts[0].bar_seconds:
        return parts[0].bar_seconds if parts else None
    seconds, counts = _steps(np.concatenate([part.time for part in parts]))
    return int(seconds[counts.argmax()]) if counts.max(initial=0) >= _ENOUGH_STEPS else None


def starts_of(ends: Nanoseconds, bar_seconds: int) -> Nanoseconds:
    length = bar_seconds * NANOSECONDS
    if 28 * DAY <= length <= 31 * DAY:
        months = (ends - length // 2).view("M8[ns]").astype("M8[M]")
        if len(np.unique(months)) == len(np.unique(ends)):  # and not four weeks each
            return months.astype("M8[ns]").view(np.int64)
    return ends - length


def _steps(time: Nanoseconds) -> tuple[Floats, Indices]:
    """Each length of step in seconds, shortest first, and how many there are of it."""
    steps = np.diff(np.sort(time))
    # Some recorders stamp each bar a few milliseconds late.
    return np.unique(np.rint(steps[steps > 0] / NANOSECONDS), return_counts=True)


def _allows(time: Nanoseconds, bar_seconds: int) -> bool:
    """Whether these could be a few bars of that size, or those of a thin market."""
    seconds, counts = _steps(time)
    if len(seconds) and seconds[counts.argmax()] < SHORTEST_STEP * bar_seconds:
        return False
    return bool(counts.max(initial=0) < _ENOUGH_STEPS or bar_seconds in seconds)


def _commonest_step(time: Nanoseconds, name: str) -> tuple[int, float]:
    """In seconds, with the share of the steps that it makes up."""
    seconds, counts = _steps(time)
    if len(seconds) == 0:
        raise TooFewBarsError(
            f"{name} has bars for only one time, which cannot show the bar size. Give more bars."
        )
    if (commonest := int(seconds[counts.argmax()])) == 0:
        raise InputError(
            f"{name} has bars less than a second apart. If its rows are trades, say so with "
            "--columns, like --columns time,skip,skip,skip,price,size, and pass --bar."
        )
    return commonest, counts.max() / counts.sum()
