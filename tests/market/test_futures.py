"""Front-month series, and Databento's files."""

import sys
from datetime import date
from types import SimpleNamespace

import databento_dbn as dbn
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from foxhunt_rt.market.description import describe
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.universe import Universe
from market.samples import assert_refused, assert_same_bars, has_warning

START = pd.Timestamp("2024-12-09", tz="UTC")
LEVELS = {"ESZ4": 6000.0, "ESH5": 6070.0, "ESZ4-ESH5": -70.0, "NQZ4": 21_000.0}


def contract(symbol, volumes):
    """Hourly bars that rise a quarter each, with one volume for each day, or None for no bars."""
    hours = np.arange(24 * len(volumes))
    close = LEVELS.get(symbol, 100.0) + hours / 4
    frame = pd.DataFrame({"time": START + pd.to_timedelta(hours, "h"), "symbol": symbol})
    frame = frame.assign(open=close - 0.25, high=close, low=close - 0.25, close=close)
    return frame.assign(volume=np.repeat(np.array(volumes, float), 24)).dropna()


def chain(**volumes):
    frames = [contract(symbol.replace("_", "-"), days) for symbol, days in volumes.items()]
    return pd.concat(frames).sort_values("time", kind="stable", ignore_index=True)


CHAIN = chain(ESZ4=[9, 9, 3, 1, 1], ESH5=[1, 2, 8, 9, 9], ESZ4_ESH5=[50] * 5, NQZ4=[99] * 5)


def rolls(bars):
    return [
        (roll["time"][:13], *[*roll.values()][1:]) for roll in describe(Universe.of(bars))["rolls"]
    ]


def test_the_front_month_is_the_one_that_led_the_day_before():
    bars = load_bars(CHAIN, symbol="es")
    assert rolls(bars) == [("2024-12-12T00", 70, "ESZ4", "ESH5")]
    assert bars.volume[::24].tolist() == [9, 9, 3, 9, 9]
    assert (np.diff(bars.close) - bars.adjustment[1:] == 0.25).all()
    assert bars.warnings == ()


@pytest.mark.parametrize("rows", [100, 280, 290, 300, 400])
def test_later_rows_change_no_earlier_bar(rows):
    early, full = (load_bars(data, symbol="ES") for data in (CHAIN[:rows], CHAIN))
    assert_same_bars(early, full[: len(early)])


def test_a_weekend_is_skipped_and_the_gap_is_from_the_last_shared_bar():
    frame = chain(ESZ4=[9, 1, None, 1], ESH5=[1, 9, None, 9])
    late = (frame.symbol == "ESH5") & (frame.time.dt.hour > 20)
    frame.loc[(frame.symbol == "ESH5") & (frame.time.dt.hour == 20), ["high", "close"]] += 2
    assert rolls(load_bars(frame[~late], symbol="ES")) == [("2024-12-12T00", 72, "ESZ4", "ESH5")]


def test_a_roll_is_invisible_to_features_and_survives_resampling():
    bars = load_bars(CHAIN, symbol="ES")
    rolled, held = (
        compute_features(b).values[:, 0] for b in (bars, load_bars(CHAIN, symbol="ESZ4"))
    )
    # The same points are a smaller return on the dearer contract.
    np.testing.assert_allclose(rolled, held, rtol=70 / 6000)
    assert rolls(load_bars(CHAIN, symbol="ES", bar="4h")) == rolls(bars)
    assert rolls(load_bars(bars)) == rolls(bars)


def test_an_expiry_of_the_leader_does_not_lose_a_day():
    bars = load_bars(chain(ESZ4=[9, 9, None, None], ESH5=[1, 1, 1, 1]), symbol="ES")
    assert (len(bars), rolls(bars)) == (96, [("2024-12-11T00", 70, "ESZ4", "ESH5")])
    assert has_warning(bars, "ESZ4 has no bars")


def test_contracts_that_never_overlap_are_joined_at_the_open():
    bars = load_bars(chain(ESZ4=[9, None], ESH5=[None, 9]), symbol="ES")
    assert rolls(bars) == [("2024-12-10T00", 70, "ESZ4", "ESH5")]
    assert has_warning(bars, "share no bar")


