"""Sources, options and refusals. How cells may be spelled is in test_spellings.py."""

import bz2
import gzip
import lzma
import zipfile
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from market.samples import assert_refused, assert_same_bars, has_warning, ragged_market

BARS = ragged_market(300)
CSV = BARS.to_frame().to_csv(index=False).encode()
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def frame():
    return BARS.to_frame()


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_truncated_ones_refused(write, suffix):
    packed = COMPRESSORS[suffix](CSV)
    assert_same_bars(load_bars(write(f"a.CSV.{suffix.upper()}", packed)), BARS)
    assert_refused(write(f"cut.csv.{suffix}", packed[:-20]), "cut.csv", "whole")


def test_an_archive_is_read_like_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "bars.zip", "w") as archive:
        archive.writestr("2024/bars.csv", CSV)
        archive.writestr("report.txt", "No gaps were found.")
        archive.writestr("__MACOSX/._bars.csv", b"\0\xff")
    bars = load_bars(tmp_path / "bars.zip")
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "report.txt")


@pytest.mark.parametrize("kind", ["parquet", "feather", "csv"])
@pytest.mark.parametrize("index", [None, "time", "unnamed"])
def test_frames_and_their_files_are_read_with_time_as_column_or_index(tmp_path, frame, kind, index):
    if index:
        frame = frame.set_index("time").rename_axis(None if index == "unnamed" else index)
    getattr(frame, f"to_{kind}")(tmp_path / f"bars.{kind}")
    assert_same_bars(load_bars(frame), BARS)
    assert_same_bars(load_bars(tmp_path / f"bars.{kind}"), BARS)


def test_the_callers_frame_is_neither_changed_nor_shared(frame):
    bars = load_bars(frame)
    assert frame.equals(BARS.to_frame())
    assert not np.shares_memory(bars.close, frame.close.to_numpy())


def test_overlapping_sources_of_any_kind_and_order_are_joined(write, frame):
    path = write("middle.csv", frame[90:210].to_csv(index=False))
    bars = load_bars([frame[200:][::-1], str(path), BARS[:100]])
    assert_same_bars(bars, BARS)
    assert bars.warnings == bars.origin.repairs
    assert bars.warnings[0].startswith("Identical repeated rows were dropped: 20, first at")


def test_bars_pass_through_with_what_they_know():
    one = replace(BARS[:1], warnings=("noted",), source="mine")
    bars = load_bars(one, stamped="end")
    assert_same_bars(bars, one)
    assert (bars.warnings, bars.source) == (("noted",), "mine")


def test_a_folder_of_binance_files_may_change_header_and_epoch_unit(tmp_path, write, frame):
    def klines(rows, per_second):
        epoch = rows.time.astype("int64") // (10**9 // per_second)
        columns = {"open_time": epoch, **rows[["open", "high", "low", "close", "volume"]]}
        columns |= {"close_time": epoch + 300 * per_second - 1, "quote_volume": 1e6, "count": 7}
        columns |= {"taker_buy_volume": rows.taker_buy_volume, "taker_buy_quote_volume": 5e5}
        return pd.DataFrame(columns | {"ignore": 0})

    write("1.csv", klines(frame[:100], 1000).to_csv(index=False))
    write("2.csv", klines(frame[100:200], 1000).to_csv(index=False, header=False))
    write("3.csv", klines(frame[200:], 10**6).to_csv(index=False, header=False))
    write(".DS_Store", b"\0\xff")
    bars = load_bars(tmp_path)
    assert_same_bars(bars, replace(BARS, adjustment=np.zeros(300)))
    assert bars.order_flow == "taker_buy_volume"
    (warning,) = bars.warnings  # klines have no column for the rolls of the sample
    assert "unmarked futures roll" in warning


def test_conflicting_rows_are_both_named(write, frame):
    first = write("first.csv", frame[:50].to_csv(index=False))
    frame.loc[49, "volume"] += 1
    second = write("second.csv", frame[49:].to_csv(index=False))
    assert_refused([first, second], "first.csv, row 51", "second.csv, row 2", "different bars")


