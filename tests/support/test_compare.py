import numpy as np
import pytest

from support.compare import assert_close, assert_equal, relative_l2


@pytest.mark.parametrize("compare", [assert_close, assert_equal])
def test_a_nan_fails_a_comparison_even_against_itself(compare):
    values = np.array([[1.0, np.nan]])
    with pytest.raises(AssertionError, match=r"first at \(0, 1\)"):
        compare(values, values)


def test_a_nan_is_beyond_every_relative_error():
    assert relative_l2(np.array([1.0, np.nan]), np.ones(2)) == np.inf


@pytest.mark.parametrize("compare", [assert_close, assert_equal, relative_l2])
@pytest.mark.parametrize(
    ("actual", "expected"),
    [([], 1.0), ([], [1.0]), (1.0, []), (1.0, [1.0, 1.0]), ([1.0, 1.0], [1.0]), ([[1.0]], [1.0])],
)
def test_another_shape_fails_a_comparison(compare, actual, expected):
    with pytest.raises(AssertionError, match="the shape"):
        compare(actual, expected)
