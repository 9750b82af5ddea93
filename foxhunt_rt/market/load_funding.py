"""`load_funding`: a user's files, DataFrames and Series, to each instrument's funding rates."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TypeAlias

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.clocks import MINUTE
from foxhunt_rt.market.funding import about_rates, about_reach, with_funding
from foxhunt_rt.market.notes import grouped, listing
from foxhunt_rt.market.readers.columns.names import SIGNAL, plain
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.own import numeric_columns
from foxhunt_rt.market.readers.columns.roles import Columns, find_stamp_columns, needs_one
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import symbols_in
from foxhunt_rt.market.readers.columns.table import whole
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
from foxhunt_rt.market.readers.sources.names import instrument_names
from foxhunt_rt.market.readers.timestamps.dates import Calendar
from foxhunt_rt.market.readers.timestamps.times import read_times
from foxhunt_rt.market.readers.timestamps.zones import to_utc
from foxhunt_rt.market.universe import Universe

FundingSources: TypeAlias = OwnSource | Sequence[OwnSource] | Mapping[str, OwnSource]
Rates: TypeAlias = Mapping[str, Stamped]  # by whose they say that they are, which may be ""

_SHAPE = (
    "Funding is a table of a time, a funding_rate and perhaps a symbol, or of a time and a column "
    "for each instrument."
)
# As `plain` spells them, best first.
_RATES = ("realizedrate", "fundingrate", "lastfundingrate", "funding", "rate")
_TIMES = ("fundingtime", "fundingtimestamp", "fundingratetimestamp", "calctime", "settletime")


def load_funding(sources: FundingSources, reading: Reading) -> Rates:
    """Stamps are rounded to the minute, since exchanges record them a little late."""
    if isinstance(sources, Mapping):
        named = [(str(name), source) for name, source in sources.items()]
    else:
        named = [
            ("", each) for each in (sources if isinstance(sources, list | tuple) else [sources])
        ]
    parts = defaultdict[str, list[Stamped]](list)
    for key, source in named:
        for sheet, owner in _sheets(source, reading):
            for symbol, rates in _read(sheet, reading):
                if len(rates.time):
                    parts[symbol or key or owner].append(rates)
    if not parts:
        raise InputError(f"--funding has no rates. {_SHAPE}")
    return {
        name: united(own, f"The files of {name or '--funding'} have different funding rates")
        for name, own in parts.items()
    }


def rates_of(rates: Rates, name: str, is_alone: bool) -> Stamped | None:
    """An instrument's. Either name may say more, as BTC/USDT:USDT and BTCUSDT_5m do."""
    owners = [owner for owner in rates if _bare(owner) == _bare(name)] or [
        owner for owner in rates if _names(owner, name) or _names(name, owner)
    ]
    if len(owners) > 1:
        raise InputError(
            f"--funding has rates of {listing(owners, 5)}, and any could be {name}'s. Give only "
            "the right ones, or name them as the instrument is named."
        )
    if not owners and is_alone and len(rates) == 1:
        owners = list(rates)
    return rates[owners[0]] if owners else None


def funded(universe: Universe, rates: Rates) -> Universe:
    is_alone = len(universe.names) == 1
    own = {name: rates_of(rates, name, is_alone) for name in universe.names}
    if not (found := {name: each for name, each in own.items() if each}):
        raise InputError(
            f"--funding has rates of {listing([each or 'no name' for each in rates], 8)}, and none "
            f"of {listing(universe.names, 8)}. Give each instrument's a file of its name, or a "
            "symbol column."
        )
    instruments, doubts = dict(universe.instruments), {name: list[str]() for name in own}
    for name, each in found.items():
        instruments[name] = with_funding(instruments[name], each)
        doubts[name] = [*about_rates(each), *about_reach(each, instruments[name])]
    warnings = [*universe.warnings, *grouped(doubts), *about_owners(rates, universe.names)]
    return replace(universe, instruments=instruments, warnings=tuple(warnings))


def about_owners(rates: Rates, names: Sequence[str]) -> Iterator[str]:
    if not (strangers := [name for name in names if not rates_of(rates, name, is_alone=False)]):
        return
    if len(names) > 1 or len(rates) > 1:
        yield f"No funding is paid on {listing(strangers, 10)}, of which --funding has no rates."
    elif (owner := next(iter(rates))).isupper() and names[0].isupper():  # as tickers are
        yield f"The funding rates of {owner[:60]} were taken for those of {names[0][:60]}."


def _sheets(source: OwnSource, reading: Reading) -> Iterator[tuple[Sheet, str]]:
    """Each with the name that its path gives it."""
    source = source.to_frame("funding_rate") if isinstance(source, pd.Series) else source
    sheets = list(own_sheets(source, "funding rate", reading.notes))
    if isinstance(source, pd.DataFrame):
        return zip(sheets, [""], strict=True)
    path = user_path(source, "--funding")
    folder = path if path.is_dir() else path.parent
    return zip(sheets, instrument_names([(folder, each.name) for each in sheets]), strict=True)


def _read(sheet: Sheet, reading: Reading) -> Iterator[tuple[str, Stamped]]:
    titles, stamps = list(map(plain, sheet.titles)), find_stamp_columns(sheet, _SHAPE)
    if paid_at := [titles.index(title) for title in _TIMES if title in titles]:
        stamps = replace(stamps, positions={**stamps.positions, "time": paid_at[0]})
    positions = _rate_columns(sheet, stamps)
    if not (
        table := whole(sheet, stamps.plus({SIGNAL + key: at for key, at in positions.items()}))
    ):
        reading.notes.warn(f"{sheet.name} has no rows.")
        return
    places, symbols = symbols_in(table)
    written = read_times(table, Calendar(reading.date_format))
    time = to_utc(table, written, places, reading.zone, reading.notes)
    time = (time + MINUTE // 2) // MINUTE * MINUTE
    for role, shares in read_numbers(table, [SIGNAL + key for key in positions]).items():
        table.refuse(
            np.abs(shares) >= 1, role, "is no funding rate. Give a share: 0.01% is 0.0001."
        )
        whose = f"{sheet.name} has different funding rates"
        for symbol, rows in rows_by_symbol(places, symbols).items():
            yield symbol or role.removeprefix(SIGNAL), stamped(time[rows], shares[rows], whose)


def _rate_columns(sheet: Sheet, stamps: Columns) -> dict[str, int]:
    """By the instrument that each one's title names, if any."""
    others = {plain(sheet.titles[at]): at for at in other_columns(sheet, stamps)}
    if called := [others[title] for title in _RATES if title in others]:
        return {"": called[0]}
    numeric = {sheet.titles[at].strip(): at for at in numeric_columns(sheet, [*others.values()])}
    if numeric and all(map(str.isupper, numeric)) and not stamps.has_symbols:
        return numeric
    if len(numeric) != 1:
        raise needs_one(sheet, "funding_rate", _SHAPE)
    return {"": numeric.popitem()[1]}


def _bare(name: str) -> str:
    return "".join(_words(name))


def _names(text: str, name: str) -> bool:
    """Whether the name is one of its words, or its first few."""
    return _bare(name) in {*_words(text), *accumulate(_words(text))}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.upper())
