"""Times that are numbers: Unix times, in whichever unit each row's size shows, and serial dates."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Floats, Mask
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.names import NAMES, plain
from foxhunt_rt.market.readers.columns.roles import is_unnamed
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.timestamps.dates import TIME_REMEDY

_LARGEST_NANOSECONDS = 8.8e18
_FAR_AHEAD = pd.Timedelta(days=3650)
_LONGEST_LEAP = 366 * DAY

# An epoch's size shows its unit: below 1e11 it counts seconds, below 1e14 milliseconds, and so on.
_EPOCH_LIMITS = (1e11, 1e14, 1e17)
_EPOCH_UNITS = np.array([NANOSECONDS, 1_000_000, 1_000, 1])
_SMALLEST_EPOCH = 1e8  # 1973; a column that stays below it counts something else
_SERIAL_OF_1970, _SERIALS = 25_569, (10_000, 55_000)  # 1927 to 2050
_EPOCH = re.compile(r"-?\d+(\.\d*)?(E\+?\d+)?", re.IGNORECASE)
_ROUNDED_EPOCH = r"(?i)\d(\.\d{0,5})?E\+?\d+"  # as a spreadsheet shows one, and then saves it


def is_number(cell: str) -> bool:
    return bool(_EPOCH.fullmatch(cell))


def read_counts(table: Table) -> tuple[Nanoseconds, Mask]:
    """The times, and which of them state no zone."""
    numbers = _epoch_numbers(table)
    if not _are_serial_dates(table, numbers):
        return _from_epochs(table, numbers), np.zeros(len(table), np.bool_)
    seconds = np.rint((numbers - _SERIAL_OF_1970) * 86_400).astype(np.int64)
    return seconds * NANOSECONDS, np.ones(len(table), np.bool_)


def _are_serial_dates(table: Table, numbers: NDArray[np.number]) -> bool:
    """A spreadsheet's days. Seconds since midnight are as large, but have other titles or steps."""
    title, values = table.title("time"), np.unique(numbers)
    if is_unnamed(title) or not _SERIALS[0] <= values[0] <= values[-1] <= _SERIALS[1]:
        return False
    is_dense = len(values) > 1 and bool(np.median(np.diff(values)) <= 7)
    is_a_date = "date" in plain(title) or plain(title) in NAMES["date"]
    return is_a_date or (is_dense and "bars" in table.columns.kinds)


def _from_epochs(table: Table, numbers: NDArray[np.number]) -> Nanoseconds:
    size = np.abs(numbers.astype(np.float64))
    table.refuse(~np.isfinite(size), "time", f"is not a time. {TIME_REMEDY}")
    if size.max() < _SMALLEST_EPOCH and is_unnamed(table.title("time")) and any(table.sheet.titles):
        raise InputError(
            f"{table.sheet.name} has no time column; its columns are "
            f"{listing(table.sheet.titles[1:], 20)}. Say which it is with --columns time=TITLE."
        )
    table.refuse(
        np.array([size.max() < _SMALLEST_EPOCH]),
        "time",
        "is too small for a Unix time. If it is a date, pass --date-format. If it is a "
        "spreadsheet's serial number, call the column date.",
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
    return np.asarray(time)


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
    table.refuse(wrong, "time", f"is not a Unix time. {TIME_REMEDY}")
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
