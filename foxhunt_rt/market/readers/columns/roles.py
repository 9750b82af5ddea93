"""Which of a sheet's columns is which, and so whether it holds bars, trades or quotes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, PRICES, ROLL_TOTALS, SELDOM
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.names import NAMES, TERSE, plain
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.spelling import folded

ASKS = tuple(f"ask_{part}" for part in PRICES)  # beside candles of bids

_COMMON = ("time", "date", "symbol")
_ROLES = {
    "bars": (
        *("expiry", *PRICES, "adj_close", "volume", "taker_buy_volume", "adjustment", *BOOK),
        *("dividend", "split", *SELDOM, *ROLL_TOTALS),
    ),
    "trades": ("price", "size", "side", "buyer_maker", "venue"),
    "quotes": ("bid", "ask", "bid_size", "ask_size", "venue", "rtype"),
}
_DATABENTO_ROLES = ("instrument_id", "action", "venue")
_NOT_TICKS = {"stattype", "issnapshot"}  # Databento's statistics, and Tardis's changes to the book
_TARDIS_ARRIVAL = "localtimestamp"  # when an event could be known
_IN_UTC = r"(?<![a-z])(utc|gmt)\)?$|^(utc|gmt)(?! ?[-+])"
_UNNAMED = ("", "unnamed0")  # how pandas heads a saved index, which may hold times or count rows
PERHAPS_TIME = ("t", "ts", "data")  # in a user's own table, more often a ticker or a signal
_TIME_WORD = re.compile("date|time|stamp|day$|known|asof")
# A short word after "volume" counts only if it is all there is: MASK, JUP and UMA are coins.
_PART_OF_VOLUME = re.compile(
    r"taker|buy|sell|^cum|average|weighted|(bid|ask|up|down|avg|ma).*volume"
    r"|volume(bid|ask|up|down|avg|[sew]?ma)\d*$"
)


@dataclass(frozen=True)
class Columns:
    """The position of each role's column.

    Beside `volume` there may be a `spare_volume`, for when the first is all zero, or an
    `other_volume`, when one of the two is in the quote currency. A `percent` only shows the
    decimal mark.
    """

    positions: dict[str, int]
    kinds: tuple[str, ...]  # "bars", or "trades", "quotes" or both
    databento: bool
    in_utc: bool  # the time column's title says so

    @property
    def has_symbols(self) -> bool:
        return "symbol" in self.positions or "instrument_id" in self.positions

    def plus(self, positions: Mapping[str, int]) -> Self:
        return replace(self, positions={**self.positions, **positions})

    def describe(self, sheet: Sheet) -> str:
        form = f"{sheet.form} with no header, as {sheet.layout.vendor}" if sheet.layout else ""
        titles = {role: sheet.titles[at][:60] or at + 1 for role, at in self.positions.items()}
        roles = (role if title == role else f"{role}={title}" for role, title in titles.items())
        return f"{' and '.join(self.kinds)} in {form or sheet.form} ({', '.join(roles)})"


def is_symbology(sheet: Sheet) -> bool:
    """Whether it is the list of instruments that comes with a Databento download."""
    return set(sheet.titles) == {"raw_symbol", "instrument_id", "date"}


def find_columns(sheet: Sheet, choice: ColumnChoice, ticker: str | None) -> Columns:
    """`ticker` is the instrument to take, where several stand side by side."""
    choice = ColumnChoice() if sheet.form == "DBN" else choice
    titles = choice.retitled(sheet.name, sheet.titles)
    if TERSE.keys() <= set(titles):
        titles = [TERSE.get(title, "skip" if len(title) == 1 else title) for title in titles]
    for at, owner in enumerate(sheet.tickers):
        if folded(owner) not in ("", ticker):
            titles[at] = "skip"
    chosen = choice.positions(titles)
    names = ["skip" if at in chosen.values() else plain(title) for at, title in enumerate(titles)]
    found = {
        role: [names.index(name) for name in known if name in names]
        for role, known in NAMES.items()
    }
    if "volume" in chosen:
        chosen.setdefault("size", chosen["volume"])
    found = {role: at for role, at in found.items() if at} | {r: [at] for r, at in chosen.items()}

    databento = not {"tsrecv", "tsevent"}.isdisjoint(map(plain, sheet.titles))
    kinds = _kinds(set(found), databento, names)
    roles = [*_COMMON, *(role for kind in kinds for role in _ROLES[kind])]
    if databento:
        roles += _DATABENTO_ROLES
    elif "quotes" in kinds and "last" in names:  # MetaTrader's ticks
        roles.append("flags")
    positions = {role: found[role][0] for role in roles if role in found}
    if "bars" not in kinds and "time" not in chosen and {"exchange", _TARDIS_ARRIVAL} <= {*names}:
        positions["time"] = names.index(_TARDIS_ARRIVAL)
    _settle_time(positions, names)
    _check(sheet, positions, kinds, names)
    if kinds == ("bars",):
        if "running_volume" in chosen or ("running_volume" in found and "volume" not in found):
            positions.pop("volume", None)
            positions["running_volume"] = found["running_volume"][0]
        else:
            positions |= _volumes(sheet, found.get("volume", []), names)
        if "dividend" in chosen:
            positions["cash_dividend"] = positions.pop("dividend")
        if "bid" in names[positions["close"]] and found.keys() >= set(ASKS):
            positions |= {role: found[role][0] for role in ASKS}
        if changes := [at for at, title in enumerate(titles) if title.endswith("%")]:
            positions["percent"] = changes[0]
    in_utc = re.search(_IN_UTC, titles[positions["time"]].lower())
    return Columns(positions, kinds, databento, bool(in_utc))


def find_stamp_columns(sheet: Sheet, shape: str, time: int | None = None) -> Columns:
    """Any symbol of a user's own table, and its `time` unless that is known. `shape` says what such
    a table is like."""
    names = list(map(plain, sheet.titles))
    sure = [name for name in names if name not in PERHAPS_TIME or "czas" in names]
    sure = [name for name in sure if name != "name"]  # more often a series' than an instrument's
    positions = {
        role: names.index(known[0])
        for role in _COMMON
        if (known := [name for name in NAMES[role] if name in sure])
    }
    _settle_time(positions, names)
    positions |= {} if time is None else {"time": time}
    index = [] if sheet.form == "text" else [name for name in names if not name]
    if guesses := [*filter(_TIME_WORD.search, names), *filter(PERHAPS_TIME.count, names), *index]:
        positions.setdefault("time", names.index(guesses[0]))
    if "time" not in positions or names.count(names[positions["time"]]) > 1:
        raise needs_one(sheet, "time", shape)
    in_utc = re.search(_IN_UTC, sheet.titles[positions["time"]].lower())
    return Columns(positions, ("bars",), False, bool(in_utc))


def speaks_of_time(title: str) -> bool:
    return bool(_TIME_WORD.search(plain(title)))


def needs_one(sheet: Sheet, role: str, shape: str) -> InputError:
    titles = listing([*filter(None, sheet.titles)], 20) or "none"
    return InputError(
        f"{sheet.name} needs one {role} column, and its columns are {titles}. {shape}"
    )


def _kinds(roles: set[str], databento: bool, names: Sequence[str]) -> tuple[str, ...]:
    if roles & {"open", "high", "low"} or _NOT_TICKS.intersection(names):
        return ("bars",)
    quotes = {"bid", "ask"} <= roles
    # Without an action, Databento's quotes only repeat the last trade beside each sample.
    trades = {"price", "size"} <= roles and not (databento and quotes and "action" not in roles)
    return ("trades",) * trades + ("quotes",) * quotes or ("bars",)


def _settle_time(positions: dict[str, int], names: Sequence[str]) -> None:
    # yfinance heads its times "Price".
    for name in (*_UNNAMED, "price"):
        if names[:1] == [name] and 0 not in positions.values():
            positions.setdefault("time", 0)
    if "date" in positions and positions.setdefault("time", positions["date"]) == positions["date"]:
        del positions["date"]


def _check(
    sheet: Sheet, positions: dict[str, int], kinds: Sequence[str], names: Sequence[str]
) -> None:
    required = ("time", *PRICES) if "bars" in kinds else ("time",)
    if missing := [role for role in required if role not in positions]:
        raise InputError(
            f"{sheet.name} has no {' or '.join(missing)} column; its columns are "
            f"{listing([*filter(None, sheet.titles)], 20) or 'none'}. Bars need time, open, high, "
            "low and close; trades need time, price and size; quotes need time, bid and ask. Say "
            f"which is which with --columns, like --columns {missing[0]}=TITLE."
        )
    for role, at in positions.items():
        if names[at] not in ("", "skip") and names.count(names[at]) > 1:
            raise InputError(
                f"{sheet.name} has more than one {role} column. Pick one by its number, like "
                f"--columns {role}={at + 1}."
            )


def _volumes(sheet: Sheet, named: Sequence[int], names: Sequence[str]) -> dict[str, int]:
    others = [
        at for at, name in enumerate(names) if "volume" in name and not _PART_OF_VOLUME.search(name)
    ]
    # Beside "Volume BTC", a plain "Volume" may be the dollars.
    if [names[at] for at in named] == ["volume"] and len(others) == 2:
        others.remove(named[0])
        if names[others[0]].startswith("volume"):
            return {"volume": named[0], "other_volume": others[0]}
    if named:
        return dict(zip(("volume", "spare_volume"), named, strict=False))
    if len(others) in (0, 2):
        return dict(zip(("volume", "other_volume"), others, strict=False))
    raise unclear_volume(sheet, others)


def unclear_volume(sheet: Sheet, positions: Sequence[int]) -> InputError:
    return InputError(
        f"{sheet.name} does not show which column is the volume in units traded: it has "
        f"{listing([sheet.titles[at] for at in positions], 5)}. Pick one by its title or number, "
        f"like --columns volume={positions[0] + 1}."
    )


def is_unnamed(title: str) -> bool:
    return plain(title) in _UNNAMED
