"""Which rows are whose, where tables hold several instruments or only seem to hold one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foxhunt_rt.market.bars import BOOK
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers.columns.symbols import Instrument, rows_by_contract
from foxhunt_rt.market.readers.series.rows import Rows, stacked
from foxhunt_rt.spelling import folded

_ORDER_FLOW = ("taker_buy_volume", *BOOK)
_OTHER_LEVEL = 0.1  # the logarithm of a price ratio, from one file's bar to another's next


def sort_rows(parts: Sequence[Rows], instruments: Sequence[Instrument]) -> list[list[Rows]]:
    """Each instrument's parts."""
    parts = [part for part in parts if len(part.time)]
    if len(instruments) == 1 and all(
        np.isin(part.contract, [*instruments[0].contracts]).all() for part in parts
    ):
        return [parts]
    whole: dict[int, list[Rows]] = defaultdict(list)
    mixed: dict[tuple[str, ...], list[Rows]] = defaultdict(list)
    for part in parts:
        if np.ptp(part.contract):
            mixed[tuple(part.values)].append(part)
        else:
            whole[part.contract[0]].append(part)
    own = [[part for number in each.contracts for part in whole[number]] for each in instruments]

    # Joined first, since a file a day would otherwise give a part for every bar.
    for pool in map(stacked, mixed.values()):
        rows_of = rows_by_contract(pool.contract)
        for instrument, its_parts in zip(instruments, own, strict=True):
            if rows := [rows_of[number] for number in instrument.contracts if number in rows_of]:
                its_parts.append(_without_blank_flow(pool.take(np.concatenate(rows))))
    return own


def note_strangers(parts: Sequence[Rows], notes: Notes) -> None:
    """Warn if files that are joined have the names or the prices of different instruments."""
    names = list(dict.fromkeys(folded(part.instrument) for part in parts))
    if len(names) < 2:
        return
    shown = list(dict.fromkeys(part.instrument for part in parts))
    if sum(map(str.isupper, shown)) > 1 or _change_level(parts, names):
        notes.warn(
            f"The files of {listing(shown, 5)} look like different instruments, and were joined "
            "into one series. To keep them apart, pass --symbols all."
        )


def _change_level(parts: Sequence[Rows], names: Sequence[str]) -> bool:
    numbers = {name: number for number, name in enumerate(names)}
    owners = [numbers[folded(part.instrument)] for part in parts]
    order = np.concatenate([part.time for part in parts]).argsort(kind="stable")
    owner = np.repeat(owners, [len(part.time) for part in parts])[order]
    close = np.concatenate([part.values["close"] for part in parts])[order]
    seams = np.flatnonzero(np.diff(owner))
    return bool((np.abs(np.log(close[seams + 1] / close[seams])) > _OTHER_LEVEL).any())


def _without_blank_flow(rows: Rows) -> Rows:
    """A long table has a column for order flow if any of its instruments does."""
    values = {
        role: cells
        for role, cells in rows.values.items()
        if role not in _ORDER_FLOW or not np.isnan(cells).all()
    }
    return replace(rows, values=values)
