"""Trades and quotes, against pandas and a plain loop."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.readers.formats import frames
from market.samples import assert_refused, assert_same_bars, has_warning

START = pd.Timestamp("2024-02-01 23:50", tz="UTC")


def times(rng, count):
    """A tick every two seconds or so. Many share a time, and some minutes have none."""
    steps = rng.choice([0, 500, 3000, 130_000], count, p=[0.4, 0.3, 0.29, 0.01])
    return START + pd.to_timedelta(np.cumsum(steps), "ms")


def make_trades(count=600, seed=0):
    rng = np.random.default_rng(seed)
    price = 100 + np.cumsum(rng.integers(-1, 2, count)) / 64
    size, side = rng.integers(1, 3, count) / 2, rng.choice(["buy", "sell"], count)
    return pd.DataFrame({"time": times(rng, count), "price": price, "size": size, "side": side})


def make_quotes(count=900, seed=1):
    rng = np.random.default_rng(seed)
    bid = 100 + np.cumsum(rng.integers(-1, 2, count)) / 64
    book = {"bid": bid, "ask": bid + rng.integers(1, 3, count) / 64}
    book |= {name: rng.integers(1, 9, count) * 1.0 for name in ("bid_size", "ask_size")}
    return pd.DataFrame({"time": times(rng, count), **book})


TRADES, QUOTES = make_trades(), make_quotes()
BARS = load_bars([TRADES, QUOTES], bar="1m")
TRADE_BARS = load_bars(TRADES, bar="1m")
DATABENTO_TRADES = TRADES.rename(columns={"time": "ts_recv"})


def by_minute(frame, values):
    return values.groupby(frame.time.dt.floor("min").dt.tz_localize(None))


def imbalances(quotes):
    flows = [0.0]
    for old, new in zip(quotes.itertuples(), quotes[1:].itertuples(), strict=False):
        bid = new.bid_size if new.bid > old.bid else -old.bid_size
        ask = new.ask_size if new.ask < old.ask else -old.ask_size
        bid = new.bid_size - old.bid_size if new.bid == old.bid else bid
        ask = new.ask_size - old.ask_size if new.ask == old.ask else ask
        flows.append(bid - ask)
    return pd.Series(flows)


def test_trades_make_the_bars_that_pandas_does():
    assert TRADES.duplicated().any()
    expected = by_minute(TRADES, TRADES.price).ohlc()
    expected["volume"] = by_minute(TRADES, TRADES["size"]).sum()
    expected["taker_buy_volume"] = by_minute(TRADES, TRADES["size"] * (TRADES.side == "buy")).sum()
    np.testing.assert_array_equal(BARS.time, expected.index)
    for name in expected:
        np.testing.assert_array_equal(getattr(BARS, name), expected[name], name)
    assert (np.diff(BARS.time) > np.timedelta64(1, "m")).any()
    assert (TRADE_BARS.order_flow, BARS.order_flow) == ("trades", "trades+quotes")
    assert TRADE_BARS.warnings == ()


def test_quotes_give_imbalance_spread_and_queue():
    queue = (QUOTES.bid_size - QUOTES.ask_size) / (QUOTES.bid_size + QUOTES.ask_size)
    expected = {
        "order_flow_imbalance": by_minute(QUOTES, imbalances(QUOTES)).sum(),
        "quoted_spread": by_minute(QUOTES, QUOTES.ask - QUOTES.bid).last(),
        "queue_imbalance": by_minute(QUOTES, queue).last(),
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(getattr(BARS, name), values.reindex(BARS.time, fill_value=0))
    assert has_warning(BARS, "Bars without quotes")


def test_quotes_alone_make_bars_of_mid_prices():
    bars = load_bars(QUOTES, bar="1m")
    np.testing.assert_array_equal(
        bars.close, by_minute(QUOTES, (QUOTES.bid + QUOTES.ask) / 2).last()
    )
    assert bars.order_flow_imbalance.sum() == imbalances(QUOTES).sum()
    assert (bars.order_flow, has_warning(bars, "mid prices")) == ("quotes", True)


@pytest.mark.parametrize("kind", ["csv", "parquet", "feather"])
@pytest.mark.parametrize("direction", [1, -1])
def test_chunks_formats_and_direction_change_nothing(tmp_path, small_chunks, kind, direction):
    for name, frame in {"trades": TRADES, "quotes": QUOTES}.items():
        getattr(frame[::direction].reset_index(drop=True), f"to_{kind}")(
            tmp_path / f"{name}.{kind}"
        )
    assert_same_bars(load_bars(tmp_path, bar="1m"), BARS)


def test_trades_may_come_in_any_order(small_chunks):
    trades = TRADES.drop_duplicates("time")
    shuffled = trades.sample(frac=1, random_state=0)
    assert_same_bars(load_bars(shuffled, bar="1m"), load_bars(trades, bar="1m"))


@pytest.mark.parametrize("seed", range(8))
def test_files_may_be_cut_anywhere_and_overlap(seed):
    rng, pieces = np.random.default_rng(seed), []
    for frame in (TRADES, QUOTES):
        first, second = np.sort(rng.choice(np.arange(100, 500, 50), 2, replace=False)) + seed
        pieces += [frame[:first], frame[first - 40 : second], frame[second:], frame[20:70]]
    bars = load_bars([pieces[at] for at in rng.permutation(8)], bar="1m")
    assert_same_bars(bars, BARS)
    assert has_warning(bars, "counted once")


def test_overlapping_files_that_disagree_are_refused():
    sides = [TRADES[TRADES.side == side] for side in ("buy", "sell")]
    assert_refused(sides, "overlap, and have different trades", bar="1m")


def test_longer_bars_are_the_same_from_ticks_or_from_bars_and_ticks():
    direct = load_bars([TRADES, QUOTES], bar="5m")
    vendor = BARS.to_frame().iloc[:, :6]
    beside = load_bars([vendor, QUOTES, TRADES], bar="5m")
    assert_same_bars(beside, direct)
    assert not has_warning(beside, "not that of their trades")
    assert_same_bars(load_bars([vendor, QUOTES, TRADES]), BARS)


def test_bars_with_a_book_survive_a_frame_and_a_second_load():
    assert_same_bars(load_bars(BARS.to_frame()), BARS)
    assert load_bars(BARS).order_flow == "trades+quotes"


def test_later_ticks_change_no_earlier_bar():
    cut = START + pd.Timedelta("12min")
    early = load_bars([frame[frame.time < cut] for frame in (TRADES, QUOTES)], bar="1m")
    assert_same_bars(early, BARS[: len(early)])


def test_vendor_bars_that_are_stamped_at_their_ends_do_not_pass_in_silence():
    vendor = BARS.to_frame().iloc[:, :6]
    vendor["time"] += pd.Timedelta("1min")
    assert has_warning(load_bars([vendor, TRADES]), "--stamped")
    assert_same_bars(load_bars([vendor, TRADES], stamped="end"), TRADE_BARS)


def test_ticks_follow_the_grid_of_the_vendors_bars():
    late = [
        frame.assign(time=frame.time + pd.Timedelta("20s"))
        for frame in (BARS.to_frame().iloc[:, :6], TRADES)
    ]
    np.testing.assert_array_equal(load_bars(late).taker_buy_volume, BARS.taker_buy_volume)


def test_ticks_outside_the_bars_are_reported():
    vendor = BARS.to_frame().iloc[3:9, :6]
    assert has_warning(load_bars([vendor, TRADES]), "Trades outside the bars")
    elsewhen = load_bars([vendor.assign(time=vendor.time + pd.Timedelta(days=1)), TRADES, QUOTES])
    assert (elsewhen.order_flow, has_warning(elsewhen, "None of the quotes")) == ("estimated", True)


def databento(trades, quotes):
    rows = pd.merge_asof(trades, quotes, on="time").assign(action="T")
    rows["side"] = rows.side.map({"buy": "B", "sell": "A"})
    rows = pd.concat([quotes.assign(action="A", side="B", price=1.0, size=9), rows])
    titles = {"time": "ts_recv", "bid": "bid_px_00", "ask": "ask_px_00"}
    titles |= {"bid_size": "bid_sz_00", "ask_size": "ask_sz_00"}
    return rows.sort_values("time", kind="stable").rename(columns=titles).assign(symbol="ESH4")


def test_mbp1_holds_both_kinds_and_its_trades_are_not_counted_twice():
    both = databento(TRADES, QUOTES)
    # A trade's record repeats the book, so a minute with only trades has a quote too.
    repeats = pd.merge_asof(TRADES[["time"]], QUOTES, on="time").dropna()
    quotes = pd.concat([QUOTES, repeats]).sort_values("time", kind="stable")
    expected = load_bars([TRADES, quotes], bar="1m")
    np.testing.assert_array_equal(expected.order_flow_imbalance, BARS.order_flow_imbalance)
    assert_same_bars(load_bars(both, bar="1m"), expected)
    assert_same_bars(load_bars([both, TRADES], bar="1m"), expected)
    raw = both.fillna({"bid_px_00": (2**63 - 1) / 1e9, "ask_px_00": (2**63 - 1) / 1e9})
    raw[["price", "bid_px_00", "ask_px_00"]] *= 1e9
    assert_same_bars(load_bars(raw, bar="1m"), expected)


def test_quotes_seen_only_at_trades_are_no_order_flow():
    both = databento(TRADES, QUOTES)
    bars = load_bars(both[both.action == "T"], bar="1m")
    assert_same_bars(bars, TRADE_BARS)
    assert has_warning(bars, "only with trades")


def test_the_front_month_of_ticks_takes_its_own_flow():
    before = TRADES.time < START + pd.Timedelta("10min")
    old = TRADES.assign(symbol="ESH4", size=np.where(before, 1.0, 99))
    new = TRADES.assign(symbol="ESM4", price=TRADES.price + 8, size=2.0, side="buy")
    yesterday = [
        frame.assign(time=frame.time - pd.Timedelta(days=1))[before] for frame in (old, new)
    ]
    yesterday[0]["size"] = 5.0
    bars = load_bars([*yesterday, old, new], symbol="ES", bar="1m")
    (roll,) = np.flatnonzero(bars.adjustment)
    assert (bars.time[roll].astype("M8[D]"), bars.adjustment[roll]) == (
        np.datetime64("2024-02-02"),
        8,
    )
    assert (bars.taker_buy_volume == bars.volume)[roll:].all()
    assert (bars.taker_buy_volume < bars.volume)[:roll].any()


@pytest.mark.parametrize(
    "row",
    [
        "{id},{price},{size},1.5,{ms},{maker},True",
        "{id},{price},{size},1.5,{ms},{maker}",
        "{id},{price},{size},7,9,{ms}000,{maker},True",
        "{id},{price},{size},7,9,{ms},{maker}",
        "{time};{price};{size};{side}",
    ],
)
def test_trades_without_a_header(write, row):
    cells = TRADES.assign(id=10**9 + TRADES.index, maker=TRADES.side == "sell")
    cells["ms"] = TRADES.time.dt.as_unit("ms").astype("int64")
    text = "\n".join(row.format(**trade) for trade in cells.to_dict("records"))
    assert_same_bars(load_bars(write("a.csv", text), bar="1m"), TRADE_BARS)


@pytest.mark.parametrize("sides", [("B", "S"), (1, -1), ("Buy ", "SELL")])
def test_spellings_of_the_side(sides):
    frame = TRADES.assign(side=np.where(TRADES.side == "buy", *sides))
    assert_same_bars(load_bars(frame, bar="1m"), TRADE_BARS)


def test_trades_without_a_side():
    assert load_bars(TRADES.drop(columns="side"), bar="1m").order_flow == "estimated"
    bars = load_bars(TRADES.assign(side=TRADES.side.where(TRADES.index > 300)), bar="1m")
    assert bars.taker_buy_volume[0] == bars.volume[0] / 2
    assert has_warning(bars, "no side")


def test_a_later_chunk_can_settle_the_order_of_day_and_month(write, small_chunks):
    frame = pd.concat([TRADES, TRADES.assign(time=TRADES.time + pd.Timedelta(days=12))])
    path = write("a.csv", frame.to_csv(index=False, date_format="%d/%m/%Y %H:%M:%S.%f"))
    assert_same_bars(load_bars(path, bar="1m"), load_bars(frame, bar="1m"))


def test_a_chunk_may_end_within_the_repeated_hour(small_chunks):
    utc = pd.date_range("2024-11-03 04:00", periods=300, freq="50s", tz="UTC").repeat(2)
    local = TRADES.assign(time=utc.tz_convert("America/New_York").tz_localize(None))
    bars = load_bars(local, bar="1m", timezone="America/New_York")
    assert_same_bars(bars, load_bars(TRADES.assign(time=utc), bar="1m"))


def test_crossed_and_one_sided_quotes_are_left_out_and_counted():
    quotes = QUOTES.copy()
    quotes.loc[5, "ask"], quotes.loc[9, "bid"] = 1.0, np.nan
    bars = load_bars(quotes, bar="1m")
    assert_same_bars(bars, load_bars(QUOTES.drop([5, 9]), bar="1m"))
    assert has_warning(bars, "were left out: 2, first at the DataFrame, row 5")


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (TRADES.assign(price=TRADES.price.where(TRADES.index != 7, 0)), "row 7: price"),
        (TRADES.assign(size=-TRADES["size"]), "without a sign"),
        (TRADES.assign(side="ask"), "aggressor"),
        (TRADES.assign(side=(TRADES.side == "buy") * 1), "aggressor"),
        (QUOTES.sample(frac=1, random_state=0), "out of order"),
        (QUOTES.assign(exchange=["a", "b"] * 450), "second venue"),
        (TRADES.assign(symbol=["A", "B"] * 300), "several symbols: A, B"),
        (TRADES.assign(is_snapshot=False, side="bid"), "no open or high"),
        (DATABENTO_TRADES.assign(size=2**32 - 1), "blank or negative"),
        (TRADES[:0], "no bars"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_ticks_are_refused(frame, words):
    assert_refused(frame, words, bar="1m")


def test_ticks_alone_need_a_bar_size():
    assert_refused(TRADES, "holds trades", "--bar 1m")


def test_memory_follows_the_bars_and_not_the_ticks(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 5000)
    peaks = []
    for count in (20_000, 200_000):
        trades = make_trades(count).assign(price=100.0)
        trades["time"] = pd.date_range(START, START + pd.Timedelta("2h"), count)
        trades.to_parquet(tmp_path / "a.parquet")
        tracemalloc.start()
        load_bars(tmp_path / "a.parquet", bar="1m")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_metatrader_leaves_blank_the_side_that_has_not_moved(write, small_chunks):
    quotes = QUOTES[["time", "bid", "ask"]]
    quotes = quotes[(quotes.bid.diff() != 0) | (quotes.ask.diff() != 0)]
    cells = {
        "<DATE>": quotes.time.dt.strftime("%Y.%m.%d"),
        "<TIME>": quotes.time.dt.strftime("%H:%M:%S.%f"),
        **{f"<{s.upper()}>": quotes[s].mask(quotes[s].diff() == 0) for s in ("bid", "ask")},
        "<LAST>": None,
        "<VOLUME>": None,
        "<FLAGS>": 6,
    }
    bars = load_bars(write("a.csv", pd.DataFrame(cells).to_csv(sep="\t", index=False)), bar="1m")
    assert_same_bars(bars, load_bars(quotes, bar="1m"))
    assert not has_warning(bars, "lacked a side")


@pytest.mark.parametrize("digits", [6, 9])
def test_clocks_that_are_numbers_keep_their_width_after_midnight(small_chunks, digits):
    trades = TRADES.assign(time=TRADES.time.dt.floor("s"))
    clocks = trades.time.dt.strftime("%H%M%S%f").str[:digits].astype(int)
    split = trades.assign(date=trades.time.dt.strftime("%Y%m%d"), time=clocks)
    assert_same_bars(load_bars(split, bar="1m"), TRADE_BARS)


def test_ticks_with_only_dates_are_refused():
    frame = TRADES.assign(date=TRADES.time.dt.date, Heure=TRADES.time.dt.time).drop(columns="time")
    assert_refused(frame, "no time of day", "--columns time=", bar="1m")
    assert_same_bars(load_bars(frame, bar="1m", columns="time=Heure"), TRADE_BARS)


def test_the_last_size_is_taken_over_a_running_volume():
    frame = TRADES.rename(columns={"size": "Last Size"}).assign(volume=TRADES["size"].cumsum())
    assert_same_bars(load_bars(frame, bar="1m"), TRADE_BARS)


def test_quotes_at_other_prices_than_their_bars_get_a_warning():
    near = QUOTES[:600].assign(time=TRADES.time, bid=TRADES.price, ask=TRADES.price + 1 / 64)
    assert not has_warning(load_bars([TRADE_BARS, near]), "not those of their quotes")
    far = near.assign(bid=near.bid * 2, ask=near.ask * 2)
    assert has_warning(load_bars([TRADE_BARS, far]), "not those of their quotes")


def test_a_longer_bar_has_the_book_of_its_last_quote():
    quotes = QUOTES[QUOTES.time < START + pd.Timedelta("3min")]
    minutes = load_bars([TRADES, quotes], bar="1m")
    last = np.flatnonzero(minutes.quoted_spread)[-1]
    longer = load_bars(minutes, bar="10m")
    assert longer.quoted_spread[0] == minutes.quoted_spread[last] > 0
    assert longer.queue_imbalance[0] == minutes.queue_imbalance[last]
    assert not longer.quoted_spread[1:].any()


def test_ticks_beside_bars_of_several_symbols_need_a_symbol_and_no_bar_size():
    both = pd.concat([TRADE_BARS.to_frame().assign(symbol=symbol) for symbol in "AB"])
    assert_refused([both, TRADES.assign(symbol="A")], "several symbols: A, B")


def test_a_row_of_totals_is_no_trade():
    trades = TRADES.assign(time=TRADES.time.dt.as_unit("us").astype("int64"), side="")[:300]
    assert_refused(pd.concat([trades, trades.sum().to_frame().T]), "row 300", bar="1m")


def test_a_quote_with_one_blank_size_is_left_out_and_counted():
    bars = load_bars(QUOTES.assign(ask_size=QUOTES.ask_size.drop(5)), bar="1m")
    assert_same_bars(bars, load_bars(QUOTES.drop(5), bar="1m"))
    assert has_warning(bars, "were left out: 1")


@pytest.mark.parametrize("form", ["Python package", "export"])
def test_metatraders_flags_say_which_ticks_are_trades_and_whose(small_chunks, form):
    quotes = QUOTES[["time", "bid", "ask"]]
    trades = TRADES.assign(flags=16 + TRADES.side.map({"buy": 32, "sell": 64})).drop(columns="side")
    if form == "export":
        trades["price"] = trades.price.mask(trades.price.diff() == 0)
    ticks = pd.concat([quotes.assign(flags=6), trades]).sort_values("time", kind="stable")
    ticks = ticks.rename(columns={"price": "last", "size": "volume"})
    if form == "Python package":
        ticks = ticks.ffill().fillna(0).assign(volume_real=lambda ticks: ticks.volume, volume=0)
    assert_same_bars(load_bars(ticks, bar="1m"), TRADE_BARS)


def test_metatraders_milliseconds_are_taken_over_its_seconds():
    ticks = TRADES.assign(time_msc=TRADES.time, time=TRADES.time.dt.floor("s"))
    assert "time=time_msc" in load_bars(ticks, bar="1m").origin.layouts[0]


def test_a_book_sampled_at_the_end_of_a_minute_belongs_to_that_minute():
    ends = QUOTES.time.dt.floor("min") + pd.Timedelta("1min")
    sampled = QUOTES.drop(columns="time").groupby(ends.rename("ts_recv")).last()
    bars, expected = (load_bars(data, bar="1m") for data in (sampled.assign(rtype=196), QUOTES))
    for name in ("time", "close", "quoted_spread", "queue_imbalance"):
        np.testing.assert_array_equal(getattr(bars, name), getattr(expected, name), name)


def test_databento_trades_with_no_price_are_left_out_and_counted():
    bars = load_bars(DATABENTO_TRADES.assign(price=TRADES.price.drop(5)), bar="1m")
    assert_same_bars(bars, load_bars(TRADES.drop(5), bar="1m"))
    assert has_warning(bars, "no price were left out: 1")


def test_trades_of_several_venues_are_pooled_with_a_warning():
    bars = load_bars(TRADES.assign(exchange=["a", "b"] * 300), bar="1m")
    assert_same_bars(bars, TRADE_BARS)
    assert has_warning(bars, "several values of exchange")
    assert load_bars(TRADES.assign(exchange="a"), bar="1m").warnings == ()


def test_two_interleaved_stretches_of_trades_are_not_read_backwards():
    later = TRADES.assign(time=TRADES.time + pd.Timedelta(days=1))
    interleaved = pd.concat([later, TRADES]).sort_index(kind="stable")
    assert_same_bars(load_bars(interleaved, bar="1m"), load_bars([TRADES, later], bar="1m"))


def test_columns_may_be_listed_for_ninjatraders_ticks(write):
    rows = (f"{time:%Y%m%d %H%M%S};{price};{size}" for time, price, size, _ in TRADES.to_numpy())
    bars = load_bars(write("a.txt", "\n".join(rows)), bar="1m", columns="time,price,size")
    np.testing.assert_array_equal(bars.close, TRADE_BARS.close)
