"""Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011)."""

import numpy as np

_MULTIPLIERS = (np.uint64(0xD2511F53), np.uint64(0xCD9E8D57))
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 0xFFFFFFFF


def philox(key: int, counter: tuple[np.ndarray | int, ...]) -> tuple[np.ndarray, ...]:
    """Four 32-bit words, held in uint64, for each counter of four such words."""
    a, b, c, d = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in counter))
    low, high = key & _WORD, key >> 32
    for _ in range(10):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = (
            (second >> 32) ^ b ^ low,
            second & _WORD,
            (first >> 32) ^ d ^ high,
            first & _WORD,
        )
        low, high = (low + _KEY_STEPS[0]) & _WORD, (high + _KEY_STEPS[1]) & _WORD
    return a, b, c, d


def draw(job: np.ndarray, purpose: int, step: int, count: int) -> tuple[np.ndarray, ...]:
    """Four words for each index below `count`, fixed by the job's seed and fold."""
    counter = (np.arange(count), int(step) & _WORD, purpose, int(job["fold"][0]))
    return philox(int(job["seed"][0]), counter)


def below(words: np.ndarray, limit: int) -> np.ndarray:
    """Integers in [0, limit)."""
    return np.asarray((words * int(limit)) >> 32, np.int64)


def uniform(words: np.ndarray) -> np.ndarray:
    """Reals in (0, 1), each of which float32 holds exactly."""
    return np.asarray(((words >> 9) + 0.5) * 2.0**-23)
