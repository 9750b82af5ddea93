"""Keep one instrument, or one futures root's contracts, out of tables that may hold several."""

import re
from collections.abc import Iterable
from string import digits

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Indices
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers.columns.table import Table

_LISTED = 30
_ONLY_IDS = " These are instrument ids: for names or a front month, download it with map_symbols."

_MONTH = "[FGHJKMNQUVXZ]"
# Nothing expires in '40 to '58, and many indices end so: HK50, DAX40, STOXX50.
_EXPIRY = rf"{_MONTH}(?:\d|(?!4\d|5[0-8])\d\d|20\d\d)"
# ESH5, ESH25 and ESH2025; NinjaTrader's "ES 03-25"; and ICE's "BRN FMH0025!".
_OUTRIGHT = re.compile(rf"/?(\w+?)(?: ?{_EXPIRY}| \d\d-\d\d| +FM{_MONTH}\d{{4}}!)")
# Spreads and options, such as ESH5-ESM5, "ESH5 C6000" and "NG:BF H5-J5-K5".
_DERIVED = re.compile(
    rf"\w+{_EXPIRY}(?:-\w*{_EXPIRY}| [CP]-?\d).*|\w+:\w\w[: ].+|\w+ +[FO][A-Z]{{2}}\d{{4}}[-_].+"
)
_CONTINUOUS = re.compile(r"\w+\.[CNV]\.\d+")  # Databento's, which changes contract unannounced


class SymbolPicker:
    """Filters tables one at a time, and remembers every symbol so that an error can list them.

    Attributes:
        names: The contracts that were kept, by number. Number 0 is that of data with no symbol.
    """

    def __init__(self, wanted: str | None, notes: Notes) -> None:
        self.names = [""]
        self._wanted = None if wanted is None else wanted.strip().upper()
        self._notes = notes
        self._roots: dict[str, str | None] = {}  # of every symbol seen
        self._hint = ""

    @property
    def has_symbols(self) -> bool:
        return bool(self._roots)

    def number(self, name: str) -> int:
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def pick_ticker(self, tickers: Iterable[str]) -> str | None:
        """Of instruments whose columns stand side by side, the one to read, if any."""
        return next(iter(self._keep({ticker.upper() for ticker in tickers} - {""})), None)

    def pick(self, table: Table) -> tuple[Table, Indices]:
        """The rows to keep, and the number of each one's contract."""
        for role in ("symbol", "instrument_id"):
            if role in table and any((words := table.words(role))[1]):
                break
        else:
            if self._wanted is not None and not any(table.sheet.tickers):
                self._notes.warn("--symbol was not used for data without a symbol column.")
            return table, np.zeros(len(table), np.intp)

        rows, symbols = words
        self._hint = _ONLY_IDS if role == "instrument_id" else self._hint
        if len(named := set(symbols) - {""}) == 1:
            symbols = [*named] * len(symbols)
        blank = np.array([not symbol for symbol in symbols])[rows]
        table.refuse(blank, role, "is blank. Fill in the symbol or delete the row.")
        kept = self._keep(named)
        wanted = np.array([symbol in kept for symbol in symbols])[rows]
        table, rows = table.only(wanted), rows[wanted]

        if "instrument_id" in table and any(map(_CONTINUOUS.fullmatch, kept)):
            rows, ids = table.words("instrument_id")
            return table, np.array([self.number(f"{kept[0]} #{id}") for id in ids])[rows]
        numbers = [self.number(symbol) if symbol in kept else 0 for symbol in symbols]
        return table, np.array(numbers, np.intp)[rows]

    def settled(self, contract: Indices, source: str) -> Indices:
        """With data that has no symbol taken to be of the only contract that any other names."""
        if len(self.names) == 1 or contract.all():
            return contract
        if len(self.names) > 2:
            raise InputError(
                f"{source} has no symbol column to show which of "
                f"{listing(self.names[1:], 5)} it holds. Add one, or pick one with --symbol."
            )
        return np.ones_like(contract)

    def check(self, source: str) -> None:
        """Refuse unless exactly one instrument was meant, and found."""
        roots = sorted({root for root in self._roots.values() if root})
        members = {root: [s for s, r in self._roots.items() if r == root] for root in roots}
        choices = [choice for root in roots for choice in _instruments(root, members[root])]
        options = listing(choices or sorted(self._roots), _LISTED)
        if self._wanted is None:
            if self._roots and len(choices) != 1:
                raise InputError(
                    f"{source} has several symbols: {options}. Pick one with --symbol.{self._hint}"
                )
            if len(self._roots) > 1:
                self._notes.warn(
                    f"The symbols were taken as futures of {roots[0]}, and its front month was "
                    "read. To read one contract, pass --symbol."
                )
        elif self._roots and self._wanted not in {*self._roots, *roots}:
            contracts = members.get(root_of(self._wanted) or "", [])
            options = listing(sorted(contracts), _LISTED) or options
            raise InputError(
                f"{source} has no {self._wanted}. Give --symbol one of: {options}.{self._hint}"
            )
        for root in roots:
            if self._wanted in (None, root) and root in members[root] and len(members[root]) > 1:
                raise InputError(
                    f"{source} has both {root} and contracts of it: "
                    f"{listing(sorted(members[root])[1:], 5)}. Load one or the other."
                )

    def _keep(self, symbols: set[str]) -> list[str]:
        self._roots |= {symbol: root_of(symbol) for symbol in symbols - self._roots.keys()}
        if self._wanted is not None:
            return sorted(s for s in symbols if self._wanted in (s, self._roots[s]))
        # Mixed instruments would fail in some more confusing way before `check` could list them.
        several = len(set(self._roots.values()) - {None}) > 1
        return [] if several else sorted(symbol for symbol in symbols if self._roots[symbol])


def _instruments(root: str, symbols: list[str]) -> list[str]:
    """Contracts of a root differ in their months. The shares CMIG3 and CMIG4 only look like two."""
    months = {symbol.rstrip(digits) for symbol in symbols}
    return [root] if len(months) > 1 else sorted(symbols)


def root_of(symbol: str) -> str | None:
    """A contract's root, None for a spread or an option, and any other symbol itself."""
    if outright := _OUTRIGHT.fullmatch(symbol[:60]):
        return outright[1]
    return None if _DERIVED.fullmatch(symbol[:60]) else symbol
