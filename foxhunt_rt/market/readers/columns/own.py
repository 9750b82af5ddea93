"""Columns of the user's own numbers: signals and targets, in tables of theirs or beside bars."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

from foxhunt_rt.errors import InputError
from foxhunt_rt.layout import MOST_SIGNALS
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.names import SIGNAL, plain, role_of
from foxhunt_rt.market.readers.columns.numbers import hold_numbers
from foxhunt_rt.market.readers.columns.roles import Columns, is_unnamed
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.sources.stored import reading

# What vendors add to their bars, and what only restates the volume.
_BOOKKEEPING = re.compile(
    r"ignore|skip|index|level\d|.*(time|timestamp|date)|(|.*instrument|publisher|con|product)id|"
    r"per|(takerbuy)?(cost|quote(asset)?(volume)?)|volume.{3,5}|(bar|trade)?count|"
    r"(numberof)?trades"
)
_SAMPLE = 10_000  # cells
_MOST_EXAMINED = 200  # of the columns that nothing reads


class SignalColumns:
    """`--signal-columns`, and the columns that are taken if they happen to be there."""

    def __init__(self, asked: Sequence[str] = (), welcome: Iterable[str] = ()) -> None:
        check_signal_count(len(asked), "--signal-columns")
        self._asked = asked
        self.names = list(dict.fromkeys([*asked, *welcome]))
        self.found: set[str] = set()
        self._titles: dict[str, None] = {}
        self._unused: dict[tuple[str, ...], list[str]] = {}

    def positions(self, sheet: Sheet, ticker: str | None) -> dict[str, int]:
        """By role, of those that this table has."""
        titles = _titles_of(sheet, ticker) if self.names else {}
        self._titles |= dict.fromkeys(filter(None, titles.values()))
        positions = {}
        for name in self.names:
            places = [at for at, title in titles.items() if title == name]
            if not places and (name in self._asked or not role_of(name)):
                places = [at for at, title in titles.items() if plain(title) == plain(name) != ""]
            if len(places) > 1:
                raise InputError(f"{sheet.name} has more than one {name} column. Rename one.")
            if places:
                positions[SIGNAL + name] = places[0]
                self.found.add(name)
        return positions

    def unused(self, sheet: Sheet, columns: Columns, ticker: str | None) -> list[str]:
        """The titles of numbers that nothing reads. Tables with one header are taken to agree."""
        spare = {
            at: title
            for at, title in _titles_of(sheet, ticker).items()
            if at not in columns.positions.values()
            and not (is_unnamed(title) or role_of(title) or _BOOKKEEPING.fullmatch(plain(title)))
        }
        if (key := tuple(spare.values())) not in self._unused:
            self._unused[key] = [
                spare[at] for at in numeric_columns(sheet, [*spare][:_MOST_EXAMINED])
            ]
        return self._unused[key]

    def check(self, source: str) -> None:
        """Once every table has been seen, refuse a column that none of them has."""
        if missing := [name for name in self._asked if name not in self.found]:
            has = f" Its columns are {listing([*self._titles], 30)}." if self._titles else ""
            raise InputError(
                f"{source} has no column {listing(missing, 5)} beside its bars, which "
                f"--signal-columns names.{has} Give a table of its own with --signals."
            )


def check_signal_count(count: int, source: str) -> None:
    if count > MOST_SIGNALS:
        raise InputError(
            f"There are {count:,} signals in {source}, and the limit is {MOST_SIGNALS}. Keep only "
            "those needed. A signal that differs by instrument is one column, beside a symbol "
            "column."
        )


def numeric_columns(sheet: Sheet, positions: Sequence[int]) -> list[int]:
    """Those that hold mostly numbers, or nothing, in the first chunk of rows."""
    with reading(sheet.name):
        chunk = next(sheet.read(positions), None) if positions else None
    if chunk is None:
        return []
    step = 1 + len(chunk) * len(positions) // _SAMPLE
    return list(compress(positions, hold_numbers(chunk.iloc[::step])))


def _titles_of(sheet: Sheet, ticker: str | None) -> dict[int, str]:
    return {at: sheet.titles[at] for at in sheet.columns_of(ticker)}
