# cython: boundscheck=False, wraparound=False
"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), as `cuda/random.cuh` has it."""

from libc.stdint cimport uint32_t, uint64_t

import numpy as np

cdef double _STEP = 2.0**-23  # between two uniform reals


def philox(uint64_t key, uint32_t first, uint32_t step, uint32_t purpose, uint32_t fold, int count):
    """[4, count] of 32-bit words, held in uint64. Each counter is an index and the other three."""
    words = np.empty((4, count), np.uint64)
    cdef uint64_t[:, ::1] out = words
    cdef uint32_t x[4]
    cdef int i, k
    for i in range(count):
        x[0], x[1], x[2], x[3] = first + i, step, purpose, fold
        _scramble(key, x)
        for k in range(4):
            out[k, i] = x[k]
    return words


def fill_uniform(float[::1] values, uint64_t key, uint32_t purpose, uint32_t fold, ranges):
    """Each of `ranges` is a step, an offset, a length and a bound, within which its values lie.

    They take the first word of every index, then the second, and so on.
    """
    cdef const double[:, ::1] table = np.array(ranges, np.float64).reshape(-1, 4)
    if any(not 0 <= offset <= offset + length <= len(values) for _, offset, length, _ in ranges):
        raise IndexError("a range is not within the values")
    cdef uint32_t x[4]
    cdef int row, i, k, count, size, start
    with nogil:
        for row in range(table.shape[0]):
            start, size = <int>table[row, 1], <int>table[row, 2]
            count = (size + 3) >> 2
            for i in range(count):
                x[0], x[1], x[2], x[3] = i, <uint32_t>table[row, 0], purpose, fold
                _scramble(key, x)
                for k in range(4):
                    if k * count + i < size:
                        values[start + k * count + i] = table[row, 3] * (
                            2 * (((x[k] >> 9) + 0.5) * _STEP) - 1
                        )


cdef inline void _scramble(uint64_t key, uint32_t* x) noexcept nogil:
    cdef uint32_t low = <uint32_t>key, high = key >> 32
    cdef uint64_t first, second
    for _ in range(10):
        first, second = 0xD2511F53ULL * x[0], 0xCD9E8D57ULL * x[2]
        x[0], x[2] = (second >> 32) ^ x[1] ^ low, (first >> 32) ^ x[3] ^ high
        x[1], x[3] = <uint32_t>second, <uint32_t>first
        low += 0x9E3779B9U
        high += 0xBB67AE85U
