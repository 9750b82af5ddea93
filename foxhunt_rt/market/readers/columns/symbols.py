"""Keep the wanted instruments, or futures roots' contracts, out of tables that may hold more."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import digits

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Indices
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.spelling import folded, meant_by

SYMBOL_UNUSED = "--symbol was not used for data without a symbol column."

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
_MONTH_NAME = "(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
# A contract with no root: 202403, 2024-03-15, 28-MAR-2024, MAR 24 or H24.
_DELIVERY = re.compile(
    r"(19|20)\d\d[-/.]?(0[1-9]|1[0-2])([-/.]?\d\d)?(\.0| 00:00:00)?"
    rf"|(\d\d?[- ]?)?{_MONTH_NAME}[- ]?(\d\d){{1,2}}|{_MONTH}(\d\d){{1,2}}"
    rf"|(19|20)\d\d-?({_MONTH}|{_MONTH_NAME})"
)
# Beside a symbol, or under a title that leaves no doubt: anything but a count of the days left.
_EXPIRY_CELL = re.compile(r"(?!-?\d{1,3}(\.\d*)?( ?DAY.*)?$)(?=.*\d).{2,60}")


@dataclass(frozen=True, eq=False)
class Instrument:
    """`contracts` has the symbol of each by its number, and "" for data that names none."""

    name: str
    contracts: Mapping[int, str]

    def settled(self, contract: Indices, source: str) -> Indices:
        """With data that has no symbol taken to be of the only contract that any other names."""
        named = {number: symbol for number, symbol in self.contracts.items() if symbol}
        if not named or np.isin(contract, list(named)).all():
            return contract
        if len(named) > 1:
            raise InputError(
                f"{source} has no symbol column to show which of "
                f"{listing([*named.values()], 5)} it holds. Add one, or pick one with --symbol."
            )
        return np.full_like(contract, next(iter(named)))


class SymbolPicker:
    """Filters tables for one instrument, and remembers every symbol so that an error can list them.

    Each contract that is kept gets a number. Number 0 is that of data with no symbol.
    """

    def __init__(self, wanted: str | int | None) -> None:
        self.notes = Notes()
        self._typed = None if wanted is None else [str(wanted).strip()]
        self._numbers = {("", ""): 0}  # by symbol and, where that has no root, by instrument
        self._roots: dict[str, str | None] = {}  # of every symbol seen
        self._hint = ""

    @property
    def has_symbols(self) -> bool:
        return bool(self._roots)

    @property
    def wanted(self) -> str | None:
        """The one symbol that was asked for, as the data that has been seen spells it."""
        return None if self._typed is None else meant_by(self._typed[0], self._known())

    @cached_property
    def _capitals(self) -> set[str]:
        return {name.upper() for name in self._typed or ()}

    @property
    def chosen(self) -> str:
        """The instrument's root or symbol, if the data has one."""
        return (self.wanted or next(iter(self._choices()), "")) if self._roots else ""

    def instruments(self) -> list[Instrument]:
        wanted = self.wanted

        def is_meant(symbol: str) -> bool:
            return (
                not wanted or symbol not in self._roots or wanted in (symbol, self._roots[symbol])
            )

        numbers = self._numbers.items()
        return [Instrument("", {at: name for (name, _), at in numbers if is_meant(listed(name))})]

    def wants(self, instrument: str) -> bool:
        """Whether to read a table that has no symbols, and by its name is of that instrument."""
        return True

    def unnamed(self, instrument: str, delivery: str = "") -> int:
        """The number for the rows of such a table."""
        return self._number(delivery)

    def pick_tickers(self, tickers: Iterable[str]) -> list[str]:
        """Of instruments whose columns stand side by side, those to read."""
        kept = self._keep({folded(ticker) for ticker in tickers} - {""})
        return [wanted] if (wanted := self.wanted) and wanted in kept else kept[:1]

    def pick(self, table: Table) -> tuple[Table, Indices]:
        """The rows to keep, and the number of each one's contract."""
        for role in ("symbol", "instrument_id"):
            rows, symbols = symbols_in(table, role)
            if any(symbols) and not self._are_deliveries(table, role):
                break
        else:
            return self._pick_unnamed(table)

        self._hint = _ONLY_IDS if role == "instrument_id" else self._hint
        kept = set(self._keep(set(symbols)))
        wanted = np.array([symbol in kept for symbol in symbols])[rows]
        table, rows = table.only(wanted), rows[wanted]

        if contracts := _contracts_within(table, kept):
            places, ids = contracts
            pairs, rows = np.unique(rows * len(ids) + places, return_inverse=True)
            both = (divmod(pair, len(ids)) for pair in pairs)
            symbols = [f"{symbols[at]} #{ids[which]}".removesuffix(" #") for at, which in both]
            kept = set(symbols)
        numbers = [self._number(symbol) if symbol in kept else 0 for symbol in symbols]
        return table, np.array(numbers, np.intp)[rows]

    def check(self, source: str) -> None:
        """Refuse unless exactly one instrument was meant, and found."""
        members, choices = self._members(), self._choices()
        options = listing(choices or sorted(self._roots), _LISTED)
        if self.wanted is None:
            if self._roots and len(choices) != 1:
                raise InputError(
                    f"{source} has several symbols: {options}. Pick one with --symbol, or several "
                    f"with --symbols.{self._hint}"
                )
            if len(self._roots) > 1:
                self.notes.warn(
                    f"The symbols were taken as futures of {next(iter(members))}, and its front "
                    "month was read. To read one contract, pass --symbol."
                )
        elif self._roots and self.wanted not in {*self._roots, *members}:
            options = listing(members.get(root_of(self.wanted) or "", []), _LISTED) or options
            raise InputError(
                f"{source} has no {self.wanted}. Give --symbol one of: {options}.{self._hint}"
            )
        self._check_roots(source, None if self.wanted is None else [self.wanted])

    def _pick_unnamed(self, table: Table) -> tuple[Table, Indices]:
        instrument = table.sheet.instrument
        if self.wanted is not None and not any(table.sheet.tickers):
            self.notes.warn(SYMBOL_UNUSED)
        table = table.only(np.full(len(table), self.wants(instrument)))
        rows, deliveries = _deliveries(table) or (np.zeros(len(table), np.intp), [""])
        return table, np.array([self.unnamed(instrument, each) for each in deliveries])[rows]

    def _are_deliveries(self, table: Table, role: str) -> bool:
        """Whether a column titled "contract" has only months, none of which the user asks for."""
        positions = table.columns.positions
        if positions[role] != positions.get("expiry"):
            return False
        return bool(_deliveries(table)) and not any(map(_DELIVERY.fullmatch, self._capitals))

    def _known(self) -> set[str]:
        return {*self._roots, *filter(None, self._roots.values())}

    def _check_roots(self, source: str, wanted: Iterable[str] | None) -> None:
        members = self._members()
        for root in members if wanted is None else wanted:
            if root in (symbols := members.get(root, [])) and len(symbols) > 1:
                raise InputError(
                    f"{source} has both {root} and contracts of it: {listing(symbols[1:], 5)}. "
                    "Load one or the other."
                )

    def _number(self, symbol: str, instrument: str = "") -> int:
        return self._numbers.setdefault((symbol, instrument), len(self._numbers))

    def _members(self) -> dict[str, list[str]]:
        """Each root's symbols."""
        members = defaultdict(list)
        for root, symbol in sorted((root, symbol) for symbol, root in self._roots.items() if root):
            members[root].append(symbol)
        return dict(members)

    def _choices(self) -> list[str]:
        return [name for family in self._members().items() for name in _instruments(*family)]

    def _keep(self, symbols: set[str]) -> list[str]:
        self._roots |= {symbol: root_of(symbol) for symbol in symbols if symbol not in self._roots}
        return sorted(self._kept(symbols))

    def _kept(self, symbols: set[str]) -> Iterable[str]:
        """In any case, since the very spelling that was asked for may be yet to come, or not."""
        if self._typed is not None:
            return (
                s for s in symbols if not self._capitals.isdisjoint((s.upper(), self._roots[s]))
            )
        # Mixed instruments would fail in some more confusing way before `check` could list them.
        several = len(set(self._roots.values()) - {None}) > 1
        return () if several else filter(self._roots.get, symbols)


