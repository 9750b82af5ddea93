"""Cells to instants: epochs, typed timestamps, and dates and clocks in text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import NANOSECONDS
from foxhunt_rt.market.readers.layouts import is_unnamed
from foxhunt_rt.market.readers.table import Mask, Table

Nanoseconds = NDArray[np.int64]

_REMEDY = "Write times like 2024-01-31 14:30:00, or delete the row."
_YEARS = range(1700, 2250)  # within what nanoseconds can count
_LARGEST_NANOSECONDS = 8.8e18

# An epoch's size shows its unit: below 1e11 it counts seconds, below 1e14 milliseconds, and so on.
_EPOCH_LIMITS = (1e11, 1e14, 1e17)
_EPOCH_UNITS = np.array([NANOSECONDS, 1_000_000, 1_000, 1])
_SMALLEST_EPOCH = 1e8  # 1973; a column that stays below it counts something else

_MONTH_DAY = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT = rf"(19|20)\d\d{_MONTH_DAY}(([01]\d|2[0-3])([0-5]\d){{0,2}})?(\.0)?"
_STAMP = (
    r"^(?P<date>\d{8}|\d{1,4}[-./ ](?:\d{1,2}|[A-Z]{3,9})[-./ ]\d{1,4}|[A-Z]{3,9} \d\d?,? \d{4})"
    r"[T, ]*(?P<clock>\d[\d:.]*(?:[- ]?[AP]M)?)?"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)?$"
)
_CLOCKS = (
    re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?(?: ?([AP])M)?"),
    re.compile(r"(\d\d)(\d\d)?(\d\d)?()()"),
    re.compile(r"(\d\d?)()()()[- ]?([AP])M"),
)
_BARE_CLOCK = re.compile(r"\d\d?:[\d:.]+( ?[AP]M)?|\d{1,6}", re.IGNORECASE)
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y"),
    *("%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y"),
)


@dataclass(frozen=True, eq=False)
class Stamps:
    """Nanoseconds since 1970: in UTC, except where `local` says that no zone was given."""

    values: Nanoseconds
    local: Mask


def read_times(table: Table, column: str, date_column: str | None) -> Stamps:
    """The times in `column`, on the days in `date_column` if they are only times of day."""
    cells = table.frame[column]
    table.refuse(cells.isna().to_numpy(), column, f"is missing. {_REMEDY}")
    if cells.dtype.kind == "M":
        return _from_timestamps(table, column)
    if (
        cells.dtype.kind in "iuf"
        and cells.abs().max() >= _SMALLEST_EPOCH
        and not _is_compact(cells)
    ):
        return _from_epochs(table, column, cells.to_numpy())

    text = table.text(column)
    if date_column not in (None, column) and _BARE_CLOCK.fullmatch(text.iloc[0]):
        text = table.text(date_column).str.removesuffix(" 00:00:00") + " " + text
        table = replace(table, frame=text.to_frame(column))
    elif re.fullmatch(r"-?[\d.]+(E\+?\d+)?", text.iloc[0], re.IGNORECASE) and not _is_compact(text):
        numbers = _to_numbers(text)
        if not np.isnan(numbers[0]):
            return _from_epochs(table, column, numbers)
    return _from_text(table, column, pa.array(text.str.upper()))


def _to_numbers(text: pd.Series) -> NDArray[np.number]:
    """NaN where a cell is no number. Arrow reads whole numbers far faster than pandas."""
    try:
        return np.asarray(pa.array(text).cast(pa.int64()))
    except pa.ArrowInvalid:
        return np.asarray(pd.to_numeric(text.to_numpy(object), errors="coerce"))


def _is_compact(cells: pd.Series) -> bool:
    """Whether digits spell a date, like 202401311430, rather than count from 1970."""
    return bool(cells.head(100).astype(str).str.fullmatch(_COMPACT).mean() > 0.5)


def _from_timestamps(table: Table, column: str) -> Stamps:
    times = pd.DatetimeIndex(table.frame[column])
    years = times.year.to_numpy()
    table.refuse(
        (years < _YEARS.start) | (years >= _YEARS.stop), column, "is out of range. " + _REMEDY
    )
    return Stamps(times.as_unit("ns").to_numpy(np.int64), np.full(len(times), times.tz is None))


def _from_epochs(table: Table, column: str, numbers: NDArray[np.number]) -> Stamps:
    size = np.abs(numbers.astype(np.float64))
    table.refuse(~np.isfinite(size), column, f"is not a time. {_REMEDY}")
    if size.max() < _SMALLEST_EPOCH and is_unnamed(column):
        named = [name for name in table.frame.columns[:20] if name != column]
        raise InputError(
            f"{table.name} has no time column; its columns are {', '.join(named)}. Rename the one "
            "that holds the times to time."
        )
    table.refuse(
        np.array([size.max() < _SMALLEST_EPOCH]),
        column,
        "is too small for a Unix time. If it is a spreadsheet's serial number, format the column "
        "like 2024-01-31 14:30:00 and save it again.",
    )
    # The unit is chosen row by row, since Binance changed from milliseconds to microseconds.
    unit = _EPOCH_UNITS[np.searchsorted(_EPOCH_LIMITS, size, side="right")]
    table.refuse(size * unit > _LARGEST_NANOSECONDS, column, f"is not a Unix time. {_REMEDY}")
    whole = numbers.astype(np.int64)
    microseconds = np.rint((numbers - whole) * unit / 1000).astype(np.int64)
    return Stamps(whole * unit + microseconds * 1000, np.zeros(len(size), np.bool_))


def _from_text(table: Table, column: str, text: pa.Array) -> Stamps:
    parts = pc.extract_regex(text, _STAMP)
    unreadable = np.asarray(parts.is_null())
    table.refuse(unreadable, column, f"is not a date and time. {_REMEDY}")

    # Dates, clocks and zones each repeat a great deal, so only the distinct ones are parsed.
    def distinct(part: str) -> tuple[NDArray[np.intp], list[str]]:
        rows, values = pd.factorize(pc.struct_field(parts, part).to_pandas())
        return rows, list(values)

    def parsed(part: str, parse: Callable[[str], int | None]) -> Nanoseconds:
        rows, spellings = distinct(part)
        values = [parse(spelling) for spelling in spellings]
        bad = np.array([value is None for value in values])
        table.refuse(bad[rows], column, f"has no valid {part}. {_REMEDY}")
        return np.array(values, np.int64)[rows]

    days = _days(table, column, *distinct("date"))
    local = np.asarray(pc.equal(pc.struct_field(parts, "zone"), ""))
    return Stamps(days + parsed("clock", _clock) - parsed("zone", _offset), local)


def _days(table: Table, column: str, rows: NDArray[np.intp], dates: list[str]) -> Nanoseconds:
    """Read every date in the one format that fits them all."""
    dates = [re.sub(r"[-./, ]+", " ", date) for date in dates]
    formats = [form for form in _DATE_FORMATS if _date(dates[0], form)] or _DATE_FORMATS[:1]
    readings = [np.array([_date(date, form) for date in dates], "M8[ns]") for form in formats]
    failures = min((np.isnat(reading) for reading in readings), key=np.count_nonzero)
    table.refuse(failures[rows], column, f"is not a date written like the others. {_REMEDY}")

    first, *others = whole = [reading for reading in readings if not np.isnat(reading).any()]
    if any((other != first).any() for other in others):
        # Files run forwards or backwards in time. A reading that jumps about is the wrong one.
        steady = [days for days in whole if len(set(days[1:] > days[:-1])) < 2]
        first, *others = steady or whole
    for other in others:
        table.refuse(
            (other != first)[rows],
            column,
            "is ambiguous: no date in the file shows whether the day or the month comes first. "
            "Write dates year first, like 2024-01-31.",
        )
    return first.view(np.int64)[rows]


def _date(text: str, form: str) -> datetime | None:
    try:
        date = datetime.strptime(text, form)
    except ValueError:
        return None
    if "%y" in form and date.year > datetime.now().year + 1:
        date = date.replace(year=date.year - 100)
    return date if date.year in _YEARS else None


def _clock(text: str) -> int | None:
    match = next(filter(None, (clock.fullmatch(text or "00") for clock in _CLOCKS)), None)
    if match is None:
        return None
    *whole, fraction, half = match.groups("")
    hour, minute, second = (int(part or 0) for part in whole)
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "P")
    return (3600 * hour + 60 * minute + second) * NANOSECONDS + int(fraction.ljust(9, "0"))


def _offset(zone: str) -> int | None:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    hours, minutes = int(digits[:2]), int(digits[2:])
    if hours > 14 or minutes > 59:
        return None
    return (-1 if "-" in zone else 1) * (3600 * hours + 60 * minutes) * NANOSECONDS
