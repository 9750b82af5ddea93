"""How long the bars are, from the steps between their times, and so where each one starts."""

from collections.abc import Sequence

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.readers.series.rows import Rows

_ENOUGH_ROWS = 20  # for one file's commonest step to be its bar size


def find_bar_seconds(parts: Sequence[Rows], source: str) -> int:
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
    return _commonest_step(np.concatenate([part.time for part in parts]), source)[0]


def starts_of(ends: Nanoseconds, bar_seconds: int) -> Nanoseconds:
    length = bar_seconds * NANOSECONDS
    if 28 * DAY <= length <= 31 * DAY:
        months = (ends - length // 2).view("M8[ns]").astype("M8[M]")
        if len(np.unique(months)) == len(np.unique(ends)):  # and not four weeks each
            return months.astype("M8[ns]").view(np.int64)
    return ends - length


def _commonest_step(time: Nanoseconds, name: str) -> tuple[int, float]:
    """In seconds, with the share of the steps that it makes up."""
    steps = np.diff(np.sort(time))
    # Some recorders stamp each bar a few milliseconds late.
    seconds, counts = np.unique(np.rint(steps[steps > 0] / NANOSECONDS), return_counts=True)
    if len(seconds) == 0:
        raise InputError(
            f"{name} has bars for only one time, which cannot show the bar size. Give more bars."
        )
    if (commonest := int(seconds[counts.argmax()])) == 0:
        raise InputError(
            f"{name} has bars less than a second apart. If its rows are trades, say so with "
            "--columns, like --columns time,skip,skip,skip,price,size, and pass --bar."
        )
    return commonest, counts.max() / counts.sum()
