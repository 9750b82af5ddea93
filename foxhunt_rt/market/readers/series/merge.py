"""Join the rows of all sources into one series of bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import (
    BOOK,
    LEVELS,
    PRICES,
    ROLL_TOTALS,
    Bars,
    Floats,
    Origin,
    carried_forward,
)
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.dating import dated
from foxhunt_rt.market.futures import front_month
from foxhunt_rt.market.notes import Notes, listing, utc
from foxhunt_rt.market.readers.columns.names import OFFSET, SIGNAL
from foxhunt_rt.market.readers.columns.symbols import Instrument
from foxhunt_rt.market.readers.series.entitlements import pop_payout_factor, restore_rolls
from foxhunt_rt.market.readers.series.prices import is_sound, outside_range, price_faults
from foxhunt_rt.market.readers.series.rows import Rows, stacked
from foxhunt_rt.market.readers.series.steps import SHORTEST_STEP, find_bar_seconds, starts_of
from foxhunt_rt.market.sessions import zone_with
from foxhunt_rt.market.warnings import data_warnings


def merge(
    parts: Sequence[Rows],
    stamped_at_end: bool,
    instrument: Instrument,
    source: str,
    notes: Notes,
    usual_seconds: int | None = None,
) -> Bars:
    """Bars in time order, each once, stamped at their starts, with a warning of any oddity."""
    bar_seconds = find_bar_seconds(parts, source, usual_seconds)

    def settled(part: Rows) -> Rows:
        at_end = stamped_at_end and not part.bar_seconds
        time = starts_of(part.time, bar_seconds) if at_end else part.time
        part = replace(part, time=time, contract=instrument.settled(part.contract, part.name))
        return _dated(part, bar_seconds)

    pile = stacked(list(map(settled, parts)))
    _settle_flow(pile, parts, notes)
    pile = pile.take(np.lexsort((pile.contract, pile.time)))
    pile = _without_repeats(pile, notes)
    if np.ptp(pile.contract):
        numbers, contract = np.unique(pile.contract, return_inverse=True)
        names = [instrument.contracts[number] for number in numbers]
        is_priced = is_sound(pile.values["close"])
        is_priced &= (pile.values["close"] > 0) | ~outside_range(pile.values)
        series, adjustment = front_month(pile.time, contract, pile.values, is_priced, names, notes)
        pile = pile.take(series)
        pile.values["adjustment"] = adjustment
    _check_prices(pile)
    levels = {role: float(pile.values[role][-1]) for role in LEVELS if role in pile.values}
    restore_rolls(pile, {(at, gap) for part in parts for at, gap in part.rolls}, notes)
    payout_factor, values = pop_payout_factor(pile, notes), pile.values
    lead = np.nan_to_num(values.pop("lead_seconds", 0.0))

    before, is_positive = values["close"][:-1] + values["adjustment"][1:], values["low"].min() > 0
    if is_positive and len(sunk := np.flatnonzero(before <= 0)):
        raise InputError(
            f"{pile.place(sunk[0] + 1)}: the adjustment takes the previous close to zero or below. "
            "It must be the new contract's price less the old one's."
        )
    if (narrow := outside_range(values)).any():
        what = "Bars whose high or low was widened to contain the open and close"
        notes.repaired(what, narrow, pile.place)
        prices = [values[role] for role in PRICES]
        values["high"], values["low"] = np.max(prices, axis=0), np.min(prices, axis=0)
    if len(early := np.flatnonzero(np.diff(pile.time) < SHORTEST_STEP * bar_seconds * NANOSECONDS)):
        notes.warn(
            f"Bars that start before the previous {bar_seconds}-second bar has ended: "
            f"{len(early):,}, first at {pile.place(early[0] + 1)}. The data may mix bar sizes."
        )
    changes = np.flatnonzero(np.diff(pile.contract, prepend=-1))
    held = ((int(pile.time[bar]), instrument.contracts[pile.contract[bar]]) for bar in changes)
    signals = _pop_signals(pile, notes)
    bars = Bars(
        time=pile.time.view("datetime64[ns]"),
        taker_buy_volume=values.pop("taker_buy_volume", None),
        bar_seconds=bar_seconds,
        source=source,
        warnings=(),
        origin=Origin(
            symbols=tuple((since, symbol) for since, symbol in held if symbol),
            zone=_zone_of(parts[0]),
            last_levels=tuple(pair for pair in levels.items() if np.isfinite(pair[1])),
        ),
        signals=signals,
        lead_seconds=np.asarray(lead) if np.any(lead) else None,
        payout_factor=payout_factor,
        conditions={},
        **values,
    )
    return replace(bars, warnings=tuple(data_warnings(bars)))


def _zone_of(part: Rows) -> str | None:
    offsets = np.nan_to_num(part.values.get(OFFSET, np.zeros(0)))
    return zone_with(int(offsets[0]), part.time[:1]) if offsets[:1].any() else None


def _dated(part: Rows, bar_seconds: int) -> Rows:
    values = dict(part.values)
    if (offset := values.pop(OFFSET, None)) is None or "lead_seconds" in values:
        return replace(part, values=values)
    time = dated(part.time, np.nan_to_num(offset).astype(np.int64), bar_seconds)
    if (lead := time - part.time).any():
        values["lead_seconds"] = lead / NANOSECONDS
    return replace(part, time=time, values=values)


def _check_prices(pile: Rows) -> None:
    for role, rows, problem in price_faults({role: pile.values[role] for role in PRICES}):
        if rows.any():
            row = int(rows.argmax())
            raise InputError(f"{pile.place(row)}: {role} '{pile.values[role][row]}' {problem}")


def _without_repeats(pile: Rows, notes: Notes) -> Rows:
    repeated = np.append(False, (np.diff(pile.time) == 0) & (np.diff(pile.contract) == 0))
    if len(repeats := np.flatnonzero(repeated)) == 0:
        return pile
    # A running total or an adjusted close depends on when its table was made.
    steps = [
        cells[repeats] - cells[repeats - 1]
        for role, cells in pile.values.items()
        if role not in LEVELS
    ]
    if (differs := np.nan_to_num(steps).any(axis=0)).any():
        bar = repeats[differs.argmax()]
        raise InputError(
            f"{pile.place(bar - 1)} and {pile.place(bar)} are different bars for the same time, "
            f"{utc(pile.time[bar])}. Delete one; if they are of different instruments, pass "
            "--symbols all, and give each a symbol, a dict's key, or a file or sub-folder whose "
            "name is more than a period or a number; if the clocks went back then, pass "
            "--timezone; if the time of day has its own column, pass --columns time=TITLE."
        )
    notes.repaired("Identical repeated rows were dropped", repeated, pile.place)
    kept = np.flatnonzero(~repeated)
    once = pile.take(kept)
    for role in _signal_roles(pile):  # which only one of the rows may have
        once.values[role] = np.fmax.reduceat(pile.values[role], kept)
    for role in once.values.keys() & ROLL_TOTALS:  # two tables' totals may not be compared
        once.values[role][np.append(repeated[1:], False)[kept]] = np.nan
    return once


def _settle_flow(pile: Rows, parts: Sequence[Rows], notes: Notes) -> None:
    """Keep the order flow that every part has, and fill its blanks."""
    values = pile.values
    silent = [part.name for part in parts if not part.values["volume"].any()]
    if 0 < len(silent) < len(parts):  # if all are, that is an oddity of the whole
        notes.warn(f"There is no volume column, or only zeros, in {listing(silent, 5)}.")
    for role in [role for role in ("taker_buy_volume", *BOOK) if role in values]:
        if poorer := next((part for part in parts if role not in part.values), None):
            notes.warn(f"{poorer.name} has no {role}, so it was left out of all the data.")
            del values[role]
        elif role in BOOK:
            values[role] = np.nan_to_num(values[role])
        elif (blank := np.isnan(values[role])).any():
            what = "Blank taker-buy volumes were taken as half the volume"
            notes.repaired(what, blank, pile.place)
            values[role] = np.where(blank, values["volume"] / 2, values[role])


def _pop_signals(pile: Rows, notes: Notes) -> dict[str, Floats]:
    """A blank cell is no new value."""
    given = {role.removeprefix(SIGNAL): pile.values.pop(role) for role in _signal_roles(pile)}
    signals = {name: carried_forward(cells) for name, cells in given.items()}
    stale = {name: np.isnan(given[name]) & ~np.isnan(signals[name]) for name in given}
    if names := [name for name, rows in stale.items() if rows.any()]:
        what = f"Bars with a blank {listing(names, 5)}, which keep its last value, however stale"
        notes.repaired(what, np.any([stale[name] for name in names], axis=0), pile.place)
    return signals


def _signal_roles(pile: Rows) -> list[str]:
    return [role for role in pile.values if role.startswith(SIGNAL)]
