"""Carry the next-bar head's p_up over to the next state."""

import numpy as np


def bridge_copy(next_bar_softmax: np.ndarray, prev_aux_dir_prob: np.ndarray) -> None:
    prev_aux_dir_prob[:] = next_bar_softmax[:, 1]
