"""Kinds of file that vendors' replies, spreadsheets and notebooks give."""

import json

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import InputError, load_bars
from foxhunt_rt.market.bars import PRICES
from market.samples import assert_same_bars, has_warning

TIME = pd.date_range("2024-03-04 14:00", periods=60, freq="h")
CLOSE = 50 + np.random.default_rng(0).integers(-8, 9, 60).cumsum() / 4
OPEN = np.append(50, CLOSE[:-1])
FRAME = pd.DataFrame(
    {
        "time": TIME,
        "open": OPEN,
        "high": np.maximum(OPEN, CLOSE) + 0.5,
        "low": np.minimum(OPEN, CLOSE) - 0.5,
        "close": CLOSE,
        "volume": np.random.default_rng(1).integers(100, 900, 60),
    }
)
BARS = load_bars(FRAME)
COUNTED = FRAME.assign(time=TIME.as_unit("ms").asi8)
RECORDS = COUNTED.to_dict("records")
LISTS = [list(map(str, row.values())) for row in RECORDS]


@pytest.mark.parametrize(
    "titles",
    [
        "Dates PX_OPEN PX_HIGH PX_LOW PX_LAST PX_VOLUME",
        "日期 开盘 最高 最低 收盘 成交量",
        "日付 始値 高値 安値 終値 出来高",
        "Дата Откр. Макс. Мин. Цена Объём",
        "Date Open High Low Close Shares_Traded",
    ],
)
def test_other_titles_give_the_same_bars(write, titles):
    text = FRAME.set_axis(titles.split(), axis=1).to_csv(index=False)
    assert_same_bars(load_bars(write("a.csv", text)), BARS)


@pytest.mark.parametrize(
    "reply",
    [
        {"status": "ok", "errors": [], "reply": {"pair": "X", "candles": RECORDS}},
        {"code": "0", "data": [[*row, "1", "1", "1"] for row in LISTS[::-1]]},
        {"result": {"list": [[*row, "9.5"] for row in LISTS]}},
        {"columns": list(FRAME)[::-1], "data": [row[::-1] for row in LISTS]},
    ],
)
def test_the_rows_of_a_reply_are_found_at_any_depth(write, reply):
    assert_same_bars(load_bars(write("a.json", json.dumps(reply))), BARS)


def test_a_reply_with_two_lists_of_rows_is_refused(write):
    with pytest.raises(InputError, match=r"several lists of rows: bars\.A, bars\.B"):
        load_bars(write("a.json", json.dumps({"bars": {"A": RECORDS, "B": RECORDS}})))


def test_json_lines_are_read_and_a_broken_one_is_named(write):
    text = "".join(json.dumps(row) + "\r\n" for row in RECORDS)
    assert_same_bars(load_bars(write("a.jsonl", text + "\n")), BARS)
    with pytest.raises(InputError, match="line 60 is not JSON"):
        load_bars(write("b.jsonl", text[:-9]))


def test_a_workbook_is_read_under_its_caption_unless_it_has_two_tables(tmp_path):
    pytest.importorskip("openpyxl")
    for count in (1, 2):
        with pd.ExcelWriter(tmp_path / f"{count}.xlsx") as book:
            pd.DataFrame().to_excel(book, sheet_name="blank")
            for name in "ab"[:count]:
                FRAME.to_excel(book, sheet_name=name, index=False, startrow=2)
                book.sheets[name]["A1"] = "My prices"
    assert_same_bars(load_bars(tmp_path / "1.xlsx"), BARS)
    with pytest.raises(InputError, match="several sheets: a, b"):
        load_bars(tmp_path / "2.xlsx")


