"""One step of a running average."""

import numpy as np


def blend(average: np.ndarray, weights: np.ndarray, job: np.ndarray) -> None:
    average += job["average_rate"].item() * (weights - average)
