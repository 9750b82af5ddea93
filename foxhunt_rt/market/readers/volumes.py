"""A table's volume in units traded, and the part of it that buyers initiated."""

import numpy as np

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns import unclear_volume
from foxhunt_rt.market.readers.names import plain
from foxhunt_rt.market.readers.table import Table

VOLUMES = ("volume", "spare_volume", "other_volume", "taker_buy_volume")

_ROUNDING = 1e-6  # of a volume, as when it has been through float32

# Logarithms of how far the ratio of two volumes is from the close.
_NEAR, _FAR = 0.2, 1.0


def read_volumes(table: Table, numbers: dict[str, Floats], notes: Notes) -> dict[str, Floats]:
    """`volume`, and `taker_buy_volume` if the table has any."""
    if "volume" not in numbers:
        notes.warn("There is no volume column, so volume was taken as zero.")
        return {"volume": np.zeros(len(table))}

    # MetaTrader fills in the real volume only where the broker has one; otherwise it counts ticks.
    role = "spare_volume" if "spare_volume" in numbers and not _any(numbers["volume"]) else "volume"
    if role != "volume":
        notes.layout(f"volume from {table.title(role)}, since {table.title('volume')} is all zero")
    volume = _base_volume(table, numbers, notes) if "other_volume" in numbers else numbers[role]
    if (volume == -1).all():  # Interactive Brokers' mark for an instrument that has none
        volume = np.full(len(table), np.nan)
    table.refuse(volume < 0, role, "is negative. Correct or delete the row.")
    notes.repaired("Blank volumes were taken as zero", np.isnan(volume), table.place)
    volume = np.nan_to_num(volume)

    taker = numbers.get("taker_buy_volume")
    if taker is None or np.isnan(taker).all():
        return {"volume": volume}
    table.refuse(
        (taker < 0) | (taker > volume * (1 + _ROUNDING)),
        "taker_buy_volume",
        "is not between zero and the bar's volume. Give both in the same unit, or drop the column.",
    )
    blank = np.isnan(taker)
    notes.repaired("Blank taker-buy volumes were taken as half the volume", blank, table.place)
    taker = np.where(blank, volume / 2, np.minimum(taker, volume))
    return {"volume": volume, "taker_buy_volume": taker}


def _any(volume: Floats) -> bool:
    return bool((volume > 0).any())


def _base_volume(table: Table, numbers: dict[str, Floats], notes: Notes) -> Floats:
    """Of two volumes, the one that gives the other when multiplied by the price.

    Titles cannot be trusted: CryptoDataDownload swaps the two, even partway through a file.
    """
    roles = ["volume", "other_volume"]
    first, second = (numbers[role] for role in roles)
    traded = (first > 0) & (second > 0)
    if not _any(first) and not _any(second):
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
