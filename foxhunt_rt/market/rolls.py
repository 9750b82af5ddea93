"""Where one series of bars passes from one futures contract to the next."""

from bisect import bisect_left

import numpy as np

from foxhunt_rt.market.bars import Bars, Floats, Mask
from foxhunt_rt.market.clocks import NANOSECONDS


def roll_bars(bars: Bars) -> Mask:
    """Where the data has an adjustment, or the contract changes, which it may do at no gap."""
    is_roll = gaps_of_rolls(bars) != 0
    is_roll[list(contract_changes(bars))] = True
    return np.asarray(is_roll)


def gaps_of_rolls(bars: Bars) -> Floats:
    return bars.adjustment if bars.dividend is None else bars.adjustment + bars.dividend


def contract_changes(bars: Bars) -> dict[int, tuple[str | None, str | None]]:
    """The old contract and the new, by bar."""
    if len(bars.origin.symbols) < 2:
        return {}
    since = [time for time, _ in bars.origin.symbols]
    symbols = [None, *(symbol for _, symbol in bars.origin.symbols)]
    ends = bars.starts.view(np.int64) + bars.bar_seconds * NANOSECONDS

    def held(bar: int) -> str | None:
        return symbols[bisect_left(since, ends[bar])]

    changes = (bar for bar in ends.searchsorted(since[1:], "right").tolist() if 0 < bar < len(bars))
    return {bar: (held(bar - 1), held(bar)) for bar in changes if held(bar - 1) != held(bar)}
