"""The two sides of a regression of returns on the agent's features."""

from collections.abc import Iterator

import numpy as np

from foxhunt_rt.layout import FEATURE_LIMIT
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler

_BLOCK_ROWS = 16_384


def regressors(features: Features, scaler: Scaler, window: range) -> Iterator[tuple[slice, Floats]]:
    """The features as a state holds them and then a 1, in blocks, with their rows of `window`."""
    for start in range(0, len(window), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        values = features.values[window.start : window.stop][rows]
        scaled = ((values - scaler.mean) / scaler.scale).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        yield rows, np.column_stack([scaled, np.ones(len(values))])


def unit_rewards(bars: Bars, sigma: Floats, window: range, to: Floats | None = None) -> Floats:
    """What a unit earns, in sigmas, from each close to the next bar's close, or its `to`."""
    these, nexts = slice(window.start, window.stop - 1), slice(window.start + 1, window.stop)
    moves = (bars.close if to is None else to)[nexts] - bars.close[these] - bars.adjustment[nexts]
    return moves / bars.close[these] / sigma[these]
