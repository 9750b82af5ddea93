"""Bars that start at the session's open, and days that are the exchange's."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.load_targets import load_targets
from foxhunt_rt.market.load_universe import load_universe
from foxhunt_rt.market.timetable import BarClock
from market.samples import assert_same_bars, has_warning, table_of

NEW_YORK, CHICAGO = "America/New_York", "America/Chicago"
DAYS = pd.bdate_range("2024-02-26", "2024-03-22")  # New York's clocks change on 10 March


def hours(zone, opens, length, step="15min", days=DAYS):
    """Bars of sessions that open so long after each day's midnight, with that `day` beside them."""
    within = pd.timedelta_range(
        opens, periods=pd.Timedelta(length) // pd.Timedelta(step), freq=step
    )
    clock = pd.DatetimeIndex((days.to_numpy()[:, None] + within.to_numpy()).ravel())
    frame = table_of(len(clock)).assign(time=clock.tz_localize(zone).tz_convert("UTC"))
    return frame.assign(day=days.repeat(len(within)).astype(str))


def local(bars, zone):
    return pd.DatetimeIndex(bars.time, tz="UTC").tz_convert(zone)


STOCK, GLOBEX = hours(NEW_YORK, "9h30min", "6h30min"), hours(CHICAGO, "-7h", "23h")


@pytest.mark.parametrize(
    ("size", "starts"),
    [("1h", [f"{hour:02}:30" for hour in range(9, 16)]), ("4h", ["09:30", "13:30"])],
)
def test_bars_start_at_the_open_on_both_sides_of_a_clock_change(size, starts):
    bars = load_bars(STOCK, bar=size)
    assert local(bars, NEW_YORK).strftime("%H:%M").tolist() == starts * len(DAYS)
    assert bars.warnings == (
        "Bars start at the session's open, which the data shows to be 09:30 America/New_York.",
    )


@pytest.mark.parametrize(
    "frame",
    [
        STOCK,
        GLOBEX,
        hours(NEW_YORK, "4h", "16h"),
        hours(NEW_YORK, "-7h", "24h"),
        hours("Australia/Sydney", "10h", "6h"),
        hours("Asia/Kolkata", "9h15min", "6h15min"),
    ],
    ids=["stock", "globex", "extended hours", "currencies", "sydney", "mumbai"],
)
def test_a_day_is_the_trading_day(frame):
    bars, days = load_bars(frame, bar="1d"), frame.groupby("day")
    np.testing.assert_array_equal(bars.time, DAYS)
    np.testing.assert_array_equal(bars.open, days["open"].first())
    np.testing.assert_array_equal(bars.close, days["close"].last())
    np.testing.assert_array_equal(bars.volume, days["volume"].sum())
    assert not has_warning(bars, "partway") and not has_warning(bars, "straddle")
    # No bar starts after its first part, nor before the last part of the one before has ended.
    first, last = (each.dt.tz_localize(None) for each in (days.time.min(), days.time.max()))
    assert (bars.starts <= first).all() and (bars.starts[1:] > last[:-1]).all()
    again = load_bars(bars.to_frame())
    assert_same_bars(again, bars)
    np.testing.assert_array_equal(again.starts, bars.starts)


def test_a_week_starts_on_sunday_evening_and_is_whole_on_friday():
    bars = load_bars(GLOBEX, bar="1w")
    np.testing.assert_array_equal(bars.time, DAYS[::5])
    assert set(bars.volume) == {5 * 23 * 4 * 10} and not has_warning(bars, "partway")
    assert has_warning(load_bars(GLOBEX[:-4], bar="1w"), "partway")


@pytest.mark.parametrize(("frame", "size"), [(STOCK, "1h"), (GLOBEX, "4h"), (GLOBEX, "1d")])
def test_trades_make_the_bars_that_short_bars_make(frame, size):
    trades = frame[["time"]].assign(price=frame["close"], size=10.0, side="buy")
    trades["time"] += pd.Timedelta("70s")
    made, expected = load_bars(trades, bar=size), load_bars(frame, bar=size)
    for name in ("time", "starts", "close", "volume"):
        np.testing.assert_array_equal(getattr(made, name), getattr(expected, name))
    np.testing.assert_array_equal(made.taker_buy_volume, made.volume)


