"""One made-up series in each vendor's layout, and the options that settle what a file cannot."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.readers.columns.names import NAMES
from market.samples import assert_refused, assert_same_bars, has_warning

CLOSE = 1200 + np.cumsum(np.random.default_rng(0).integers(-20, 21, 61)) / 4
FRAME = pd.DataFrame({"time": pd.date_range("2024-01-12 22:00", periods=60, freq="h", tz="UTC")})
FRAME = FRAME.assign(open=CLOSE[:-1], high=CLOSE[1:] + 6, low=CLOSE[1:] - 6, close=CLOSE[1:])
FRAME["volume"] = 1500.0 + 10 * np.arange(60)
BARS = load_bars(FRAME)
OHLC = "{o},{h},{l},{c}"


def text(header, row, frame=FRAME):
    def cells(bar):
        short = dict(zip("tohlcv", bar, strict=True))
        return short | {
            "s": bar.time.value // 10**9,
            "n": int(bar.volume),
            "q": bar.volume * bar.close,
        }

    return "\n".join([header, *(row.format(**cells(bar)) for bar in frame.itertuples(False))])


VENDORS = {
    "Kraken API": ("", f"{{s}},{OHLC},{{c}},{{v}},7"),
    "MetaTrader 5": (
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>",
        "{t:%Y.%m.%d\t%H:%M:%S}\t{o}\t{h}\t{l}\t{c}\t{n}\t0\t12",
    ),
    "MetaTrader 5, bare": ("", f"{{t:%Y.%m.%d,%H:%M:%S}},{OHLC},{{n}},0,12"),
    "MetaTrader 5, history": ("", f"{{t:%Y.%m.%d %H:%M}},{OHLC},{{n}},0"),
    "HistData MetaStock": ("", f"EURUSD,{{t:%Y%m%d%H%M}},{OHLC},{{v}}"),
    "TradingView": (
        "time,open,high,low,close,MA,MA,Volume,Volume MA",
        f"{{s}},{OHLC},NaN,1,{{v}},9",
    ),
    "Dukascopy": (
        "Gmt time,Open,High,Low,Close,Volume",
        f"{{t:%d.%m.%Y %H:%M:%S}}.000,{OHLC},{{v}}",
    ),
    "JForex": ("Time (UTC),Open,High,Low,Close,Volume ", f"{{t:%Y.%m.%d %H:%M:%S}},{OHLC},{{v}}"),
    "Yahoo": ("Date,Open,High,Low,Close,Adj Close,Volume", f"{{t}},{OHLC},{{c}},{{n}}"),
    "Nasdaq": (
        "Date, Close/Last, Volume, Open, High, Low",
        "{t:%m/%d/%Y %H:%M}, ${c}, {n}, ${o}, ${h}, ${l}",
    ),
    "Investing": (
        '"Date","Price","Open","High","Low","Vol.","Change %"',
        '"{t:%b %d, %Y %H:%M}","{c:,}","{o:,}","{h:,}","{l:,}","{v:,}","-0.5%"',
    ),
    "Stooq": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>",
        f"AAPL.US,60,{{t:%Y%m%d,%H%M%S}},{OHLC},{{n}},0",
    ),
    "Stooq, Polish": (
        "Data,Czas,Otwarcie,Najwyzszy,Najnizszy,Zamkniecie,Wolumen",
        f"{{t:%Y-%m-%d,%H:%M:%S}},{OHLC},{{n}}",
    ),
    "CryptoDataDownload": (
        "https://www.CryptoDataDownload.com\n"
        "unix,date,symbol,open,high,low,close,Volume USD,Volume BTC",
        f"{{s}}000,{{t:%Y-%m-%d %H:%M:%S}},BTC/USD,{OHLC},{{q}},{{v}}",
    ),
    **{
        f"CryptoDataDownload, {coin}": (
            f"Unix,Open,High,Low,Close,Volume {coin},Volume USDT,Buy Volume,Volume MA",
            f"{{s}}000,{OHLC},{{v}},{{q}},1,2",
        )
        for coin in ("MASK", "JUP", "UMA")
    },
    "Binance, coin-margined": (
        "Open time,Open,High,Low,Close,Volume,Close time,Base asset volume,Number of trades",
        f"{{s}}000,{OHLC},{{n}},{{s}}999,2.5,7",
    ),
    "base volume last": ("Date,O,H,L,C,Volume,Volume Base", f"{{t}},{OHLC},{{q}},{{v}}"),
    "Dukascopy, UTC": ("UTC,O,H,L,C,V", f"{{t:%d.%m.%Y %H:%M:%S}}.000 UTC,{OHLC},{{v}}"),
    "Forexite": ("<DTYYYYMMDD>,<TIME>,O,H,L,C,V", f"{{t:%Y%m%d,%H%M%S}},{OHLC},{{v}}"),
    "bare, compact": ("", f"{{t:%Y%m%d,%H%M%S}},{OHLC},{{v}}"),
    "bare, spaces": ("", "{t:%Y.%m.%d %H:%M} {o} {h} {l} {c} {v}"),
    **{
        clock: ("Date,Time,O,H,L,C,V", f"{{t:%Y-%m-%d,{clock}}},{OHLC},{{v}}")
        for clock in ("%H%M%S000", "%I %p", "%I:%M\u202f%p", "%H:%M UTC", "%H:%M GMT+0")
    },
    "Alpha Vantage": ("date,1. open,2. high,3. low,4. close,5. volume", f"{{t}},{OHLC},{{v}}"),
    "Polygon": ("v,vw,o,c,h,l,t,n", "{v},{c},{o},{c},{h},{l},{s}000,3"),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_vendors_layout(write, vendor):
    path = write("a.csv", text(*VENDORS[vendor]))
    assert_same_bars(load_bars(path), BARS)
    if vendor in ("Stooq", "Polygon", "TradingView"):
        assert_same_bars(load_bars(pd.read_csv(path)), BARS)
    if vendor in ("Dukascopy", "JForex"):
        assert load_bars(path).warnings == ()


def test_dukascopy_dates_are_day_first_where_nothing_else_shows_it(write):
    row = f"{{t:%d.%m.%Y %H:%M:%S}}.000 GMT+2,{OHLC},{{v}}"
    bars = load_bars(write("a.csv", text("Local time,O,H,L,C,V", row, EARLY)))
    assert_same_bars(bars, load_bars(EARLY.assign(time=EARLY.time - pd.Timedelta("2h"))))


def test_files_joined_with_their_title_rows(write):
    parts = (text(*VENDORS["CryptoDataDownload"], part) for part in (FRAME[:30], FRAME[30:]))
    assert_same_bars(load_bars(write("a.csv", "\n".join(parts))), BARS)


def test_typed_dates_and_clocks_are_joined():
    days = FRAME.time.dt.normalize()
    since = FRAME.time - days
    for clocks in (FRAME.time.dt.time, since, pd.Timestamp("1900-01-01") + since):
        assert_same_bars(load_bars(FRAME.assign(date=days, time=clocks)), BARS)


def test_an_index_of_bar_ends_is_not_taken_for_their_starts():
    frame = FRAME.drop(columns="time").set_axis(
        FRAME.time.rename("close_time") + pd.Timedelta("1h")
    )
    assert_refused(frame, "no time column", "close_time")
    assert_same_bars(load_bars(frame, columns="time=close_time", stamped="end"), BARS)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epochs_may_run_through_1970(unit):
    old = FRAME.assign(time=pd.date_range("1968-01-01", periods=60, freq="60D", unit=unit))
    assert_same_bars(load_bars(old.assign(time=old.time.astype("int64"))), load_bars(old))


def test_numbers_that_only_look_like_epochs_are_refused(write):
    seconds = FRAME.time.dt.as_unit("s").astype("int64")
    assert_refused(FRAME.assign(time=seconds.mask(FRAME.index == 7, 0)), "row 7", "not a Unix time")
    assert_refused(FRAME.assign(time=seconds.astype("float32")), "32-bit")
    late = FRAME.assign(time=FRAME.time + pd.DateOffset(years=1))
    path = write("a.csv", late.to_csv(index=False, date_format="%y%m%d%H%M"))
    assert_refused(path, "years ahead", "--date-format")
    assert_same_bars(load_bars(path, date_format="%y%m%d%H%M"), load_bars(late))


def test_a_day_whose_midnight_was_skipped_starts_at_one():
    days = FRAME.assign(time=pd.date_range("2018-11-03", periods=60))
    bars = load_bars(days, timezone="america/sao_paulo")
    expected = np.array(["2018-11-03T03", "2018-11-04T03", "2018-11-05T02"], "M8[ns]")
    np.testing.assert_array_equal(bars.time[:3], expected)


def test_a_symbol_that_is_a_list_is_no_crash():
    assert_same_bars(load_bars(FRAME.assign(symbol=[["A"]] * 60)), BARS)


def test_freqtrade_json(write):
    rows = [[bar.time.value // 10**6, *bar[1:]] for bar in FRAME.itertuples(False)]
    assert_same_bars(load_bars(write("BTC_USDT-1h.json", json.dumps(rows))), BARS)


def test_a_credit_under_the_table_is_left_out(write):
    credit = '\n"Downloaded from Example.com as of 01-15-2024 09:30am CST"'
    bars = load_bars(write("a.csv", FRAME.to_csv(index=False) + credit))
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "a line of text was left out")


def test_tickers_side_by_side(write):
    frame = FRAME.set_index("time").rename_axis("Date")
    both = pd.concat(
        {"AAPL": frame, "MSFT": frame[5:] * 2}, axis="columns", names=["Ticker", "Price"], sort=True
    )
    by_price = both.swaplevel(axis="columns").sort_index(axis="columns")
    for data in (both, by_price, write("a.csv", both.to_csv()), write("b.csv", by_price.to_csv())):
        assert_same_bars(load_bars(data, symbol="aapl"), BARS)
        np.testing.assert_array_equal(load_bars(data, symbol="MSFT").close, 2 * BARS.close[5:])
        assert_refused(data, "AAPL, MSFT", "--symbol")


def test_close_is_taken_and_a_different_adjusted_close_is_reported():
    assert load_bars(FRAME.assign(**{"Adj Close": FRAME.close})).warnings == ()
    bars = load_bars(FRAME.assign(**{"Adj Close": FRAME.close * 0.99}))
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "Adj Close differs")


def test_base_and_quote_volumes_are_told_apart_by_the_price():
    base, quote = FRAME.volume, FRAME.volume * FRAME.close
    frame = FRAME.drop(columns="volume")
    swapped = {
        "Volume BTC": base.mask(FRAME.index < 9, quote),
        "Volume USD": quote.mask(FRAME.index < 9, base),
    }
    bars = load_bars(frame.assign(**swapped))
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "swapped back: 9")
    unrelated = frame.assign(**{"Volume A": base, "Volume B": base * 3})
    assert_refused(unrelated, "Volume A, Volume B", "--columns volume=")
    assert_same_bars(load_bars(unrelated, columns="volume=Volume A"), BARS)


@pytest.mark.parametrize("absent", [0, np.nan])
def test_a_row_with_only_a_close_is_a_flat_bar(absent):
    frame = FRAME.copy()
    frame.loc[[3, 4], ["open", "high", "low"]] = absent
    bars = load_bars(frame)
    assert bars.open[3] == bars.high[3] == bars.low[3] == BARS.close[3]
    assert has_warning(bars, "flat bars: 2, first at the DataFrame, row 3")
    frame.loc[4, "high"] = 1300
    assert_refused(frame, "row 4: open")


def test_a_row_of_nulls_is_no_bar(write):
    bars = load_bars(write("a.csv", FRAME.to_csv(index=False) + "2024-02-01" + ",null" * 5))
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "no prices or volume were left out: 1")


EARLY = FRAME.assign(time=FRAME.time - pd.Timedelta(days=10))  # no day is past the twelfth


@pytest.mark.parametrize(
    ("written", "option"),
    [
        ("%d/%m/%Y %H:%M", "%d/%m/%Y"),
        ("%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M"),
        ("%m/%d/%Y %I:%M %p", "MM/DD/YYYY"),
        ("%d-%m-%y %H:%M", "dd-mm-yy HH:mm"),
        ("%d%m%Y %H%M", "%d%m%Y"),
        ("%d%m%Y%H%M", "%d%m%Y%H%M"),
        ("%Hh%M, %A %d %B %Y", "%Hh%M, %A %d %B %Y"),
    ],
)
def test_a_date_format_settles_what_the_file_cannot(write, written, option):
    path = write("a.csv", EARLY.to_csv(index=False, date_format=written))
    if written != "%d%m%Y%H%M":  # which is also a Unix time
        assert_refused(path, "--date-format")
    bars = load_bars(path, date_format=option)
    assert_same_bars(bars, load_bars(EARLY))
    assert not has_warning(bars, "--date-format")


def test_a_date_format_that_is_wrong_or_unneeded(write):
    path = write("a.csv", FRAME.to_csv(index=False, date_format="%d/%m/%Y %H:%M"))
    assert_refused(path, "row 4", "not a date written as %m/%d/%Y", date_format="%m/%d/%Y")
    for option in ("dayfirst", "%d/%m", "%Q", "%d %d %Y", ""):
        assert_refused(path, "--date-format", "not the format", date_format=option)
    assert has_warning(
        load_bars(write("b.csv", FRAME.to_csv()), date_format="%d/%m/%Y"), "not used"
    )


def test_epochs_that_a_spreadsheet_has_rounded_are_refused(write):
    path = write(
        "a.csv", text("unix,date,open,high,low,close,volume", f"{{s:.2E}},{{t}},{OHLC},{{v}}")
    )
    assert_refused(path, "lost its last digits", "--columns")
    assert_same_bars(load_bars(path, columns="time=date"), BARS)


ORDER = "time,low,high,open,close,skip,volume"
NUMBERS = "time=1,low=2,high=3,open=4,close=5,volume=7"


@pytest.mark.parametrize("header", ["", "Wann,Unten,Oben,Anfang,Ende,Menge,Menge"])
@pytest.mark.parametrize("option", [ORDER, ORDER.upper().split(","), NUMBERS])
def test_columns_may_be_given_by_position(write, header, option):
    path = write("a.csv", text(header, "{s},{l},{h},{o},{c},7,{n}"))
    assert_refused(path, "--columns")
    assert_same_bars(load_bars(path, columns=option), BARS)


def test_columns_may_be_given_by_title(write):
    titles = {"time": "Wann", "open": "Anfang", "high": "Oben", "low": "Unten", "close": "Ende"}
    frame = FRAME.rename(columns=titles).assign(close=1.0)
    for data in (frame, write("a.csv", "Kurse\n" + frame.to_csv(index=False))):
        assert_same_bars(load_bars(data, columns=titles), BARS)
        assert_same_bars(
            load_bars(data, columns=[f"{r} = {t.lower()}" for r, t in titles.items()]), BARS
        )


def test_a_file_without_a_header_that_has_the_close_first_is_refused(write):
    assert_refused(write("a.csv", text("", "{t},{c},{h},{l},{o},{v}")), "not in the order")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("time,opne", "does not know 'opne'"),
        ("volume=Menge", "no column 'Menge'"),
        ("volume=9", "no column '9'"),
        ("time,close=4", "mixes"),
        ("time,open,open", "twice"),
        ("volume=1,volume=2", "twice"),
        ("", "lacks a column"),
        ("time,open,high,low,close,volume,side", "lists 7 columns"),
        (7, "cannot be 7"),
    ],
)
def test_a_wrong_columns_option_is_named(write, option, words):
    assert_refused(write("a.csv", FRAME.to_csv(index=False)), "--columns", words, columns=option)


CELLS = st.sampled_from(
    [
        *(
            "",
            "0",
            "1",
            "-1",
            "2.5",
            "2,5",
            "1.2K",
            "1e400",
            "nan",
            "true",
            "buy",
            "T",
            '"',
            "x y z",
        ),
        *("ESH5", "ESM5", "ES.c.0", "Ticker", "1700000000", "1700000060000", "9" * 25, "20240101"),
        *("2024-01-01", "01/02/2024", "2024.01.02 10:00", "10:00", "20240101 120000", "\0", "é"),
    ]
)
TITLES = st.sampled_from(
    [name for names in NAMES.values() for name in names[:2]] + ["", "volume x"]
)
HEADERS = st.sampled_from(
    [
        [],
        ["time", "open", "high", "low", "close"],
        ["ts_recv", "price", "size"],
        ["t", "bid", "ask"],
    ]
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "a.csv"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    known=HEADERS,
    others=st.lists(TITLES, max_size=8),
    mark=st.sampled_from(",;\t| "),
    data=st.data(),
)
def test_any_table_gives_sound_bars_or_an_input_error(scratch, known, others, mark, data):
    header = known + others
    rows = [header] if data.draw(st.booleans()) else []
    for row in range(data.draw(st.integers(0, 3))):
        sound = [str(1_700_000_000 + 60 * row), *["2"] * len(header)][: len(header)]
        rows.append([data.draw(st.just(cell) | st.just(cell) | CELLS) for cell in sound])
    scratch.write_text("\n".join(map(mark.join, rows)))
    with suppress(InputError):
        bars = load_bars(scratch, bar="1m")
        assert (bars.time[1:] > bars.time[:-1]).all()
        assert ((bars.low > 0) & (bars.low <= bars.close) & (bars.close <= bars.high)).all()
        assert np.isfinite(bars.to_frame().iloc[:, 1:]).all(axis=None)


def test_a_plain_volume_in_dollars_gives_way_to_the_one_in_coins():
    coins = FRAME.assign(volume=FRAME.volume * FRAME.close, Volume_BTC=FRAME.volume)
    assert_same_bars(load_bars(coins), BARS)
    assert_same_bars(load_bars(FRAME.assign(volume_rank=3.0)), BARS)


def test_without_a_header_an_adjusted_close_is_not_taken_for_the_volume(write):
    closes = 100 + np.random.default_rng(0).normal(size=60).cumsum()
    rows = [(1_700_000_000 + 60 * at, *[close] * 4) for at, close in enumerate(closes)]
    adjusted = pd.DataFrame(rows).assign(adjusted=0.9 * closes, volume=7)
    path = write("a.csv", adjusted.to_csv(index=False, header=False))
    assert_refused(path, "a price where the volume should be")
    assert load_bars(path, columns="time,open,high,low,close,adj_close,volume").volume.sum() == 420
    kraken = pd.DataFrame(rows).assign(volume=2.0, trades=7.0)
    assert load_bars(write("b.csv", kraken.to_csv(index=False, header=False))).volume.sum() == 120


@pytest.mark.parametrize("ends", ["ME", "MS"])
def test_monthly_bars_stamped_at_their_ends_start_with_their_months(ends):
    frame = FRAME[:12].assign(time=pd.date_range("2023-01-02", periods=12, freq=ends))
    starts = load_bars(frame, stamped="end").time
    np.testing.assert_array_equal(starts, np.arange("2023-01", "2024-01", dtype="M8[M]"))


@pytest.mark.parametrize("title", ["Time (EET)", "Time (UTC+2)", "Date (Europe/Athens)"])
def test_times_whose_title_names_a_zone_are_not_taken_as_utc(title):
    local = FRAME.time.dt.tz_convert("Europe/Athens").dt.tz_localize(None)
    frame = FRAME.assign(time=local).rename(columns={"time": title})
    assert_refused(frame, title, "--timezone")
    assert_same_bars(load_bars(frame, timezone="Europe/Athens"), BARS)


def test_a_real_volume_that_stops_partway_gives_way_to_the_tick_volume():
    frame = FRAME.rename(columns={"volume": "tick_volume"})
    bars = load_bars(frame.assign(real_volume=5e6 * (FRAME.index < 40)))
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "many bars have no real_volume")
    assert load_bars(frame.assign(real_volume=5e6 * (FRAME.index > 0))).volume[-1] == 5e6


@pytest.mark.parametrize(
    ("price", "change", "close"),
    [
        ("133.748", "-0,90%", 133_748),
        ("133.748", "-0.90%", 133.748),
        ("133,748", "-0,90%", 133.748),
        ("133.7", "-0,90%", 133.7),
    ],
)
def test_investings_percentages_settle_the_decimal_mark(write, price, change, close):
    row = ";".join(["{t}", *[price] * 4, "", change])
    path = write("a.csv", text("Data;Último;Abertura;Máxima;Mínima;Vol.;Var%", row))
    assert load_bars(path).close[0] == close