class SymbolSorter(SymbolPicker):
    """Keeps the instruments that are named, or all of them."""

    def __init__(self, wanted: Sequence[str] | None) -> None:
        super().__init__(None)
        self._typed = None if wanted is None else list(wanted)
        self._spellings: dict[str, str] = {}  # of the instruments that tables are named for

    @property
    def wanted(self) -> None:
        return None

    @property
    def _several(self) -> list[str] | None:
        known = self._known()
        return self._typed and list(dict.fromkeys(meant_by(name, known) for name in self._typed))

    def instruments(self) -> list[Instrument]:
        contracts: dict[str, dict[int, str]] = defaultdict(dict)
        for (symbol, instrument), number in self._numbers.items():
            contracts[instrument or listed(symbol)][number] = symbol
        members = self._members()

        def instrument_of(name: str) -> Instrument:
            symbols = {name, *members.get(name, ())}
            pairs = sorted(pair for symbol in symbols for pair in contracts[symbol].items())
            return Instrument(self._spellings.get(name, name), dict(pairs))

        return list(map(instrument_of, self._several or self._every()))

    def wants(self, instrument: str) -> bool:
        self._spellings.setdefault(folded(instrument), instrument)
        return self._typed is None or instrument.upper() in self._capitals

    def unnamed(self, instrument: str, delivery: str = "") -> int:
        return self._number(delivery, folded(instrument))

    def pick_tickers(self, tickers: Iterable[str]) -> list[str]:
        return list(filter(self.wants, sorted({folded(ticker) for ticker in tickers} - {""})))

    def check(self, source: str) -> None:
        """Refuse unless every instrument that was named was found."""
        known = self._known()
        choices = [self._spellings.get(name, name) for name in self._every()]
        if unknown := [name for name in self._several or () if name not in known]:
            raise no_such_symbols(source, unknown, choices or sorted(self._roots), self._hint)
        self._check_roots(source, self._several)

    def _known(self) -> set[str]:
        return super()._known() | self._spellings.keys()

    def _every(self) -> list[str]:
        return sorted({*self._choices(), *self._spellings})

    def _kept(self, symbols: set[str]) -> Iterable[str]:
        return filter(self._roots.get, symbols) if self._typed is None else super()._kept(symbols)


