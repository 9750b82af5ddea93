from datetime import date

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import InputError
from foxhunt_rt.market.times import window_between
from market.samples import bars_of

HOURLY = bars_of(np.ones(72), seconds=3600)  # three days from 2024-03-12


@pytest.mark.parametrize(
    ("start", "end", "window"),
    [
        (None, None, range(72)),
        ("2024-03-12T02:00", "2024-03-12 05:00:00Z", range(2, 6)),
        ("2024-03-12T01:30", "2024-03-12T05:59", range(2, 6)),
        ("2024-03-13", "2024-03-13", range(24, 48)),
        (date(2024, 3, 13), date(2024, 3, 13), range(24, 48)),
        (None, "2024-03-13T00:00", range(25)),
        ("2024-03-12T02:00-04:00", None, range(6, 72)),
        (pd.Timestamp("2024-03-12 02:00", tz="America/New_York"), None, range(6, 72)),
        (HOURLY.time[3], HOURLY.time[9], range(3, 10)),
        ("2024-03-13-05:00", "2024-03-13-05:00", range(29, 53)),
        ("2024-03-13+09:00", "2024-03-13 +09:00", range(15, 39)),
        ("20240313-0500", "2024-03-13-05", range(29, 53)),
        ("2024-03-13Z", "2024-03-13Z", range(24, 48)),
        ("0001-01-01+09:00", "9999-12-31-05:00", range(72)),
        ("0001-01-01", "9999-12-31", range(72)),
    ],
)
def test_both_ends_are_included(start, end, window):
    assert window_between(HOURLY.time, start, end) == window


def test_an_ambiguous_date_is_refused():
    with pytest.raises(InputError, match="--end '03/12/2024' is not an ISO 8601 time"):
        window_between(HOURLY.time, None, "03/12/2024")


@pytest.mark.parametrize(
    ("start", "end"),
    [("2025-01-01", None), ("2024-03-14", "2024-03-12"), ("2024-03-14T23:00", None)],
)
def test_a_window_without_two_bars_is_refused_with_the_span_of_the_data(start, end):
    with pytest.raises(InputError, match=r"from 2024-03-12T00:00:00\+00:00 to 2024-03-14T23:00"):
        window_between(HOURLY.time, start, end)
