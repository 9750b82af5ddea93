"""Join the rows of all sources into one series of bars."""

from collections.abc import Sequence

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import NANOSECONDS, PRICES, Bars, Floats
from foxhunt_rt.market.readers.rows import NO_VOLUME, Rows, outside_range
from foxhunt_rt.market.readers.times import Nanoseconds

_ENOUGH_ROWS = 20  # for one file's commonest step to be its bar size
_SHORTEST_STEP = 0.9  # of a bar, which allows for February and for the day the clocks go forward


def merge(parts: Sequence[Rows], stamped_at_end: bool, source: str, warnings: list[str]) -> Bars:
    """Bars in time order, each once, stamped at their starts."""
    bar_seconds = _bar_seconds(parts, source)
    shift = bar_seconds * NANOSECONDS if stamped_at_end else 0
    time = np.concatenate([part.time - (0 if part.bar_seconds else shift) for part in parts])
    order = np.argsort(time, kind="stable")
    time = time[order]
    values = {
        role: np.concatenate([part.values[role] for part in parts])[order]
        for role in _shared_roles(parts, warnings)
    }

    def place(bar: int) -> str:
        row = order[bar]
        for part in parts:
            if row < len(part.time):
                break
            row -= len(part.time)
        return f"{part.name}, row {part.row_numbers[row]}"

    repeats = np.flatnonzero(np.diff(time) == 0) + 1
    if len(repeats):
        differs = np.any(
            [cells[repeats] != cells[repeats - 1] for cells in values.values()], axis=0
        )
        if differs.any():
            bar = repeats[differs.argmax()]
            raise InputError(
                f"{place(bar - 1)} and {place(bar)} are different bars for the same time, "
                f"{np.datetime_as_string(time[bar].view('M8[ns]'), 's')} UTC. Delete one, or load "
                "one instrument at a time; if the clocks went back then, pass --timezone."
            )
        warnings.append(f"Identical repeated rows were dropped: {len(repeats):,}.")
        time, order = np.delete(time, repeats), np.delete(order, repeats)
        values = {role: np.delete(cells, repeats) for role, cells in values.items()}

    if len(sunk := np.flatnonzero(values["close"][:-1] + values["adjustment"][1:] <= 0)):
        raise InputError(
            f"{place(sunk[0] + 1)}: the adjustment takes the previous close to zero or below. It "
            "must be the new contract's price less the old one's."
        )
    if len(narrow := np.flatnonzero(outside_range(values))):
        _widen(values)
        warnings.append(
            "Bars whose high or low was widened to contain the open and close: "
            f"{len(narrow):,}, first at {place(narrow[0])}."
        )
    if len(early := np.flatnonzero(np.diff(time) < _SHORTEST_STEP * bar_seconds * NANOSECONDS)):
        warnings.append(
            f"Bars that start before the previous {bar_seconds}-second bar has ended: "
            f"{len(early):,}, first at {place(early[0] + 1)}. The data may mix bar sizes."
        )
    if not values["volume"].any() and NO_VOLUME not in warnings:
        warnings.append("Every volume is zero, so the volume features carry no information.")
    return Bars(
        time=time.view("datetime64[ns]"),
        taker_buy_volume=values.pop("taker_buy_volume", None),
        bar_seconds=bar_seconds,
        warnings=tuple(warnings),
        source=source,
        **values,
    )


def _shared_roles(parts: Sequence[Rows], warnings: list[str]) -> list[str]:
    poorest = min(parts, key=lambda part: len(part.values))
    if any(len(part.values) > len(poorest.values) for part in parts):
        warnings.append(
            f"{poorest.name} has no taker_buy_volume, so order flow is estimated for all the data."
        )
    return list(poorest.values)


def _widen(values: dict[str, Floats]) -> None:
    prices = [values[role] for role in PRICES]
    values["high"], values["low"] = np.max(prices, axis=0), np.min(prices, axis=0)


def _bar_seconds(parts: Sequence[Rows], source: str) -> int:
    sizes = {
        part.bar_seconds or _commonest_step(part.time, part.name): part.name
        for part in parts
        if part.bar_seconds or len(part.time) >= _ENOUGH_ROWS
    }
    if len(sizes) > 1:
        listing = " and ".join(f"{name} has {size}-second bars" for size, name in sizes.items())
        raise InputError(f"The bar sizes differ: {listing}. Load one size at a time.")
    if sizes:
        return next(iter(sizes))
    return _commonest_step(np.concatenate([part.time for part in parts]), source)


def _commonest_step(time: Nanoseconds, name: str) -> int:
    steps = np.diff(np.sort(time))
    # Some recorders stamp each bar a few milliseconds late.
    seconds, counts = np.unique(np.rint(steps[steps > 0] / NANOSECONDS), return_counts=True)
    if len(seconds) == 0:
        raise InputError(
            f"{name} has bars for only one time, which cannot show the bar size. Give more bars."
        )
    if (commonest := int(seconds[counts.argmax()])) == 0:
        raise InputError(
            f"{name} has rows less than a second apart. Make them into bars of a second or more."
        )
    return commonest
