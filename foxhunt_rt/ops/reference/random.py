"""Counter-based random numbers."""

import numpy as np

from foxhunt_rt.ops._philox import philox

_WORD = 0xFFFFFFFF


def draw(job: np.ndarray, purpose: int, step: int, count: int) -> np.ndarray:
    """Four words for each index below `count`, fixed by the job's seed and fold."""
    return philox(int(job["seed"][0]), 0, int(step) & _WORD, purpose, int(job["fold"][0]), count)


def below(words: np.ndarray, limit: int) -> np.ndarray:
    """Integers in [0, limit)."""
    return np.asarray((words * int(limit)) >> 32, np.int64)


def uniform(words: np.ndarray) -> np.ndarray:
    """Reals in (0, 1), each of which float32 holds exactly."""
    return np.asarray(((words >> 9) + 0.5) * 2.0**-23)
