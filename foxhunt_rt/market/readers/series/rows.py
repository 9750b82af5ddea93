"""One table's bars as checked numbers, not yet put in order or joined with other sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, PRICES, ROLL_TOTALS, Floats, Indices, Mask
from foxhunt_rt.market.clocks import Nanoseconds
from foxhunt_rt.market.notes import Notes, Place
from foxhunt_rt.market.payouts import PAYOUT_ROLES
from foxhunt_rt.market.readers.columns.names import OFFSET, SIGNAL
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.roles import ASKS
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.columns.volumes import VOLUMES, read_volumes
from foxhunt_rt.market.readers.series.prices import outside_range, price_faults

_MOST_MISFITS = 0.1  # of a table's bars; more, and its columns are probably not what they seem
_SIZEABLE = 50  # rows
_ASIDE = (*PAYOUT_ROLES, *ROLL_TOTALS, "lead_seconds")  # which `merge` settles

Numbers = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Rows:
    """`values` has the prices, `volume` and `adjustment`, and any other numbers that were read.

    Only those others may be NaN, and prices, which count only in the contracts that are traded.
    `instrument` is whose they are by their table's name.
    """

    name: str
    place: Place
    time: Nanoseconds
    contract: Indices
    values: Numbers
    bar_seconds: int | None = None  # if it is known, the times are already bar starts
    instrument: str = ""
    rolls: Sequence[tuple[int, float]] = ()  # that its table remembers, and no column shows

    def take(self, rows: Indices) -> "Rows":
        place = self.place  # alone, so that the other rows can be freed
        return replace(
            self,
            place=lambda row: place(rows[row]),
            time=self.time[rows],
            contract=self.contract[rows],
            values={role: cells[rows] for role, cells in self.values.items()},
        )


def stacked(parts: Sequence[Rows]) -> Rows:
    """End to end. A part is blank in the columns that only others have."""
    if len(parts) == 1:
        return replace(parts[0], values=dict(parts[0].values))
    places, starts = [part.place for part in parts], np.cumsum([0, *(len(p.time) for p in parts)])

    def place(row: int) -> str:
        at = int(starts.searchsorted(row, "right")) - 1
        return places[at](row - starts[at])

    def column(role: str) -> Floats:
        return np.concatenate(
            [p.values[role] if role in p.values else np.full(len(p.time), np.nan) for p in parts]
        )

    return Rows(
        f"{parts[0].name} and {len(parts) - 1:,} more",
        place,
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.contract for part in parts]),
        {role: column(role) for role in dict.fromkeys(r for part in parts for r in part.values)},
    )


def read_rows(table: Table, time: Nanoseconds, contract: Indices, notes: Notes) -> Rows:
    """Repair what has only one meaning, and refuse any other cell that cannot be right."""
    _check_venue(table)
    own = [role for role in table.columns.positions if role.startswith(SIGNAL)]
    roles = (*PRICES, *ASKS, *VOLUMES, "adjustment", *BOOK, *_ASIDE, *own)
    try:
        numbers = read_numbers(table, roles)
    except InputError as problem:  # those two titles may head words, which spoil no bar
        numbers = read_numbers(table, [role for role in roles if role not in ("dividend", "split")])
        notes.warn(f"Stated dividends and splits were not used. {problem}")
    aside = [role for role in _ASIDE if role in numbers]
    for bid, ask in zip(PRICES, ASKS, strict=True):
        if ask in numbers:
            numbers[bid] = (numbers[bid] + numbers.pop(ask)) / 2

    # Yahoo fills holidays with nulls, and a table of several tickers has gaps in each.
    empty = np.all([np.isnan(numbers[role]) for role in PRICES], axis=0)
    if table.columns.databento:  # the legs of a spread on ICE have volume but no price
        notes.repaired("Bars with no prices were left out", empty, table.place)
    else:
        told = numbers.keys() - {*own, *aside}
        empty &= np.all([_absent(numbers[role]) for role in told], axis=0)
        notes.repaired("Rows with a time but no prices or volume were left out", empty, table.place)
    if empty.any():
        table, time, contract = table.only(~empty), time[~empty], contract[~empty]
        numbers = {role: cells[~empty] for role, cells in numbers.items()}

    values = _prices(table, numbers, notes)
    if len(table):
        _check_alignment(table, time, values, notes)
    values |= read_volumes(table, numbers, time, contract, notes)
    if table.sheet.layout and _follows_the_close(values):
        raise InputError(
            f"{table.sheet.name} has no header, and a price where the volume should be. List its "
            "columns in order, like --columns time,open,high,low,close,adj_close,volume."
        )
    values["adjustment"] = _adjustment(table, numbers)
    if numbers.keys() >= set(BOOK):
        values |= {role: numbers[role] for role in BOOK}
    values |= {role: numbers[role] for role in (*aside, *own)}
    if OFFSET in table.frame:
        values[OFFSET] = table.frame[OFFSET].to_numpy(float)
    name, index = table.sheet.name, table.frame.index  # and not the cells, which can be freed
    return Rows(
        name,
        lambda row: f"{name}, row {index[row]}",
        time,
        contract,
        values,
        None,
        table.sheet.instrument,
        () if numbers.keys() >= {*ROLL_TOTALS} or "adjustment" not in table else table.sheet.rolls,
    )


def _check_venue(table: Table) -> None:
    if "venue" in table:
        rows, _ = table.words("venue")
        table.refuse(
            rows != rows[0],
            "venue",
            "is a second venue. Databento gives each its own bars, off-market trades included. "
            "Keep one venue's rows, or load the trades with --bar.",
        )


def _absent(cells: Floats) -> Mask:
    return np.asarray(np.isnan(cells) | (cells == 0))


def _prices(table: Table, numbers: Numbers, notes: Notes) -> Numbers:
    close = numbers["close"]
    flat = np.all([_absent(numbers[role]) for role in ("open", "high", "low")], axis=0)
    notes.repaired("Rows that have only a close became flat bars", flat, table.place)
    prices = {role: np.where(flat, close, numbers[role]) for role in PRICES}
    if not (table.columns.has_symbols or "expiry" in table):  # or the row may never be traded
        for role, rows, problem in price_faults(prices):
            table.refuse(rows, role, problem)
    return prices


def _check_alignment(table: Table, time: Nanoseconds, prices: Numbers, notes: Notes) -> None:
    misfits = outside_range(prices).mean() > _MOST_MISFITS
    if table.sheet.layout and (misfits or _runs_from_close_to_open(time, prices)):
        raise InputError(
            f"{table.sheet.name} has no header, and its prices are not in the order open, high, "
            "low, close. List its columns in order, like --columns time,low,high,open,close,volume."
        )
    # Made-up bars, with a high and low set around just one price, look the same and are harmless.
    if misfits and len(table) >= _SIZEABLE:
        opens, closes = (
            np.mean((prices[role] > prices["high"]) | (prices[role] < prices["low"]))
            for role in ("open", "close")
        )
        notes.warn(
            f"{table.sheet.name}: the prices look misaligned. The open is outside its bar's low "
            f"and high in {opens:.0%} of the rows, and the close in {closes:.0%}. A swapped or "
            "shifted column does that, and can leak the future into a bar. Unless these bars are "
            "made up, trust no result until you have checked the columns."
        )


def _runs_from_close_to_open(time: Nanoseconds, prices: Numbers) -> bool:
    """A bar opens near the last one's close. If the reverse holds, the two are swapped."""
    order = np.argsort(time)
    opens, close = prices["open"][order], prices["close"][order]
    as_given, swapped = (np.abs(a[1:] - b[:-1]).sum() for a, b in ((opens, close), (close, opens)))
    return len(time) >= _SIZEABLE and bool(as_given > 1.5 * swapped)


def _follows_the_close(values: Numbers) -> bool:
    """Whether the volume moves as the close does, like an adjusted close."""
    volume, close = values["volume"], values["close"]
    if len(close) < _SIZEABLE or not (volume.all() and (close > 0).all()):
        return False
    moves, own = np.diff(np.log(close)), np.diff(np.log(volume))
    return bool(np.mean(np.abs(own - moves) < np.abs(moves) / 10) > 0.5)


def _adjustment(table: Table, numbers: Numbers) -> Floats:
    adjustment = np.nan_to_num(numbers.get("adjustment", np.zeros(len(table))))
    if np.count_nonzero(adjustment) > max(len(adjustment) / 2, 2):
        raise InputError(
            f"{table.sheet.name}: {table.title('adjustment')} is set on most bars, like a factor "
            "or a running total. It must be the price gap on the first bar after a futures roll, "
            "and zero elsewhere. Convert or rename the column."
        )
    return adjustment
