"""Runs the feature tables over bars, a chunk at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import book, market, order_flow, time_frames
from foxhunt_rt.market.features.family import Family
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.unitless import returns_and_sigma, without_units

WARMUP_BARS = 288  # by then sigma has settled and the slowest time frame has ended two bars

# It keeps the float64 intermediates small, however many bars there are. With a power of two, a
# bar's features would all compete for one set of the cache as they are transposed.
_CHUNK_BARS = 16_000


def _families(has_book: bool) -> tuple[Family, ...]:
    top = book.QUOTED if has_book else book.ESTIMATED
    return (*market.FAMILIES, *order_flow.FAMILIES, *top, *time_frames.FAMILIES)


def feature_names(has_book: bool) -> tuple[str, ...]:
    return tuple(slot for family in _families(has_book) for slot in family.slots)


def feature_lifetimes(has_book: bool) -> tuple[float, ...]:
    return tuple(bars for family in _families(has_book) for bars in family.lifetimes)


@dataclass(frozen=True, eq=False)
class Features:
    """What is known at each bar's close."""

    values: NDArray[np.float32]  # (bars, 104), unscaled; NaN only for a signal that is not known
    sigma: Floats  # the trailing volatility of one bar's return, above zero

    @classmethod
    def empty(cls, bars: int) -> "Features":
        return cls(np.empty((bars, FEATURE_DIM), np.float32), np.empty(bars))


class FeatureStream:
    """Features for bars as they arrive. Any division into calls gives the same bits.

    Pass another stream's `state` to carry on where it stopped.
    """

    def __init__(self, state: Mapping[str, Floats] | None = None) -> None:
        self._arrays = dict(state or {})

    @property
    def state(self) -> dict[str, Floats]:
        """A snapshot of all that the stream remembers: small, contiguous float64 arrays."""
        return dict(self._arrays)

    def push(self, bars: Bars, into: Features | None = None) -> Features:
        """The features of `bars`, which must follow those already pushed and be the same size."""
        rolling = Rolling(self._arrays)
        into = into or Features.empty(len(bars))
        for start in range(0, len(bars), _CHUNK_BARS):
            chunk = slice(start, start + _CHUNK_BARS)
            unitless = without_units(bars[chunk], rolling.within("tape"))  # paper states' name
            rows = [
                family.formula(unitless, rolling.within(family.name), family.spans)
                for family in _families(bars.has_book)
            ]
            # Adding zero turns -0.0 into 0.0, whose sign can depend on the order of a maximum.
            np.add(np.concatenate(rows, dtype=np.float32).T, 0.0, out=into.values[chunk])
            into.sigma[chunk] = unitless.sigma
        return into


def compute_features(bars: Bars) -> Features:
    """The features of a whole history."""
    return FeatureStream().push(bars)


def compute_sigma(bars: Bars) -> Floats:
    """Their `sigma` alone, in a small part of the time."""
    rolling, sigma = Rolling({}), np.empty(len(bars))
    for start in range(0, len(bars), _CHUNK_BARS):
        chunk = slice(start, start + _CHUNK_BARS)
        _, sigma[chunk] = returns_and_sigma(bars[chunk], rolling)
    return sigma
