"""Slots 72..104: the same market in slower bars, each seen only once the clock has ended it."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.family import Family
from foxhunt_rt.market.features.rolling import Rolling, Spans
from foxhunt_rt.market.features.unitless import UnitlessBars, contrast, share

# In bars. Five minutes become 15 minutes and 1, 4 and 12 hours, from midnight UTC or the open.
_MULTIPLES = (3, 12, 48, 144)
_PARTS = ("return", "previous_return", "turn", "location", "range", "volatility", "volume", "flow")
_FAST, _SLOW = 4, 16  # spans, in slow bars


def _slow_features(multiple: int, bars: UnitlessBars, rolling: Rolling, spans: Spans) -> Floats:
    # The bars of the unfinished slow bar are kept, so that it is always summed in one piece.
    period = bars.tick // multiple
    signed_volume = bars.flow * bars.volume
    fresh = np.array(
        [
            period,
            bars.shock,
            bars.high,
            bars.low,
            bars.close,
            bars.sigma,
            bars.volume,
            signed_volume,
        ]
    )
    waiting = rolling.recall("waiting", fresh[:, :0])
    rows = np.concatenate((waiting, fresh), axis=1)
    held = waiting.shape[1]

    # A slow bar ends with its last bar or, if that one is missing, as soon as a later bar shows it.
    on_time = np.concatenate((np.zeros(held, np.bool_), bars.tick % multiple == multiple - 1))
    left_behind = np.append(rows[0, 1:] != rows[0, :-1], False)
    (lasts,) = np.nonzero(on_time | left_behind)
    known_at = lasts + ~on_time[lasts] - held

    finished = lasts[-1] + 1 if len(lasts) else 0
    rolling.keep("waiting", rows[:, finished:])
    features = np.empty((len(_PARTS), 0))
    if finished:
        features = _describe(rows[1:, :finished], lasts, multiple, rolling)
    counts = np.searchsorted(known_at, np.arange(len(period)), side="right")
    return rolling.hold("features", features, counts)


def _describe(rows: Floats, lasts: NDArray[np.intp], multiple: int, rolling: Rolling) -> Floats:
    """A column of `_PARTS` for each slow bar, given the index of its last bar."""
    shock, high, low, close, sigma, volume, signed_volume = rows
    firsts = np.concatenate(([0], lasts[:-1] + 1))

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts)

    def against_recent(key: str, values: Floats) -> Floats:
        (recent,) = rolling.mean(key, values, (_SLOW,))
        return contrast(values, recent)

    returns = total(shock) / math.sqrt(multiple)
    fast, slow = rolling.drift("returns", returns, (_FAST, _SLOW))
    above = np.maximum.reduceat(high, firsts) - close[lasts]
    below = close[lasts] - np.minimum.reduceat(low, firsts)
    traded = total(volume)
    return np.array(
        [
            returns,
            rolling.previous("previous", returns),
            fast - slow,
            (below - above) / (below + above + sigma[lasts]),
            against_recent("range", above + below),
            against_recent("volatility", np.sqrt(total((shock * sigma) ** 2))),
            against_recent("volume", traded),
            share(total(signed_volume), traded),
        ]
    )


FAMILIES = tuple(
    Family(
        f"x{multiple}", partial(_slow_features, multiple), parts=_PARTS, lifetime=_FAST * multiple
    )
    for multiple in _MULTIPLES
)