def no_such_symbols(
    source: str, unknown: Sequence[str], choices: Sequence[str], hint: str = ""
) -> InputError:
    return InputError(
        f"{source} has no {listing(unknown, 5)}. Give --symbols all, or some of: "
        f"{listing(choices, 2 * _LISTED) or 'none'}.{hint}"
    )


def symbols_in(table: Table, role: str = "symbol") -> tuple[Indices, list[str]]:
    """Each row's place in a list of distinct symbols. A table without any has only ""."""
    if role not in table:
        return np.zeros(len(table), np.intp), [""]
    rows, words = table.words(role, folded)
    named = list(dict.fromkeys(filter(None, words))) or [""]
    if len(named) == 1:
        return np.zeros_like(rows), named
    places = {symbol: at for at, symbol in enumerate(named)}
    rows = np.array([places.get(word, -1) for word in words])[rows]
    table.refuse(rows < 0, role, "is blank. Fill in the symbol or delete the row.")
    return rows, named


def listed(contract: str) -> str:
    """Its symbol, without what another column adds to tell it from others of that symbol."""
    return contract.partition(" #")[0]


def _contracts_within(table: Table, symbols: set[str]) -> tuple[Indices, list[str]] | None:
    """Where a symbol stands for one contract after another, the column that says which."""
    if "instrument_id" in table and any(map(_CONTINUOUS.fullmatch, symbols)):
        return table.words("instrument_id")
    positions = table.columns.positions
    if positions.get("expiry") == positions.get("symbol"):
        return None
    return _deliveries(table)


def _deliveries(table: Table) -> tuple[Indices, list[str]] | None:
    """Each row's place among the contracts that its expiry column names. A share has ""."""
    if "expiry" not in table or not len(table):
        return None
    rows, words = table.words("expiry")
    if table.columns.positions["expiry"] == table.columns.positions.get("symbol"):
        owner, names_one = np.zeros_like(rows), list(map(_DELIVERY.fullmatch, words))
    else:
        owner, symbols = symbols_in(table)
        names_one = list(map(_EXPIRY_CELL.fullmatch, words))
        rows = np.where(np.array([root_of(each) == each for each in symbols])[owner], rows, -1)
    is_named = np.array([*map(bool, names_one), False])[rows]
    is_future = (np.bincount(owner, is_named) > np.bincount(owner) / 2)[owner]
    problem = "is no contract like the others. Correct or delete the row."
    table.refuse(is_future & ~is_named, "expiry", problem)
    if not is_future.any():
        return None
    return (
        (rows, words) if is_future.all() else (np.where(is_future, rows, len(words)), [*words, ""])
    )


def contract_of(symbol: str, expiry: str) -> str:
    """What a file's row with those cells would be a contract of, or ""."""
    if _DELIVERY.fullmatch(symbol) or root_of(symbol) not in (symbol, None):
        return symbol
    return f"{symbol} #{expiry}".removeprefix(" #") if _EXPIRY_CELL.fullmatch(expiry) else ""


def rows_by_contract(contract: Indices) -> dict[int, Indices]:
    """Each one's rows, in their order."""
    order = contract.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(contract[order])) + 1)
    return {int(contract[rows[0]]): rows for rows in groups if len(rows)}


def _instruments(root: str, symbols: list[str]) -> list[str]:
    """Contracts of a root differ in their months. The shares CMIG3 and CMIG4 only look like two."""
    months = {symbol.rstrip(digits) for symbol in symbols}
    return [root] if len(months) > 1 else sorted(symbols)


def root_of(symbol: str) -> str | None:
    """A contract's root, None for a spread or an option, and any other symbol itself."""
    if outright := _OUTRIGHT.fullmatch(symbol[:60]):
        return outright[1]
    return None if _DERIVED.fullmatch(symbol[:60]) else symbol
