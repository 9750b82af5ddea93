# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Sums over runs of rows. `np.add.reduceat` takes a column at a time, and holds the GIL."""

from cython cimport floating

import numpy as np


def run_sums(const floating[:, ::1] values, const Py_ssize_t[::1] keys):
    """A row for each run of equal keys."""
    if len(keys) != len(values):
        raise ValueError("each row needs a key")
    cdef Py_ssize_t run = 0, runs = 0, row, k
    for row in range(keys.shape[0]):
        runs += row == 0 or keys[row] != keys[row - 1]
    sums = np.zeros((runs, values.shape[1]), np.float32 if floating is float else np.float64)
    cdef floating[:, ::1] out = sums
    with nogil:
        for row in range(keys.shape[0]):
            run += row > 0 and keys[row] != keys[row - 1]
            for k in range(values.shape[1]):
                out[run, k] += values[row, k]
    return sums
