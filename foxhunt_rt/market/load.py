"""`load_bars`: whatever the user has, to one checked series of bars."""

from __future__ import annotations

import zlib
from typing import TypeGuard
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.market.bars import COLUMNS, SELDOM, Bars
from foxhunt_rt.market.batch import Batch, Data
from foxhunt_rt.market.load_instruments import load_instruments
from foxhunt_rt.market.readers.columns.choice import ColumnsOption
from foxhunt_rt.market.readers.columns.symbols import SymbolPicker
from foxhunt_rt.market.readers.options import Names, Options

__all__ = ["Data", "is_as_loaded", "load_bars", "load_one"]

_LOADED: WeakKeyDictionary[Bars, list[int]] = WeakKeyDictionary()


def load_bars(
    data: Data,
    *,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signal_columns: Names | None = None,
) -> Bars:
    """Read one instrument's bars. Whatever was assumed or repaired is in their `warnings`.

    Args:
        data: A file, a folder, a DataFrame, `Bars`, or a list of those. Each may hold bars, trades
            or quotes.
        symbol: The instrument to take from data that has several. A futures root, such as "ES",
            gives its front month.
        timezone: The zone of times that state none, such as "America/New_York". Default: UTC.
        stamped: Whether a row's time is its bar's "start" or "end".
        bar: The bar size to make, such as "15m". Trades and quotes alone need one.
        date_format: How dates are written, such as "%d/%m/%Y", where the data cannot show it.
        columns: Which column is which: some, like `{"time": "Stamp", "volume": 7}`, by title or by
            number from 1; or all in order, like `["time", "price", "size", "skip", "side"]`.
        signal_columns: Columns of the same tables to keep in `signals`, like "rsi,carry" or a list.
            Each is taken as known at its own bar's close.

    Raises:
        InputError: The data is wrong or ambiguous. The message has the file, row and remedy.
    """
    options = Options.of(timezone, stamped, bar, date_format, columns, signal_columns)
    return load_one(data, symbol, options)


def load_one(data: Data, symbol: str | int | None, options: Options) -> Bars:
    batch = Batch(data, SymbolPicker(symbol), options)
    (bars,) = load_instruments([batch], options, batch.source)[0].values()
    if not isinstance(bars, Bars):
        raise bars
    _LOADED[bars] = _checksum(bars)
    return bars


def is_as_loaded(data: object) -> TypeGuard[Bars]:
    """Whether these are bars that `load_bars` gave, unchanged, which need no checking again."""
    return isinstance(data, Bars) and data in _LOADED and _LOADED[data] == _checksum(data)


def _checksum(bars: Bars) -> list[int]:
    columns = (*(getattr(bars, name) for name in (*COLUMNS, *SELDOM)), *bars.signals.values())
    return [
        zlib.crc32(np.ascontiguousarray(each).view(np.uint8).data)
        for each in columns
        if each is not None
    ]
