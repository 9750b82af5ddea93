"""`load_targets`: a user's Series, DataFrame or file, to checked targets."""

import os
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.layout import MAX_POSITION
from foxhunt_rt.market.bars import Floats, Nanoseconds
from foxhunt_rt.market.notes import Notes, listing, utc
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.names import role_of
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.roles import find_target_columns
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.formats.frames import frame_sheet
from foxhunt_rt.market.readers.formats.header import NoHeaderError
from foxhunt_rt.market.readers.formats.suffixes import file_sheet
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.sources.files import Files
from foxhunt_rt.market.targets import Targets

TargetSource: TypeAlias = str | os.PathLike[str] | pd.Series | pd.DataFrame


def load_targets(
    source: TargetSource,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    date_format: str | None = None,
) -> Targets:
    """The options are those of the bars, and their times and symbols are read in the same way."""
    reading, named = Reading.of(symbol, timezone, date_format), ""
    if isinstance(source, pd.Series | pd.DataFrame):
        frame, named = _as_table(source, symbol)
        sheet = frame_sheet("the table of targets", frame)
    else:
        sheet = _file(source, reading.notes)
    columns = find_target_columns(sheet)
    if "symbol" not in columns.positions:  # --symbol is then for the bars alone
        reading = Reading.of(None, timezone, date_format)
    if stamped == "end":
        reading.notes.warn(
            "--stamped end applies to the bars alone. A target with its bar's end for a stamp is "
            "traded a bar late: stamp it with that bar's start."
        )

    timed = list(reading.at_once(sheet, columns))
    reading.picker.check(sheet.name)
    if not timed or np.isnan(values := _values(timed[0][0])).all():
        raise InputError(f"There is no target in {sheet.name}. Check the strategy that made it.")
    _, time, contract = timed[0]
    time, values = _in_order(time[given := ~np.isnan(values)], values[given], sheet.name)
    named = named or reading.picker.names[contract[0]]
    return Targets(sheet.name, time, values, named, reading.notes.warnings)


def _values(table: Table) -> Floats:
    if table.frame["target"].dtype.kind not in "iuf":  # a condition is long or flat
        text = table.text("target")
        text = text.mask(text.str.lower() == "true", "1").mask(text.str.lower() == "false", "0")
        table = table.with_cells("target", text)
    values = read_numbers(table, ["target"])["target"]
    problem = f"is beyond {MAX_POSITION:,} units. A target is a position, and not its value."
    table.refuse(np.abs(values) > MAX_POSITION, "target", problem)
    return values


def _in_order(time: Nanoseconds, values: Floats, name: str) -> tuple[Nanoseconds, Floats]:
    if (np.diff(time) > 0).all():
        return time, values
    order = time.argsort(kind="stable")
    time, values = time[order], values[order]
    is_new = np.append(True, np.diff(time) > 0)
    if (clash := ~is_new[1:] & (np.diff(values) != 0)).any():
        raise InputError(
            f"{name} has different targets for {utc(time[clash.argmax()])}. Delete one."
        )
    return time[is_new], values[is_new]


def _file(source: object, notes: Notes) -> Sheet:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Targets must be a Series by time, a DataFrame or a path, not {type(source).__name__}."
        )
    path = user_path(source, "targets")
    stored, *others = Files(notes).under(path)
    if others:
        raise InputError(f"{path} holds several files. Give the targets as one.")
    try:
        return file_sheet(stored, ColumnChoice(expected=[""]), notes)  # pandas' unnamed index
    except NoHeaderError:
        raise InputError(f"{path} needs a header that names its time and target columns.") from None


def _as_table(
    source: pd.Series | pd.DataFrame, symbol: str | int | None
) -> tuple[pd.DataFrame, str]:
    """With a target column; and the instrument, if a column's title names it."""
    frame, named = source.to_frame("target") if isinstance(source, pd.Series) else source, ""
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    if any(
        isinstance(each.dtype, pd.PeriodDtype) for each in (*levels, *dict(frame.items()).values())
    ):
        raise InputError(
            "The targets are by periods, which do not say when each was known. Stamp each with the "
            "start of the last bar that it was worked out from."
        )
    are_times = [level.inferred_type in ("datetime64", "datetime", "date") for level in levels]
    if not any(are_times):
        return frame, named
    frame = frame.rename_axis(["time" if is_time else "symbol" for is_time in are_times])
    if "target" not in (role_of(str(title)) for title in frame):
        at, named = _column_of([str(title) for title in frame], symbol)
        frame = frame.iloc[:, at].to_frame("target")
    return frame, named


def _column_of(titles: list[str], symbol: str | int | None) -> tuple[int, str]:
    """Of a frame by time that has a column for each instrument."""
    names, wanted = [title.upper() for title in titles], str(symbol).strip().upper()
    if symbol is not None and names.count(wanted) == 1:
        return names.index(wanted), wanted
    if len(titles) == 1:  # in capitals it is a ticker, and otherwise perhaps just "signal"
        return 0, titles[0] if titles[0].isupper() else ""
    raise InputError(
        f"The targets have the columns {listing(titles, 20) or 'none'}. Pick one instrument's with "
        "symbol=, or call one of them target."
    )
