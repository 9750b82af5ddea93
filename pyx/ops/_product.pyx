"""The CPU's own matrix product, for the shapes that it suits."""

import numpy as np


cdef extern from "product.hpp" nogil:
    ctypedef Py_ssize_t Size
    enum: BLOCK_ROWS, LANES, MAX_DEPTH, PANEL_WIDTH

    bint has_wide_vectors()
    void _product "product"(float*, const float*, const float*, bint, const float*, Size, Size, Size)


IS_FAST = has_wide_vectors()


cpdef bint suits(Size rows, Size depth, Size width):
    if rows < BLOCK_ROWS or depth > MAX_DEPTH:
        return False
    return depth % LANES == 0 and width % PANEL_WIDTH == 0


def product(const float[:, ::1] x, const float[:, :] matrix, const float[::1] bias):
    """x @ matrix, plus any bias. The matrix may be stored by rows or by columns."""
    cdef Size rows = x.shape[0], depth = x.shape[1], width = matrix.shape[1]
    cdef bint by_columns = matrix.is_f_contig()
    assert suits(rows, depth, width) and len(matrix) == depth
    assert (by_columns or matrix.is_c_contig()) and (bias is None or len(bias) == width)

    y = np.empty((rows, width), np.float32)
    cdef float[:, ::1] into = y
    cdef const float* added = <const float*>NULL if bias is None else &bias[0]
    with nogil:
        _product(&into[0, 0], &x[0, 0], &matrix[0, 0], by_columns, added, rows, depth, width)
    return y
