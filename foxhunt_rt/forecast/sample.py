"""The bars that a forecast is fitted on or judged by, in order of time, with what followed each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Self, TypedDict

import numpy as np

from foxhunt_rt.forecast._runs import run_sums
from foxhunt_rt.market.bars import Floats, Indices
from foxhunt_rt.market.universe import Span, Window, joined

# In sigmas, against bad ticks. A tighter limit would cut off crashes and keep the drift that pays
# for them, which would pass for a premium.
_WILDEST = 100
_Z = NormalDist().inv_cdf(0.975)


class Skill(TypedDict):
    """The correlation of a forecast with what followed, taken about zero."""

    correlation: float
    interval: list[float]  # at 95%


@dataclass(frozen=True, eq=False)
class Sample:
    """Instruments that move together are less evidence than as many that do not.

    So every pair is taken to be equally correlated, and `returns` are weighted as generalised
    least squares has it: each gives up a share of the sum of all the returns of its time.
    """

    rows: Indices
    instruments: Indices
    steps: Indices
    shares: Floats
    raw: Floats  # the return that an order at this close holds first, open to open, in sigmas
    returns: Floats

    @classmethod
    def of(cls, window: Window, sigma: Floats) -> Self:
        raw = joined(_next_returns(span, sigma) for span in window.spans)
        count, total, squares = window.sums(np.ones(len(raw))), window.sums(raw), float(raw @ raw)
        pairs, together = float(count @ (count - 1)), float(total @ total) - squares
        correlation = (
            min(together / pairs / (squares / len(raw)), 0.9) if pairs * together > 0 else 0
        )
        shares = (correlation / (1 + (count - 1) * correlation))[window.steps]
        columns: tuple[np.ndarray, ...] = (
            joined(np.arange(span.rows.start, span.rows.stop) for span in window.spans),
            joined(np.full(len(span.rows), span.instrument) for span in window.spans),
            *(window.steps, shares, raw, raw - shares * total[window.steps]),
        )
        return cls(*(column[window.by_time] for column in columns))

    def __len__(self) -> int:
        return len(self.rows)

    def cut(self, parts: int) -> Iterator[Self]:
        """Into about equal numbers of bars, and never within a time. Some may be empty."""
        evenly = np.arange(parts) * len(self) // parts
        edges = self.steps.searchsorted(self.steps[evenly]) if len(self) else evenly
        for start, stop in pairwise([*edges, len(self)]):
            yield type(self)(*(column[start:stop] for column in vars(self).values()))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of floats, over the instruments, at each time."""
        if np.diff(self.steps).all():
            return values
        sums = run_sums(np.ascontiguousarray(values).reshape(len(self), -1), self.steps)
        return sums.reshape(len(sums), *values.shape[1:])

    def gram(self, values: np.ndarray) -> np.ndarray:
        """The columns' sums of products, under the same weighting as `returns`."""
        gram: np.ndarray = values.T @ values
        if self.shares.any():
            roots = np.sqrt(self.sums(self.shares) / self.sums(np.ones(len(self))))
            shared = self.sums(values) * roots.astype(values.dtype)[:, None]
            gram -= shared.T @ shared
        return gram

    def skill(self, forecast: Floats, *, cross_fitted: bool = False) -> Skill | None:
        """Returns of one bar do not overlap, so each time's product is new evidence.

        But two cross-fitted bars each help forecast the other, which can double the variance.
        """
        products = self.sums(forecast * self.returns)
        scale = math.sqrt(max(self.gram(forecast[:, None]).item() * (self.raw @ self.returns), 0))
        if not scale:
            return None
        correlation = products.sum() / scale
        reach = _Z * math.sqrt((1 + cross_fitted) * (products @ products)) / scale
        return {
            "correlation": float(correlation),
            "interval": [float(correlation - reach), float(correlation + reach)],
        }


def _next_returns(span: Span, sigma: Floats) -> Floats:
    """Zero where that would need a bar beyond the span.

    Those across a night or a weekend are scaled to the size of the rest, or they would drown them.
    """
    bars, returns = span.bars, np.zeros(len(span.rows))
    moves = bars.open[2:] - bars.open[1:-1] - bars.adjustment[2:]
    paused = np.diff(bars.time[1:]) > np.timedelta64(2 * bars.bar_seconds, "s")
    if (is_last := bars.conditions.get("is_last")) is not None:  # and no night is held
        moves = np.where(is_last[1:-1], (bars.close - bars.open)[1:-1], moves)
        moves[bars.conditions["is_shut"][1:-1]] = 0
        paused &= ~is_last[1:-1]
    known = (moves / bars.price_size[:-2] / span.take(sigma)[:-2]).clip(-_WILDEST, _WILDEST)
    known[paused] /= max(root_mean_square(known[paused]), 1)
    returns[:-2] = known
    return returns


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float)))) if len(values) else 0.0
