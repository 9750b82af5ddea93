"""`load_universe`: whatever the user has, to instruments that share a bar size and signals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, Bars
from foxhunt_rt.market.batch import Batch
from foxhunt_rt.market.load import Data, is_as_loaded, load_one
from foxhunt_rt.market.load_funding import FundingSources, funded, load_funding
from foxhunt_rt.market.load_instruments import Loaded, load_instruments
from foxhunt_rt.market.load_signals import Lag, Needed, SignalSources, load_signals
from foxhunt_rt.market.notes import Notes, grouped, listing
from foxhunt_rt.market.readers.columns.choice import ColumnsOption
from foxhunt_rt.market.readers.columns.symbols import SymbolPicker, SymbolSorter, no_such_symbols
from foxhunt_rt.market.readers.options import Names, Options, names_in
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.reloading import on_utc_clock
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.signals_join import with_signals
from foxhunt_rt.market.timetable import BarClock
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.market.volatility import DAY_SECONDS
from foxhunt_rt.spelling import folded, meant_by

__all__ = ["FundingSources", "Instruments", "Lag", "Names", "SignalSources", "load_universe"]

Instruments: TypeAlias = Data | Mapping[str, Data]

_ORDER_FLOW = {"taker-buy volume": ("taker_buy_volume",), "quotes": BOOK}
_MOST_STAGGERED = 0.1  # of the steps of a calendar of daily bars


def load_universe(
    data: Instruments,
    *,
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    needed: Needed | None = None,
    clock: BarClock | None = None,
) -> Universe:
    """Read one instrument or several, with their signals. The other options are `load_bars`'.

    Args:
        data: What `load_bars` takes, or a dict of such by name.
        symbols: "all", or some names, like "ES,NQ" or a list. An instrument is a value of the
            symbol column, a futures root, or else the name of a file or a sub-folder.
        signals: Tables of a time, numeric columns and perhaps a symbol. A bar sees the latest row
            whose stamp plus `signal_lag` is at or before its close.
        funding: Tables of a perpetual's funding rates, by the time at which each is paid.
        needed: The signals that a trained agent takes, each with its lag in seconds, or None if it
            was a column of the bars' own table. Only these are kept, and none may be missing.
        clock: How `bar` cuts time. By default it goes by the session that the data shows.

    Raises:
        InputError: The data is wrong or ambiguous. The message has the file, row and remedy.
    """
    if symbol is not None and symbols is not None:
        raise InputError("Give --symbol for one instrument or --symbols for several, not both.")
    notes, clock = Notes(), clock or BarClock()
    tables = load_signals(signals, signal_lag, timezone, date_format, needed, notes)
    if signal_lag is not None and not tables and not notes.warnings:
        notes.warn(
            "--signal-lag was not used: it applies to --signals, and not to --signal-columns."
        )
    rates = None
    if funding is not None:
        rates = load_funding(funding, replace(Reading.of(timezone, date_format), notes=notes))
    given = {signal.name for signal in tables}
    welcome = [name for name, lag in (needed or {}).items() if lag is None and name not in given]
    options = Options.of(timezone, stamped, bar, date_format, columns, signal_columns, welcome)
    options = replace(options, reading=replace(options.reading, clock=clock))
    plainly = stamped == "start" and all(
        option is None for option in (timezone, bar, date_format, columns, signal_columns)
    )

    several = replace(options, several=True)
    if isinstance(data, Mapping):
        wanted = _wanted(symbols) if symbol is None else [str(symbol).strip()]
        universe = _from_dict(_picked(data, wanted), several, plainly)
    elif symbols is not None:
        batch = Batch(data, SymbolSorter(_wanted(symbols)), several)
        (loaded,) = load_instruments([batch], several, batch.source)
        universe = _united(loaded, batch.source, batch.notes.warnings)
    else:
        ready = plainly and symbol is None
        bars = data if ready and is_as_loaded(data) else load_one(data, symbol, options)
        universe = Universe.of(bars, bars.origin.name)

    if not clock.by_exchange:
        universe = universe.map(partial(on_utc_clock, notes=notes))
    universe = replace(universe, warnings=(*universe.warnings, *notes.warnings))
    if rates:
        universe = funded(universe, rates)
    return with_signals(
        universe, tables, options.signals.names, needed, timezone, lag_given=signal_lag is not None
    )


def _wanted(symbols: Names | None) -> list[str] | None:
    """None for all. In a list or beside other names, ALL is a ticker."""
    if symbols is None or (isinstance(symbols, str) and symbols.strip().lower() == "all"):
        return None
    if not (names := names_in(symbols, "--symbols")):
        raise InputError("--symbols names no instrument. Give all, or names like ES,NQ.")
    return None if names == ["all"] else names


def _picked(data: Mapping[str, Data], wanted: Sequence[str] | None) -> dict[str, Data]:
    keys = {folded(str(key).strip()): key for key in data}
    if len(keys) < len(data) or "" in keys:
        raise InputError("Each key of the dict must be a name, and differ in more than its case.")
    if not keys:
        raise InputError("The dict of instruments is empty. Give it a name and its bars.")
    if unknown := [name for name in wanted or () if meant_by(name, keys) not in keys]:
        raise no_such_symbols("The dict", unknown, sorted(map(str, data)))
    chosen = (keys[meant_by(name, keys)] for name in wanted or keys)
    return {str(key).strip(): data[key] for key in chosen}


def _from_dict(data: Mapping[str, Data], options: Options, plainly: bool) -> Universe:
    source = f"the dict of {listing(sorted(data), 3)}"
    ready = {name: bars for name, bars in data.items() if plainly and is_as_loaded(bars)}
    batches = {
        name: Batch(own, SymbolPicker(None), options, name)
        for name, own in data.items()
        if name not in ready
    }
    sizes = [bars.bar_seconds for bars in ready.values()]
    loaded = load_instruments([*batches.values()], options, source, sizes)
    return _united(
        {**ready, **{name: own[""] for name, own in zip(batches, loaded, strict=True)}}, source
    )


def _united(loaded: Loaded, source: str, shared: Sequence[str] = ()) -> Universe:
    """Without those that could not be read, or the order flow that only some have."""
    ordered = {name: loaded[name] for name in sorted(loaded, key=str.upper)}
    instruments = {name: bars for name, bars in ordered.items() if isinstance(bars, Bars)}
    unread = {name: error for name, error in ordered.items() if not isinstance(error, Bars)}
    if not instruments:
        raise next(iter(unread.values()), InputError(f"{source} has no bars of any instrument."))
    _check_bar_sizes(instruments)

    warnings = grouped({name: bars.warnings for name, bars in instruments.items()}, shared)
    if unread:
        warnings.append(
            f"Instruments that were left out, with too few bars to read: {listing([*unread], 10)}. "
            f"{next(iter(unread.values()))}"
        )
    universe = Universe(instruments, source)
    warnings += _about_days(universe)
    for what, columns in _ORDER_FLOW.items():
        poorer = [name for name, bars in instruments.items() if getattr(bars, columns[0]) is None]
        if 0 < len(poorer) < len(instruments):
            warnings.append(
                f"The {what} of the other instruments went unused, since there is none for "
                f"{listing(poorer, 5)}."
            )
            universe = universe.without(columns)
    return replace(universe, warnings=tuple(warnings))


def _about_days(universe: Universe) -> Iterator[str]:
    """A day's bars count as moving together only if they start together."""
    if len(universe.names) == 1 or universe.first.bar_seconds < DAY_SECONDS:
        return
    if np.mean(np.diff(universe.time) < np.timedelta64(22, "h")) > _MOST_STAGGERED:
        yield (
            "The instruments' days start at different times, as they do in different time "
            "zones. One day then counts as several, which flatters the Sharpe ratio and the "
            "verdict, and overshoots a volatility_target. Give all the bars plain dates."
        )


def _check_bar_sizes(instruments: Mapping[str, Bars]) -> None:
    sizes = defaultdict(list)
    for name, bars in instruments.items():
        sizes[bars.bar_seconds].append(name)
    if len(sizes) > 1:
        each = (f"{duration(size)} for {listing(sizes[size], 5)}" for size in sorted(sizes)[:5])
        raise InputError(
            f"The instruments' bar sizes differ: {'; '.join(each)}. Make them all one size, like "
            f"--bar {duration(max(sizes))}, or pick those of one size with --symbols."
        )
