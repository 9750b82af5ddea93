"""`load_targets`: a user's Series, DataFrame or file, to checked targets."""

from collections.abc import Mapping
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.layout import MAX_POSITION
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.names import TARGET, plain
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.roles import Columns, find_stamp_columns, needs_one
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import root_of, symbols_in
from foxhunt_rt.market.readers.columns.table import Table, whole
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.series.stamped import (
    OwnSource,
    Stamped,
    is_by_time,
    other_columns,
    own_sheets,
    rows_by_symbol,
    stamped,
)
from foxhunt_rt.market.readers.timestamps.dates import Calendar
from foxhunt_rt.market.readers.timestamps.times import read_times
from foxhunt_rt.market.readers.timestamps.zones import to_utc
from foxhunt_rt.market.targets import Targets
from foxhunt_rt.spelling import folded, meant_by

TargetSource: TypeAlias = OwnSource

_SHAPE = (
    "Targets are a table that names its time and target columns and perhaps a symbol, or has a "
    "time and a column for each instrument; or in Python a Series by time."
)


def load_targets(
    source: TargetSource,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    date_format: str | None = None,
) -> Targets:
    """The options are those of the bars, and their times and symbols are read in the same way."""
    reading = Reading.of(timezone, date_format)
    source = source.to_frame("target") if isinstance(source, pd.Series) else source
    sheet, *others = own_sheets(source, "target", reading.notes)
    if others:
        raise InputError(f"{source} holds several files. Give the targets as one.")
    if stamped == "end":
        reading.notes.warn(
            "--stamped end applies to the bars alone. A target with its bar's end for a stamp is "
            "traded a bar late: stamp it with that bar's start."
        )

    stamps = find_stamp_columns(sheet, _SHAPE)
    by_time = isinstance(source, pd.DataFrame) and is_by_time(source)
    positions = _target_columns(sheet, stamps, by_time)
    table = whole(sheet, stamps.plus({TARGET + name: at for name, at in positions.items()}))
    series = _series(table, list(positions), reading) if table else {}
    if symbol is not None and (len(series) > 1 or (series and stamps.has_symbols)):
        series = _picked(series, meant_by(str(symbol).strip(), series), sheet.name)
    if not (series := {name: own for name, own in series.items() if len(own.time)}):
        raise InputError(f"There is no target in {sheet.name}. Check the strategy that made it.")
    return Targets(sheet.name, series, len(positions) > 1, reading.notes.warnings)


def _target_columns(sheet: Sheet, stamps: Columns, by_time: bool) -> dict[str, int]:
    """By the instrument that each one's title names, if any."""
    others = other_columns(sheet, stamps)
    called = [at for at in others if plain(sheet.titles[at]) == "target"]
    if len(called) == 1 or (len(others) == 1 and by_time and stamps.has_symbols):
        return {"": (called or others)[0]}
    titles = [sheet.titles[at].strip() for at in others]
    if len(titles) == 1 and not titles[0].isupper() and by_time:  # perhaps just "signal", or 0
        return {"" if titles == ["0"] else titles[0].lower(): others[0]}
    names = list(map(folded, titles))
    is_wide = len(set(names)) == len(names) > 1 or (len(titles) == 1 and titles == names)
    if stamps.has_symbols or not is_wide:
        raise needs_one(sheet, "target", _SHAPE)
    return dict(zip(names, others, strict=True))


def _series(table: Table, names: list[str], reading: Reading) -> dict[str, Stamped]:
    places, symbols = symbols_in(table)
    stamps = read_times(table, Calendar(reading.date_format))
    time = to_utc(table, stamps, places, reading.zone, reading.notes)
    numbers, series = read_numbers(table, [TARGET + name for name in names]), {}
    for name in names:
        values = numbers[TARGET + name]
        problem = f"is beyond {MAX_POSITION:,} units. A target is a position, and not its value."
        table.refuse(np.abs(values) > MAX_POSITION, TARGET + name, problem)
        whose = f"{table.sheet.name} has different targets"
        for symbol, rows in rows_by_symbol(places, symbols).items():
            series[symbol or name] = stamped(time[rows], values[rows], whose)
    return series


def _picked(series: Mapping[str, Stamped], wanted: str, source: str) -> dict[str, Stamped]:
    picked = {
        name: own for name, own in series.items() if wanted in (name, root_of(name)) or not name
    }
    if not picked:
        raise InputError(
            f"{source} has no {wanted}. Give --symbol one of: {listing(sorted(series), 30)}."
        )
    return picked
