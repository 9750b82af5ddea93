import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, t

from foxhunt_rt.evaluation import statistics


def daily(times, returns):
    return np.add.reduceat(returns, statistics.day_starts(times))


@pytest.mark.parametrize(("wins", "trades"), [(0, 1), (1, 1), (81, 263), (0, 20), (5010, 10_000)])
def test_the_wilson_interval_agrees_with_scipy(wins, trades):
    expected = binomtest(wins, trades).proportion_ci(method="wilson")
    interval = statistics.wilson_interval(wins / trades, trades)
    assert interval == pytest.approx(list(expected), abs=1e-12)


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 4.5, 17, 300, 20_000])
@pytest.mark.parametrize("share", [0.51, 0.8, 0.975, 0.9995, 1 - 1e-12])
def test_students_quantile_agrees_with_scipy(freedom, share):
    expected = pytest.approx(t.ppf(share, freedom), rel=1e-8)
    assert statistics.student_quantile(freedom, share) == expected


def test_sharpe_is_of_sums_by_utc_day():
    times = np.array(
        ["2024-01-01T00:00", "2024-01-01T23:59", "2024-01-02T00:00", "2024-01-05T12:00"], "M8[ns]"
    )
    # The days make 3, -1 and 1: a mean of 1 and a standard deviation of 2.
    returns = np.array([1.0, 2.0, -1.0, 1.0])
    assert statistics.sharpe(daily(times, returns), 252) == pytest.approx(math.sqrt(252) / 2)


@pytest.mark.parametrize(("step", "returns"), [("h", [1.0, 2.0]), ("D", [0.0, 0.0])])
def test_one_day_or_no_variation_has_no_sharpe(step, returns):
    times = np.datetime64("2024-01-01", "ns") + np.arange(2) * np.timedelta64(1, step)
    assert statistics.sharpe(daily(times, np.array(returns)), 252) is None


@pytest.mark.parametrize(("step", "days"), [("h", 365.25), ("B", 261), ("7D", 52.18)])
def test_the_year_has_as_many_days_as_the_data_trades(step, days):
    times = pd.date_range("2022-01-03", "2024-01-01", freq=step).to_numpy()
    assert statistics.trading_days_a_year(times, 3600) == pytest.approx(days, rel=1e-3)


def test_a_hole_in_the_history_does_not_shorten_the_year():
    times = pd.date_range("2025-01-01", "2025-12-31", freq="h")
    assert (
        statistics.trading_days_a_year(times[times.month.isin([1, 12])].to_numpy(), 3600) == 365.25
    )


def test_a_step_between_monthly_bars_is_no_hole():
    times = pd.date_range("2020", "2024", freq="MS").to_numpy()
    assert statistics.trading_days_a_year(times, 31 * 86_400) == pytest.approx(12)


@pytest.mark.parametrize(("returns", "depth"), [([1, -2, 1, -3, 9], 4), ([-2, 1], 2), ([1, 1], 0)])
def test_drawdown_is_the_deepest_fall_from_a_peak_or_the_start(returns, depth):
    assert statistics.max_drawdown(np.array(returns, float)) == depth
