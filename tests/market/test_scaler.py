import numpy as np
import pytest

from foxhunt_rt.market.scaler import Scaler


def test_it_finds_the_mean_and_spread_even_far_from_zero():
    values = np.random.default_rng(0).normal([0, 1000], [3, 0.01], (10_001, 2)).astype(np.float32)
    scaler = Scaler.fit(values)
    assert scaler.mean.dtype == scaler.scale.dtype == np.float32
    np.testing.assert_allclose(scaler.mean, values.astype(np.float64).mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(scaler.scale, values.astype(np.float64).std(axis=0), rtol=1e-6)


def test_a_column_that_is_constant_but_for_rounding_gets_a_scale_of_one():
    values = np.full((100, 2), 0.1, np.float32)
    values[::2, 1] = np.nextafter(values[0, 1], np.float32(1))
    assert Scaler.fit(values).scale.tolist() == [1, 1]


def test_no_rows_is_an_error():
    with pytest.raises(ValueError, match="at least one row"):
        Scaler.fit(np.empty((0, 3), np.float32))
