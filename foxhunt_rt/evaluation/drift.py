"""Whether an agent's inputs have lately been unlike those that it was trained on.

Inputs are scaled, so in training each had a mean of 0 and a spread of 1. Bars are not independent,
and a slow input's recent mean may be as far from 0 as one value of it. So each is allowed as much
as its slowness explains: a feature's is known, and a signal's steps from bar to bar show its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.formatting import counted, in_prose
from foxhunt_rt.layout import FEATURE_DIM, FEATURE_LIMIT
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.stream import feature_lifetimes, feature_names

SPAN = 128  # bars, of the exponential means
FEWEST_BARS = 30

# `benchmarks/drift.py` measures how often these warn, with and without a shift.
_ERRORS = 4.0  # standard errors that a mean may stray
_REGIMES = 0.15  # the least share of an input's variance that is put down to slow regimes
_SLOWEST = 1024  # the lifetime of those, in bars, and the longest that a signal is given
_SHORT_TRAINING = 2.5  # how much a training of few lifetimes understates an input's variance
_PINNED = 0.95 * FEATURE_LIMIT  # a signal that stays there tells the agent nothing more
_WIDEST = 3.0  # spread, as a multiple of training's
_NAMED = 6

_DECAY = (SPAN - 1) / (SPAN + 1)
_NO_COUNTS = np.zeros(3)  # the bars, their decayed number, and the seconds that they took
# The last values, and the decayed sums of the values, their squares and their squared steps.
_NO_INPUTS = np.zeros((4, FEATURE_DIM))


@dataclass(frozen=True)
class Shift:
    name: str
    mean: float  # in training's standard deviations
    allowed: float
    spread: float  # over training's

    @property
    def excess(self) -> float:
        return max(abs(self.mean) / self.allowed, self.spread / _WIDEST)

    def __str__(self) -> str:
        if abs(self.mean) > self.allowed:
            return f"{self.name} ({self.mean:+.1f} standard deviations)"
        return f"{self.name} ({self.spread:.1f} times as spread out)"


def remember(memory: Rolling, scaled: np.ndarray, seconds: float) -> None:
    """One more bar of an instrument, that many seconds after the last."""
    bars, weight, elapsed = memory.recall("counts", _NO_COUNTS)
    last, *sums = memory.recall("inputs", _NO_INPUTS)
    news = np.array([scaled, scaled**2, (scaled - last) ** 2 * (bars > 0)])
    memory.keep("inputs", np.vstack([scaled, _DECAY * np.array(sums) + news]))
    memory.keep("counts", np.array([bars + 1, _DECAY * weight + 1, elapsed + seconds]))


def shifts(
    memories: Sequence[Rolling], names: Sequence[str], trained_seconds: float
) -> list[Shift] | None:
    """The inputs that have drifted, furthest first; or None with too few bars, now or in training.

    Instruments move together, so their mean is allowed as much as one of them.
    """
    counts = [each.recall("counts", _NO_COUNTS) for each in memories]
    known = [at for at, (bars, _, _) in enumerate(counts) if bars >= FEWEST_BARS]
    if not known:
        return None
    bars, weight, elapsed = np.mean([counts[at] for at in known], axis=0)
    sums = np.mean([memories[at].recall("inputs", _NO_INPUTS) for at in known], axis=0)
    _, mean, square, step = sums / weight
    spread = np.sqrt((square - mean**2).clip(0))

    lifetimes = _lifetimes(names)
    is_signal = np.isnan(lifetimes)
    lifetimes[is_signal] = 4 / step[is_signal].clip(4 / _SLOWEST)  # if it forgets at a steady rate
    trained = trained_seconds * bars / elapsed  # in bars, since a market may be shut at times
    # What its steps leave unexplained of its variance changes slowly, and is not averaged out.
    slow = (1 - step * (lifetimes.clip(max=_SLOWEST) + 1) / 4).clip(_REGIMES, 1)
    variance = np.minimum(lifetimes / min(bars, SPAN) + slow, 1)
    variance += _SHORT_TRAINING * (lifetimes + slow * _SLOWEST) / trained
    allowed = np.minimum(_ERRORS * np.sqrt(variance), np.where(is_signal, _PINNED, np.inf))
    every = map(Shift, names, mean.tolist(), allowed.tolist(), spread.tolist())
    if not (judged := [each for each in every if each.allowed < FEATURE_LIMIT]):
        return None
    return sorted((each for each in judged if each.excess > 1), key=lambda each: -each.excess)


def _lifetimes(names: Sequence[str]) -> Floats:
    """NaN for a signal."""
    known = {
        feature: lifetime
        for book in (False, True)
        for feature, lifetime in zip(
            enumerate(feature_names(book)), feature_lifetimes(book), strict=True
        )
    }
    return np.array([known.get(each, np.nan) for each in enumerate(names)])


def about(drifted: Sequence[Shift] | None) -> Iterator[str]:
    if drifted:
        rest = [counted(len(drifted) - _NAMED, "other")] if drifted[_NAMED:] else []
        yield (
            "Inputs have drifted from what the agent was trained on: "
            f"{in_prose([*map(str, drifted[:_NAMED]), *rest])}. Its tests say little of such a "
            "market. Check the data's source and units, and if they are right, retrain."
        )