def test_bar_sizes_cannot_be_mixed(frame):
    hourly = ragged_market(50, seconds=3600).to_frame()
    assert_refused([frame, hourly], "300-second", "3600-second")
    frame.loc[7, "time"] -= pd.Timedelta("4min")
    assert has_warning(load_bars(frame), "mix bar sizes")


def test_a_symbol_must_be_picked_from_several(frame):
    frames = [frame.assign(Symbol="ES"), frame.assign(Symbol="NQ", close=-1)]
    for data in (frames, pd.concat(frames), pd.concat(frames).set_index(["Symbol", "time"])):
        assert_same_bars(load_bars(data, symbol="es"), BARS)
        assert_refused(data, "ES, NQ", "--symbol")
        assert_refused(data, "no YM", "ES, NQ", symbol="YM")
    assert has_warning(load_bars(frame, symbol="ES"), "--symbol was not used")


def test_end_stamps_move_back_one_bar(frame):
    frame["time"] += pd.Timedelta("5min")
    assert_same_bars(load_bars(frame, stamped="end"), BARS)


def test_times_without_a_zone_are_utc_with_a_warning(frame):
    assert has_warning(load_bars(frame, timezone="Asia/Tokyo"), "was not used")
    frame["time"] = frame.time.dt.tz_localize(None)
    assert_same_bars(load_bars(frame), BARS)
    assert has_warning(load_bars(frame), "taken as UTC")
    assert load_bars(frame, timezone="UTC").warnings == ()


def new_york(first, step):
    utc = pd.date_range(first, periods=40, freq=step, tz="UTC")
    local = utc.tz_convert("America/New_York").tz_localize(None)
    return BARS[:40].to_frame().assign(time=local), utc.tz_localize(None)


@pytest.mark.parametrize("first", ["2024-03-10", "2024-11-03"])
@pytest.mark.parametrize("step", ["15min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_times_are_followed_through_both_clock_changes(first, step, direction):
    frame, utc = new_york(first, step)
    bars = load_bars(frame[::direction], timezone="America/New_York")
    np.testing.assert_array_equal(bars.time, utc)
    np.testing.assert_array_equal(bars.close, BARS.close[:40])
    assert bars.warnings == ()


def test_a_repeated_hour_that_order_cannot_settle_is_never_passed_in_silence():
    zone = {"timezone": "America/New_York"}
    frame, _ = new_york("2024-11-03", "15min")
    assert_refused(frame.sort_values("time"), "happened twice", **zone)
    assert has_warning(load_bars(frame.drop_duplicates("time"), **zone), "appears once")


def test_a_time_that_the_clocks_skipped_is_refused():
    frame, utc = new_york("2024-03-10", "1h")
    assert_refused(frame.assign(time=utc), "row 2", "never happened", timezone="America/New_York")


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("close", np.nan, "missing or NaN"),
        ("low", 0.0, "not a positive price"),
        ("open", -1.0, "not a positive price"),
        ("high", np.inf, "infinite"),
        ("volume", -1.0, "negative"),
        ("taker_buy_volume", 1e9, "between zero and the bar's volume"),
        ("adjustment", -1e3, "zero or below"),
        ("time", pd.NaT, "time"),
    ],
)
def test_a_bad_cell_is_named_with_its_file_and_row(write, frame, column, value, words):
    frame.loc[7, column] = value
    assert_refused(frame, "DataFrame, row 7", column, words)
    path = write("bad.csv", "Title\n\n" + frame.to_csv(index=False).replace("\n", "\n \n\n", 2))
    assert_refused(path, "bad.csv, row 15", column, words)


def test_repairs_are_counted(frame):
    frame.loc[[3, 4], "high"] = frame.low
    frame.loc[5, ["volume", "taker_buy_volume"]] = np.nan
    bars = load_bars(frame)
    assert bars.high[3] == max(BARS.open[3], BARS.close[3])
    assert bars.volume[5] == bars.taker_buy_volume[5] == 0
    assert has_warning(bars, "open and close: 2, first at the DataFrame, row 3")
    assert has_warning(bars, "Blank volumes were taken as zero: 1, first at the DataFrame, row 5")


