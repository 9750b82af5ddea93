"""Overwrite the next-bar head's answer with one from a table."""

import numpy as np


def look_up(p_up: np.ndarray, accounts: np.ndarray, next_bar_softmax: np.ndarray) -> None:
    chance = p_up[accounts["bar"]]
    next_bar_softmax[:] = np.column_stack([1 - chance, chance])
