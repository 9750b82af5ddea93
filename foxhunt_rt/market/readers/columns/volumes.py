"""A table's volume in units traded, and the part of it that buyers initiated."""

import numpy as np

from foxhunt_rt.market.bars import Floats, Indices
from foxhunt_rt.market.clocks import DAY, Nanoseconds
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.names import plain
from foxhunt_rt.market.readers.columns.numbers import ROUNDING
from foxhunt_rt.market.readers.columns.roles import unclear_volume
from foxhunt_rt.market.readers.columns.table import Table

VOLUMES = ("volume", "spare_volume", "other_volume", "running_volume", "taker_buy_volume")

_MOST_UNFILLED = 0.1  # of the bars that have ticks, before a real volume is passed over

_NIGHT = DAY // 4
_FEWEST_STEPS, _EXAMINED, _MOST_RISES = 50, 10_000, 0.85

# Logarithms of how far the ratio of two volumes is from the close.
_NEAR, _FAR = 0.2, 1.0


def read_volumes(
    table: Table, numbers: dict[str, Floats], time: Nanoseconds, contract: Indices, notes: Notes
) -> dict[str, Floats]:
    """`volume`, and `taker_buy_volume` if the table has any, with NaN for its blanks."""
    if "running_volume" in numbers:
        role, volume = "running_volume", _rises(numbers["running_volume"], time, contract)
    elif "volume" in numbers:
        role = _fuller_volume(table, numbers, notes)
        volume = _base_volume(table, numbers, notes) if "other_volume" in numbers else numbers[role]
        if _runs_up(volume, time):
            number = table.columns.positions[role] + 1
            notes.warn(
                f"{table.title(role)} nearly always rises until it starts again, like a running "
                f"total. If it is one, pass --columns running_volume={number}."
            )
    else:
        return {"volume": np.zeros(len(table))}
    if np.isnan(volume).all() or (volume == -1).all():  # -1 is Interactive Brokers' mark for none
        volume = np.zeros(len(table))
    table.refuse(volume < 0, role, "is negative. Correct or delete the row.")
    notes.repaired("Blank volumes were taken as zero", np.isnan(volume), table.place)
    volume = np.nan_to_num(volume)

    taker = numbers.get("taker_buy_volume")
    if taker is None or np.isnan(taker).all():
        return {"volume": volume}
    table.refuse(
        (taker < 0) | (taker > volume * (1 + ROUNDING)),
        "taker_buy_volume",
        "is not between zero and the bar's volume. Give both in the same unit, or drop the column.",
    )
    return {"volume": volume, "taker_buy_volume": np.minimum(taker, volume)}


def _rises(totals: Floats, time: Nanoseconds, contract: Indices) -> Floats:
    """A total starts again where it falls and, if it ever does, after each night."""
    order = np.lexsort((time, contract))
    order = order[~np.isnan(totals[order])]
    total, is_first = totals[order], np.diff(contract[order], prepend=-1) != 0
    rise, volume = np.diff(total, prepend=0), np.full(len(totals), np.nan)
    falls, pause = (rise < 0) & ~is_first, np.diff(time[order], prepend=0)
    volume[order] = np.where(is_first | falls | (falls.any() & (pause > _NIGHT)), total, rise)
    repeats = np.flatnonzero((pause == 0) & ~is_first)  # which must stay equal, to be dropped
    volume[order[repeats]] = volume[order[repeats - 1]]
    return volume


def _runs_up(volume: Floats, time: Nanoseconds) -> bool:
    steps = np.diff(volume[:_EXAMINED]) * np.sign(np.diff(time[:_EXAMINED]))
    starts_again = len(steps) >= _FEWEST_STEPS and (steps < 0).any()
    return bool(starts_again and np.mean(steps > 0) > _MOST_RISES)


def _fuller_volume(table: Table, numbers: dict[str, Floats], notes: Notes) -> str:
    """MetaTrader always counts ticks, and has a real volume only for as long as the broker did."""
    if "spare_volume" not in numbers:
        return "volume"
    real, ticks = numbers["volume"] > 0, numbers["spare_volume"] > 0
    if (ticks & ~real).sum() <= _MOST_UNFILLED * ticks.sum():
        return "volume"
    taken, passed = table.title("spare_volume"), table.title("volume")
    if real.any():
        notes.warn(f"{taken} was taken as the volume, since many bars have no {passed}.")
    else:
        notes.layout(f"volume from {taken}, since {passed} is all zero")
    return "spare_volume"


def _base_volume(table: Table, numbers: dict[str, Floats], notes: Notes) -> Floats:
    """Of two volumes, the one that gives the other when multiplied by the price.

    Titles cannot be trusted: CryptoDataDownload swaps the two, even partway through a file.
    """
    roles = ["volume", "other_volume"]
    first, second = (numbers[role] for role in roles)
    traded = (first > 0) & (second > 0)
    if not ((first > 0) | (second > 0)).any():
        return first
    ratio = np.log(np.divide(second, first, out=np.ones(len(table)), where=traded))
    misses = np.abs([ratio - np.log(numbers["close"]), ratio + np.log(numbers["close"])])
    votes = ((misses <= np.minimum(misses[::-1], _NEAR)) & traded).sum(axis=1)
    if votes.sum() <= traded.sum() / 2:
        if plain(table.title("volume")) == "volume":
            return first
        raise unclear_volume(table.sheet, [table.columns.positions[role] for role in roles])

    base, quote = (0, 1) if votes[0] >= votes[1] else (1, 0)
    notes.layout(f"volume from {table.title(roles[base])}, which is in units traded")
    swapped = traded & (misses[quote] < _NEAR) & (misses[base] > _FAR)
    notes.repaired("Rows whose base and quote volumes were swapped back", swapped, table.place)
    return np.where(swapped, numbers[roles[quote]], numbers[roles[base]])
