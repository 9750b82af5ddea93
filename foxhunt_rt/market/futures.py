"""One series from the contracts of a futures root: which to trade each day, and each roll's gap.

Rows are bars of any contract, in time order. `contract` numbers the contracts from 0.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Floats, Indices, Mask
from foxhunt_rt.market.clocks import DAY, Nanoseconds
from foxhunt_rt.market.notes import Notes, listing, utc


def front_month(
    time: Nanoseconds,
    contract: Indices,
    values: Mapping[str, Floats],
    is_priced: Mask,
    names: Sequence[str],
    notes: Notes,
) -> tuple[Indices, Floats]:
    """The rows that make up the series, and the adjustment of each from closes that are priced."""
    if _is_spliced(time, contract):
        series = np.arange(len(time))
    else:
        series = _most_traded(time, contract, values["volume"], names, notes)

    by_contract = np.argsort(contract, kind="stable")
    rows_of = np.split(by_contract, np.cumsum(np.bincount(contract))[:-1])
    adjustment = values["adjustment"][series]
    for bar in np.flatnonzero(np.diff(contract[series])) + 1:
        last, first = series[bar - 1], series[bar]
        both = rows_of[contract[last]], rows_of[contract[first]]
        old, new = (rows[(time[rows] < time[first]) & is_priced[rows]] for rows in both)
        _, in_old, in_new = np.intersect1d(time[old], time[new], True, return_indices=True)
        if len(in_old):
            adjustment[bar] = values["close"][new[in_new[-1]]] - values["close"][old[in_old[-1]]]
        elif adjustment[bar] == 0:
            adjustment[bar] = values["open"][first] - values["close"][last]
            notes.warn(
                "Where two contracts share no bar before a roll, its gap is the new one's open "
                "less the old one's close, which also hides any real move between those two."
            )
    return series, adjustment


def _is_spliced(time: Nanoseconds, contract: Indices) -> bool:
    """Whether someone has already chosen: one contract at a time, and at most one roll a day."""
    rolls = np.flatnonzero(np.diff(contract)) + 1
    return bool(np.diff(time).all() and np.diff(time[rolls] // DAY).all())


def _most_traded(
    time: Nanoseconds, contract: Indices, volume: Floats, names: Sequence[str], notes: Notes
) -> Indices:
    """Each UTC day's rows of the contract with the most volume on the day of data before it."""
    if not volume.any():
        raise InputError(
            f"The data has no volume to show which of {listing(names, 5)} is the front month. "
            "Add trades or bars that have it, or pick one contract with --symbol."
        )
    days, day = np.unique(time // DAY, return_inverse=True)
    traded = np.zeros((len(days), len(names)))
    np.add.at(traded, (day, contract), volume)
    final_day = np.zeros(len(names), np.intp)
    np.maximum.at(final_day, contract, day)

    front = np.full(len(days), traded[0].argmax())
    for today in range(1, len(days)):
        before, held = traded[today - 1], front[today - 1]
        front[today] = held if before[held] == before.max() else before.argmax()
        # Traders know of an expiry in advance. On the last day, the bars may just be yet to come.
        if final_day[front[today]] < today < len(days) - 1:
            expired, alive = front[today], np.flatnonzero(final_day >= today)
            volumes = before if before[alive].any() else traded[today]
            front[today] = alive[volumes[alive].argmax()]
            notes.warn(
                f"{names[expired]} has no bars from {utc(days[today] * DAY)}, while it still led "
                f"in volume, so {names[front[today]]} was taken."
            )
    rows = np.flatnonzero(contract == front[day])
    if len(idle := np.setdiff1d(np.arange(len(days)), day[rows])):
        notes.warn(
            "Days that were left out, since other contracts have bars but the front month has "
            f"none: {len(idle):,}, first at {utc(days[idle[0]] * DAY)}."
        )
    # A symbol like ESH5 comes round again after ten years, with many others between.
    rolls = np.flatnonzero(np.diff(front)) + 1
    held_before = front[np.append(0, rolls)[:-2]]
    if len(back := rolls[1:][front[rolls[1:]] == held_before]):
        notes.warn(
            f"Rolls back to the contract before, as the lead in volume changed: {len(back):,}, "
            f"first at {utc(days[back[0]] * DAY)}."
        )
    return rows
