"""Reading options beside bars that are loaded already: which agree, and which still apply."""

from collections.abc import Mapping
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.clocks import Nanoseconds, clock_of
from foxhunt_rt.market.dating import A_DAY_EARLY
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.timestamps.zones import TAKEN_AS_UTC


def still_to_apply(bars: Bars, given: Mapping[str, str]) -> set[str]:
    """Of the options `given`, those that the bars were not read with. Others must agree."""
    were = dict(bars.origin.options)
    for name in given.keys() & were.keys():
        if given[name] != were[name] and not (
            name == "timezone" and _agree(bars, given[name], were[name])
        ):
            raise InputError(
                f"The bars of {bars.source} were loaded with --{name} {were[name]}, which "
                f"--{name} {given[name]} contradicts. Leave it out, or load their source again."
            )
    new = given.keys() - were.keys()
    if not bars.origin.layouts:  # made by hand, so that their times are starts by definition
        new.discard("stamped")
    moving = new & {"stamped", *(["timezone"] if had_no_zone(bars) else [])}
    if moving and bars.origin.timetable:
        name = min(moving)
        raise InputError(
            f"The bars of {bars.source} were made with --bar and without --{name} {given[name]}, "
            "which would have grouped them otherwise. Load their source again with both."
        )
    return new


def _agree(bars: Bars, *zones: str) -> bool:
    """US/Eastern is America/New_York."""
    one, other = (clock_of(bars.time.view(np.int64), ZoneInfo(zone)) for zone in zones)
    return np.array_equal(one, other)


def had_no_zone(bars: Bars) -> bool:
    return TAKEN_AS_UTC in bars.warnings


def of_contract(bars: Bars, symbol: str) -> Bars | None:
    """The longest run of them in which that contract was traded, if it was one of several."""
    since, names = zip(*bars.origin.symbols or ((0, ""),), strict=True)
    edges = [0, *np.searchsorted(bars.time.view(np.int64), since[1:]), len(bars)]
    runs = [at for at, name in enumerate(names) if name.upper() == symbol.upper()]
    if not runs or len(set(names)) == 1:
        return None
    at = max(runs, key=lambda at: edges[at + 1] - edges[at])
    origin = replace(bars.origin, symbols=bars.origin.symbols[at : at + 1], name=names[at])
    return replace(bars[edges[at] : edges[at + 1]], origin=origin)


def on_utc_clock(bars: Bars, notes: Notes) -> Bars:
    """`load_bars` has no settings, and goes by the exchange."""
    if not (timetable := bars.origin.timetable):
        return replace(bars, time=bars.starts, lead_seconds=None)
    if bars.lead_seconds is not None or timetable.about(bars.time.view(np.int64)):
        notes.warn(
            "These bars were made on the exchange's clock, and bar_clock is utc, as it is for an "
            "agent that was stored without that setting. Give their source and --bar instead."
        )
    return bars


def moved(bars: Bars, time: Nanoseconds, is_localised: bool) -> Bars:
    """With what is known of their reading brought into line with those new times."""
    old, symbols = bars.time.view(np.int64), bars.origin.symbols
    if len(time) == len(old):
        shifts = (time - old).take(old.searchsorted([at for at, _ in symbols]), mode="clip")
        symbols = tuple(
            (at + int(by), name) for (at, name), by in zip(symbols, shifts, strict=True)
        )
    stale = (A_DAY_EARLY, is_localised and TAKEN_AS_UTC)  # the first is given again if it holds
    warnings = tuple(text for text in bars.warnings if text not in stale)
    return replace(bars, warnings=warnings, origin=replace(bars.origin, symbols=symbols))
