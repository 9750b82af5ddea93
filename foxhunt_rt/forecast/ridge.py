"""Ridge regression of returns on the agent's features."""

import numpy as np

from foxhunt_rt.forecast.regression import blocks_of, regressors, unit_rewards
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Window

_PENALTIES = (10.0, 1.0, 0.1, 0.01)  # for each row


def ridge_forecasts(
    features: Features, scaler: Scaler, reach: int, train: Window, *windows: Window
) -> list[Floats]:
    """For each window, a row for each penalty, strongest first.

    A forecast is of the return from the next open, the first price that an order can get, to the
    close `reach` bars ahead. It is in its own standard deviations over `train`.
    """
    count = sum(len(span.rows[:-reach]) for span in train.spans)
    gram, moment = np.zeros((FEATURE_DIM + 1, FEATURE_DIM + 1)), np.zeros(FEATURE_DIM + 1)
    for span in train.spans:
        earned = np.append(0.0, np.cumsum(unit_rewards(span, features.sigma)))
        ahead = earned[reach:] - earned[:-reach]
        ahead -= unit_rewards(span, features.sigma, to="open")[: len(ahead)]
        for rows in blocks_of(span.rows[:-reach]):
            x = regressors(features, scaler, rows)
            gram += x.T @ x / count
            moment += x.T @ ahead[rows.start - span.rows.start :][: len(rows)] / count
    weights = np.array([np.linalg.solve(gram + p * np.eye(len(gram)), moment) for p in _PENALTIES])
    spreads = np.sqrt(np.einsum("pi,ij,pj->p", weights, gram, weights).clip(np.finfo(float).tiny))

    def forecasts(window: Window) -> Floats:
        rows = (each for span in window.spans for each in blocks_of(span.rows))
        blocks = (regressors(features, scaler, each) for each in rows)
        return np.vstack([x @ weights.T / spreads for x in blocks]).T

    return list(map(forecasts, windows))
