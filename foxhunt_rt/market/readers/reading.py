"""The options and the running state of one reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.market.bars import Indices
from foxhunt_rt.market.clocks import Nanoseconds
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.names import OFFSET
from foxhunt_rt.market.readers.columns.roles import Columns
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import SymbolPicker
from foxhunt_rt.market.readers.columns.table import Table, chunks_of, joined, whole
from foxhunt_rt.market.readers.timestamps.dates import Calendar, DateFormat
from foxhunt_rt.market.readers.timestamps.times import clock_digits, distinct_dates, read_times
from foxhunt_rt.market.readers.timestamps.zones import (
    ends_in_repeated_hour,
    find_zone,
    offsets,
    to_utc,
)
from foxhunt_rt.market.timetable import BarClock

Timed = tuple[Table, Nanoseconds, Indices]  # rows, with each one's time in UTC and its contract


@dataclass(frozen=True)
class Reading:
    """Gives the wanted instruments' rows, with their times.

    `shown_orders` gathers the orders of day, month and year that its tables have shown.
    """

    picker: SymbolPicker
    zone: ZoneInfo | None
    date_format: DateFormat | None
    notes: Notes
    shown_orders: list[str] = field(default_factory=list)
    clock: BarClock = field(default_factory=BarClock)

    @classmethod
    def of(cls, timezone: str | ZoneInfo | None, date_format: str | None) -> Self:
        return cls(
            SymbolPicker(None),
            None if timezone is None else find_zone(str(timezone)),
            None if date_format is None else DateFormat(date_format),
            Notes(),
        )

    def at_once(
        self, sheet: Sheet, columns: Columns, likely: Sequence[str] = ()
    ) -> Iterator[Timed]:
        """`likely` are orders of dates to prefer, if the table cannot show its own."""
        if table := whole(sheet, columns):
            calendar = Calendar(self.date_format, likely=likely)
            yield from self._timed(iter([table]), calendar)
            if calendar.shown and calendar.shown not in self.shown_orders:
                self.shown_orders.append(calendar.shown)
        else:
            self.notes.warn(f"{sheet.name} has no rows.")

    def in_chunks(self, sheet: Sheet, columns: Columns) -> Iterator[Timed]:
        digits = clock_digits(chunks_of(sheet, columns)) if "date" in columns.positions else 0
        calendar = Calendar(
            self.date_format, lambda: distinct_dates(chunks_of(sheet, columns)), digits
        )
        return self._timed(chunks_of(sheet, columns), calendar)

    def _timed(self, chunks: Iterator[Table], calendar: Calendar) -> Iterator[Timed]:
        picked = (pair for pair in map(self.picker.pick, chunks) if len(pair[0]))
        for table, contract in picked:
            stamps = read_times(table, calendar)
            # Both passes of a repeated hour must be in view to be told apart.
            while ends_in_repeated_hour(stamps, self.zone) and (more := next(picked, None)):
                table, contract = joined([table, more[0]]), np.append(contract, more[1])
                stamps = read_times(table, calendar)
            time = to_utc(table, stamps, contract, self.zone, self.notes)
            is_dated = self.clock.by_exchange and "bars" in table.columns.kinds
            if is_dated and (ahead := offsets(stamps, time, self.zone)).any():
                table = table.with_cells(OFFSET, ahead)
            yield table, time, contract
