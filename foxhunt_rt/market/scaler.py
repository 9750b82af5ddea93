"""The shift and scale that standardise each feature."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.layout import FEATURE_LIMIT

_BLOCK_ROWS = 2048

# Features are of order one. Less spread than this is rounding, which must not be magnified.
_SMALLEST_SPREAD = 1e-6
_QUARTILES_APART = 1.349  # in the standard deviations of a normal distribution
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True, eq=False)
class Scaler:
    """A scaled feature is `(value - mean) / scale`."""

    mean: NDArray[np.float32]
    scale: NDArray[np.float32]

    @classmethod
    def fit(cls, *parts: NDArray[np.float32], signals: Collection[int] = ()) -> Scaler:
        """Each column's mean and standard deviation. A constant column gets a scale of 1.

        The columns of `signals` can have any size, gaps and wild values, and are fitted apart.
        """
        if not (rows := sum(map(len, parts))):
            raise ValueError("a scaler needs at least one row to fit")
        mean = np.sum([values.sum(axis=0, dtype=np.float64) for values in parts], axis=0) / rows
        squares = np.zeros_like(mean)
        for values in parts:
            for start in range(0, len(values), _BLOCK_ROWS):
                apart = values[start : start + _BLOCK_ROWS] - mean
                squares += np.einsum("ij,ij->j", apart, apart)
        spread = np.sqrt(squares / rows)
        scale = np.where(spread > _SMALLEST_SPREAD, spread, 1.0)
        for slot in signals:
            column = np.concatenate([values[:, slot] for values in parts], dtype=np.float64)
            mean[slot], scale[slot] = _middle_and_spread(column[~np.isnan(column)])
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    def apply(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """As a state holds them: clipped, and zero where they are not known."""
        scaled = (values - self.mean) / self.scale
        scaled[np.isnan(scaled)] = 0
        return scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=scaled)


def _middle_and_spread(values: NDArray[np.float64]) -> tuple[float, float]:
    """A signal that never moved taught nothing. An endless scale keeps it at zero ever after."""
    if not len(values):
        return 0.0, float(_FLOAT32.max)
    low, middle, high = np.quantile(values, (0.25, 0.5, 0.75))
    spread = (high - low) / _QUARTILES_APART or (values - middle).std()  # rare events have no range
    return middle, spread if spread > _FLOAT32.tiny else float(_FLOAT32.max)