@pytest.mark.parametrize("title", ["Date", "time"])
def test_serial_dates_are_local_times(title):
    serials = ((TIME - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_numpy().round(8)
    frame = FRAME.assign(time=serials).rename(columns={"time": title})
    assert_same_bars(*(load_bars(each, timezone="Asia/Tokyo") for each in (frame, FRAME)))


def test_a_time_may_name_its_zone_across_a_change_of_the_clocks():
    time = TIME + pd.Timedelta(days=5)
    local = time.tz_localize("UTC").tz_convert("America/Chicago")
    frame = FRAME.assign(time=local.strftime("%Y%m%d %H:%M:%S US/Central"))
    np.testing.assert_array_equal(load_bars(frame).time, time)
    with pytest.raises(InputError, match="names no time zone"):
        load_bars(frame.replace("US/", "Mars/", regex=True))


def test_candles_of_bids_and_asks_give_their_means():
    sides = {
        f"{side}{part.title()}": FRAME[part] + half
        for side, half in {"Bid": -0.125, "Ask": 0.125}.items()
        for part in PRICES
    }
    assert_same_bars(load_bars(FRAME[["time", "volume"]].assign(**sides)), BARS)


def test_a_running_total_gives_its_rises_and_under_a_plain_title_is_warned_of():
    totals = FRAME.assign(volume=FRAME["volume"].groupby(TIME.date).cumsum())
    assert_same_bars(load_bars(totals.rename(columns={"volume": "cum_vol"})[::-1]), BARS)
    assert has_warning(load_bars(totals), "--columns running_volume=6")
    assert_same_bars(load_bars(totals, columns="running_volume=6"), BARS)
    assert not has_warning(BARS, "running")


def test_a_running_total_starts_again_after_a_night_even_if_it_does_not_fall():
    time = pd.to_datetime(
        [f"2024-03-0{day} {hour}:00" for day in (4, 5, 6) for hour in (10, 11, 12)]
    )
    frame = (
        FRAME[:9].drop(columns="volume").assign(time=time, cum_vol=[1, 2, 3, 9, 10, 12, 2, 3, 7])
    )
    assert list(load_bars(frame).volume) == [1, 1, 1, 9, 1, 2, 2, 1, 4]


@pytest.mark.parametrize("title", ["Name", "instrument_name"])
def test_instruments_are_told_apart_under_other_titles(title):
    both = pd.concat([FRAME.assign(**{title: "AA"}), FRAME.assign(volume=1, **{title: "BB"})])
    assert_same_bars(load_bars(both, symbol="AA"), BARS)
    with pytest.raises(InputError, match="several symbols: AA, BB"):
        load_bars(both)


@pytest.mark.parametrize("ticker_first", [False, True])
@pytest.mark.parametrize("reset", [False, True])
def test_columns_added_to_a_frame_of_tickers_are_no_tickers(write, ticker_first, reset):
    frame = pd.concat(
        {"AA": FRAME.set_index("time").rename_axis("Date")}, axis=1, names=["Ticker", "Price"]
    )
    frame = frame if ticker_first else frame.swaplevel(axis=1)
    frame["SMA_5", ""] = 1.5
    frame = frame.reset_index() if reset else frame
    for data in (frame, write("a.csv", frame.to_csv())):
        assert_same_bars(load_bars(data), BARS)


def test_trades_keyed_by_single_letters_keep_their_sides(write):
    rows = [
        {
            "a": n,
            "p": "10.5",
            "q": "2",
            "l": n,
            "T": 1709560800000 + 20_000 * n,
            "m": n % 3 > 0,
            "M": True,
        }
        for n in range(9)
    ]
    bars = load_bars(write("a.json", json.dumps(rows)), bar="1m")
    assert (list(bars.volume), list(bars.taker_buy_volume)) == ([6] * 3, [2] * 3)


def test_tardis_ticks_count_when_they_arrived_and_liquidations_are_named(write):
    sent = 1709560800_000_000 + 60_000_000 * np.arange(1, 4) - 1000
    ticks = pd.DataFrame({"exchange": "x", "timestamp": sent, "local_timestamp": sent + 2000})
    text = ticks.assign(side="buy", price=10.0, amount=1.0).to_csv(index=False)
    trades, forced = (
        load_bars(write(f"x_{kind}.csv", text), bar="1m") for kind in ("trades", "liquidations")
    )
    assert trades.time[0] == np.datetime64("2024-03-04T14:01")
    assert has_warning(forced, "only liquidations") and not has_warning(trades, "only liquidations")


def test_headerless_quotes_and_scaled_prices_are_known_by_their_layouts(write):
    quotes = "".join(f"20240304 14{minute:02}05250,1.25,1.75,0\n" for minute in range(3))
    assert list(load_bars(write("q.csv", quotes), bar="1m").close) == [1.5] * 3
    scaled = "".join(f"2024030{day} 00:00,501000,503000,500000,502000,77\n" for day in range(4, 8))
    assert has_warning(load_bars(write("s.csv", scaled)), "10,000 times")
