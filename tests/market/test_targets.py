import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load_targets import load_targets
from foxhunt_rt.market.load_universe import load_universe

NAN = np.nan
HOURS = pd.date_range("2024-03-13 09:00", periods=7, freq="h", tz="UTC").delete(4)  # none at 13:00
FRAME = pd.DataFrame({"time": HOURS, "open": 9, "high": 11, "low": 8, "close": 10, "volume": 1})
SERIES = pd.Series([1, NAN, -0.5, 0], HOURS[[1, 2, 3, 5]])
TABLE = SERIES.rename_axis("time").reset_index(name="target")
HELD = [NAN, 1, 1, -0.5, -0.5, 0]


def held(source, frame=FRAME, symbol=None, timezone=None):
    return load_targets(source, symbol, timezone).for_each(load_universe(frame))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (SERIES, {}),
        (SERIES.rename("close")[::-1], {}),
        (SERIES.astype("Float64"), {}),
        (SERIES.tz_convert("Asia/Tokyo").tz_localize(None), {"timezone": "Asia/Tokyo"}),
        (pd.concat([SERIES, SERIES]), {}),
        (SERIES.to_frame("ES"), {}),
        (pd.DataFrame({"T": SERIES, "F": -SERIES}), {"symbol": "T"}),
        (pd.concat({"NQ": 2 * SERIES, "ES": SERIES}), {"symbol": "ES"}),
        (pd.DataFrame({"NQ": -SERIES, "ES": SERIES}), {"symbol": "es"}),
        (TABLE, {"symbol": "ES"}),
        (TABLE.assign(position=7, pnl=3), {}),
        (TABLE.assign(symbol="ES"), {}),
        (
            pd.concat([TABLE.assign(symbol="NQ", target=2), TABLE.assign(symbol="ES")]),
            {"symbol": "ES"},
        ),
    ],
)
def test_a_target_holds_until_the_next_in_whatever_form_it_comes(source, options):
    targets, assumed = held(source, **options)
    np.testing.assert_array_equal(targets, HELD)
    assert assumed == []


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(),
        SERIES.rename("target").to_csv(),
        "\ufeffDate;Time;Target\r\n13.03.2024;10:00;1\r\n13.03.2024;12:00;-0,5\r\n13.03.2024;15:00;0\r\n",
    ],
)
def test_a_file_as_pandas_or_a_spreadsheet_saves_it(write, text):
    np.testing.assert_array_equal(held(write("targets.csv", text))[0], HELD)


@pytest.mark.parametrize("header", ["", "time,signal\n"])
def test_a_file_that_names_no_target_is_told_so(write, header):
    with pytest.raises(InputError, match="names its time and target"):
        held(write("targets.csv", f"{header}2024-03-13 10:00,1\n"))


def test_a_condition_is_long_or_flat():
    np.testing.assert_array_equal(held(SERIES > 0)[0], [NAN, 1, 0, 0, 0, 0])
    np.testing.assert_array_equal(held((SERIES > 0).shift())[0], [NAN, NAN, 1, 0, 0, 0])


def test_an_index_of_dates_is_that_of_daily_bars():
    days = pd.date_range("2024-03-11", periods=6)
    targets, _ = held(pd.Series([1, -1], days.date[[1, 4]]), FRAME.assign(time=days))
    np.testing.assert_array_equal(targets, [NAN, 1, 1, 1, -1, -1])


def test_targets_with_no_zone_beside_bars_with_one_are_called_out():
    (warning,) = held(SERIES.tz_localize(None))[1]
    assert "hours early or late" in warning
    (warning,) = load_targets(SERIES, stamped="end").warnings
    assert "a bar late" in warning


def test_a_root_names_its_contracts():
    assert held(SERIES.to_frame("ES"), FRAME.assign(symbol="ESH4"))[1] == []


def test_a_target_with_no_bar_waits_for_the_next_and_never_moves_back():
    hours = pd.to_datetime([f"2024-03-13 {hour}:00Z" for hour in (1, 2, 13, 22)])
    targets, (early, put_off, left_out) = held(pd.Series([5, 1, 2, 3], hours))
    np.testing.assert_array_equal(targets, [1, 1, 1, 1, 2, 2])
    assert "still holds there: 2" in early
    assert "next bar's close: 1, first at 2024-03-13T13:00" in put_off
    assert "left out: 1" in left_out


