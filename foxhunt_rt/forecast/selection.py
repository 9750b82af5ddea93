"""Which features, alone or in pairs, foretell the next bar's return beyond what luck would."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import iadd
from statistics import NormalDist

import numpy as np

from foxhunt_rt.forecast.regression import blocks_of, crowding, regressors, unit_rewards
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Window

# A term is the product of two regressors. The last is 1, so single features are terms too.
_TERMS = (FEATURE_DIM + 1) * (FEATURE_DIM + 2) // 2
_FALSE_ALARMS = 0.05  # the chance that noise passes off any term at all, by Bonferroni's bound
_CRITICAL_SCORE = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / _TERMS)
_MOST_TERMS = 16


def selected_features(
    features: Features, scaler: Scaler, window: Window, threads: int = 1
) -> list[int]:
    """The slots in the terms that forward selection takes. It reads no bar outside the window.

    A term's score is its sum of products with what the terms before it leave unexplained, over the
    spread that such a sum has when returns cannot be foretold. Returns of one bar do not overlap,
    so their products are then uncorrelated, however slow the term and uneven the volatility. Those
    of different instruments at one time are not, so the spread allows for their crowding.
    `threads` changes no bit.
    """
    blocks = [
        (rows, rewards[rows.start - span.rows.start :][: len(rows)])
        for span in window.spans
        for rewards in [unit_rewards(span, features.sigma)]
        for rows in blocks_of(span.rows[:-1])
    ]

    def term_sums(weigh: Callable[[Floats, Floats], Floats], power: int = 1) -> Floats:
        """At [i, j], the sum over the bars of (term (i, j) times `weigh`) to that power."""

        def of_block(rows: range, rewards: Floats) -> Floats:
            x = regressors(features, scaler, rows)
            weights = weigh(x, rewards) ** power
            x **= power
            return np.asarray((x.T * weights) @ x)

        with ThreadPoolExecutor(threads, "foxhunt_rt-fit") as pool:
            parts = pool.map(lambda block: of_block(*block), blocks)
            return reduce(iadd, parts, np.zeros((FEATURE_DIM + 1, FEATURE_DIM + 1)))

    with_reward = unexplained = term_sums(lambda _, reward: reward)
    variance = term_sums(lambda _, reward: reward, power=2) * crowding(window, features.sigma)
    spread = np.where(variance > 0, np.sqrt(variance), np.inf)
    firsts: list[int] = []
    seconds: list[int] = []
    with_terms: list[Floats] = []

    for _ in range(_MOST_TERMS):
        scores = np.abs(unexplained) / spread
        if scores.max() < _CRITICAL_SCORE:
            break
        first, second = divmod(int(scores.argmax()), len(scores))
        firsts.append(first)
        seconds.append(second)
        with_terms.append(term_sums(lambda x, _: x[:, firsts[-1]] * x[:, seconds[-1]]))
        gram = np.array(with_terms)[:, firsts, seconds]
        slopes, *_ = np.linalg.lstsq(gram, with_reward[firsts, seconds], rcond=None)
        unexplained = with_reward - np.tensordot(slopes, with_terms, 1)
    return sorted({*firsts, *seconds} - {FEATURE_DIM})
