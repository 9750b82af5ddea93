"""`load_signals`: a user's files, DataFrames and Series, to checked signals."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Indices, Mask
from foxhunt_rt.market.clocks import DAY, Nanoseconds, clock_of, first_passing
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers.columns.names import SIGNAL, plain, role_of
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.own import check_signal_count, numeric_columns
from foxhunt_rt.market.readers.columns.roles import (
    PERHAPS_TIME,
    Columns,
    find_stamp_columns,
    speaks_of_time,
)
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import symbols_in
from foxhunt_rt.market.readers.columns.table import Table, whole
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.series.stamped import (
    OwnSource,
    Stamped,
    other_columns,
    own_sheets,
    rows_by_symbol,
    stamped,
    united,
)
from foxhunt_rt.market.readers.sources.names import undated_stem
from foxhunt_rt.market.readers.timestamps.dates import Calendar
from foxhunt_rt.market.readers.timestamps.times import read_times
from foxhunt_rt.market.readers.timestamps.zones import to_utc
from foxhunt_rt.market.resample import duration, parse_duration
from foxhunt_rt.market.signals import Signal

SignalSources: TypeAlias = OwnSource | Sequence[OwnSource]
Lag: TypeAlias = str | timedelta
Needed: TypeAlias = Mapping[str, int | None]

_SHAPE = "Signals are a table of time, numeric columns and perhaps symbol."
_LONGEST_LAG = 3653 * 86_400  # ten years
_MOST_MIDNIGHTS = 2 / 3  # of a table of times of day; twice a day gives a half


@dataclass(frozen=True, eq=False)
class _Column:
    """A signal, or part of one, of which only the title has been read."""

    sheet: Sheet
    stamps: Columns
    position: int
    title: str
    file: str  # the stem of its name without any period, or "" for a DataFrame

    @property
    def full_title(self) -> str:
        return f"{self.file}.{self.title}" if self.file else self.title


def load_signals(
    sources: SignalSources | None,
    lag: Lag | None = None,
    timezone: str | ZoneInfo | None = None,
    date_format: str | None = None,
    needed: Needed | None = None,
    notes: Notes | None = None,
) -> list[Signal]:
    """Every numeric column is a signal, named by its title, or as `file.title` if titles clash.

    Args:
        lag: Added to every stamp. Without it, a signal that is `needed` has the lag given there.
        needed: The only names to keep, with their lags in seconds. Some may be missing.
        notes: Takes the warnings.
    """
    seconds = None if lag is None else _parse_lag(lag)
    reading = replace(Reading.of(timezone, date_format), notes=notes or Notes())
    listed = sources if isinstance(sources, list | tuple) else [] if sources is None else [sources]
    named = _named(
        [column for source in listed for column in _columns(source, reading.notes)], needed
    )
    if needed is not None:
        if spare := [name for name in named if name not in needed]:
            reading.notes.warn(not_needed(spare))
        named = {name: named[name] for name in needed if name in named}
    check_signal_count(len(named), "--signals")

    tables: dict[Sheet, dict[str, _Column]] = defaultdict(dict)
    for name, columns in named.items():
        for column in columns:
            tables[column.sheet][name] = column
    parts: dict[str, list[Signal]] = {name: [] for name in named}
    for own in tables.values():
        for part in _read(own, reading):
            parts[part.name].append(part)

    recorded = {name: (needed or {}).get(name) for name in named}
    if changed := [
        name for name, old in recorded.items() if None not in (old, seconds) and old != seconds
    ]:
        reading.notes.warn(
            f"--signal-lag {duration(seconds or 0)} is not the lag that the agent was trained "
            f"with, which is {duration(recorded[changed[0]] or 0)} for {listing(changed, 5)}."
        )
    return [
        _joined(parts[name], (old or 0) if seconds is None else seconds)
        for name, old in recorded.items()
    ]


def not_needed(names: Sequence[str]) -> str:
    return (
        f"Signals that were not used, since the agent was not trained on them: {listing(names, 8)}."
    )


def _parse_lag(lag: Lag) -> int:
    if isinstance(lag, timedelta):
        seconds = -1 if lag < timedelta() else math.ceil(lag.total_seconds())
    else:
        parsed = 0 if str(lag).strip() == "0" else parse_duration(lag)
        seconds = -1 if parsed is None else parsed
    if not 0 <= seconds <= _LONGEST_LAG:
        raise InputError(
            f"--signal-lag {str(lag)[:60]!r} is not a delay from 0 to ten years. Write it like 0, "
            "30s, 15m, 4h, 1d or 1w."
        )
    return seconds


def _columns(source: object, notes: Notes) -> Iterator[_Column]:
    if isinstance(source, pd.Series):
        if source.name is None:
            raise InputError('A Series of signals needs a name. Give it one with .rename("carry").')
        source = source.to_frame(str(source.name))
    for sheet in own_sheets(source, "signal", notes):
        stamps = find_stamp_columns(sheet, _SHAPE)
        rest = other_columns(sheet, stamps)
        times = [at for at in rest if _is_another_time(sheet.titles[at])]
        others = [at for at in rest if at not in times]
        numeric = numeric_columns(sheet, others)
        if not numeric:
            raise InputError(
                f"{sheet.name} has no rows, or no numeric column among "
                f"{listing([*filter(None, sheet.titles)], 20)}. {_SHAPE}"
            )
        text = [sheet.titles[at] for at in others if at not in numeric]
        if text:
            notes.warn(
                f"Not read from {sheet.name}, since they are not numbers: {listing(text, 5)}."
            )
        if rivals := [sheet.titles[at] for at in times] + [*filter(speaks_of_time, text)]:
            notes.warn(
                f"The signals of {sheet.name} are taken as known at its "
                f"{sheet.titles[stamps.positions['time']] or 'index'}, and not at its "
                f"{listing(rivals, 3)}. If they were published later, that leaks the future: keep "
                "only the column that says when."
            )
        file = "" if isinstance(source, pd.DataFrame) else undated_stem(Path(sheet.name))
        for at in numeric:
            owner = sheet.tickers[at] if sheet.tickers else ""
            title = f"{owner}.{sheet.titles[at]}" if owner else sheet.titles[at]
            yield _Column(sheet, stamps, at, title, file)


def _is_another_time(title: str) -> bool:
    return role_of(title) == "time" and plain(title) not in PERHAPS_TIME


def _named(columns: Sequence[_Column], needed: Needed | None) -> dict[str, list[_Column]]:
    """Columns of one title are one signal if they have symbols, or are of one file's periods."""
    titled: dict[str, list[_Column]] = defaultdict(list)
    for column in columns:
        titled[column.title].append(column)
    named: dict[str, list[_Column]] = defaultdict(list)
    for title, rivals in titled.items():
        files = {column.file for column in rivals}
        is_one = len(files) == 1 or all(column.stamps.has_symbols for column in rivals)
        for column in rivals:
            in_full = not is_one or column.full_title in (needed or ())
            named[column.full_title if in_full else title].append(column)
        if not is_one and title in (needed or ()) and "" not in files:
            raise InputError(
                f"The agent needs the signal {title}, and {listing(sorted(files), 5)} each have "
                "one. Give only the file that it was trained on."
            )
    for name, parts in named.items():
        apart = all(part.file or part.stamps.has_symbols for part in parts)
        if len(parts) > (len({part.sheet for part in parts}) if apart else 1):
            raise InputError(f"More than one signal is called {name}. Rename all but one.")
    return named


