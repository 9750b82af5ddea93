import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.load_universe import load_universe
from foxhunt_rt.market.readers.formats import delimited
from market.samples import assert_refused, assert_same_bars, has_warning, table_of

TABLES = {
    "AAPL": table_of(40, level=100),
    "MAR": table_of(30, "2024-01-15", level=200),
    "MSFT": table_of(25, level=400),
}
LONG = pd.concat(TABLES, names=["symbol", None]).reset_index(0).sort_values("time")
WIDE = pd.concat({k: v.set_index("time") for k, v in TABLES.items()}, axis=1, sort=True)


def save(folder, tables, **options):
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(
            table if isinstance(table, str) else table.to_csv(index=False, **options)
        )
    return folder


def pieces(folder, pattern):
    """Each instrument in two files, for January and February."""
    tables = {
        pattern.format(name=name, month=month, word=("jan", "feb")[month - 1]): part
        for name, table in TABLES.items()
        for month, part in enumerate((table[:12], table[12:]), 1)
    }
    return save(folder, tables)


def zipped(folder, archives):
    for name, members in archives.items():
        with zipfile.ZipFile(folder / name, "w") as archive:
            for member, table in members.items():
                archive.writestr(member, table.to_csv(index=False))
    return folder


def as_file(folder, frame):
    frame.to_csv(folder / "all.csv")
    return folder / "all.csv"


