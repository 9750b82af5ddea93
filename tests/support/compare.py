"""Comparisons that a NaN or another shape fails, and that name the first place where they do."""

import numpy as np


def _alike(actual, expected, what):
    """One expected number stands for every element, of which there must be some."""
    __tracebackhide__ = True
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape and (expected.ndim or not actual.size):
        raise AssertionError(f"{what}: the shape {actual.shape} is not {expected.shape}")
    return np.broadcast_arrays(np.atleast_1d(actual), expected)


def _first(bad, actual, expected, what):
    __tracebackhide__ = True
    if bad.any():
        at = tuple(np.argwhere(bad)[0].tolist())
        raise AssertionError(
            f"{what}: {bad.sum()} of {bad.size} differ, first at {at}: "
            f"{actual[at]!r} is not {expected[at]!r}"
        )


def assert_close(actual, expected, rtol=1e-5, atol=1e-6, what="values"):
    __tracebackhide__ = True
    actual, expected = _alike(actual, expected, what)
    _first(~(np.abs(actual - expected) <= atol + rtol * np.abs(expected)), actual, expected, what)


def assert_equal(actual, expected, what="values"):
    __tracebackhide__ = True
    actual, expected = _alike(actual, expected, what)
    for field in actual.dtype.names or ():
        assert_equal(actual[field], expected[field], f"{what}.{field}")
    if not actual.dtype.names:
        _first(~(actual == expected), actual, expected, what)


def relative_l2(actual, expected):
    """Infinite, and so above every bound, where either holds a NaN or `expected` is all zero."""
    actual, expected = _alike(actual, expected, "values")
    with np.errstate(all="ignore"):
        error = np.linalg.norm(np.ravel(actual - expected)) / np.linalg.norm(np.ravel(expected))
    return float(error) if np.isfinite(error) else np.inf
