"""The deflated Sharpe ratio of Bailey and Lopez de Prado (2014). Ratios here are of one day."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foxhunt_rt.market.bars import Floats

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Track:
    """What the formula needs of a series of daily returns."""

    sharpe: float
    days: int
    skew: float
    kurtosis: float  # 3 for a normal distribution

    @classmethod
    def of(cls, daily: Floats) -> "Track | None":
        if daily.min() == daily.max():
            return None
        scores = (daily - daily.mean()) / daily.std()
        sharpe = float(daily.mean() / daily.std(ddof=1))
        return cls(sharpe, len(daily), float(np.mean(scores**3)), float(np.mean(scores**4)))


def deflated_sharpe(track: Track, trials: int, variance: float) -> float:
    """The confidence that the true ratio beats the best of that many trials with no skill.

    `variance` is that of the ratio across the trials.
    """
    luck = 0.0
    if trials > 1:
        luck = math.sqrt(variance) * (
            (1 - np.euler_gamma) * _NORMAL.inv_cdf(1 - 1 / trials)
            + np.euler_gamma * _NORMAL.inv_cdf(1 - 1 / (trials * math.e))
        )
    noise = 1 - track.skew * track.sharpe + (track.kurtosis - 1) / 4 * track.sharpe**2
    error = math.sqrt(max(noise, np.finfo(float).eps) / (track.days - 1))
    return _NORMAL.cdf((track.sharpe - luck) / error)
