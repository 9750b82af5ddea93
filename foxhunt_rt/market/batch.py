"""Sources that are read together, table by table, and then sorted into instruments."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.names import SIGNAL
from foxhunt_rt.market.readers.columns.roles import Columns, find_columns, is_symbology
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import (
    SYMBOL_UNUSED,
    SymbolPicker,
    SymbolSorter,
    listed,
)
from foxhunt_rt.market.readers.columns.table import in_memory
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.formats.suffixes import file_sheet
from foxhunt_rt.market.readers.options import Options
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.series.rows import Rows, read_rows
from foxhunt_rt.market.readers.series.steps import starts_of
from foxhunt_rt.market.readers.sources.files import Files
from foxhunt_rt.market.readers.sources.names import UNNAMED, instrument_names, name_of
from foxhunt_rt.market.readers.sources.stored import Stored
from foxhunt_rt.market.readers.too_few import AmbiguousDatesError, EmptyFileError, TooFewBarsError
from foxhunt_rt.market.reloading import had_no_zone, moved, of_contract, still_to_apply
from foxhunt_rt.market.ticks.files import TickFile
from foxhunt_rt.spelling import folded

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Bars
Data: TypeAlias = Source | Sequence[Source]


class Batch:
    """One instrument's sources or, with a `SymbolSorter`, those of any number.

    Attributes:
        parts: The rows of each table of bars.
        ticks: The tables of trades and quotes, which are read once the bars are known.
        unread: By instrument in capitals, why a table of it could not be read.
    """

    def __init__(self, data: Data, picker: SymbolPicker, options: Options, key: str = "") -> None:
        """`key` is the user's name for the data, which messages give with a DataFrame."""
        self._frame = f"the DataFrame of {key}" if key else "the DataFrame"
        self._sources: list[Source] = list(data) if isinstance(data, list | tuple) else [data]
        if not self._sources:
            raise InputError("No data was given. Name a file or a folder of bars.")
        first, *others = map(self._source_name, self._sources)
        self.source = first + (f" and {len(others)} more" if others else "")
        self.picker, self.notes = picker, picker.notes
        self.reading = replace(options.reading, picker=picker, notes=self.notes)
        self.sorts = isinstance(picker, SymbolSorter)
        self.parts: list[Rows] = []
        self.ticks: list[TickFile] = []
        self.unread: dict[str, TooFewBarsError] = {}
        self._options = options
        self._own_notes: dict[str, Notes] = defaultdict(Notes)
        self._undated: list[tuple[Sheet, Columns]] = []

    @property
    def has_tables(self) -> bool:
        return not all(isinstance(source, Bars) for source in self._sources)

    @property
    def name(self) -> str:
        """What its sources call it, if it is one instrument."""
        first, *others = self._sources
        if not others and isinstance(first, str | os.PathLike):
            return name_of(user_path(first, "Data"))
        names = {part.instrument for part in self.parts}
        names |= {sheet.instrument for sheet, _ in self.ticks}
        return names.pop() if len(names) == 1 else UNNAMED

    def notes_of(self, instrument: str) -> Notes:
        return self._own_notes[folded(instrument)] if self.sorts else self.notes

    def read(self) -> None:
        for source in self._sources:
            if isinstance(source, Bars):
                self._add_bars(source)
        for sheet in self._sheets():
            if is_symbology(sheet):
                self.notes.warn(f"Not read: {sheet.name}, which only lists instruments.")
            elif not any(sheet.tickers):
                self._add_table(sheet, None)
            elif tickers := self.picker.pick_tickers(sheet.tickers):
                held = in_memory(sheet) if len(tickers) > 1 else sheet
                for ticker in tickers:
                    self._add_table(replace(held, instrument=ticker), ticker)

    def read_undated(self) -> None:
        """The tables that could not show the order of their dates, now that others may have."""
        for sheet, columns in self._undated:
            try:
                self._add_rows(sheet, columns, self.reading.shown_orders)
            except AmbiguousDatesError as error:
                if self.sorts and columns.has_symbols:
                    raise
                self.unread[folded(sheet.instrument) if self.sorts else ""] = error

    def _sheets(self) -> Iterator[Sheet]:
        files = Files(self.notes, subfolders=self.sorts)
        found: list[tuple[Path, Stored]] = []
        for source in self._sources:
            if isinstance(source, pd.DataFrame):
                yield replace(frame_sheet(self._frame, source), instrument=UNNAMED)
            elif isinstance(source, str | os.PathLike):
                path = user_path(source, "Data")
                every = list(files.under(path))
                found += [(path if path.is_dir() else path.parent, stored) for stored in every]
        names = instrument_names([(folder, stored.name) for folder, stored in found])
        for (_, stored), name in zip(found, names, strict=True):
            try:
                sheet = file_sheet(stored, self._options.choice, self.notes)
            except EmptyFileError as error:
                if not self._options.several:
                    raise
                if self.picker.wants(name):
                    self.notes_of(name).warn(str(error))
            else:
                yield replace(sheet, instrument=name)

    def _add_table(self, sheet: Sheet, ticker: str | None) -> None:
        options = self._options
        columns = find_columns(sheet, options.choice, ticker)
        if not (columns.has_symbols or self.picker.wants(sheet.instrument)):
            return
        notes = self._notes_for(sheet, columns)
        notes.layout(columns.describe(sheet))
        if not options.stamped_at_end and sheet.layout and sheet.layout.caution:
            notes.warn(sheet.layout.caution)
        if "trades" in columns.kinds and "liquidation" in Path(sheet.name).name.lower():
            notes.warn(
                f"By its name, {sheet.name} holds only liquidations, and they were taken for all "
                "the trades. Bars and order flow made from them are not the market's."
            )
        if "bars" not in columns.kinds:
            self.ticks.append((sheet, columns))
            return
        columns = columns.plus(options.signals.positions(sheet, ticker))
        try:
            self._add_rows(sheet, columns)
        except AmbiguousDatesError:
            if not options.several:
                raise
            self._undated.append((sheet, columns))
        notes.unused(options.signals.unused(sheet, columns, ticker))

    def _add_rows(self, sheet: Sheet, columns: Columns, likely: Sequence[str] = ()) -> None:
        reading = replace(self.reading, notes=self._notes_for(sheet, columns))
        for timed in reading.at_once(sheet, columns, likely):
            self.parts.append(read_rows(*timed, reading.notes))

    def _add_bars(self, given: Bars) -> None:
        """`Bars` can be made by hand, so they are checked like any table."""
        if (bars := self._picked(given)) is None:
            return
        name, options = bars.origin.name or UNNAMED, self._options
        notes, new = self.notes_of(name), set[str]()
        if not self.has_tables:  # or the options are those tables'
            new = still_to_apply(bars, options.given)
        if "columns" in new:
            notes.warn("--columns was not used: bars that are loaded already know their columns.")
        if options.reading.date_format and not self.has_tables and "date-format" not in new:
            options.reading.date_format.used = True

        frame, zone = bars.to_frame(), options.reading.zone if "timezone" in new else None
        if is_localised := zone is not None and had_no_zone(bars):
            frame["time"] = frame["time"].dt.tz_localize(None)
        width = frame.shape[1] - len(bars.signals)
        columns = find_columns(
            frame_sheet(bars.source, frame.iloc[:, :width]), ColumnChoice(), None
        )
        columns = columns.plus({SIGNAL + each: at for at, each in enumerate(bars.signals, width)})
        options.signals.found.update(bars.signals)
        sheet = replace(frame_sheet(bars.source, frame), instrument=name)
        plainly = Reading(SymbolPicker(None), zone, None, notes, clock=self.reading.clock)
        for table, time, contract in plainly.at_once(sheet, columns):
            time = starts_of(time, bars.bar_seconds) if "stamped" in new else time
            rows = read_rows(table, time, contract + self.picker.unnamed(name), notes)
            self.parts.append(replace(rows, bar_seconds=bars.bar_seconds))
            notes.inherit(moved(bars, time, is_localised))

    def _picked(self, bars: Bars) -> Bars | None:
        """Those of them that were asked for."""
        name, wanted = bars.origin.name or UNNAMED, self.picker.wanted
        if wanted is None:
            return bars if self.picker.wants(name) else None
        if not bars.origin.symbols:
            if wanted.upper() != name.upper():
                self.notes.warn(SYMBOL_UNUSED)
            return bars
        if (own := of_contract(bars, wanted)) is not None:
            return own if self.picker.pick_tickers([own.origin.name]) else None
        contracts = {listed(symbol) for _, symbol in bars.origin.symbols}
        return bars if self.picker.pick_tickers(contracts) else None

    def _notes_for(self, sheet: Sheet, columns: Columns) -> Notes:
        return self.notes if columns.has_symbols else self.notes_of(sheet.instrument)

    def _source_name(self, source: object) -> str:
        if isinstance(source, Bars):
            return source.source
        if isinstance(source, pd.DataFrame):
            return self._frame
        if isinstance(source, str | os.PathLike) and os.fspath(source):
            return str(os.fspath(source))
        hint = (
            " For several instruments, pass it to train or backtest."
            if isinstance(source, dict)
            else ""
        )
        raise InputError(
            f"Data must be a path, a DataFrame or Bars, not {repr(source)[:60]}.{hint}"
        )
