"""`load_bars`: whatever the user has, to one checked series of bars."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeGuard
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.bars import COLUMNS, Bars
from foxhunt_rt.market.readers.columns.choice import ColumnChoice, ColumnsOption
from foxhunt_rt.market.readers.columns.roles import Columns, find_columns, is_symbology
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import SymbolPicker
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.formats.suffixes import file_sheet
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.series.merge import merge
from foxhunt_rt.market.readers.series.rows import Rows, read_rows
from foxhunt_rt.market.readers.sources.files import Files
from foxhunt_rt.market.resample import bar_starts, parse_bar_size, resample
from foxhunt_rt.market.ticks.files import TickFile, tally_files
from foxhunt_rt.market.ticks.flow import rows_of, starts_among, with_flow

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Bars
Data: TypeAlias = Source | Sequence[Source]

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

    Raises:
        InputError: The data is wrong or ambiguous. The message has the file, row and remedy.
    """
    if stamped not in ("start", "end"):
        raise InputError(f"--stamped must be start or end, not {stamped!r}.")
    seconds = None if bar is None else parse_bar_size(bar)
    choice, reading = ColumnChoice(columns), Reading.of(symbol, timezone, date_format)
    notes = reading.notes
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No data was given. Name a file or a folder of bars.")
    name = _name(sources[0]) + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")

    given = [source for source in sources if isinstance(source, Bars)]
    parts = [_own_rows(bars, reading) for bars in given]
    ticks: list[TickFile] = []
    for sheet, found in _tables(sources, choice, reading):
        if stamped == "start" and sheet.layout and sheet.layout.caution:
            notes.warn(sheet.layout.caution)
        if "bars" in found.kinds:
            parts += [read_rows(*timed, notes) for timed in reading.at_once(sheet, found)]
        else:
            ticks.append((sheet, found))
    if len(given) < len(sources):
        choice.check(name)

    if parts or not ticks:
        bars = _from_bars(parts, ticks, stamped == "end", seconds, reading, name)
    else:
        bars = _from_ticks(ticks, stamped == "end", seconds, reading, name)
    if reading.date_format and not reading.date_format.used:
        notes.warn("--date-format was not used: no time in the data is written that way.")
    bars = notes.attach(bars)
    _LOADED[bars] = _checksum(bars)
    return bars


def is_as_loaded(data: Data) -> TypeGuard[Bars]:
    """Whether these are bars that `load_bars` gave, unchanged, which need no checking again."""
    return isinstance(data, Bars) and data in _LOADED and _LOADED[data] == _checksum(data)


def _checksum(bars: Bars) -> list[int]:
    columns = (getattr(bars, name) for name in COLUMNS)
    return [
        zlib.crc32(np.ascontiguousarray(each).view(np.uint8).data)
        for each in columns
        if each is not None
    ]


def _name(source: object) -> str:
    if isinstance(source, Bars):
        return source.source
    if isinstance(source, pd.DataFrame):
        return "the DataFrame"
    if isinstance(source, str | os.PathLike) and os.fspath(source):
        return str(os.fspath(source))
    raise InputError(f"Data must be a path, a DataFrame or Bars, not {repr(source)[:60]}.")


def _tables(
    sources: Sequence[Source], choice: ColumnChoice, reading: Reading
) -> Iterator[tuple[Sheet, Columns]]:
    """Those of all but `Bars`."""
    files = Files(reading.notes)
    for source in sources:
        if isinstance(source, Bars):
            continue
        name = _name(source)
        if isinstance(source, pd.DataFrame):
            sheets = iter([frame_sheet(name, source)])
        else:
            found = files.under(user_path(name, "Data"))
            sheets = (file_sheet(stored, choice, reading.notes) for stored in found)
        for sheet in sheets:
            ticker = reading.picker.pick_ticker(sheet.tickers)
            if is_symbology(sheet):
                reading.notes.warn(f"Not read: {sheet.name}, which only lists instruments.")
            elif ticker or not any(sheet.tickers):
                columns = find_columns(sheet, choice, ticker)
                reading.notes.layout(columns.describe(sheet))
                yield sheet, columns


def _own_rows(bars: Bars, reading: Reading) -> Rows:
    """`Bars` can be made by hand, so they are checked like any table."""
    reading.notes.inherit(bars)
    sheet = frame_sheet(bars.source, bars.to_frame())
    plainly = Reading(SymbolPicker(None, reading.notes), None, None, reading.notes)
    for timed in plainly.at_once(sheet, find_columns(sheet, ColumnChoice(), None)):
        return replace(read_rows(*timed, reading.notes), bar_seconds=bars.bar_seconds)
    raise _no_bars(bars.source)


def _from_bars(
    parts: Sequence[Rows],
    ticks: Sequence[TickFile],
    stamped_at_end: bool,
    seconds: int | None,
    reading: Reading,
    name: str,
) -> Bars:
    reading.picker.check(name)
    if not (parts := [part for part in parts if len(part.time)]):
        raise _no_bars(name)
    bars = merge(parts, stamped_at_end, reading.picker, name, reading.notes)
    bars = resample(bars, seconds or bars.bar_seconds)
    if not ticks:
        return bars
    tallies = tally_files(ticks, partial(starts_among, bars), reading, name)
    return with_flow(bars, tallies, reading.picker, reading.notes)


def _from_ticks(
    ticks: Sequence[TickFile],
    stamped_at_end: bool,
    seconds: int | None,
    reading: Reading,
    name: str,
) -> Bars:
    if seconds is None:
        reading.picker.check(name)  # there may be bars too, of which no symbol was picked
        sheet, columns = ticks[0]
        raise InputError(
            f"{sheet.name} holds {' and '.join(columns.kinds)}, not bars. Say what size of bar to "
            "make from them, like --bar 1m."
        )
    if stamped_at_end:
        reading.notes.warn("--stamped end was not used: a trade or a quote has only one time.")
    tallies = tally_files(ticks, partial(bar_starts, seconds=seconds), reading, name)
    if not tallies:
        raise _no_bars(name)
    rows = rows_of(tallies, seconds, name, reading.notes)
    bars = merge([rows], False, reading.picker, name, reading.notes)
    return with_flow(bars, tallies, reading.picker, reading.notes)


def _no_bars(name: str) -> InputError:
    return InputError(f"{name} has no bars. Check the export, or the filter that made it.")
