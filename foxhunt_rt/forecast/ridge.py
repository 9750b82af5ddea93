"""Ridge regression of returns on the agent's features."""

import numpy as np

from foxhunt_rt.forecast.regression import regressors, unit_rewards
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler

_PENALTIES = (10.0, 1.0, 0.1, 0.01)  # for each row


def ridge_forecasts(
    bars: Bars, features: Features, reach: int, train: range, *windows: range
) -> list[Floats]:
    """For each window, a row for each penalty, strongest first.

    A forecast is of the return from the next open, the first price that an order can get, to the
    close `reach` bars ahead. It is in its own standard deviations over `train`.
    """
    scaler = Scaler.fit(features.values[train.start : train.stop])
    earned = np.append(0.0, np.cumsum(unit_rewards(bars, features.sigma, train)))
    ahead = earned[reach:] - earned[:-reach]
    ahead -= unit_rewards(bars, features.sigma, train, to=bars.open)[: len(ahead)]
    gram, moment = np.zeros((FEATURE_DIM + 1, FEATURE_DIM + 1)), np.zeros(FEATURE_DIM + 1)
    for block, x in regressors(features, scaler, train[: len(ahead)]):
        gram += x.T @ x / len(ahead)
        moment += x.T @ ahead[block] / len(ahead)
    weights = np.array([np.linalg.solve(gram + p * np.eye(len(gram)), moment) for p in _PENALTIES])
    spreads = np.sqrt(np.einsum("pi,ij,pj->p", weights, gram, weights).clip(np.finfo(float).tiny))

    return [
        np.vstack([x @ weights.T / spreads for _, x in regressors(features, scaler, window)]).T
        for window in windows
    ]