def test_a_week_that_opens_an_hour_early_makes_no_sunday():
    early = table_of(4, first="2024-03-03 21:00", step="15min")
    bars = load_bars(pd.concat([early, hours(NEW_YORK, "-7h", "24h")]), bar="1d")
    np.testing.assert_array_equal(bars.time, DAYS)


def test_a_week_sees_no_signal_from_after_the_next_has_opened():
    signals = pd.DataFrame({"time": ["2024-02-01T01:00Z", "2024-03-10T22:30Z"], "news": [1.0, 2.0]})
    bars = load_universe(GLOBEX, bar="1w", signals=signals).first
    assert bars.signals["news"].tolist() == [1, 1, 2, 2]


def test_the_utc_clock_can_be_asked_for():
    assert set(
        local(load_universe(STOCK, bar="1h", clock=BarClock(by_exchange=False)).first, "UTC").minute
    ) == {0}
    for days in (tokyo(), load_bars(tokyo())):
        assert set(
            local(load_universe(days, clock=BarClock(by_exchange=False)).first, "UTC").hour
        ) == {15}
    made = load_universe(load_bars(STOCK, bar="1h"), clock=BarClock(by_exchange=False))
    assert has_warning(made, "made on the exchange's clock")


def test_a_stray_bar_moves_no_session():
    stray = table_of(1, first="2024-03-05 14:15")
    bars = load_bars(pd.concat([stray, STOCK]), bar="1h")
    assert set(local(bars, NEW_YORK).minute) == {30}


@pytest.mark.parametrize("share", [1, 0.5, 0.1, 0.02])
@pytest.mark.parametrize("days", [2, 5, 30])
def test_a_market_that_never_closes_keeps_the_clock_however_thin(share, days):
    for seed in range(5):
        frame = table_of(288 * days, step="5min").sample(frac=share, random_state=seed)
        trades = frame[["time"]].assign(price=100.0, size=1.0).sort_values("time")
        bars = load_bars(trades, bar="4h")
        assert not (bars.time.view(np.int64) % (4 * 3600 * 10**9)).any()


def tokyo(count=20):
    return table_of(count).assign(time=DAYS[:count].tz_localize("Asia/Tokyo"))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda time: time, {}),
        (lambda time: time.astype(str), {}),
        (lambda time: time.dt.strftime("%Y-%m-%d"), {"timezone": "Asia/Tokyo"}),
        (lambda time: time.dt.tz_convert("UTC"), {"timezone": "Asia/Tokyo"}),
        (lambda time: time + pd.Timedelta("1D"), {"stamped": "end"}),
    ],
)
def test_a_daily_bar_east_of_utc_keeps_its_date(change, options):
    bars = load_bars(tokyo().assign(time=lambda frame: change(frame["time"])), **options)
    np.testing.assert_array_equal(bars.time, DAYS)
    assert set(bars.lead_seconds) == {9 * 3600} and bars.warnings == ()


def test_such_days_with_no_zone_to_date_them_get_a_warning():
    frame = tokyo()
    assert has_warning(load_bars(frame.assign(time=frame.time.dt.tz_convert("UTC"))), "a day early")


@pytest.mark.parametrize(
    ("frame", "bar", "close"),
    [(tokyo(), None, "2024-02-26 15:00Z"), (GLOBEX, "1d", "2024-02-26 23:00Z")],
)
def test_a_day_sees_no_signal_from_after_its_real_end(frame, bar, close):
    stamps = pd.Timestamp(close) + pd.to_timedelta(["-2h", "1min"])
    signals = pd.DataFrame({"time": stamps, "news": [1.0, 2.0]})
    bars = load_universe(frame, bar=bar, signals=signals).first
    assert bars.signals["news"][:2].tolist() == [1, 2]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC"])
def test_a_target_may_carry_the_date_or_the_start_of_such_a_day(zone):
    targets = pd.Series(np.arange(20.0), DAYS.tz_localize(zone))
    held, warnings = load_targets(targets).for_each(load_universe(tokyo()))
    assert (held.tolist(), warnings) == (list(range(20)), [])
