"""One step of a running average."""

import numpy as np


def blend(average: np.ndarray, weights: np.ndarray, rate: float) -> None:
    average += rate * (weights - average)
