"""Join the rows of all sources into one series of bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import NANOSECONDS, PRICES, Bars, Indices, Nanoseconds, Origin
from foxhunt_rt.market.futures import front_month
from foxhunt_rt.market.notes import Notes, listing, utc
from foxhunt_rt.market.readers.columns.symbols import SymbolPicker
from foxhunt_rt.market.readers.series.rows import Numbers, Rows, outside_range
from foxhunt_rt.market.readers.series.steps import find_bar_seconds, starts_of
from foxhunt_rt.market.warnings import data_warnings

_SHORTEST_STEP = 0.9  # of a bar, which allows for February and for the day the clocks go forward


class _Pile:
    """The rows of all parts in time order, which still know where they came from."""

    def __init__(
        self, parts: Sequence[Rows], time: Nanoseconds, contract: Indices, roles: Sequence[str]
    ) -> None:
        self._parts = parts
        self._rows = np.arange(len(time))
        self.time, self.contract = time, contract
        self.values: Numbers = {
            role: np.concatenate([part.values[role] for part in parts]) for role in roles
        }
        self.keep(np.lexsort((contract, time)))

    def keep(self, rows: Indices) -> None:
        self._rows, self.time, self.contract = (
            self._rows[rows],
            self.time[rows],
            self.contract[rows],
        )
        for role, cells in self.values.items():
            self.values[role] = cells[rows]

    def place(self, bar: int) -> str:
        row = self._rows[bar]
        for part in self._parts:
            if row < len(part.time):
                break
            row -= len(part.time)
        return f"{part.name}, row {part.row_numbers[row]}"


def merge(
    parts: Sequence[Rows], stamped_at_end: bool, picker: SymbolPicker, source: str, notes: Notes
) -> Bars:
    """Bars in time order, each once, stamped at their starts, with a warning of any oddity."""
    bar_seconds = find_bar_seconds(parts, source)
    starts = [
        starts_of(part.time, bar_seconds) if stamped_at_end and not part.bar_seconds else part.time
        for part in parts
    ]
    pile = _Pile(
        parts,
        np.concatenate(starts),
        np.concatenate([picker.settled(part.contract, part.name) for part in parts]),
        _shared_roles(parts, notes),
    )
    _drop_repeats(pile, notes)
    if pile.contract.min() < pile.contract.max():
        series, adjustment = front_month(pile.time, pile.contract, pile.values, picker.names, notes)
        pile.keep(series)
        pile.values["adjustment"] = adjustment
    values = pile.values

    if len(sunk := np.flatnonzero(values["close"][:-1] + values["adjustment"][1:] <= 0)):
        raise InputError(
            f"{pile.place(sunk[0] + 1)}: the adjustment takes the previous close to zero or below. "
            "It must be the new contract's price less the old one's."
        )
    if (narrow := outside_range(values)).any():
        what = "Bars whose high or low was widened to contain the open and close"
        notes.repaired(what, narrow, pile.place)
        prices = [values[role] for role in PRICES]
        values["high"], values["low"] = np.max(prices, axis=0), np.min(prices, axis=0)
    if len(
        early := np.flatnonzero(np.diff(pile.time) < _SHORTEST_STEP * bar_seconds * NANOSECONDS)
    ):
        notes.warn(
            f"Bars that start before the previous {bar_seconds}-second bar has ended: "
            f"{len(early):,}, first at {pile.place(early[0] + 1)}. The data may mix bar sizes."
        )
    changes = np.flatnonzero(np.diff(pile.contract, prepend=0))
    symbols = tuple((int(pile.time[bar]), picker.names[pile.contract[bar]]) for bar in changes)
    bars = Bars(
        time=pile.time.view("datetime64[ns]"),
        taker_buy_volume=values.pop("taker_buy_volume", None),
        bar_seconds=bar_seconds,
        source=source,
        warnings=(),
        origin=Origin(symbols=symbols),
        **values,
    )
    return replace(bars, warnings=tuple(data_warnings(bars)))


def _drop_repeats(pile: _Pile, notes: Notes) -> None:
    repeated = np.append(False, (np.diff(pile.time) == 0) & (np.diff(pile.contract) == 0))
    if len(repeats := np.flatnonzero(repeated)) == 0:
        return
    differs = np.any([cells[repeats] != cells[repeats - 1] for cells in pile.values.values()], 0)
    if differs.any():
        bar = repeats[differs.argmax()]
        raise InputError(
            f"{pile.place(bar - 1)} and {pile.place(bar)} are different bars for the same time, "
            f"{utc(pile.time[bar])}. Delete one, or load one instrument at a time; if the clocks "
            "went back then, pass --timezone; if the time of day has its own column, pass "
            "--columns time=TITLE."
        )
    notes.repaired("Identical repeated rows were dropped", repeated, pile.place)
    pile.keep(np.flatnonzero(~repeated))


def _shared_roles(parts: Sequence[Rows], notes: Notes) -> list[str]:
    silent = [part.name for part in parts if not part.values["volume"].any()]
    if 0 < len(silent) < len(parts):  # if all are, that is an oddity of the whole
        notes.warn(f"There is no volume column, or only zeros, in {listing(silent, 5)}.")
    roles = dict.fromkeys(role for part in parts for role in part.values)
    for role in list(roles):
        if poorer := next((part for part in parts if role not in part.values), None):
            notes.warn(f"{poorer.name} has no {role}, so it was left out of all the data.")
            del roles[role]
    return list(roles)
