"""The two sides of a regression of returns on the agent's features."""

from collections.abc import Iterator

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Span, Window, joined

_BLOCK_ROWS = 4096


def blocks_of(rows: range) -> Iterator[range]:
    """Few enough at a time for their regressors to stay in the cache."""
    return (rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS))


def regressors(features: Features, scaler: Scaler, rows: range) -> Floats:
    """The features as a state holds them, and then a 1."""
    values = scaler.apply(features.values[rows.start : rows.stop])
    return np.column_stack([values, np.ones(len(rows))])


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