@pytest.mark.parametrize(
    "names", [("ESZ24", "ESH25"), ("ES 12-24", "ES 03-25"), ("/ESZ4", "/ESH5")]
)
def test_other_spellings_of_contracts(names):
    frame = CHAIN.replace({"symbol": dict(zip(("ESZ4", "ESH5"), names, strict=True))})
    assert_same_bars(load_bars(frame, symbol="ES"), load_bars(CHAIN, symbol="ES"))


def test_symbols_are_picked_or_listed():
    assert load_bars(CHAIN, symbol="ESH5").close[0] == 6070
    assert_refused(CHAIN, "several symbols: ES, NQZ4.", "--symbol")
    assert_refused(CHAIN, "no ESM5", "ESH5, ESZ4", symbol="ESM5")
    assert_refused(CHAIN, "no E.", symbol="E")
    assert_refused(CHAIN.replace("NQZ4", "ES"), "both ES and contracts", symbol="ES")
    only_es = load_bars(CHAIN[CHAIN.symbol != "NQZ4"])
    assert_same_bars(only_es, load_bars(CHAIN, symbol="ES"))
    assert has_warning(only_es, "futures of ES")


def test_data_without_a_symbol_cannot_join_several_contracts():
    unnamed = contract("ESH5", [1] * 9)[120:].drop(columns="symbol")
    assert_refused([CHAIN, unnamed], "no symbol column", symbol="ES")
    assert len(load_bars([CHAIN, unnamed], symbol="ESH5")) == 24 * 9


def test_local_times_of_interleaved_contracts_pass_the_repeated_hour():
    moved = CHAIN.assign(time=CHAIN.time - pd.Timedelta(days=37))
    local = moved.assign(time=moved.time.dt.tz_convert("America/Chicago").dt.tz_localize(None))
    bars = load_bars(local, symbol="ES", timezone="America/Chicago")
    assert_same_bars(bars, load_bars(moved, symbol="ES"))


def as_dbn(frame):
    ids = {symbol: 100 + at for at, symbol in enumerate(LEVELS)}
    days = {"start_date": date(2024, 12, 1), "end_date": date(2025, 1, 1)}
    mappings = [
        SimpleNamespace(raw_symbol=symbol, intervals=[SimpleNamespace(symbol=str(id), **days)])
        for symbol, id in ids.items()
    ]
    metadata = dbn.Metadata(
        dataset="GLBX.MDP3",
        start=START.value,
        stype_in=dbn.SType.RAW_SYMBOL,
        stype_out=dbn.SType.INSTRUMENT_ID,
        schema=dbn.Schema.OHLCV_1H,
        mappings=mappings,
    )
    records = (
        dbn.OHLCVMsg(
            *(dbn.RType.OHLCV_1H.value, 1, ids[bar.symbol], bar.time.value),
            *(round(price * 1e9) for price in (bar.open, bar.high, bar.low, bar.close)),
            int(bar.volume),
        )
        for bar in frame.itertuples()
    )
    return bytes(metadata) + b"".join(map(bytes, records))


DBN = as_dbn(CHAIN)


def test_dbn_plain_or_compressed(write, small_chunks):
    for path in (write("a.dbn", DBN), write("a.dbn.zst", pa.compress(DBN, "zstd", asbytes=True))):
        assert_same_bars(load_bars(path, symbol="ES"), load_bars(CHAIN, symbol="ES"))


@pytest.mark.parametrize("pretty_prices", [True, False])
@pytest.mark.parametrize("pretty_times", [True, False])
def test_a_download_in_csv_form(tmp_path, write, pretty_prices, pretty_times):
    with (tmp_path / "bars.csv").open("wb") as file:
        options = {"pretty_px": pretty_prices, "pretty_ts": pretty_times}
        transcoder = dbn.Transcoder(file, dbn.Encoding.CSV, dbn.Compression.NONE, **options)
        transcoder.write(DBN)
        transcoder.flush()
    write("symbology.csv", "raw_symbol,instrument_id,date\nESZ4,100,2024-12-09\n")
    write("metadata.json", "{}")
    assert_same_bars(load_bars(tmp_path, symbol="ES"), load_bars(CHAIN, symbol="ES"))


