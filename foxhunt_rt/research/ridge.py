"""The linear baseline: ridge regression on the agent's features, with the agent's windows."""

from itertools import product

import numpy as np

from foxhunt_rt.agent.market import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.reference.simulator import unit_cost
from foxhunt_rt.research.folds import Fold
from foxhunt_rt.research.regression import regressors, unit_rewards

_PENALTIES = (10.0, 1.0, 0.1, 0.01)  # for each row
_THRESHOLDS = (np.inf, 2.0, 1.0, 0.5, 0.25, 0.0)  # in standard deviations of the forecast


def ridge_targets(bars: Bars, features: Features, fold: Fold, config: Config) -> Floats:
    """The position to take at each test bar's close.

    It forecasts the return, in sigmas, over as many bars as the agent's discount looks ahead, and
    holds the side of the latest forecast beyond a threshold. Validation picks that and the penalty.
    """
    scaler = Scaler.fit(features.values[fold.train.start : fold.train.stop])

    reach = min(round(1 / (1 - config.gamma)), config.horizon)
    earned = np.append(0.0, np.cumsum(unit_rewards(bars, features.sigma, fold.train)))
    ahead = earned[reach:] - earned[:-reach]
    gram, moment = np.zeros((FEATURE_DIM + 1, FEATURE_DIM + 1)), np.zeros(FEATURE_DIM + 1)
    for block, x in regressors(features, scaler, fold.train[: len(ahead)]):
        gram += x.T @ x / len(ahead)
        moment += x.T @ ahead[block] / len(ahead)
    weights = np.array([np.linalg.solve(gram + p * np.eye(len(gram)), moment) for p in _PENALTIES])
    spreads = np.sqrt(np.einsum("pi,ij,pj->p", weights, gram, weights).clip(np.finfo(float).tiny))

    validation, test = (
        np.vstack([x @ weights.T / spreads for _, x in regressors(features, scaler, window)]).T
        for window in (fold.validation, fold.test)
    )
    rewards = unit_rewards(bars, features.sigma, fold.validation)
    rows = np.array(fold.validation[:-1])
    costs = unit_cost(trading_rules(config)[0], bars.close[rows]) / bars.close[rows]
    costs /= features.sigma[rows]

    def worth(choice: tuple[int, float]) -> float:
        """On validation, close to close and without brackets. Ties go to the most cautious."""
        held = held_positions(validation[choice[0]], choice[1], config)[:-1]
        return float(held @ rewards - np.abs(np.diff(held, prepend=0)) @ costs)

    penalty, threshold = max(product(range(len(_PENALTIES)), _THRESHOLDS), key=worth)
    return held_positions(test[penalty], threshold, config)


def held_positions(forecast: Floats, threshold: float, config: Config) -> Floats:
    """On the side of the latest forecast beyond the threshold, and flat before the first."""
    sides = np.append(0, np.sign(forecast) * (np.abs(forecast) > threshold)).astype(np.intp)
    latest = np.maximum.accumulate(np.arange(len(sides)) * (sides != 0))
    flat, long, short = min(config.positions, key=abs), max(config.positions), min(config.positions)
    return np.array([flat, long, short])[sides[latest[1:]]]