def test_volume_and_taker_volume_are_optional(frame):
    bars = load_bars([frame[:100], frame[100:].drop(columns=["volume", "taker_buy_volume"])])
    assert bars.order_flow == "estimated"
    assert not bars.volume[100:].any()
    assert has_warning(bars, "no volume column")
    assert has_warning(bars, "no taker_buy_volume")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda frame: frame.drop(columns="low"), "no low column"),
        (lambda frame: frame.drop(columns="time"), "no time column"),
        (lambda frame: frame.assign(Close=1.0), "more than one close"),
        (lambda frame: frame.rename(columns={"volume": "Volume USD"}), "Volume USD"),
        (lambda frame: frame.assign(adjustment=1.0), "like a factor"),
        (lambda frame: frame.assign(time=np.arange(300)), "too small for a Unix time"),
        (lambda frame: frame.assign(time=1.7e12 + np.arange(300)), "less than a second"),
        (lambda frame: frame[:1], "only one time"),
        (lambda frame: frame[:0], "no bars"),
        (lambda frame: pd.DataFrame(), "no time or open"),
        (lambda frame: frame.close, "must be a path"),
        (lambda frame: [], "No data"),
    ],
)
def test_a_table_that_is_not_bars_is_refused(frame, spoil, words):
    assert_refused(spoil(frame), words)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\n \n", "is empty"),
        ("a.csv", b"time,open,high,low,close\n", "no bars"),
        ("a.csv", b"<html>Too many requests</html>", "not a table of bars"),
        ("a.csv", CSV[:-40], "cut short"),
        ("a.csv", CSV.decode().encode("utf-16"), "not UTF-8"),
        ("a.csv", gzip.compress(CSV), "suffix"),
        ("a.csv", b"u,w,x,y,z,k\n1700000000,1,1,1,1,1\n1700000060,1,1,1,1,1", "header that names"),
        ("a.csv", b"1700000000,1,4,2,3,1\n1700000060,1,4,2,3,1", "not in the order"),
        ("a.csv.gz", CSV, "cannot be read"),
        ("a.parquet", CSV, "cannot be read"),
        ("a.zip", CSV, "cannot be read"),
        ("a.xls", b"PK", "spreadsheet"),
        ("a.xlsx", b"PK", "cannot be read"),
        ("a.dbn.zst", b"DBN", "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_bars_is_refused(write, name, content, words):
    assert_refused(write(name, content), name, words)


def test_a_path_without_data_is_refused(tmp_path, write):
    assert_refused(tmp_path / "nowhere.csv", "nowhere.csv does not exist")
    assert_refused(tmp_path, "is empty")
    write("chart.png", b"PNG")
    assert_refused(tmp_path, "no data files", "chart.png")


@pytest.mark.parametrize("options", [{"timezone": "New York"}, {"stamped": "close"}, {"bar": "x"}])
def test_a_bad_option_is_named(frame, options):
    assert_refused(frame, f"--{next(iter(options))}", **options)


def test_a_zone_may_be_an_object_and_a_symbol_a_number(frame):
    local = frame.assign(time=frame["time"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None))
    both = pd.concat([local.assign(symbol=700), local.assign(symbol=5)])
    assert_same_bars(load_bars(both, symbol=700, timezone=ZoneInfo("Asia/Tokyo")), BARS)


def test_volumes_whose_sum_would_overflow_are_refused(frame):
    with pytest.raises(InputError, match=r"row 0: volume .* too large"):
        load_bars(frame.assign(volume=1e308))


def test_a_saved_row_index_is_not_taken_for_the_time(frame, tmp_path):
    frame.rename(columns={"time": "stamp"}).to_csv(tmp_path / "bars.csv")
    for data in (tmp_path / "bars.csv", pd.read_csv(tmp_path / "bars.csv")):
        with pytest.raises(InputError, match="no time column; its columns are stamp, open"):
            load_bars(data)


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%Y%m%d"])
def test_days_with_open_interest_need_no_header(write, form):
    days = pd.bdate_range("1997-09-08", periods=10)
    bars = load_bars(write("ES.csv", "".join(f"{day:{form}},10,12,9,11.5,300,7\n" for day in days)))
    assert list(bars.time) == list(days)
    assert (set(bars.close), set(bars.volume)) == ({11.5}, {300})
