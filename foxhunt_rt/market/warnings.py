"""What is legal in a series of bars, but more often a fault in the data than the market's doing."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Bars, Floats, Mask, divide
from foxhunt_rt.market.dating import about_dates
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.payouts import with_payouts

_HOUR, _DAY = 3600, 86_400
_LONGEST_CLOSURE = 7 * _DAY

# A jump must be both large and unusual. The first three are logarithms of price ratios.
_SPLIT = 0.2  # just under a five-for-four split
_SPIKE = 0.4  # for a high or a low, which stray further than a close does
_ROLL = 0.005  # between bars that the market hardly paused between
_UNUSUAL = 15  # times the usual move of that price

_LONG_RUN = 50  # steps
_SHORTEST_HALT = 3  # bars
_MOST_FILLER = 0.1  # of the bars; weekends are over a quarter


def holes(time: NDArray[np.datetime64], bar_seconds: int) -> NDArray[np.bool_]:
    """Which steps between bars are too long for a weekend or a holiday."""
    return _steps(time) > max(_LONGEST_CLOSURE, 2 * bar_seconds)


def data_warnings(bars: Bars) -> Iterator[str]:
    """A warning for each kind that the bars have."""
    if not bars.volume.any():
        yield (
            "Every volume is zero, or there is no volume column, so the volume features carry no "
            "information."
        )
    if len(bars) < 2:
        return

    def count(steps: NDArray[np.bool_]) -> str:
        return f"{steps.sum():,}, first at {utc(bars.time.view(np.int64)[steps.argmax() + 1])}"

    yield from about_dates(bars)
    filler = stands_still(bars[1:], bars.close[:-1]) & bars.volume.any()
    halted = _halts(filler) if filler.mean() <= _MOST_FILLER else np.zeros_like(filler)
    if halted.any():
        yield (
            f"Bars in a likely halt, with no volume and an unchanged price: {count(halted)}. No "
            "order is filled in them, unless halts=false, as it is for an agent that was stored "
            "without that setting."
        )
    if (sunk := bars.low <= 0).any():
        yield (
            f"Bars with a price of zero or below: {sunk.sum():,}, first at "
            f"{utc(bars.time.view(np.int64)[sunk.argmax()])}. They are traded as they are. Returns "
            "and Sharpe ratios mean little near zero, so judge by the money."
        )
    if (jumps := _jumps(with_payouts(bars)) & ~np.append(False, halted[:-1])).any():
        yield (
            "One-bar price jumps that look like an unadjusted split, an unmarked futures roll or a "
            f"bad tick: {count(jumps)}. They count as profit or loss. Unless they are real, use "
            "split-adjusted prices, give each roll an adjustment, or correct the row."
        )
    if (resumed := holes(bars.time, bars.bar_seconds)).any():
        yield (
            f"Bars that follow a hole of more than a week in the history: {count(resumed)}. A "
            "position is held across a hole as if it were one bar. Check for missing files."
        )
    if (slower := _slower_runs(bars)).any():
        yield (
            f"Bars that come in long runs at a longer step than {bars.bar_seconds} seconds: "
            f"{count(slower)}. The data may mix bar sizes: load one size at a time."
        )
    if filler.mean() > _MOST_FILLER:
        yield (
            f"Bars with no volume that only repeat the last close: {count(filler)}. They count as "
            "halts, but dull the features. If the market was closed then, delete them or export "
            "without flats."
        )


def stands_still(bars: Bars, before: Floats) -> Mask:
    """Whether each bar has no volume, and only repeats the close before it."""
    return np.asarray((bars.volume == 0) & (bars.high == before) & (bars.low == before))


def _halts(filler: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Runs of filler too long to be a quiet minute or two."""
    runs = np.flatnonzero(np.diff(filler, prepend=False, append=False)).reshape(-1, 2)
    halted = np.zeros_like(filler)
    for start, stop in runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_HALT]:
        halted[start:stop] = True
    return halted


def _steps(time: NDArray[np.datetime64]) -> Floats:
    return np.asarray(np.rint(np.diff(time) / np.timedelta64(1, "s")))


def _jumps(bars: Bars) -> NDArray[np.bool_]:
    """Not those to or from a price of zero or below, which has a warning of its own."""
    before = bars.close[:-1] + bars.adjustment[1:]
    is_positive = (before > 0) & (bars.low[1:] > 0)
    gap, high, low, move = (
        np.abs(np.log(divide(price[1:], before * is_positive, 1.0)))
        for price in (bars.open, bars.high, bars.low, bars.close)
    )

    def beyond(sizes: Floats, least: float) -> NDArray[np.bool_]:
        return sizes > max(least, _UNUSUAL * float(np.median(sizes)))

    # A roll is no larger than a night's news, so it shows only where no night passed.
    unbroken = _steps(bars.time) <= min(bars.bar_seconds + _HOUR, _DAY / 2)
    rolls = unbroken & (gap > max(_ROLL, _UNUSUAL * float(move.mean())))
    spikes = beyond(np.maximum(high, low), _SPIKE)
    return np.asarray(beyond(gap, _SPLIT) | beyond(move, _SPLIT) | spikes | rolls)


def _slower_runs(bars: Bars) -> NDArray[np.bool_]:
    """Long runs of long steps, most of them equal. A thin market's steps vary."""
    steps = _steps(bars.time)
    long = np.concatenate(([False], steps > 1.5 * bars.bar_seconds, [False]))
    runs = np.flatnonzero(np.diff(long)).reshape(-1, 2)
    found = np.zeros(len(steps), np.bool_)
    for start, stop in runs[runs[:, 1] - runs[:, 0] >= _LONG_RUN]:
        run = steps[start:stop]
        found[start:stop] = np.mean(run == np.median(run)) > 0.5
    return found
