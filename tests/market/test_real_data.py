"""Vendors' own files, against figures that were worked out separately."""

import pandas as pd
import pytest

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.oddities import oddities

REFUSED = {
    "exports/cryptodatadownload": "which column is the volume",
    "exports/investing_Bitcoin_monthly": "day or the month",
    "es_nq_1m/": "Databento",
    "ticks/": "Databento|header that names|made into bars",
}
REPEATED_ROWS = {"eurusd_1m/HISTDATA_COM_ASCII_EURUSD_M12019.zip": 60}


def test_the_bitcoin_folder_is_one_clean_year(market_data):
    bars = load_bars(market_data / "btcusdt_5m")
    assert (len(bars), bars.close[0], bars.close[-1]) == (105_120, 93648.4, 87608.2)
    assert (bars.bar_seconds, bars.order_flow, bars.warnings) == (300, "taker_buy_volume", ())


def test_every_file_is_read_rightly_or_refused_with_its_cause(market_data):
    for entry in pd.read_csv(market_data / "manifest.tsv", sep="\t").itertuples():
        if causes := [cause for start, cause in REFUSED.items() if entry.file.startswith(start)]:
            with pytest.raises(InputError, match=causes[0]):
                load_bars(market_data / entry.file)
            continue
        bars = load_bars(market_data / entry.file)
        assert not list(oddities(bars)), entry.file
        assert "misaligned" not in str(bars.warnings), entry.file
        span = pd.to_datetime([entry.start, entry.end], utc=True).tz_localize(None)
        figures = (entry.first_close, entry.last_close, entry.volume)
        assert len(bars) == entry.rows - REPEATED_ROWS.get(entry.file, 0), entry.file
        assert (bars.time[[0, -1]] == span).all(), entry.file
        assert (*bars.close[[0, -1]], bars.volume.sum()) == pytest.approx(figures), entry.file
