"""Which kind of time a table's cells hold: typed, counted from 1970, or written out."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt_rt.market.bars import Mask
from foxhunt_rt.market.clocks import DAY, Nanoseconds
from foxhunt_rt.market.readers.columns.table import Table, trimmed
from foxhunt_rt.market.readers.timestamps.dates import TIME_REMEDY, YEARS, Calendar, DateFormat
from foxhunt_rt.market.readers.timestamps.epochs import is_number, read_counts
from foxhunt_rt.market.readers.timestamps.written import is_usual, read_written, written_dates

_MANY_TICKS = 50

_MONTH_DAY = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT = re.compile(rf"(19|20)\d\d{_MONTH_DAY}(([01]\d|2[0-3])([0-5]\d){{0,2}})?(\.0)?")
_ISO_WITHOUT_ZONE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_BARE_CLOCK = re.compile(r"\d\d?(:.+|\W?[AP]M)|\d{1,8}|([01]\d|2[0-3])\d{7}", re.IGNORECASE)
# What pandas puts before a time of day that it holds as a duration, or has parsed without a date.
_NO_DATE = r"^(0 days|1900-01-01) "


@dataclass(frozen=True, eq=False)
class Stamps:
    """Nanoseconds since 1970: in UTC, except where `local` says that no zone was given.

    `offset` is how far ahead of UTC the clock was, where a zone was given.
    """

    values: Nanoseconds
    local: Mask
    offset: Nanoseconds | int = 0


def read_times(table: Table, calendar: Calendar) -> Stamps:
    """The table's times, on the days in its date column if they are only times of day."""
    stamps = _read(table, calendar)
    if "bars" not in table.columns.kinds and not (stamps.values % DAY).any():
        table.refuse(
            np.array([len(table) >= max(_MANY_TICKS, 2 * len(np.unique(stamps.values)))]),
            "time",
            "has no time of day, and nor do the rows after it. Name the column that has, like "
            "--columns time=TITLE.",
        )
    return replace(stamps, local=np.zeros_like(stamps.local)) if table.columns.in_utc else stamps


def distinct_dates(tables: Iterable[Table]) -> list[str]:
    """As they are written, in the order of their first rows."""
    dates: dict[str, None] = {}
    for table in tables:
        dates |= dict.fromkeys(written_dates(_as_text(table)))
    return list(dates)


def clock_digits(tables: Iterable[Table]) -> int:
    """As a number, 00:09:30 is 930, and only the file's longest clock shows that it has seconds."""
    digits = 0
    for table in tables:
        text = table.text("time")
        if not (_has_bare_clocks(table) and text.iloc[0].isdecimal()):
            break
        digits = max(digits, int(text.str.len().max()))
    return digits


def _read(table: Table, calendar: Calendar) -> Stamps:
    cells = table.frame["time"]
    table.refuse(np.asarray(cells.array.isna()), "time", f"is missing. {TIME_REMEDY}")
    if cells.dtype.kind == "M" and not _has_bare_clocks(table):
        return _from_timestamps(table, pd.DatetimeIndex(cells))

    first, given = str(cells.iloc[0]).strip(), calendar.given
    if not given and _ISO_WITHOUT_ZONE.fullmatch(first) and not _has_bare_clocks(table):
        with suppress(pa.ArrowInvalid):  # Arrow is far faster, but does not say which row is wrong
            times = trimmed(cells).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            return _from_timestamps(table, pd.DatetimeIndex(times))
    counts = is_number(first) and not (_is_compact(cells) or _has_bare_clocks(table))
    if counts and not (given and given.fits(first)):
        return Stamps(*read_counts(table))
    table = _as_text(table, calendar.clock_digits)
    first = table.frame["time"].iloc[0]
    if given and given.fits(first) and (counts or not is_usual(first)):
        return _from_format(table, given)
    return Stamps(*read_written(table, calendar))


def _has_bare_clocks(table: Table) -> bool:
    if "date" not in table:
        return False
    first = re.sub(_NO_DATE, "", str(table.frame["time"].iloc[0]).strip())
    return bool(_BARE_CLOCK.fullmatch(first)) and not _is_compact(table.frame["time"])


def _as_text(table: Table, digits: int = 0) -> Table:
    """With the whole of each time in its time column."""
    text = table.text("time")
    if _is_compact(text):
        text = text.str.removesuffix(".0")  # it has been a float
    elif _has_bare_clocks(table):
        if text.iloc[0].isdecimal():  # as a number, 09:30:00 is 93000
            digits = digits or clock_digits([table])
            text = text.str.pad(9 if digits > 6 else digits + digits % 2, fillchar="0")
        days = table.text("date").str.replace(r"[ T]00:00:00(\+00:00|Z)?$", "", regex=True)
        text = days + " " + text.str.replace(_NO_DATE, "", regex=True)
    spaced = pc.replace_substring(pa.array(text.array), "\u202f", " ")  # as before AM and PM
    return table.with_cells("time", pd.arrays.ArrowStringArray(spaced))


def _is_compact(cells: pd.Series) -> bool:
    """Whether digits spell a date, like 202401311430, rather than count from 1970."""
    head = cells.array[:100].tolist()
    return 2 * sum(bool(_COMPACT.fullmatch(str(cell).strip())) for cell in head) > len(head)


def _from_timestamps(table: Table, times: pd.DatetimeIndex) -> Stamps:
    if times.min().year not in YEARS or times.max().year not in YEARS:
        table.refuse(~np.isin(times.year, YEARS), "time", f"is out of range. {TIME_REMEDY}")
    times = times.as_unit("ns")
    values, local = times.to_numpy(np.int64), np.full(len(times), times.tz is None)
    if times.tz is None or str(times.tz) == "UTC":
        return Stamps(values, local)
    return Stamps(values, local, times.tz_localize(None).to_numpy(np.int64) - values)


def _from_format(table: Table, given: DateFormat) -> Stamps:
    given.used, zoned = True, "%z" in given.codes
    times = pd.to_datetime(table.frame["time"], format=given.codes, errors="coerce", utc=zoned)
    problem = f"is not a time written as {given.codes}. Correct the row, or --date-format."
    table.refuse(times.isna().to_numpy(), "time", problem)
    return _from_timestamps(table, pd.DatetimeIndex(times))