def _read(columns: Mapping[str, _Column], reading: Reading) -> Iterator[Signal]:
    """What one table has of each signal, as yet with no lag."""
    first = next(iter(columns.values()))
    positions = {SIGNAL + name: column.position for name, column in columns.items()}
    source = first.sheet.name
    if not (table := whole(first.sheet, first.stamps.plus(positions))):
        raise InputError(f"{source} has no rows. Check the export, or the filter that made it.")
    places, symbols = symbols_in(table)
    time, by_day = _known_from(table, places, reading)
    rows_of = rows_by_symbol(places, symbols)
    times = {symbol: time[rows] for symbol, rows in rows_of.items()}
    numbers = read_numbers(table, positions)
    for name in columns:
        values, whose = numbers.pop(SIGNAL + name), f"{source} has different values of {name}"
        series = {each: stamped(times[each], values[rows], whose) for each, rows in rows_of.items()}
        yield Signal(name, 0, series, source, by_day)


def _known_from(table: Table, contract: Indices, reading: Reading) -> tuple[Nanoseconds, bool]:
    """Each row's time, and whether any is a date, which stands for the end of its day."""
    stamps, zone = read_times(table, Calendar(reading.date_format)), reading.zone
    clocks = [stamps.values + stamps.offset]
    if not stamps.local.any():
        clocks += [stamps.values, *([clock_of(stamps.values, zone)] if zone else [])]
    days = min(clocks, key=lambda clock: np.count_nonzero(clock % DAY))
    dated = _are_dates(table, days % DAY == 0)
    ends = first_passing(days[dated] + DAY, zone) if zone else stamps.values[dated] + DAY
    if dated.all():
        return ends, True
    if dated.any():
        reading.notes.warn(
            f"{table.sheet.name} mixes dates with times of day. Each date or midnight was taken as "
            "the end of its day. If that is too late, give those rows their times too."
        )
    if stamps.local.any() and zone is None:
        reading.notes.warn(
            f"The times of {table.sheet.name} state no zone, and were taken as UTC. If they follow "
            "a local clock, its signals are seen hours early or late: pass --timezone."
        )
    time = to_utc(table, stamps, contract, zone, Notes()).copy()
    time[dated] = ends
    return time, bool(dated.any())


def _are_dates(table: Table, midnights: Mask) -> Mask:
    """A few rows with times, as when today's is appended, must not move the others a day back."""
    if not midnights.any() or midnights.mean() > _MOST_MIDNIGHTS:
        return midnights
    if table.frame["time"].dtype.kind == "M" or "date" in table:
        return np.zeros_like(midnights)
    has_clock = table.text("time").str.contains(":").to_numpy(bool)
    return np.asarray(midnights & ~has_clock & has_clock.any())


def _joined(parts: Sequence[Signal], lag: int) -> Signal:
    first, series = parts[0], defaultdict[str, list[Stamped]](list)
    for part in parts:
        for symbol, own in part.series.items():
            series[symbol].append(own)
    sources = listing([part.source for part in parts], 3)
    if "" in series and len(series) > 1:
        raise InputError(f"Of {sources}, only some have symbols for {first.name}. Rename one.")
    whose = f"{sources} have different values of {first.name}"
    return replace(
        first, lag=lag, series={each: united(own, whose) for each, own in series.items()}
    )