@pytest.mark.parametrize("keep", [3, 50, 300, -30, -1])
def test_truncated_dbn_is_refused(write, keep):
    assert_refused(write("a.dbn", DBN[:keep]), "a.dbn", "truncated", symbol="ES")
    packed = pa.compress(DBN, "zstd", asbytes=True)
    assert_refused(write("a.dbn.zst", packed[:keep]), "a.dbn.zst", "truncated", symbol="ES")


def test_dbn_without_the_extra_says_what_to_install(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "databento_dbn", None)
    assert_refused(write("a.dbn", DBN), "databento extra", "pip install")


def test_a_continuous_symbol_rolls_where_its_instrument_changes():
    frame = chain(ESZ4=[9, None], ESH5=[None, 9]).rename(columns={"time": "ts_event"})
    frame = frame.assign(instrument_id=np.repeat([7, 8], 24), symbol="ES.c.0")
    assert rolls(load_bars(frame)) == [("2024-12-10T00", 70, "ES.C.0 #7", "ES.C.0 #8")]


def test_a_day_without_the_front_month_and_a_roll_back_are_reported():
    bars = load_bars(chain(ESZ4=[9, 9, None, 9, 9], ESH5=[1] * 5), symbol="ES")
    assert [roll[1] for roll in rolls(bars)] == [70, -70]
    assert has_warning(bars, "front month has none: 1, first at 2024-12-11")
    assert has_warning(bars, "lead in volume changed: 1, first at 2024-12-13")


def test_instrument_ids_give_no_front_month():
    frame = CHAIN.assign(instrument_id=CHAIN.symbol.factorize()[0]).drop(columns="symbol")
    assert_refused(frame.rename(columns={"time": "ts_event"}), "map_symbols", symbol="ES")


@pytest.mark.parametrize(
    "names",
    [
        ("HK33", "HK50"),
        ("CH20", "CN50"),
        ("DAX30", "DAX40"),
        ("CMIG3", "CMIG4"),
        ("HK33 CASH", "US30 CASH"),
    ],
)
def test_symbols_that_only_look_like_contracts_are_not_joined(names):
    frame = chain(ESZ4=[9, 1], ESH5=[1, 9]).replace(["ESZ4", "ESH5"], list(names))
    assert_refused(frame, f"several symbols: {', '.join(names)}.")
    assert (load_bars(frame, symbol=names[1]).close == contract("ESH5", [1, 9]).close).all()


def test_contracts_of_one_month_are_joined_when_their_root_is_named():
    frame = chain(ESZ4=[9, 1, 1], ESH5=[1, 9, 9]).replace("ESH5", "ESZ5")
    assert rolls(load_bars(frame, symbol="ES")) == [("2024-12-11T00", 70, "ESZ4", "ESZ5")]


def test_whole_prices_in_the_millions_are_not_taken_for_billionths_in_dbn(write):
    frame = contract("ESZ4", [1]).assign(open=2e6, high=2e6, low=2e6, close=2e6)
    assert load_bars(write("a.dbn", as_dbn(frame))).close[0] == 2e6


def test_databento_bars_of_a_second_publisher_are_refused():
    frame = contract("ESZ4", [1]).rename(columns={"time": "ts_event"})
    assert_refused(frame.assign(publisher_id=[57] * 23 + [84]), "row 23", "second venue")


def test_a_databento_bar_with_volume_but_no_prices_is_left_out():
    frame = contract("ESZ4", [1]).rename(columns={"time": "ts_event"})
    frame.loc[5, ["open", "high", "low", "close"]] = np.nan
    bars = load_bars(frame)
    assert_same_bars(bars, load_bars(frame.drop(5)))
    assert has_warning(bars, "no prices were left out: 1")
