"""`load_funding`: a user's files, DataFrames and Series, to each instrument's funding rates."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import PurePath
from typing import TypeAlias

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.market.clocks import MINUTE
from foxhunt_rt.market.funding import about_rates, about_reach, with_funding
from foxhunt_rt.market.notes import grouped, listing
from foxhunt_rt.market.readers.columns.names import SIGNAL, plain, role_of
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.own import numeric_columns
from foxhunt_rt.market.readers.columns.roles import Columns, find_stamp_columns, needs_one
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
_RATES = (
    "realizedrate",
    "realfundingrate",
    "relativefundingrate",
    "interest1h",
    "fundingrate",
    "lastfundingrate",
    "funding",
    "rate",
)
_TIMES = (
    "fundingtime",
    "fundingtimestamp",
    "fundingratetimestamp",
    "calctime",
    "settletime",
    "effectiveat",
)
_UNIT = re.compile(r"%|(?<![a-z])(pct|percent|bps)(?![a-z])", re.IGNORECASE)


def load_funding(sources: FundingSources, reading: Reading) -> Rates:
    """Stamps are rounded to the minute, since exchanges record them a little late."""
    parts = defaultdict[str, list[Stamped]](list)
    for key, source in listed(sources):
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


def listed(sources: FundingSources) -> list[tuple[str, OwnSource]]:
    """Each after its key, if it has one."""
    if isinstance(sources, Mapping):
        return [(str(key), source) for key, source in sources.items()]
    return [("", each) for each in (sources if isinstance(sources, list | tuple) else [sources])]


def owners_of(rates: Rates, names: Sequence[str]) -> dict[str, str]:
    """Whose rates each instrument pays, if any. Either name may say more, as BTC/USDT:USDT does.

    No two share any, since one of them would be the spot market that hedges the other.
    """
    owners = {name: owner for name in names for owner in rates if _bare(owner) == _bare(name)}
    free = [owner for owner in rates if owner not in owners.values()]
    pairs = [
        (name, owner)
        for name in names
        for owner in free
        if name not in owners and (_names(owner, name) or _names(name, owner))
    ]
    if len({*dict(pairs).values()}) < len(pairs):
        raise InputError(
            f"--funding does not say whose rates are whose: "
            f"{listing([f'{owner} for {name}' for name, owner in pairs], 6)}. Give only the right "
            "ones, or name them just as the instruments are named."
        )
    return (
        dict(zip(names, rates, strict=True))
        if len(names) == len(rates) == 1
        else owners | dict(pairs)
    )


def funded(universe: Universe, rates: Rates) -> Universe:
    if not (owners := owners_of(rates, universe.names)):
        raise InputError(
            f"--funding has rates of {listing([each or 'no name' for each in rates], 8)}, and none "
            f"of {listing(universe.names, 8)}. Give each instrument's a file of its name, or a "
            "symbol column."
        )
    instruments, doubts = dict(universe.instruments), {name: list[str]() for name in universe.names}
    for name, owner in owners.items():
        own, bars = rates[owner], instruments[name]
        instruments[name] = with_funding(bars, own)
        doubts[name] = [*about_rates(own), *about_reach(own, bars), *_about_owner(name, owner)]
    warnings = [*universe.warnings, *grouped(doubts)]
    if unpaid := [name for name in universe.names if name not in owners]:
        warnings.append(
            f"No funding is paid on {listing(unpaid, 10)}, of which --funding has no rates."
        )
    return replace(universe, instruments=instruments, warnings=tuple(warnings))


def _about_owner(name: str, owner: str) -> Iterator[str]:
    are_tickers = all(each.isupper() or "usd" in each.lower() for each in (name, owner))
    if are_tickers and not (_names(name, owner) or _names(owner, name)):
        yield f"The funding rates of {owner[:60]} were taken for those of {name[:60]}."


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
    titles = list(map(plain, sheet.titles))
    paid_at = next((titles.index(title) for title in _TIMES if title in titles), None)
    stamps = find_stamp_columns(sheet, _SHAPE, paid_at)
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
    for role, numbers in read_numbers(table, [SIGNAL + key for key in positions]).items():
        shares = numbers * _unit(table, role)
        table.refuse(
            np.abs(shares) >= 1, role, "is no funding rate. Give a share: 0.01% is 0.0001."
        )
        if paid_at is not None:  # a ticker's rows each forecast the next payment, the last best
            shares[pd.MultiIndex.from_arrays([places, time]).duplicated("last")] = np.nan
        whose = f"{sheet.name} has different funding rates"
        for symbol, rows in rows_by_symbol(places, symbols).items():
            yield symbol or role.removeprefix(SIGNAL), stamped(time[rows], shares[rows], whose)


def _rate_columns(sheet: Sheet, stamps: Columns) -> dict[str, int]:
    """By the instrument that each one's title names, if any."""
    others = {plain(_UNIT.sub("", sheet.titles[at])): at for at in other_columns(sheet, stamps)}
    # freqtrade stores rates as candles.
    known = (*_RATES, "open") if "funding_rate" in PurePath(sheet.name).name else _RATES
    if called := [others[title] for title in known if title in others]:
        return {"": called[0]}
    numeric = {sheet.titles[at].strip(): at for at in numeric_columns(sheet, [*others.values()])}
    if len(numeric) == 1 and (stamps.has_symbols or not min(numeric).isupper()):
        return {"": numeric.popitem()[1]}
    if not numeric or stamps.has_symbols or any(map(role_of, numeric)):
        raise needs_one(sheet, "funding_rate", _SHAPE)
    return numeric


def _unit(table: Table, role: str) -> float:
    """That which the title states, unless the cells state their own."""
    unit = _UNIT.search(table.title(role))
    if not unit or table.text(role).str.endswith("%").any():
        return 1
    return 1e-4 if unit[0].lower() == "bps" else 1e-2


def _bare(name: str) -> str:
    return "".join(_words(name))


def _names(text: str, name: str) -> bool:
    """Whether the name is its first few words, or a later one that is long enough for a pair."""
    words = _words(text)
    return _bare(name) in {*accumulate(words), *(word for word in words if len(word) > 5)}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.upper())
