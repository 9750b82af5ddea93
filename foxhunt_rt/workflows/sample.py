"""The tutorial's made-up market, as the CSV files that a user might have."""

from datetime import date
from pathlib import Path

import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import make_folder, written_whole
from foxhunt_rt.market.synthetic import Planted, planted_sample

BARS, SIGNALS = "bars.csv", "signals.csv"
SYMBOLS = ("FAKE1", "FAKE2", "FAKE3", "FAKE4")
FIRST_DAY, _LAST_DAY = date(2010, 1, 4), date(2099, 12, 31)
_SEED = 0


def write_sample(folder: Path, end: date) -> None:
    if not FIRST_DAY <= end <= _LAST_DAY:
        raise InputError(f"--end must be from {FIRST_DAY} to {_LAST_DAY}, and {end} is not.")
    texts = {folder / name: text for name, text in _texts(end).items()}
    for path, text in texts.items():
        if path.exists() and not (path.is_file() and text.startswith(path.read_bytes())):
            raise InputError(
                f"{path} is there already, and is not the sample up to {end} or an earlier day. "
                "It is left as it is. Name another folder."
            )
    make_folder(folder)
    for path, text in texts.items():
        with written_whole(path) as draft:
            draft.write_bytes(text)


def _texts(end: date) -> dict[str, bytes]:
    days = pd.bdate_range(FIRST_DAY, end, name="date")
    markets = planted_sample(len(SYMBOLS), len(days), _SEED).values()
    tables = [_table(market, days) for market in markets]
    table = pd.concat(tables, keys=SYMBOLS, names=["symbol"]).swaplevel().sort_index()
    parts = {BARS: table.drop(columns="sentiment"), SIGNALS: table[["sentiment"]]}
    return {name: part.to_csv(float_format="%.6g").encode() for name, part in parts.items()}


def _table(market: Planted, days: pd.DatetimeIndex) -> pd.DataFrame:
    bars = market.bars
    prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
    others = {"volume": (1e6 * bars.volume).astype(int), "sentiment": market.signal.round(3)}
    return pd.DataFrame(prices | others, index=days)
