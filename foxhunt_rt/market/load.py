"""`load_bars`: whatever the user has, to one checked series of bars."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias
from zoneinfo import ZoneInfo

import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.oddities import oddities
from foxhunt_rt.market.readers.files import read_tables
from foxhunt_rt.market.readers.layouts import find_columns
from foxhunt_rt.market.readers.merge import merge
from foxhunt_rt.market.readers.rows import Rows, read_rows
from foxhunt_rt.market.readers.symbols import SymbolPicker
from foxhunt_rt.market.readers.table import Table
from foxhunt_rt.market.readers.zones import find_zone
from foxhunt_rt.market.resample import parse_bar_size, resample

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Bars
Data: TypeAlias = Source | Sequence[Source]


def load_bars(
    data: Data,
    *,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
) -> Bars:
    """Read one instrument's bars. Whatever was assumed or repaired is in their `warnings`.

    Args:
        data: A file, a folder, a DataFrame, `Bars`, or a list of those.
        symbol: The instrument to take from data that has a symbol column.
        timezone: The zone of times that state none, such as "America/New_York". Default: UTC.
        stamped: Whether a row's time is its bar's "start" or "end".
        bar: A longer bar size to resample to, such as "15m".

    Raises:
        InputError: The data is wrong or ambiguous. The message has the file, row and remedy.
    """
    if stamped not in ("start", "end"):
        raise InputError(f"--stamped must be start or end, not {stamped!r}.")
    zone = None if timezone is None else find_zone(str(timezone))
    seconds = None if bar is None else parse_bar_size(bar)
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No data was given. Name a file or a folder of bars.")
    name = _name(sources[0]) + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")

    warnings: list[str] = []
    picker = SymbolPicker(None if symbol is None else str(symbol), warnings)
    parts: list[Rows] = []
    for source in sources:
        known_size = source.bar_seconds if isinstance(source, Bars) else None
        for table in _tables(source, warnings):
            columns = find_columns(table.name, list(table.frame.columns))
            table = picker.pick(table, columns.get("symbol"))
            if stamped == "start" and table.guessed_layout and table.guessed_layout.caution:
                warnings.append(table.guessed_layout.caution)
            if len(table.frame):
                rows = read_rows(table, columns, zone, warnings)
                parts.append(replace(rows, bar_seconds=known_size))
    picker.check(name)
    if not parts:
        raise InputError(f"{name} has no bars. Check the export, or the filter that made it.")
    bars = merge(parts, stamped == "end", name, warnings)
    bars = replace(bars, warnings=tuple(dict.fromkeys((*bars.warnings, *oddities(bars)))))
    return bars if seconds is None else resample(bars, seconds)


def _name(source: object) -> str:
    if isinstance(source, Bars):
        return source.source
    if isinstance(source, pd.DataFrame):
        return "the DataFrame"
    if isinstance(source, str | os.PathLike) and os.fspath(source):
        return str(os.fspath(source))
    raise InputError(f"Data must be a path, a DataFrame or Bars, not {repr(source)[:60]}.")


def _tables(source: object, warnings: list[str]) -> Iterator[Table]:
    name = _name(source)
    if isinstance(source, Bars):
        warnings += source.warnings
        yield Table.from_frame(name, source.to_frame())
    elif isinstance(source, pd.DataFrame):
        yield Table.from_frame(name, source)
    else:
        yield from read_tables(user_path(name, "Data"), warnings)
