"""Which features give up their slots to a user's signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foxhunt_rt.layout import FEATURE_DIM, MTF_START, OFI_START
from foxhunt_rt.market.features.stream import feature_names
from foxhunt_rt.market.universe import Universe

_FIRST_VALUES = 5  # so few that they all come before the test of any agent that trained on one


@dataclass(frozen=True)
class SignalSlot:
    name: str
    slot: int
    lag: int | None  # in seconds; None for a column of the bars' own table
    origin: float  # is taken off first, so that float32 keeps small changes of a large value


def place_signals(universe: Universe) -> tuple[SignalSlot, ...]:
    """Order flow goes first where it is only estimated, and otherwise the slower time frames."""
    flow, frames = range(OFI_START, MTF_START)[::-1], range(MTF_START, FEATURE_DIM)[::-1]
    slots = (*flow, *frames) if universe.first.order_flow == "estimated" else (*frames, *flow)
    return tuple(
        SignalSlot(name, slots[number], lag, _origin(universe, name))
        for number, (name, lag) in enumerate(universe.signal_lags.items())
    )


def fill_slots(
    values: NDArray[np.float32], signals: Mapping[str, ArrayLike], slots: Sequence[SignalSlot]
) -> None:
    for each in slots:
        values[:, each.slot] = np.subtract(signals[each.name], each.origin)


def input_names(has_book: bool, slots: Sequence[SignalSlot]) -> list[str]:
    taken = {each.slot: each.name for each in slots}
    return [taken.get(slot, name) for slot, name in enumerate(feature_names(has_book))]


def _origin(universe: Universe, name: str) -> float:
    """The middle one of its earliest values."""
    times, values = [], []
    for bars in universe.instruments.values():
        known = np.flatnonzero(~np.isnan(bars.signals[name]))[:_FIRST_VALUES]
        times.append(bars.time[known])
        values.append(bars.signals[name][known])
    earliest = np.concatenate(values)[np.concatenate(times).argsort(kind="stable")[:_FIRST_VALUES]]
    return float(np.median(earliest)) if len(earliest) else 0.0
