"""The probability of backtest overfitting, of Bailey, Borwein, Lopez de Prado and Zhu (2015)."""

from itertools import combinations

import numpy as np

from foxhunt_rt.evaluation.intervals import block_of_each
from foxhunt_rt.market.bars import Floats

_BLOCKS = 16
_SPLITS_AT_ONCE = 512  # which bounds the memory


def overfit_probability(returns: Floats) -> float | None:
    """How often the best trial on half of the blocks is below the median on the other half.

    `returns` is (trials, stretches). Every choice of half is taken, and the median counts half.
    """
    stretches = returns.shape[1]
    if stretches < 2 * _BLOCKS or (returns == returns[0]).all():
        return None
    blocks = np.eye(_BLOCKS)[block_of_each(stretches, _BLOCKS)].T
    moments = blocks @ returns.T, blocks @ np.square(returns.T), blocks.sum(axis=1, keepdims=True)

    def ratios(halves: Floats) -> Floats:
        # Rounded, so that trials that traded alike tie in whatever order BLAS adds them up.
        return sharpe_of_sums(*(halves @ moment for moment in moments)).round(9)

    splits = np.eye(_BLOCKS)[list(combinations(range(_BLOCKS), _BLOCKS // 2))].sum(axis=1)
    standings = []
    for halves in np.array_split(splits, len(splits) // _SPLITS_AT_ONCE):
        best, others = ratios(halves).argmax(axis=1, keepdims=True), ratios(1 - halves)
        standings.append(np.sign(np.take_along_axis(others, best, 1) - others).sum(axis=1))
    return float(1 - np.sign(np.concatenate(standings)).mean()) / 2


def sharpe_of_sums(total: Floats | float, squares: Floats | float, count: Floats | int) -> Floats:
    """The mean over the standard deviation, or 0 for returns that do not vary."""
    mean = total / count
    variance = (squares - mean * total) / (count - 1)
    return np.asarray(mean / np.sqrt(np.where(variance > 0, variance, np.inf)))
