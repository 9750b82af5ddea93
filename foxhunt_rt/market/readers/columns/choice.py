"""`--columns`: what the user says the columns are."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.columns.names import NAMES, plain, role_of

ColumnsOption: TypeAlias = str | Sequence[str] | Mapping[str, str | int]

_SKIPPED = ("", "skip", "ignore")
_USAGE = (
    "Name some, like time=Stamp,volume=7, or list them all in order, like "
    "time,open,high,low,close,skip,volume."
)


class ColumnChoice:
    """Either an `order` of titles that replace the file's own, or a column for some roles."""

    def __init__(self, option: ColumnsOption | None = None) -> None:
        self.order: list[str] = []
        self._columns: dict[str, str] = {}
        self._used: set[str] = set()
        if isinstance(option, Mapping):
            pairs = [(str(role), str(column)) for role, column in option.items()]
        elif isinstance(option, str | Sequence):
            items = [*map(str, option.split(",") if isinstance(option, str) else option)]
            pairs = [item.partition("=")[::2] for item in items if "=" in item]
            if not pairs:
                self.order = list(map(_title, items))
            elif len(pairs) < len(items):
                raise InputError(f"--columns mixes its two forms. {_USAGE}")
        elif option is None:
            return
        else:
            raise InputError(f"--columns cannot be {option!r}. {_USAGE}")
        self._columns = {_role(role): column.strip() for role, column in pairs}
        named = [plain(title) for title in self.order if title] or [role for role, _ in pairs]
        if len(set(named)) < len(named) or len(self._columns) < len(pairs):
            raise InputError(f"--columns names a column twice. {_USAGE}")
        if not named or not all(self._columns.values()):
            raise InputError(f"--columns lacks a column. {_USAGE}")

    def __str__(self) -> str:
        pairs = (f"{role}={column}" for role, column in sorted(self._columns.items()))
        return ",".join([title or "skip" for title in self.order] or pairs)

    @property
    def titles(self) -> list[str]:
        """Those that a header is expected to have."""
        return [each for each in self._columns.values() if not _number(each)]

    @property
    def width(self) -> int:
        """The fewest columns that a table can have."""
        return max([len(self.order), *map(_number, self._columns.values())])

    def retitled(self, name: str, titles: Sequence[str]) -> list[str]:
        if len(self.order) > len(titles):
            raise InputError(
                f"--columns lists {len(self.order)} columns, and {name} has {len(titles)}."
            )
        return [title or "skip" for title in self.order] + list(titles[len(self.order) :])

    def positions(self, titles: Sequence[str]) -> dict[str, int]:
        """Of the roles whose columns are in this table."""
        found = {}
        for role, column in self._columns.items():
            if column in titles:
                found[role] = titles.index(column)
            elif 0 < _number(column) <= len(titles):
                found[role] = _number(column) - 1
            elif plain(column) and plain(column) in (names := list(map(plain, titles))):
                found[role] = names.index(plain(column))
        self._used |= found.keys()
        return found

    def check(self, source: str) -> None:
        """Once every table has been seen, refuse a column that none of them has."""
        for role in sorted(self._columns.keys() - self._used):
            raise InputError(
                f"{source} has no column {self._columns[role]!r}, which --columns gives as the "
                f"{role}. Give its title as the file has it, or its number from 1."
            )


def _number(column: str) -> int:
    return int(column) if column.isdecimal() and len(column) < 10 else 0


def _title(item: str) -> str:
    return "" if plain(item) in _SKIPPED else _role(item)


def _role(item: str) -> str:
    role = next((role for role in NAMES if plain(role) == plain(item)), role_of(item))
    if role is None:
        raise InputError(
            f"--columns does not know {item[:60]!r}. The columns of bars are time, date, symbol, "
            "open, high, low, close, volume and taker_buy_volume; of trades, price, size and side; "
            f"of quotes, bid, ask, bid_size and ask_size. {_USAGE}"
        )
    return role
