"""`--bar` under the setting `session`."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import InputError
from foxhunt_rt.market.load_universe import load_universe
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.timetable import BarClock
from support.hours import (
    NEW_YORK,
    OVERNIGHT,
    REGULAR,
    in_regular_hours,
    round_the_clock,
    wall_clock,
)


def made(data, bar, session):
    clock = BarClock(session=Session.given(session))
    return load_universe(data, bar=bar, clock=clock).first.to_frame().set_index("time")


def as_trades(frame):
    return pd.DataFrame({"price": frame["close"], "size": frame["volume"]})


@pytest.mark.parametrize("start", ["2024-03-06", "2024-10-30"])
@pytest.mark.parametrize(("bar", "starts"), [("1h", 7), ("4h", 2)])
def test_bars_count_from_the_open_and_end_at_the_close(start, bar, starts):
    frame = round_the_clock(start)
    bars = made(frame, bar, REGULAR)
    inside = bars[in_regular_hours(bars.index)]
    assert bars.index.is_monotonic_increasing and bars.index.is_unique
    assert min(clock := set(wall_clock(inside.index))) == "09:30" and len(clock) == starts
    assert inside["volume"].sum() == pytest.approx(
        frame["volume"][in_regular_hours(frame.index)].sum()
    )
    assert bars["volume"].sum() == pytest.approx(frame["volume"].sum())


@pytest.mark.parametrize("shape", [pd.DataFrame, as_trades])
def test_a_day_holds_just_its_session_which_need_not_open_on_a_quarter_hour(shape):
    frame = round_the_clock(step="5min")
    clock = wall_clock(frame.index)
    inside = frame[(clock >= "08:20") & (clock < "13:30")]
    days, bars = (
        inside.groupby(inside.index.normalize()),
        made(shape(frame), "1d", f"08:20-13:30 {NEW_YORK}"),
    )
    assert bars["close"].to_dict() == days["close"].last().to_dict()
    assert bars["volume"].tolist() == pytest.approx(days["volume"].sum().tolist())
    with pytest.raises(InputError, match="lies inside the session"):
        made(shape(inside), "1d", f"14:00-15:00 {NEW_YORK}")


def test_an_overnight_day_has_the_date_of_its_close_and_keeps_a_roll_from_its_pause():
    frame = round_the_clock().assign(adjustment=0.0)
    frame.loc["2024-03-07 22:00", "adjustment"] = 2.0
    bars = made(frame, "1d", OVERNIGHT)
    day = bars.loc["2024-03-08"]
    assert day["open"] == frame["open"]["2024-03-07 23:00"]
    assert day["close"] == frame["close"]["2024-03-08 21:30"]
    assert day["adjustment"] == np.abs(bars["adjustment"]).sum() == 2
