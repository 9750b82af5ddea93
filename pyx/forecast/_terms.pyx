# cython: boundscheck=False, wraparound=False
"""The two loops over bars that fitting a forecast cannot leave to NumPy."""

from libc.math cimport fabs

import numpy as np

cdef double FORGOTTEN = 1e-12  # a mean that faded further would end in slow, denormal numbers


cdef struct Term:
    int first, second, gate, span
    float low, high


def term_values(
    const float[:, ::1] inputs, const Term[::1] terms, double[:, ::1] memory, owners
):
    """[bars, terms]. Each bar moves on its owner's row of `memory`, which has each term's mean."""
    cdef const Py_ssize_t[::1] owners_ = np.ascontiguousarray(owners, np.intp).reshape(len(inputs))
    table = np.asarray(terms)
    _check(owners, memory.shape[0])
    _check([table["first"], table["second"], table["gate"]], inputs.shape[1])
    cdef const double[::1] rates = (2 / (table["span"] + 1.0)).reshape(memory.shape[1])
    values = np.empty((inputs.shape[0], terms.shape[0]), np.float32)
    cdef float[:, ::1] out = values
    cdef Py_ssize_t bar, j
    cdef const float* x
    cdef double* means
    cdef Term term
    cdef double value
    cdef float gate
    with nogil:
        for bar in range(inputs.shape[0]):
            x, means = &inputs[bar, 0], &memory[owners_[bar], 0]
            for j in range(terms.shape[0]):
                term = terms[j]
                value = x[term.first] * x[term.second]
                gate = x[term.gate]
                value *= (term.low <= gate) + (gate < term.high) + (term.high < term.low) == 2
                if term.span > 1:
                    value = means[j] + rates[j] * (value - means[j])
                    means[j] = value = value * (fabs(value) > FORGOTTEN)
                out[bar, j] = value
    return values


def bin_sums(const unsigned char[:, ::1] bins, weights, int count):
    """[inputs, count, columns]: the sum of each column of `weights` over the bars in each bin."""
    cdef const float[:, ::1] weights_ = np.ascontiguousarray(weights).reshape(
        len(bins), weights.shape[1]
    )
    _check(bins, count)
    cdef Py_ssize_t bar, i, k, columns = weights_.shape[1]
    sums = np.zeros((bins.shape[1], count, columns), np.float32)
    cdef float[:, :, ::1] out = sums
    cdef const float* row
    cdef float* cell
    with nogil:
        for bar in range(bins.shape[0]):
            row = &weights_[bar, 0]
            for i in range(bins.shape[1]):
                cell = &out[i, bins[bar, i], 0]
                for k in range(columns):
                    cell[k] += row[k]
    return sums


def _check(indices, count):
    if np.size(indices) and not 0 <= np.min(indices) <= np.max(indices) < count:
        raise IndexError(f"an index is not below {count}")
