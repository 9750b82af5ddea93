"""Cells to instants: epochs, typed timestamps, and dates and clocks in text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import DAY, NANOSECONDS, Floats, Mask, Nanoseconds
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns import is_unnamed
from foxhunt_rt.market.readers.dates import YEARS, Calendar, DateFormat
from foxhunt_rt.market.readers.names import plain
from foxhunt_rt.market.readers.table import Table

_REMEDY = "Write times like 2024-01-31 14:30:00, or delete the row."
_LARGEST_NANOSECONDS = 8.8e18
_FAR_AHEAD = pd.Timedelta(days=3650)
_LONGEST_LEAP = 366 * DAY
_MANY_TICKS = 50
_DUKASCOPY_TITLES = ("gmttime", "localtime", "utc")  # over dates like 31.01.2024

# An epoch's size shows its unit: below 1e11 it counts seconds, below 1e14 milliseconds, and so on.
_EPOCH_LIMITS = (1e11, 1e14, 1e17)
_EPOCH_UNITS = np.array([NANOSECONDS, 1_000_000, 1_000, 1])
_SMALLEST_EPOCH = 1e8  # 1973; a column that stays below it counts something else
_EPOCH = re.compile(r"-?\d+(\.\d*)?(E\+?\d+)?", re.IGNORECASE)
_ROUNDED_EPOCH = r"(?i)\d(\.\d{0,5})?E\+?\d+"  # as a spreadsheet shows one, and then saves it

_MONTH_DAY = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT = rf"(19|20)\d\d{_MONTH_DAY}(([01]\d|2[0-3])([0-5]\d){{0,2}})?(\.0)?"
_STAMP = (
    r"^(?P<date>\d{8}|\d{1,4}[-./ ](?:\d{1,2}|[A-Z]{3,9})[-./ ]\d{1,4}|[A-Z]{3,9} \d\d?,? \d{4})"
    r"[T, ]*(?P<clock>(?:\d[\d:]*\.?)?)(?P<fraction>\d{0,9})(?P<half>(?:[- ]?[AP]M)?)"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|(?:UTC|GMT)[-+]\d)?$"
)
_CLOCKS = (
    re.compile(r"(\d\d?):(\d\d)(?::(\d\d)\.?)?()(?: ?([AP])M)?"),
    re.compile(r"(\d\d)(\d\d)?(?:(\d\d)(?:\.|(\d{3}))?)?()"),
    re.compile(r"(\d\d?)()()()[- ]?([AP])M"),
)
_BARE_CLOCK = re.compile(r"\d\d?(:.+|\W?[AP]M)|\d{1,8}|([01]\d|2[0-3])\d{7}", re.IGNORECASE)
# What pandas puts before a time of day that it holds as a duration, or has parsed without a date.
_NO_DATE = r"^(0 days|1900-01-01) "


@dataclass(frozen=True, eq=False)
class Stamps:
    """Nanoseconds since 1970: in UTC, except where `local` says that no zone was given."""

    values: Nanoseconds
    local: Mask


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
        dates |= dict.fromkeys(pc.unique(_parts(_as_text(table))["date"]).to_pylist())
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
    table.refuse(cells.isna().to_numpy(), "time", f"is missing. {_REMEDY}")
    if cells.dtype.kind == "M" and not _has_bare_clocks(table):
        return _from_timestamps(table, pd.DatetimeIndex(cells))

    first, given = str(cells.iloc[0]).strip(), calendar.given
    counts = _EPOCH.fullmatch(first) and not (_is_compact(cells) or _has_bare_clocks(table))
    if counts and not (given and given.fits(first)):
        return _from_epochs(table)
    table = _as_text(table, calendar.clock_digits)
    first = table.frame["time"].iloc[0]
    if given and given.fits(first) and (counts or not _is_usual(first)):
        return _from_format(table, given)
    return _from_text(table, calendar)


def _has_bare_clocks(table: Table) -> bool:
    first = re.sub(_NO_DATE, "", str(table.frame["time"].iloc[0]).strip())
    return (
        "date" in table
        and bool(_BARE_CLOCK.fullmatch(first))
        and not _is_compact(table.frame["time"])
    )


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
    return table.with_cells("time", text.str.replace("\u202f", " "))  # as before AM and PM


def _is_compact(cells: pd.Series) -> bool:
    """Whether digits spell a date, like 202401311430, rather than count from 1970."""
    return bool(cells.head(100).astype(str).str.strip().str.fullmatch(_COMPACT).mean() > 0.5)


def _is_usual(cell: str) -> bool:
    parts = re.match(_STAMP, cell.upper())
    return parts is not None and _clock(parts["clock"] + parts["half"]) is not None


def _from_timestamps(table: Table, times: pd.DatetimeIndex) -> Stamps:
    if times.min().year not in YEARS or times.max().year not in YEARS:
        table.refuse(~np.isin(times.year, YEARS), "time", f"is out of range. {_REMEDY}")
    return Stamps(times.as_unit("ns").to_numpy(np.int64), np.full(len(times), times.tz is None))


def _from_format(table: Table, given: DateFormat) -> Stamps:
    given.used, zoned = True, "%z" in given.codes
    times = pd.to_datetime(table.frame["time"], format=given.codes, errors="coerce", utc=zoned)
    problem = f"is not a time written as {given.codes}. Correct the row, or --date-format."
    table.refuse(times.isna().to_numpy(), "time", problem)
    return _from_timestamps(table, pd.DatetimeIndex(times))


def _from_epochs(table: Table) -> Stamps:
    numbers = _epoch_numbers(table)
    size = np.abs(numbers.astype(np.float64))
    table.refuse(~np.isfinite(size), "time", f"is not a time. {_REMEDY}")
    if size.max() < _SMALLEST_EPOCH and is_unnamed(table.title("time")) and any(table.sheet.titles):
        raise InputError(
            f"{table.sheet.name} has no time column; its columns are "
            f"{listing(table.sheet.titles[1:], 20)}. Say which it is with --columns time=TITLE."
        )
    table.refuse(
        np.array([size.max() < _SMALLEST_EPOCH]),
        "time",
        "is too small for a Unix time. If it is a date, pass --date-format. If it is a "
        "spreadsheet's serial number, format the column like 2024-01-31 14:30:00 and save again.",
    )
    unit = _epoch_units(table, numbers.astype(np.float64))
    table.refuse(
        np.array([(numbers * unit.astype(float)).min() > (pd.Timestamp.now() + _FAR_AHEAD).value]),
        "time",
        "is years ahead as a Unix time. If its digits spell a date, pass --date-format.",
    )
    whole = numbers.astype(np.int64)
    time = whole * unit
    if numbers.dtype.kind == "f":
        time += np.rint((numbers - whole) * unit / 1000).astype(np.int64) * 1000
    return Stamps(time, np.zeros(len(size), np.bool_))


def _epoch_units(table: Table, numbers: Floats) -> NDArray[np.int64]:
    """Chosen row by row, since Binance changed from milliseconds to microseconds."""
    size = np.abs(numbers)
    unit = _EPOCH_UNITS[np.searchsorted(_EPOCH_LIMITS, size, side="right")]
    wrong = (numbers >= -1) & (size < _SMALLEST_EPOCH)  # a placeholder, or a cell cut short
    # Within three years of 1970 sizes mislead, but a history that goes there has the next three.
    finest = unit.min()
    if (size * finest // (_SMALLEST_EPOCH * NANOSECONDS) == 1).any():
        unit[:], wrong[:] = finest, False
    wrong |= size * unit > _LARGEST_NANOSECONDS
    if unit.min() < unit.max():  # a change of unit comes between neighbours, unlike a total
        wrong |= _is_stray(numbers * unit, unit)
    table.refuse(wrong, "time", f"is not a Unix time. {_REMEDY}")
    return np.asarray(unit)


def _is_stray(time: Floats, unit: NDArray[np.int64]) -> Mask:
    """The rows of any unit that comes nowhere near the span of the commonest one."""
    units, counts = np.unique(unit, return_counts=True)
    usual = time[unit == units[counts.argmax()]]
    near = (time > usual.min() - _LONGEST_LEAP) & (time < usual.max() + _LONGEST_LEAP)
    return ~np.isin(unit, unit[near])


def _epoch_numbers(table: Table) -> NDArray[np.number]:
    """NaN where a cell is no number. Arrow reads whole numbers far faster than pandas."""
    if table.frame["time"].dtype.kind in "iuf":
        numbers = np.asarray(table.frame["time"].to_numpy())
        problem = "has lost its last digits, since it is a 32-bit float. Store times in 64 bits."
        table.refuse(np.array([numbers.dtype == np.float32]), "time", problem)
        return numbers
    text = table.text("time")
    try:
        return np.asarray(pa.array(text).cast(pa.int64()))
    except pa.ArrowInvalid:
        rounded = text.str.fullmatch(_ROUNDED_EPOCH).to_numpy(bool)
    table.refuse(
        rounded & (rounded.mean() > 0.5),
        "time",
        "has lost its last digits, as when a spreadsheet saves a Unix time. Download the file "
        "again or, if it also has dates, pass --columns time=TITLE.",
    )
    return np.asarray(pd.to_numeric(text.to_numpy(object), errors="coerce"))


def _parts(table: Table) -> dict[str, pa.Array]:
    parts = pc.extract_regex(pc.ascii_upper(pa.array(table.frame["time"])), _STAMP)
    table.refuse(
        np.asarray(parts.is_null()),
        "time",
        "is not a date and time. Write it like 2024-01-31 14:30:00, or pass --date-format.",
    )
    return {field.name: pc.struct_field(parts, field.name) for field in parts.type}


def _from_text(table: Table, calendar: Calendar) -> Stamps:
    """Dates, clocks and zones each repeat a great deal, so only the distinct ones are parsed."""
    parts = {name: cells.to_pandas() for name, cells in _parts(table).items()}

    def parsed(what: str, cells: pd.Series, parse: Callable[[str], int | None]) -> Nanoseconds:
        rows, spellings = pd.factorize(cells)
        values = list(map(parse, spellings.tolist()))
        bad = np.array([value is None for value in values])
        table.refuse(bad[rows], "time", f"has no valid {what}. {_REMEDY}")
        return np.asarray(np.array(values, np.int64)[rows])

    rows, dates = pd.factorize(parts["date"])
    day_first = plain(table.title("time")) in _DUKASCOPY_TITLES and "." in dates[0]
    days = calendar.days(
        dates.tolist(), lambda bad, why: table.refuse(bad[rows], "time", why), day_first
    )
    clock = parsed("clock", parts["clock"] + parts["half"], _clock)
    fraction = pc.utf8_rpad(pa.array(parts["fraction"]), 9, "0").cast(pa.int64())
    time = days[rows] + clock + np.asarray(fraction) - parsed("zone", parts["zone"], _offset)
    return Stamps(time, (parts["zone"] == "").to_numpy(bool))


def _clock(text: str) -> int | None:
    match = next(filter(None, (clock.fullmatch(text or "00") for clock in _CLOCKS)), None)
    if match is None:
        return None
    *numbers, half = match.groups("")
    hour, minute, second, millisecond = (int(part or 0) for part in numbers)
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "P")
    return (3600 * hour + 60 * minute + second) * NANOSECONDS + millisecond * 1_000_000


def _offset(zone: str) -> int | None:
    digits = re.sub(r"\D", "", zone).zfill(2).ljust(4, "0")
    hours, minutes = int(digits[:2]), int(digits[2:])
    if hours > 14 or minutes > 59:
        return None
    return (-1 if "-" in zone else 1) * (3600 * hours + 60 * minutes) * NANOSECONDS