def test_the_symbol_that_picks_the_targets_must_be_that_of_bars_already_loaded():
    with pytest.raises(InputError, match="for NQ, and the bars are of ES"):
        held(pd.DataFrame({"NQ": SERIES, "ES": SERIES}), FRAME.assign(symbol="ES"), symbol="NQ")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (SERIES.shift(freq="30min"), "falls within the bar that starts at 2024-03-13T10:00"),
        (pd.concat([SERIES, -SERIES]), "different targets for 2024-03-13T10:00"),
        (SERIES * NAN, "There is no target"),
        (SERIES[:0], "There is no target"),
        (SERIES * np.inf, "row 0: target 'inf' is infinite"),
        (SERIES * 1e7, "beyond 1,000,000 units"),
        (TABLE.assign(target="long"), "row 0: target 'long' is not a number"),
        (SERIES.reset_index(drop=True), "needs one time column"),
        (TABLE.rename(columns={"target": "signal"}), "needs one target column.* time, signal"),
        (pd.DataFrame({"NQ": SERIES, "YM": SERIES}), "for NQ, YM, and the bars are of ES"),
        (TABLE.assign(symbol="NQ"), "for NQ, and the bars are of ES"),
        (SERIES.to_frame("E"), "for E, and the bars are of ES"),
        (SERIES.tz_localize(None).to_period("h"), "by periods"),
        ([1, 0, 1], "must be a Series by time, a DataFrame or a path, not list"),
    ],
)
def test_targets_that_could_be_misread_are_refused(source, words):
    with pytest.raises(InputError, match=words):
        held(source, FRAME.assign(symbol="ES"))


def test_a_minus_sign_and_brackets_are_negatives(write):
    text = "time,target\n2024-03-13 10:00Z,\u22121\n2024-03-13 12:00Z,(0.5)\n"
    np.testing.assert_array_equal(held(write("a.csv", text))[0], [NAN, -1, -1, -0.5, -0.5, -0.5])


PAIR = {"ES": FRAME, "nq": FRAME[2:]}
BOTH = pd.DataFrame({"NQ": -SERIES, "es": SERIES})
LONG = BOTH.stack().rename_axis(["time", "symbol"])


@pytest.mark.parametrize(
    "source",
    [BOTH, BOTH.to_csv(), LONG, LONG.swaplevel(), LONG.rename("target").to_csv()],
    ids=["wide", "wide file", "by time", "by symbol", "long file"],
)
def test_each_instrument_gets_its_own_targets_in_any_shape(write, source):
    targets = load_targets(write("a.csv", source) if isinstance(source, str) else source)
    values, assumed = targets.for_each(load_universe(PAIR))
    np.testing.assert_array_equal(values, [*HELD, -1, 0.5, 0.5, 0])
    assert (assumed, targets.first) == ([], HOURS[1].value)


def test_a_wide_frame_may_have_values_where_an_instrument_has_no_bar():
    later = FRAME.assign(time=HOURS + pd.Timedelta("30min"))
    times = pd.date_range("2024-03-13 08:00Z", periods=20, freq="30min")
    wide = pd.DataFrame({"A": range(20), "B": range(20)}, times)
    values, assumed = load_targets(wide).for_each(load_universe({"A": FRAME, "B": later}))
    assert (list(values), assumed) == ([2, 4, 6, 8, 12, 14, 3, 5, 7, 9, 13, 15], [])
    with pytest.raises(InputError, match="falls within the bar"):
        load_targets(wide.shift(freq="1min")).for_each(load_universe({"A": FRAME, "B": later}))


def test_instruments_and_targets_that_lack_each_other_are_named():
    values, (idle, spare) = held(BOTH.rename(columns={"NQ": "YM"}), PAIR)
    np.testing.assert_array_equal(values, [*HELD, *[NAN] * 4])
    assert "stay flat: nq." in idle
    assert "not loaded: YM." in spare
    with pytest.raises(InputError, match="name no instrument, and there are 2"):
        held(SERIES, PAIR)
    with pytest.raises(InputError, match="are for YM, and the bars are of ES, nq"):
        held(SERIES.to_frame("YM"), PAIR)


def test_a_ticker_is_not_taken_for_the_time(write):
    path = write("a.csv", "Date,T,TS,DATA\n2024-03-13,1,2,3\n")
    assert list(load_targets(path).series) == ["T", "TS", "DATA"]
