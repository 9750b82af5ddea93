# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The CPU's work between its matrix products, each in one pass where NumPy would take ten."""

from cython cimport floating
from libc.math cimport sqrt, sqrtf

cdef enum:
    LANES = 16  # partial sums, which a compiler may keep in vectors. They divide a row.


def norm(
    const floating[:, ::1] x, const floating[::1] weight, const floating[::1] bias, floating eps,
    floating[:, ::1] unit, floating[::1] inverse_std, floating[:, ::1] y,
):
    """Layer normalisation. It fills `unit`, `inverse_std` and `y`."""
    cdef Py_ssize_t row, i, width = x.shape[1]
    cdef floating mean, scale
    assert width % LANES == 0
    with nogil:
        for row in range(x.shape[0]):
            mean = _mean(&x[row, 0], <floating*>NULL, width)
            for i in range(width):
                unit[row, i] = x[row, i] - mean
            scale = inverse_std[row] = 1 / _root(_mean(&unit[row, 0], &unit[row, 0], width) + eps)
            for i in range(width):
                unit[row, i] *= scale
            for i in range(width):
                y[row, i] = unit[row, i] * weight[i] + bias[i]


def norm_backward(
    const floating[:, ::1] dy, const floating[::1] weight, const floating[:, ::1] unit,
    const floating[::1] inverse_std, floating[::1] d_weight, floating[:, ::1] dx,
):
    """It adds to `d_weight`, and fills `dx`."""
    cdef Py_ssize_t row, i, width = dy.shape[1]
    cdef floating mean, along, scale
    assert width % LANES == 0
    with nogil:
        for row in range(dy.shape[0]):
            for i in range(width):
                d_weight[i] += dy[row, i] * unit[row, i]
            for i in range(width):
                dx[row, i] = dy[row, i] * weight[i]
            mean = _mean(&dx[row, 0], <floating*>NULL, width)
            along, scale = _mean(&dx[row, 0], &unit[row, 0], width), inverse_std[row]
            for i in range(width):
                dx[row, i] = (dx[row, i] - mean - unit[row, i] * along) * scale


def relu(floating[:, ::1] x):
    """In place. NaN stays NaN."""
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(x.shape[0]):
            for i in range(x.shape[1]):
                x[row, i] = 0 if x[row, i] < 0 else x[row, i]


def relu_backward(floating[:, ::1] dy, const floating[:, ::1] y):
    """In place."""
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(dy.shape[0]):
            for i in range(dy.shape[1]):
                dy[row, i] = 0 if y[row, i] == 0 else dy[row, i]


def adam_step(
    const floating[::1] gradient, floating[::1] first, floating[::1] second,
    floating[::1] weights, floating[::1] target,
    *, floating scale, floating first_rate, floating second_rate, floating second_correction,
    floating step_size, floating eps, floating tau,
):
    cdef Py_ssize_t i
    cdef floating g
    for i in range(gradient.shape[0]):
        g = gradient[i] * scale
        first[i] += first_rate * (g - first[i])
        second[i] += second_rate * (g * g - second[i])
    for i in range(gradient.shape[0]):
        weights[i] -= first[i] * step_size / (_root(second[i] / second_correction) + eps)
        target[i] += tau * (weights[i] - target[i])


cdef inline floating _mean(
    const floating* values, const floating* factors, Py_ssize_t count
) noexcept nogil:
    """Of the values, each times its factor if there are any."""
    cdef floating sums[LANES]
    cdef floating total = 0
    cdef Py_ssize_t block, lane, i
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(count // LANES):
        for lane in range(LANES):
            i = block * LANES + lane
            sums[lane] += values[i] * factors[i] if factors else values[i]
    for lane in range(LANES):
        total += sums[lane]
    return total / count


cdef inline floating _root(floating x) noexcept nogil:
    if floating is float:
        return sqrtf(x)
    else:
        return sqrt(x)
