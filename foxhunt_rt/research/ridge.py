"""The linear baseline: ridge regression on the agent's features, with the agent's windows."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from foxhunt_rt.agent.market import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM, FEATURE_LIMIT
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.reference.simulator import unit_cost
from foxhunt_rt.research.folds import Fold

_PENALTIES = (10.0, 1.0, 0.1, 0.01)  # for each row
_THRESHOLDS = (np.inf, 2.0, 1.0, 0.5, 0.25, 0.0)  # in standard deviations of the forecast
_BLOCK_ROWS = 16_384


def ridge_targets(bars: Bars, features: Features, fold: Fold, config: Config) -> Floats:
    """The position to take at each test bar's close.

    It forecasts the return, in sigmas, over as many bars as the agent's discount looks ahead, and
    holds the side of the latest forecast beyond a threshold. Validation picks that and the penalty.
    """
    scaler = Scaler.fit(features.values[fold.train.start : fold.train.stop])

    def blocks(window: range) -> Iterator[Floats]:
        for start in window[::_BLOCK_ROWS]:
            values = features.values[start : min(start + _BLOCK_ROWS, window.stop)]
            scaled = ((values - scaler.mean) / scaler.scale).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
            yield np.column_stack([scaled, np.ones(len(values))])

    reach = min(round(1 / (1 - config.gamma)), config.horizon)
    earned = np.append(0.0, np.cumsum(_rewards(bars, features.sigma, fold.train)))
    ahead = earned[reach:] - earned[:-reach]
    gram, moment = np.zeros((FEATURE_DIM + 1, FEATURE_DIM + 1)), np.zeros(FEATURE_DIM + 1)
    for at, x in enumerate(blocks(fold.train[: len(ahead)])):
        gram += x.T @ x / len(ahead)
        moment += x.T @ ahead[at * _BLOCK_ROWS :][: len(x)] / len(ahead)
    weights = np.array([np.linalg.solve(gram + p * np.eye(len(gram)), moment) for p in _PENALTIES])
    spreads = np.sqrt(np.einsum("pi,ij,pj->p", weights, gram, weights).clip(np.finfo(float).tiny))

    validation, test = (
        np.concatenate([x @ weights.T / spreads for x in blocks(window)]).T
        for window in (fold.validation, fold.test)
    )
    rewards, rows = _rewards(bars, features.sigma, fold.validation), np.array(fold.validation[:-1])
    costs = unit_cost(trading_rules(config)[0], bars.close[rows]) / bars.close[rows]
    costs /= features.sigma[rows]

    def worth(choice: tuple[int, float]) -> float:
        """On validation, close to close and without brackets. Ties go to the most cautious."""
        held = held_positions(validation[choice[0]], choice[1], config)[:-1]
        return float(held @ rewards - np.abs(np.diff(held, prepend=0)) @ costs)

    penalty, threshold = max(product(range(len(_PENALTIES)), _THRESHOLDS), key=worth)
    return held_positions(test[penalty], threshold, config)


def _rewards(bars: Bars, sigma: Floats, window: range) -> Floats:
    """What one unit earns, in sigmas, from each close but the window's last to the next."""
    inside = bars[window.start : window.stop]
    returns = (np.diff(inside.close) - inside.adjustment[1:]) / inside.close[:-1]
    return np.asarray(returns / sigma[window.start : window.stop - 1])


def held_positions(forecast: Floats, threshold: float, config: Config) -> Floats:
    """On the side of the latest forecast beyond the threshold, and flat before the first."""
    sides = np.append(0, np.sign(forecast) * (np.abs(forecast) > threshold)).astype(np.intp)
    latest = np.maximum.accumulate(np.arange(len(sides)) * (sides != 0))
    flat, long, short = min(config.positions, key=abs), max(config.positions), min(config.positions)
    return np.array([flat, long, short])[sides[latest[1:]]]
