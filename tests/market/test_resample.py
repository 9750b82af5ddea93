import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from market.samples import bars_of, ragged_market


def test_it_agrees_with_pandas_and_invents_no_bars():
    frame = ragged_market(500).to_frame().drop(columns="adjustment").set_index("time")
    rules = {"open": "first", "high": "max", "low": "min", "close": "last"}
    rules |= {"volume": "sum", "taker_buy_volume": "sum"}
    expected = frame.resample("15min").agg(rules).dropna()
    bars = load_bars(frame, bar="15m")
    assert bars.bar_seconds == 900
    actual = bars.to_frame().drop(columns="adjustment").set_index("time")
    pd.testing.assert_frame_equal(actual, expected, check_freq=False)


def test_a_bar_that_spans_a_roll_is_priced_in_the_new_contract():
    bars = load_bars(bars_of([99, 99, 100, 111], adjustment=[0, 0, 0, 10]), bar="2m")
    assert (bars.open[1], bars.high[1], bars.low[1], bars.close[1]) == (110, 111, 110, 111)
    assert bars.adjustment.tolist() == [0, 10]


def test_weeks_start_on_monday_and_an_unfinished_bar_gets_a_warning():
    bars = load_bars(bars_of(np.arange(1, 11), seconds=86_400), bar="1w")
    assert bars.to_frame().time.dt.day_name().tolist() == ["Monday", "Monday"]
    assert bars.close.tolist() == [6, 10]
    assert "ends partway" in bars.warnings[-1]


@pytest.mark.parametrize(
    ("bar", "message"),
    [("1m", "whole multiple"), ("7m", "whole multiple"), ("1M", "like 30s"), ("0h", "like 30s")],
)
def test_a_size_that_cannot_be_made_is_refused(bar, message):
    with pytest.raises(InputError, match=message):
        load_bars(ragged_market(30), bar=bar)
