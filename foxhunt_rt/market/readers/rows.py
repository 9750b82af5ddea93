"""One source's rows as checked numbers, not yet put in order or joined with other sources."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import PRICES, Floats
from foxhunt_rt.market.readers.numbers import read_numbers
from foxhunt_rt.market.readers.table import Mask, Table
from foxhunt_rt.market.readers.times import Nanoseconds, read_times
from foxhunt_rt.market.readers.zones import to_utc

NO_VOLUME = "There is no volume column, so volume was taken as zero."

_LARGEST = 1e100  # sums and squares of such numbers are still finite
_ROUNDING = 1e-6  # of a volume, as when it has been through float32
_MOST_MISFITS = 0.1  # of a table's bars; more, and its columns are probably not what they seem
_SIZEABLE = 50  # rows


@dataclass(frozen=True, eq=False)
class Rows:
    """`values` has the prices, `volume`, `adjustment` and perhaps `taker_buy_volume`."""

    name: str
    row_numbers: NDArray[np.int64]
    time: Nanoseconds
    values: dict[str, Floats]
    bar_seconds: int | None = None  # known only for `Bars`, whose times are already bar starts


def read_rows(
    table: Table, columns: dict[str, list[str]], zone: ZoneInfo | None, warnings: list[str]
) -> Rows:
    """Read the columns that `find_columns` found, and refuse any cell that cannot be right."""
    best = {role: candidates[0] for role, candidates in columns.items()}
    stamps = read_times(table, best["time"], best.get("date"))
    time = to_utc(table, best["time"], stamps, zone, warnings)

    roles = [role for role in (*PRICES, "taker_buy_volume", "adjustment") if role in best]
    volumes = columns.get("volume", [])
    numbers = read_numbers(table, [*(best[role] for role in roles), *volumes])
    for column, cells in numbers.items():
        table.refuse(
            np.abs(cells) > _LARGEST, column, "is infinite or too large. Correct or delete the row."
        )

    values = {role: _prices(table, best[role], numbers) for role in PRICES}
    _check_alignment(table, values, warnings)
    values["volume"] = _volume(table, volumes, numbers, warnings)
    values["adjustment"] = _adjustment(table, best.get("adjustment"), numbers)
    taker = best.get("taker_buy_volume")
    if taker is not None and not np.isnan(numbers[taker]).all():
        values["taker_buy_volume"] = _taker(table, taker, numbers, values["volume"], warnings)
    return Rows(table.name, table.frame.index.to_numpy(), time, values)


def outside_range(values: dict[str, Floats]) -> Mask:
    """The bars whose high and low do not contain their open and close."""
    opens, high, low, close = (values[role] for role in PRICES)
    return (high < np.maximum(opens, close)) | (low > np.minimum(opens, close))


def _prices(table: Table, column: str, numbers: dict[str, Floats]) -> Floats:
    prices = numbers[column]
    table.refuse(
        np.isnan(prices), column, "is missing or NaN. Fill in the price or delete the row."
    )
    table.refuse(prices <= 0, column, "is not a positive price. Correct or delete the row.")
    return prices


def _check_alignment(table: Table, prices: dict[str, Floats], warnings: list[str]) -> None:
    misfits = outside_range(prices)
    if misfits.mean() <= _MOST_MISFITS:
        return
    if table.guessed_layout:
        raise InputError(
            f"{table.name} has no header, and its prices are not in the order open, high, low, "
            "close. Add a header that names the columns."
        )
    # Made-up bars, with a high and low set around just one price, look the same and are harmless.
    if len(misfits) >= _SIZEABLE:
        opens, closes = (
            np.mean((prices[role] > prices["high"]) | (prices[role] < prices["low"]))
            for role in ("open", "close")
        )
        warnings.append(
            f"{table.name}: the prices look misaligned. The open is outside its bar's low and high "
            f"in {opens:.0%} of the rows, and the close in {closes:.0%}. A swapped or shifted "
            "column does that, and can leak the future into a bar. Unless these bars are made up, "
            "trust no result until you have checked the columns."
        )


def _volume(
    table: Table, candidates: list[str], numbers: dict[str, Floats], warnings: list[str]
) -> Floats:
    if not candidates:
        warnings.append(NO_VOLUME)
        return np.zeros(len(table.frame))
    # MetaTrader fills in the real volume only where the broker has one; otherwise it counts ticks.
    column = next((name for name in candidates if (numbers[name] > 0).any()), candidates[0])
    table.refuse(numbers[column] < 0, column, "is negative. Correct or delete the row.")
    return _fill_blanks(table, column, numbers[column], 0.0, "zero", warnings)


def _taker(
    table: Table, column: str, numbers: dict[str, Floats], volume: Floats, warnings: list[str]
) -> Floats:
    table.refuse(
        (numbers[column] < 0) | (numbers[column] > volume * (1 + _ROUNDING)),
        column,
        "is not between zero and the bar's volume. Give both in the same unit, or drop the column.",
    )
    taker = _fill_blanks(table, column, numbers[column], volume / 2, "half the volume", warnings)
    return np.minimum(taker, volume)


def _adjustment(table: Table, column: str | None, numbers: dict[str, Floats]) -> Floats:
    if column is None:
        return np.zeros(len(table.frame))
    adjustment = np.nan_to_num(numbers[column])
    if np.count_nonzero(adjustment) > max(len(adjustment) / 2, 2):
        raise InputError(
            f"{table.name}: {column} is set on most bars, like a factor or a running total. It "
            "must be the price gap on the first bar after a futures roll, and zero elsewhere. "
            "Convert or rename the column."
        )
    return adjustment


def _fill_blanks(
    table: Table, column: str, cells: Floats, fill: Floats | float, what: str, warnings: list[str]
) -> Floats:
    blank = np.isnan(cells)
    if not blank.any():
        return cells
    warnings.append(
        f"{table.name}: a blank {column} was taken as {what} in {blank.sum():,} of {len(cells):,} "
        f"rows, first in row {table.frame.index[blank.argmax()]}."
    )
    return np.where(blank, fill, cells)
