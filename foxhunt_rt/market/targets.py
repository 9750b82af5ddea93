"""A user's own strategy: the positions that it wants, read and set against the bars."""

import os
from dataclasses import dataclass
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.layout import MAX_POSITION
from foxhunt_rt.market.bars import DAY, NANOSECONDS, Bars, Floats, Indices, Nanoseconds
from foxhunt_rt.market.notes import Notes, listing, utc
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.names import role_of
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.roles import find_target_columns
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.formats.header import NoHeaderError
from foxhunt_rt.market.readers.formats.suffixes import file_sheet
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.sources.files import Files

TargetSource: TypeAlias = str | os.PathLike[str] | pd.Series | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Targets:
    """In time order, each once. A time is the start of the bar at whose close it is decided."""

    source: str
    time: Nanoseconds
    values: Floats
    symbol: str  # "" if they name none
    warnings: tuple[str, ...]

    def for_each(self, bars: Bars) -> tuple[Floats, list[str]]:
        """The target in force at each close, or NaN before the first; and what was assumed."""
        held = bars.origin.symbols
        if self.symbol and held and not any(name.startswith(self.symbol) for _, name in held):
            raise InputError(
                f"{self.source} has targets for {self.symbol}, and the bars are of {held[0][1]}. "
                "Give both the same symbol, or drop the targets' symbol column."
            )
        at, notes = self._bars_of(bars)
        wanted = np.full(len(bars) + 1, np.nan)  # the last takes those after the bars' end
        wanted[at] = self.values
        return pd.Series(wanted[:-1], copy=False).ffill().to_numpy(), notes

    def _bars_of(self, bars: Bars) -> tuple[Indices, list[str]]:
        """A target with no bar of its own waits for the next, which can only make it late."""
        starts, length = bars.time.view(np.int64), bars.bar_seconds * NANOSECONDS
        # Most often a target stands on every bar from some first one.
        first = int(starts.searchsorted(self.time[0]))
        if np.array_equal(starts[first : first + len(self.time)], self.time):
            return np.arange(first, first + len(self.time)), []

        at = starts.searchsorted(self.time)
        astray = starts.take(at, mode="clip") != self.time
        if (within := astray & (at > 0) & (self.time < starts[at - 1] + length)).any():
            row = within.argmax()
            raise InputError(
                f"{self.source}: the target of {utc(self.time[row])} falls within the bar that "
                f"starts at {utc(starts[at[row] - 1])}. Stamp each target with the start of the "
                "bar at whose close it is decided, in the bars' own time zone."
            )
        late = at == len(bars)
        notes = [
            f"Targets {what}: {rows.sum():,}, first at {utc(self.time[rows.argmax()])}."
            for what, rows in {
                "at a time with no bar were put off to the next bar's close": astray & ~late,
                "after the last bar were left out": late,
            }.items()
            if rows.any()
        ]
        if length < DAY and len(self.time) > 1 and np.diff(self.time).min() >= 0.9 * DAY:
            notes.append(
                "The targets are a day or more apart, and the bars are shorter. Each is decided at "
                "the close of the one bar that it is stamped with. If it was worked out from the "
                "whole day's prices, it has seen the future: stamp it with the day's last bar."
            )
        return at, notes


def load_targets(
    source: TargetSource,
    symbol: str | int | None,
    timezone: str | ZoneInfo | None,
    date_format: str | None,
) -> Targets:
    """Their times and symbols are read as the bars' are."""
    reading = Reading.of(symbol, timezone, date_format)
    sheet = _sheet(source, symbol, reading.notes)
    columns = find_target_columns(sheet)
    if "symbol" not in columns.positions:  # --symbol is then for the bars alone
        reading = Reading.of(None, timezone, date_format)
    timed = list(reading.at_once(sheet, columns))
    reading.picker.check(sheet.name)
    if not timed or np.isnan(values := read_numbers(timed[0][0], ["target"])["target"]).all():
        raise InputError(f"{sheet.name} has no targets. Check the strategy that made them.")
    table, time, contract = timed[0]
    problem = f"is beyond {MAX_POSITION:,} units. A target is a position, and not its value."
    table.refuse(np.abs(values) > MAX_POSITION, "target", problem)

    given = ~np.isnan(values)
    time, values = time[given], values[given]
    if (np.diff(time) <= 0).any():
        order = time.argsort(kind="stable")
        time, values = time[order], values[order]
        is_new = np.append(True, np.diff(time) > 0)
        if (clash := ~is_new[1:] & (np.diff(values) != 0)).any():
            raise InputError(
                f"{sheet.name} has different targets for {utc(time[clash.argmax()])}. Delete one."
            )
        time, values = time[is_new], values[is_new]
    named = reading.picker.names[contract[0]] if symbol is None else ""
    return Targets(sheet.name, time, values, named, reading.notes.warnings)


def _sheet(source: TargetSource, symbol: str | int | None, notes: Notes) -> Sheet:
    if isinstance(source, pd.DataFrame) and "target" not in map(role_of, map(str, source)):
        source = _column_of(source, symbol)
    if isinstance(source, pd.Series):
        source = source.to_frame("target")
    if isinstance(source, pd.DataFrame):
        switches = source.select_dtypes(["bool", "boolean"])  # as `close > mean` gives
        return frame_sheet("the targets", source.astype(dict.fromkeys(switches, "Float64")))
    path = user_path(source, "targets")
    stored, *others = Files(notes).under(path)
    if others:
        raise InputError(f"{path} holds several files. Give the targets as one.")
    try:
        return file_sheet(stored, ColumnChoice(expected=[""]), notes)  # pandas' unnamed index
    except NoHeaderError:
        raise InputError(f"{path} needs a header that names its time and target columns.") from None


def _column_of(frame: pd.DataFrame, symbol: str | int | None) -> pd.Series | pd.DataFrame:
    """Of a frame by time that has a column for each instrument."""
    if any(role_of(str(title)) == "time" for title in frame):
        return frame  # it is a table, which lacks its target column
    titles = [str(title).upper() for title in frame]
    if len(titles) == 1:
        return frame.iloc[:, 0]
    if titles.count(wanted := str(symbol).strip().upper()) != 1:
        raise InputError(
            f"The targets have the columns {listing(titles, 20) or 'none'}. Pick one instrument's "
            "with symbol=, or call one of them target."
        )
    return frame.iloc[:, titles.index(wanted)]