SHAPES = {
    "dict": lambda _: dict(reversed(TABLES.items())),
    "dict of bars": lambda _: {name: load_bars(table) for name, table in TABLES.items()},
    "long": lambda _: LONG,
    "long by index": lambda _: LONG.set_index(["symbol", "time"]),
    "long in pieces": lambda at: save(at, {"a.csv": LONG[:4], "b.csv": LONG[4:]}),
    "wide": lambda _: WIDE,
    "wide file": lambda at: as_file(at, WIDE.rename_axis(columns=["Ticker", "Price"])),
    "files": lambda at: save(at, {f"{name}.csv": table for name, table in TABLES.items()}),
    "months": lambda at: pieces(at, "{name}-1d-2024-0{month}.csv"),
    "sub-folders": lambda at: pieces(at, "{name}/{word}.csv"),
    "deep folders": lambda at: pieces(at, "symbol={name}/x{month}/bars.csv"),
    "folders of months": lambda at: pieces(at, "2024-0{month}/{name}.csv"),
    "listed folders": lambda at: list(pieces(at, "{name}/bars-2024-0{month}.csv").iterdir()),
    "one archive": lambda at: zipped(at, {"x.zip": {f"x/{k}.csv": v for k, v in TABLES.items()}}),
    "archives": lambda at: zipped(at, {f"{k}.zip": {"bars.csv": v} for k, v in TABLES.items()}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_instruments_are_the_same_however_they_are_given(tmp_path, shape):
    data = SHAPES[shape](tmp_path)
    universe = load_universe(data, symbols="all")
    assert universe.names == ["AAPL", "MAR", "MSFT"]
    for name, bars in universe.instruments.items():
        assert_same_bars(bars, load_bars(TABLES[name]))
    assert load_universe(data, symbols="msft, aapl").names == ["AAPL", "MSFT"]
    with pytest.raises(InputError, match=r"has no IBM.* AAPL, MAR, MSFT"):
        load_universe(data, symbols=["AAPL", "IBM"])


@pytest.mark.parametrize("shape", ["long in pieces", "wide file"])
def test_a_table_of_many_instruments_is_read_once(tmp_path, monkeypatch, shape):
    data, read, split = SHAPES[shape](tmp_path), [], delimited._split
    monkeypatch.setattr(
        delimited, "_split", lambda name, *rest: read.append(name) or split(name, *rest)
    )
    load_universe(data, symbols="all")
    assert len(read) == len(set(read)) > 0


def test_one_instrument_is_what_load_bars_gives_under_its_own_name(tmp_path):
    table = TABLES["AAPL"].assign(volume=np.nan)
    path = save(tmp_path / "apple", {"AAPL.csv": table}) / "AAPL.csv"
    for data, name in [(path, "AAPL"), (path.parent, "apple"), (table, "data")]:
        universe, bars = load_universe(data), load_bars(data)
        assert (universe.names, universe.warnings) == ([name], bars.warnings)
        assert load_universe(bars).instruments == {name: bars}
    assert load_universe(LONG, symbol="mar").names == ["MAR"]


def test_loaded_bars_that_were_changed_since_are_checked_again():
    bars = load_bars(TABLES["AAPL"])
    bars.close[3] = -1
    for data in (bars, {"A": bars}):
        with pytest.raises(InputError, match="row 3: close"):
            load_universe(data)


def test_each_root_has_its_own_rolls():
    def contract(symbol, level, volume):
        return table_of(8, level=level).assign(symbol=symbol, volume=volume)

    fading, growing = np.arange(8, 0, -1), np.arange(1, 9)
    es = [contract("ESH4", 100, fading), contract("ESM4", 103, growing)]
    nq = [contract("NQH4", 500, fading), contract("NQM4", 510, 2 * growing)]
    table = pd.concat([*es, *nq, contract("ESH4-ESM4", -3, 99)])
    universe = load_universe(table, symbols="all")
    assert universe.names == ["ES", "NQ"]
    for root, bars in universe.instruments.items():
        assert_same_bars(bars, load_bars(table, symbol=root))
        assert np.count_nonzero(bars.adjustment) == 1
    assert load_universe(table, symbols="ES,ESM4").instruments["ESM4"].close[0] == 103


def trades(seed):
    rng = np.random.default_rng(seed)
    time = pd.Timestamp("2024-01-02", tz="UTC") + pd.to_timedelta(np.arange(90) * 97, "s")
    price, side = 100 + rng.integers(0, 9, 90), rng.choice(["buy", "sell"], 90)
    return pd.DataFrame({"time": time, "price": price, "size": 2, "side": side})


def test_trades_of_several_instruments_make_each_one_its_bars(tmp_path):
    ticks = {"A": trades(1), "B": trades(2)}
    table = pd.concat(ticks, names=["symbol", None]).reset_index(0)
    folder = save(tmp_path, {f"{name}-trades-2024-01-02.csv": own for name, own in ticks.items()})
    for data in (table, folder, ticks):
        universe = load_universe(data, symbols="all", bar="15m")
        for name, own in ticks.items():
            assert_same_bars(universe.instruments[name], load_bars(own, bar="15m"))
    with pytest.raises(InputError, match="--bar 1m"):
        load_universe(table, symbols="all")


def test_trades_give_order_flow_to_bars_that_start_at_different_minutes():
    starts = {"A": "2024-01-02 00:00", "B": "2024-01-01 23:30"}
    sources = {
        name: [table_of(3, start, "h").assign(symbol=name), trades(seed).assign(symbol=name)]
        for seed, (name, start) in enumerate(starts.items())
    }
    universe = load_universe([*sources["A"], *sources["B"]], symbols="all")
    for name, own in sources.items():
        assert_same_bars(universe.instruments[name], load_bars(own))
    assert universe.first.order_flow == "trades"


def test_a_short_instrument_takes_the_bar_size_and_date_order_of_the_others(tmp_path):
    short = {"ONE": table_of(1, "2024-03-04"), "TWO": table_of(2, "2024-02-02")}  # from a Friday
    files = {f"{name}.csv": table for name, table in (short | TABLES).items()}
    folder = save(tmp_path, files, date_format="%d/%m/%Y")
    for data in (folder, {path.stem: path for path in folder.iterdir()}):
        universe = load_universe(data, symbols="all")
        for name, table in short.items():
            bars = universe.instruments[name]
            assert bars.bar_seconds == 86_400
            np.testing.assert_array_equal(bars.time, table["time"].dt.tz_localize(None))


def test_an_instrument_that_cannot_be_read_is_named_and_left_out(tmp_path):
    header = "time,open,high,low,close\n"
    unread = {"NIL.csv": "", "BARE.csv": header, "VAGUE.csv": f"{header}01/02/2024,1,1,1,1\n"}
    universe = load_universe(save(tmp_path, unread | {"AAPL.csv": TABLES["AAPL"]}), symbols="all")
    assert universe.names == ["AAPL"]
    assert has_warning(universe, "too few bars to read: BARE, NIL, VAGUE")
    with pytest.raises(InputError, match="--date-format"):
        load_universe(tmp_path, symbols="VAGUE")


def test_different_bar_sizes_are_refused_until_they_are_made_one():
    data = TABLES | {"BTC": table_of(72, step="h")}
    with pytest.raises(InputError, match=r"1h for BTC; 1d for AAPL, MAR, MSFT.* --bar 1d"):
        load_universe(data)
    assert len(load_universe(data, bar="1d").instruments["BTC"]) == 3


def test_order_flow_that_only_some_have_is_dropped_from_all():
    data = TABLES | {"MAR": TABLES["MAR"].assign(taker_buy_volume=1.0)}
    for given in (data, pd.concat(data, names=["symbol", None])):
        universe = load_universe(given, symbols="all")
        assert {bars.order_flow for bars in universe.instruments.values()} == {"estimated"}
        assert has_warning(universe, "none for AAPL, MSFT")


def test_each_kind_of_warning_is_given_once_with_a_few_names(tmp_path):
    def flawed(row):
        table = table_of(20)
        return table.assign(volume=table.volume.mask(table.index == row))

    files = {f"my S{row:02}.csv": flawed(row) for row in range(12)} | {"Z.csv": table_of(20)}
    (warning,) = load_universe(save(tmp_path, files), symbols="all").warnings
    assert warning.startswith("my S00: Blank volumes were taken as zero: 1, first at")
    assert warning.endswith("my S05 and 6 more.")


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (LONG, {"symbol": "A", "symbols": "all"}, "not both"),
        (LONG, {}, "several symbols: AAPL, MAR, MSFT.* --symbols"),
        (LONG, {"symbols": " , "}, "names no instrument"),
        ({}, {}, "is empty"),
        ({"es": LONG, "ES": LONG}, {}, "more than its case"),
        (TABLES | {"MAR": TABLES["MAR"].assign(low=-1)}, {}, "DataFrame of MAR, row 0: low"),
    ],
)
def test_what_names_no_clear_set_of_instruments_is_refused(data, options, words):
    with pytest.raises(InputError, match=words):
        load_universe(data, **options)


