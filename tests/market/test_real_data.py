"""Vendors' own files, against figures that were worked out separately."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.description import describe
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.warnings import data_warnings
from market.samples import assert_refused, assert_same_bars, has_warning

MONTHLY = "exports/investing_Bitcoin_monthly.csv"
REPEATED_ROWS = {"eurusd_1m/HISTDATA_COM_ASCII_EURUSD_M12019.zip": 60}


def test_the_bitcoin_folder_is_one_year_that_is_clean_but_for_one_halt(market_data):
    bars = load_bars(market_data / "btcusdt_5m")
    assert (len(bars), bars.close[0], bars.close[-1]) == (105_120, 93648.4, 87608.2)
    assert (bars.bar_seconds, bars.order_flow) == (300, "taker_buy_volume")
    (warning,) = bars.warnings
    assert "halt, with no volume and an unchanged price: 3, first at 2025-08-29T06:20" in warning


def test_every_file_of_bars_has_the_manifests_figures(market_data):
    manifest = pd.read_csv(market_data / "manifest.tsv", sep="\t")
    for entry in manifest[~manifest.file.str.match(f"es_nq_1m|ticks|{MONTHLY}")].itertuples():
        bars = load_bars(market_data / entry.file)
        is_odd = entry.volume == 0 or entry.file.endswith("5m-2025-08.csv.gz")
        assert len(list(data_warnings(bars))) == is_odd, entry.file
        for alarm in ("misaligned", "mix bar sizes", "a hole", "price jumps"):
            assert not has_warning(bars, alarm), entry.file
        span = pd.to_datetime([entry.start, entry.end], utc=True).tz_localize(None)
        figures = (entry.first_close, entry.last_close, entry.volume)
        assert len(bars) == entry.rows - REPEATED_ROWS.get(entry.file, 0), entry.file
        assert (bars.time[[0, -1]] == span).all(), entry.file
        assert (*bars.close[[0, -1]], bars.volume.sum()) == pytest.approx(figures), entry.file


def test_the_monthly_file_needs_a_date_format_and_has_lows_of_zero(market_data, write):
    assert_refused(market_data / MONTHLY, "day or the month", "--date-format")
    assert_refused(market_data / MONTHLY, "row 176", "Low '0.0'", date_format="%m/%d/%Y")
    mended = (market_data / MONTHLY).read_text().replace('"0.0",', '"0.05",')
    bars = load_bars(write("mended.csv", mended), date_format="%m/%d/%Y")
    assert (len(bars), *bars.close[[0, -1]]) == (177, 0.1, 84931.6)
    assert (bars.time[0], bars.volume.sum()) == (np.datetime64("2010-08-01"), 61_843_952_260)


@pytest.mark.parametrize(
    ("root", "count", "closes", "day", "gap", "december"),
    [
        ("ES", 114_153, (5738.25, 5958.00), "2024-12-17", 72.75, -188),
        ("NQ", 114_174, (20055.00, 20909.00), "2024-12-18", 304.25, -68),
    ],
)
def test_front_months(market_data, root, count, closes, day, gap, december):
    bars = load_bars(market_data / "es_nq_1m", symbol=root)
    assert (len(bars), tuple(bars.close[[0, -1]]), bars.warnings) == (count, closes, ())
    (roll,) = describe(Universe.of(bars))["rolls"]
    assert roll["time"].startswith(f"{day}T00:00:00")
    assert (roll["adjustment"], roll["from"], roll["to"]) == (gap, f"{root}Z4", f"{root}H5")
    month = bars[slice(*np.searchsorted(bars.time, np.array(["2024-12", "2025-01"], "M8[ns]")))]
    assert month.close[-1] - month.close[0] - month.adjustment.sum() == december


def test_ninjatrader_ends_are_databento_starts(market_data):
    ninja = load_bars(next(market_data.glob("exports/ninjatrader*")), stamped="end")
    bento = load_bars(next(market_data.glob("es_nq_1m/*202501*")), symbol="NQH5")
    np.testing.assert_array_equal(ninja.time, bento.time[:3000])
    assert np.mean(ninja.close == bento.close[:3000]) > 0.9


def test_databento_ticks_give_its_bars_and_the_known_order_flow(market_data):
    quotes, vendor, trades = sorted(market_data.glob("ticks/futures_*"))
    assert_refused(vendor, "ESU4, NQU4")
    bars = load_bars(quotes, bar="1m")
    assert bars.order_flow_imbalance.tolist() == [-2, 5, 134, -20]
    assert (2 * bars.taker_buy_volume - bars.volume).tolist() == [10, 1, 31, -11]
    assert_same_bars(load_bars([trades, quotes], bar="1m"), bars)
    assert_same_bars(load_bars([vendor, trades, quotes], symbol="ES")[18:22], bars)


def test_freqtrade_trades_give_its_bars(market_data):
    bars = load_bars(market_data / "ticks/freqtrade_XRP_ETH-trades.parquet", bar="1m")
    vendor = load_bars(market_data / "exports/freqtrade_XRP_ETH-1m.feather")
    for name in ("time", "open", "high", "low", "close", "volume"):
        np.testing.assert_array_equal(getattr(bars, name), getattr(vendor, name), name)


def test_tardis_trades_and_quotes(market_data):
    quotes, trades = sorted(market_data.glob("ticks/tardis_*"))
    assert load_bars(quotes, bar="1s").close[-1] == pytest.approx(9671.64, abs=0.006)
    bars = load_bars([trades, quotes], bar="1m")
    assert (bars.close[-1], bars.volume.sum()) == pytest.approx((9666.84, 4024.301))
    assert bars.order_flow == "trades+quotes"
