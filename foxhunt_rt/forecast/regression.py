"""The two sides of a regression of returns on the agent's features."""

from collections.abc import Iterator

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Span, Window, joined

_BLOCK_ROWS = 16_384


def regressors(features: Features, scaler: Scaler, rows: range) -> Iterator[tuple[slice, Floats]]:
    """The features as a state holds them and then a 1, in blocks, with their places in `rows`."""
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        values = features.values[rows.start : rows.stop][block]
        yield block, np.column_stack([scaler.apply(values), np.ones(len(values))])


def unit_rewards(span: Span, sigma: Floats, to: str = "close") -> Floats:
    """What a unit earns, in sigmas, from each close but the last `to` a price of the next bar."""
    bars = span.bars
    moves = getattr(bars, to)[1:] - bars.close[:-1] - bars.adjustment[1:]
    return np.asarray(moves / bars.price_size[:-1] / span.take(sigma)[:-1])


def crowding(window: Window, sigma: Floats) -> float:
    """How many of its bars are worth one independent bar, since instruments move together."""
    rewards = joined(np.append(0.0, unit_rewards(span, sigma)) for span in window.spans)
    apart = window.sums(rewards**2)
    together = float((window.sums(rewards) ** 2 - apart).sum())
    return 1 + together / float(apart.sum()) if together > 0 else 1.0