@pytest.mark.parametrize(
    ("names", "level", "warned"),
    [
        (("AAPL.csv", "MSFT.csv"), 101, True),
        (("aapl.csv", "msft.csv"), 400, True),
        (("AAPL/bars.csv", "MSFT/bars.csv"), 101, True),
        (("old.csv", "new.csv"), 101, False),
        (("JAN.csv", "FEB.csv"), 101, False),
        (("X-1d-2024-01.csv", "X-1d-2024-02.csv"), 115, False),
    ],
)
def test_load_bars_warns_of_files_that_are_plainly_several_instruments(
    tmp_path, names, level, warned
):
    tables = (table_of(23), table_of(20, "2024-02-01", level=level))
    save(tmp_path, dict(zip(names, tables, strict=True)))
    bars = load_bars([tmp_path / name for name in names])
    assert (len(bars), has_warning(bars, "--symbols all"), bool(bars.warnings)) == (
        43,
        warned,
        warned,
    )


def test_load_bars_points_from_clashing_files_and_sub_folders_to_symbols(tmp_path):
    assert_refused(SHAPES["files"](tmp_path / "files"), "different bars", "--symbols all")
    assert_refused(SHAPES["sub-folders"](tmp_path / "folders"), "AAPL/", "--symbols all")


def test_signal_columns_follow_the_front_month_and_survive_every_reshaping():
    table = pd.concat(
        table_of(48, step="h").assign(symbol=symbol, volume=volume, RSI=base + np.arange(48.0))
        for symbol, volume, base in [("ESH4", [2] * 24 + [1] * 24, 0), ("ESM4", 1, 100)]
    )
    table = table[(table.symbol == "ESH4") == (table.index < 24)]
    bars = load_bars(table, signal_columns="rsi,volume")
    expected = np.r_[0:24, 124:148]
    again = load_bars(bars.to_frame(), signal_columns=["rsi"])
    for same in (bars, again, load_bars(bars), load_bars([bars[20:], bars[:30]])):
        np.testing.assert_array_equal(same.signals["rsi"], expected)
    np.testing.assert_array_equal(load_bars(bars).signals["volume"], bars.volume)
    assert list(load_bars(bars, bar="1d").signals["rsi"]) == [23, 147]
    assert not load_bars(replace(bars, signals={})).signals


def test_a_blank_signal_cell_keeps_the_last_value_of_its_own_instrument():
    a, b = table_of(4).assign(x=[1, np.nan, 3, 4]), table_of(4).assign(x=[np.nan, 6, 7, 8])
    table = pd.concat({"A": a, "B": b, "C": table_of(4)}, names=["symbol", None])
    universe = load_universe(table, symbols="all", signal_columns="x")
    np.testing.assert_array_equal(
        [bars.signals["x"] for bars in universe.instruments.values()],
        [[1, 1, 3, 4], [np.nan, 6, 7, 8], [np.nan] * 4],
    )
    assert universe.signal_lags == {"x": None}
    assert has_warning(universe, "A: Bars with a blank x")
    assert has_warning(universe, "x at 5")


def test_numeric_columns_that_go_unused_are_named_once(tmp_path):
    extra = {"rsi": 50.0, "carry": "1.5%", "note": "text", "close_time": 1, "ignore": 0, "id": 7}
    folder = save(tmp_path, {f"{k}.csv": v.assign(**extra) for k, v in TABLES.items()})
    (warning,) = load_universe(folder, symbols="all").warnings
    assert "not used: rsi, carry. " in warning
    assert "--signal-columns rsi,carry" in warning
    assert load_universe(folder, symbols="all", signal_columns="rsi,carry").warnings == ()
    assert load_bars(folder / "MAR.csv").warnings == ()
    assert_refused(folder / "MAR.csv", "no column rsy", "rsi, carry", signal_columns="rsy")


def test_target_is_no_column_of_bars():
    assert_refused(TABLES["MAR"], "does not know 'target'", columns="target=close")


@pytest.mark.parametrize(("zone", "warned"), [("America/New_York", False), ("Europe/Berlin", True)])
def test_days_that_start_at_different_times_are_warned_of(zone, warned):
    def frame(zone):
        table = table_of(30, "2024-01-01", "D")
        return table.assign(time=pd.date_range("2024-01-01", periods=30, tz=zone))

    universe = load_universe({"A": frame("America/New_York"), "B": frame(zone)})
    assert has_warning(universe, "days start at different times") == warned
