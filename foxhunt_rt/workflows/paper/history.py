"""The history that a trader is given, and how it lines up with the bars that a state has taken."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import PRICES, Bars
from foxhunt_rt.market.load_universe import Instruments
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.payouts import is_split
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.clock import as_nanoseconds
from foxhunt_rt.workflows.paper.feed import as_one
from foxhunt_rt.workflows.paper.splits import split_in
from foxhunt_rt.workflows.paper.state import State, Track
from foxhunt_rt.workflows.paper.symbols import name_in

History: TypeAlias = Instruments | Callable[[], Instruments | Universe] | None

_ROUNDING = 1e-6  # of a price, as float32 leaves it
_SAME_SHAPE = 0.05  # of a bar's range, which leaves room for restated prices to be rounded
_CENT = 0.01
_SAME_SPLIT = 0.05  # by which the ratios of prices and of volumes may differ, for dividends


class Revision(NamedTuple):
    """What puts the last bar that was taken in a history's terms: its prices over `split`, plus
    `gap`. There is a `warning` if the two differ."""

    split: float = 1.0
    gap: float = 0.0
    is_roll: bool = False
    warning: str = ""


def load(history: History, read: Callable[..., Universe], **of_times: Any) -> Universe | None:
    """Beside bars that are loaded already, the options `of_times` are the feed's alone."""
    data = history() if callable(history) else history
    if data is None or isinstance(data, Universe):
        return data
    sources = (
        data.values()
        if isinstance(data, Mapping)
        else data
        if isinstance(data, list | tuple)
        else [data]
    )
    return read(data, **{} if all(isinstance(each, Bars) for each in sources) else of_times)


def as_named_in(state: State, history: Universe) -> Universe:
    """A lone instrument may be called after a file, whose name can change from day to day."""
    first, *others = state.tracks
    names = [name_in(state, name) for name in history.names]
    if not (others or history.is_named):
        names = [first]
    if state.tracks.keys().isdisjoint(names) or len({*names}) < len(names):
        raise InputError(
            f"The history is of {listing(history.names, 5)}, and the state trades "
            f"{listing(list(state.tracks), 5)}. Give it the history of those."
        )
    return replace(history, instruments=dict(zip(names, history.instruments.values(), strict=True)))


def rows_before(bars: Bars | Universe, time: datetime) -> int:
    return int(bars.time.view(np.int64).searchsorted(as_nanoseconds(time)[0]))


def rows_up_to(bars: Bars, time: datetime) -> int:
    return rows_before(bars, time + timedelta.resolution)


def row_of(bars: Bars, time: datetime) -> int | None:
    row = rows_before(bars, time)
    return row if as_nanoseconds(time)[0] in bars.time[row : row + 1].view(np.int64) else None


def revision(name: str, track: Track, bars: Bars) -> Revision:
    """Vendors restate all earlier prices at a split, a dividend or a roll: no gain or loss."""
    if not (last := track.bar) or (row := row_of(bars, last.time)) is None:
        return Revision()
    taken = as_one([last], bars.bar_seconds)
    then, now = (np.array([getattr(x, key)[0] for key in PRICES]) for x in (taken, bars[row:]))
    rounding, gap = _ROUNDING * np.abs(now).max(), float(now[-1] - then[-1])
    if abs(gap) <= rounding:
        return Revision()
    fall = float(then[-1] / now[-1]) if min(now[-1], then[-1]) > 0 else 1.0
    fact = (
        f"The history closes {name}'s bar of {last.time.isoformat()} at {now[-1]:.8g}, and it was "
        f"taken at {then[-1]:.8g}."
    )
    if is_split(fall) and np.abs(now - now.round(2)).max() <= rounding:
        rounding += _CENT
    by_amount, by_ratio = np.abs(now - then - gap).max(), np.abs(now - then / fall).max()
    misfit = min(by_amount, by_ratio)
    if abs(now[0] - then[0]) <= rounding or misfit > _SAME_SHAPE * np.ptp(now) + rounding:
        if is_split(fall):
            raise InputError(f"{fact} It looks like another instrument. Give this state's history.")
        return Revision(
            warning=f"{fact} If it had not closed yet, the agent decided on an unfinished bar. "
            "Give only bars that have closed, and from one source."
        )

    is_roll = bool(track.contract or by_amount < by_ratio - rounding)
    rise = float(bars.volume[row] / taken.volume[0]) if taken.volume[0] else 1.0
    split = 1.0 if is_roll else _split_shown(fall, rise, rounding / 2 / abs(now[-1] or 1))
    if split != 1:
        warning = (
            f"{fact} The whole bar has moved by one ratio, which was taken for a split of each "
            f"share into {split:.6g}, and counts as no gain or loss. Check it with your broker."
        )
    else:
        warning = (
            f"{fact} The whole bar has moved, as when a dividend or a roll is taken out of earlier "
            "prices, so that counts as no gain or loss, and quantities stay as they were. If it "
            "was a split, trade to the order's position, and not by its quantity."
        )
    return Revision(split, float(now[-1] - then[-1] / split), is_roll, warning)


def _split_shown(fall: float, rise: float, rounding: float) -> float:
    """A dividend beside a split blurs the prices' `fall`, but not the volume's `rise`."""
    split = split_in(fall, rounding)
    return split_in(rise) if split == 1 and abs(rise / fall - 1) < _SAME_SPLIT else split
