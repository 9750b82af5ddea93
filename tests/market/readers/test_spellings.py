"""However a file is typed or saved, it gives the same bars or a message that says why not."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from market.samples import assert_same_bars

TIMES = pd.date_range("2024-02-28 21:00", periods=30, freq="h", tz="UTC")
PRICES = {"open": 1200.5, "high": 1210.25, "low": 990.75, "close": 1201.1, "volume": 12_000.0}
FRAME = pd.DataFrame({"time": TIMES} | {name: x + np.arange(30) for name, x in PRICES.items()})
BARS = load_bars(FRAME)


def formatted(*forms):
    return lambda time: [time.strftime(form) for form in forms]


TIME_SPELLINGS = [
    formatted("%Y-%m-%d %H:%M:%S"),
    formatted("%Y-%m-%dT%H:%M:%S.%fZ"),
    formatted("%Y/%m/%d %H:%M UTC"),
    formatted("%d.%m.%Y %H:%M:%S.000 GMT+0000"),
    formatted("%m/%d/%Y %I:%M %p"),
    formatted("%m/%d/%y %H:%M"),
    formatted("%d-%b-%Y %H:%M"),
    formatted("%B %d, %Y %H:%M"),
    formatted("%Y-%m-%d %I-%p"),
    formatted("%Y%m%d %H%M%S"),
    formatted("%Y%m%d%H"),
    formatted("%Y%m%d%H%M"),
    formatted("%Y%m%d%H%M%S"),
    formatted("%Y.%m.%d", "%H:%M"),
    formatted("%Y%m%d", "%H%M%S"),
    lambda time: [str(time.tz_localize(None)).removesuffix(" 00:00:00")],
    lambda time: [time.tz_convert("Asia/Kolkata" if time.hour % 2 else "EST").isoformat()],
    lambda time: [str(time.timestamp())],
    *(lambda time, unit=unit: [str(time.value // unit)] for unit in (10**9, 10**6, 10**3, 1)),
]
NUMBER_SPELLINGS = [
    repr,
    "{:.10e}".format,
    "${:,.2f}".format,
    lambda x: f"{x / 1000:.6f}K",
    lambda x: repr(x).replace(".", ","),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(".,", ",.")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(".,", ",\u00a0")),
]


@st.composite
def saved_files(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    spell_time, spell_number = pick(*TIME_SPELLINGS), pick(*NUMBER_SPELLINGS)
    names = [*["date", "time"][-len(spell_time(TIMES[0])) :], *PRICES, "note"]
    rows = [
        [*spell_time(time), *map(spell_number, numbers), "x"]
        for time, *numbers in FRAME.itertuples(index=False)
    ][:: pick(1, -1)]
    header = list(map(pick(str, str.upper, " {} ".format, "<{}>".format), names))
    order = draw(st.permutations(range(len(names))))
    trailing = pick([], [""])
    header, *rows = ([row[at] for at in order] + trailing for row in (header, *rows))
    rows.insert(draw(st.integers(0, 30)), pick([], [" "], [""] * len(header), header))

    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=pick(*",;\t|"),
        lineterminator=pick("\n", "\r\n", "\r"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    writer.writerows([*pick([], [["Prices, 2024"], []]), header, *rows])
    return text.getvalue().encode(pick("utf-8", "utf-8-sig"))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("spellings") / "bars.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_bars(path)

    return read


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(content=saved_files())
def test_every_spelling_gives_the_same_bars(read, content):
    assert_same_bars(read(content), BARS)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    content=saved_files(), at=st.integers(0, 400), cut=st.integers(0, 9), junk=st.text(max_size=3)
)
def test_a_damaged_file_gives_sound_bars_or_an_input_error(read, content, at, cut, junk):
    with suppress(InputError):
        bars = read(content[:at] + junk.encode() + content[at + cut :])
        assert (bars.time[1:] > bars.time[:-1]).all()
        assert ((bars.low > 0) & (bars.low <= bars.close) & (bars.close <= bars.high)).all()


@pytest.mark.parametrize(
    "row",
    [
        "{0.value},{1},{2},{3},{4},{5}",
        "{0:%Y%m%d %H%M%S};{1};{2};{3};{4};{5}",
        "{0:%Y.%m.%d,%H:%M},{1},{2},{3},{4},{5}",
        "{seconds},{1},{2},{3},{4},{5},17",
    ],
    ids=["plain", "HistData", "MetaTrader 4", "Kraken"],
)
@pytest.mark.parametrize("title", ["", "sep=,\nExported 2024-03-01\n\n"])
def test_layouts_without_a_header(read, row, title):
    rows = [row.format(*bar, seconds=bar.time.value // 10**9) for bar in FRAME.itertuples(False)]
    bars = read(title + "\n".join(rows))
    assert_same_bars(bars, BARS)
    assert any("--stamped end" in warning for warning in bars.warnings) == (";" in row)


def test_metatrader_tick_volume_stands_in_for_an_empty_real_volume(read):
    frame = FRAME.rename(columns={"volume": "<TICKVOL>"}).assign(**{"<VOL>": 0})
    assert_same_bars(read(frame.to_csv(index=False)), BARS)


def test_yfinance_frames_and_their_three_header_rows(read):
    frame = pd.concat({"AAPL": FRAME.set_index("time").rename_axis("Datetime")}, axis="columns")
    frame = frame.swaplevel(axis="columns").rename_axis(columns=["Price", "Ticker"])
    assert_same_bars(load_bars(frame), BARS)
    assert_same_bars(read(frame.to_csv()), BARS)


def table(*times, close="2"):
    return "time;open;high;low;close\n" + "".join(f"{time};2;2;2;{close}\n" for time in times)


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (("01/02/2024", "13/02/2024"), "2024-02-01"),
        (("01/02/2024", "01/13/2024"), "2024-01-02"),
        (("01/02/2024", "12/02/2024", "01/03/2024"), "2024-02-01"),
        (("12/30/65", "12/31/65"), "1965-12-30"),
        (("20240201", "20240202"), "2024-02-01"),
        (("-86400", "1700000000"), "1969-12-31"),
    ],
)
def test_the_whole_column_settles_how_dates_are_read(read, dates, first):
    assert read(table(*dates)).time[0] == np.datetime64(first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table("01/02/2024", "01/03/2024"), "row 2.*day or the month"),
        (table("13/02/2024", "14/02/2024", "02/15/2024"), "row 4.*like the others"),
        (table("2024-02-28", "2024-02-30"), "row 3.*not a date"),
        (table("2024-01-01 23:00", "2024-01-01 25:00"), "row 3.*no valid clock"),
        (table("2024-01-01 09:00 EST", "2024-01-01 10:00 EST"), "row 2.*not a date"),
        (table("202401011200", "202401011300", "202401019900"), "row 4.*no valid clock"),
        (table("2024-01-01", "2024-01-02", "Total"), "row 4.*'Total'"),
        (table("34200", "34260"), "too small for a Unix time"),
        (table("2024-01-01", "2024-01-02", close="1,234"), "decimal comma or a thousands comma"),
        (table("2024-01-01", "2024-01-02", close="#DIV/0!"), "row 2.*not a number"),
        (table("2024-01-01", close="2.5") + "2024-01-02;2;2;2;2,5", "row 3.*not a number"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_the_file_cannot_settle_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
