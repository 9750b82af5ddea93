"""The shift and scale that standardise each feature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_BLOCK_ROWS = 4096

# Features are of order one. Less spread than this is rounding, which must not be magnified.
_SMALLEST_SPREAD = 1e-6


@dataclass(frozen=True, eq=False)
class Scaler:
    """A scaled feature is `(value - mean) / scale`."""

    mean: NDArray[np.float32]
    scale: NDArray[np.float32]

    @classmethod
    def fit(cls, values: NDArray[np.float32]) -> Scaler:
        """Each column's mean and standard deviation. A constant column gets a scale of 1."""
        if len(values) == 0:
            raise ValueError("a scaler needs at least one row to fit")
        mean = values.mean(axis=0, dtype=np.float64)
        squares = np.zeros_like(mean)
        for start in range(0, len(values), _BLOCK_ROWS):
            squares += np.square(values[start : start + _BLOCK_ROWS] - mean).sum(axis=0)
        spread = np.sqrt(squares / len(values))
        scale = np.where(spread > _SMALLEST_SPREAD, spread, 1.0)
        return cls(mean.astype(np.float32), scale.astype(np.float32))
