"""Which column is which: the names that headers use, and the layouts of files without one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import PRICES

TIME_INDEX = "time index"  # what a DataFrame's DatetimeIndex is called once it is a column

# The names of each role, best first. Case, spaces and punctuation do not count.
NAMES = {
    "time": (
        *("open time", "start time", "unix", "datetime", "timestamp", "time", "gmt time"),
        *("time utc", "local time", TIME_INDEX, "date"),
        # pandas leaves a saved index unnamed, and yfinance heads it "Price".
        *("", "unnamed 0", "price"),
    ),
    "date": ("date",),  # read only where the time column holds just a time of day
    "open": ("open", "open price"),
    "high": ("high", "high price"),
    "low": ("low", "low price"),
    "close": ("close", "close price", "close last", "last", "price"),
    "volume": ("volume", "base volume", "vol", "real volume", "tick volume", "tick vol"),
    "taker_buy_volume": (
        *("taker buy volume", "taker buy base asset volume", "taker buy base volume"),
        "taker buy base",
    ),
    "adjustment": ("adjustment",),
    "symbol": ("symbol", "ticker", "pair", "instrument"),
}
REQUIRED = ("time", *PRICES)


@dataclass(frozen=True)
class Layout:
    """A file without a header: each column's name, and a pattern that its first cell matches."""

    vendor: str
    columns: tuple[tuple[str, str], ...]
    caution: str = ""  # a warning, unless the user has said that times are bar ends

    def matches(self, cells: Sequence[str]) -> bool:
        if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
            return False
        pairs = zip(self.columns, cells, strict=False)
        return all(re.fullmatch(pattern, cell) for (_, pattern), cell in pairs)


# Prices do not help to tell layouts apart, and a bad one gets a better message later.
_ANY = ".*"
_OHLCV = tuple((name, _ANY) for name in (*PRICES, "volume"))
_FINE_EPOCH = r"(\d{13}|\d{16})(\.0)?"

# The first that matches is taken.
HEADERLESS = (
    Layout(
        "Binance",
        (
            ("time", _FINE_EPOCH),
            *_OHLCV,
            ("close_time", _FINE_EPOCH),
            ("quote_volume", _ANY),
            ("trades", _ANY),
            ("taker_buy_volume", _ANY),
            ("taker_buy_quote_volume", _ANY),
            ("ignore", _ANY),
        ),
    ),
    Layout("Kraken", (("time", r"\d{10}"), *_OHLCV, ("trades", r"\d+"))),
    Layout("MetaTrader 4", (("date", r"[\d./-]{8,10}"), ("time", r"\d\d?:[\d:]+"), *_OHLCV)),
    Layout(
        "HistData or NinjaTrader",
        (("time", r"\d{8} \d{6}"), *_OHLCV),
        "HistData and NinjaTrader share this layout. Times were taken as bar starts, as HistData "
        "writes them; for NinjaTrader pass --stamped end.",
    ),
    Layout("plain OHLCV", (("time", r"\d.{7,}"), *_OHLCV)),
)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


_PLAIN_NAMES = {role: tuple(map(_plain, names)) for role, names in NAMES.items()}


def is_unnamed(column: str) -> bool:
    """Whether this is how pandas heads a saved index, which may hold times or only count rows."""
    return _plain(column) in ("", "unnamed0")


def count_required(cells: Sequence[str]) -> int:
    """How many of the required columns a row of text names: the mark of a header."""
    names = {_plain(cell) for cell in cells} - {""}
    return sum(not names.isdisjoint(_PLAIN_NAMES[role]) for role in REQUIRED)


def find_columns(source: str, columns: Sequence[str]) -> dict[str, list[str]]:
    """The columns that could fill each role, best first. A role that none fills is left out."""
    plain = [_plain(column) for column in columns]
    found = {
        role: [columns[plain.index(name)] for name in names if name in plain]
        for role, names in _PLAIN_NAMES.items()
    }
    found["time"] = [column for column in found["time"] if column not in found["close"][:1]]
    found = {role: candidates for role, candidates in found.items() if candidates}

    if missing := [role for role in REQUIRED if role not in found]:
        raise InputError(
            f"{source} has no {' or '.join(missing)} column; its columns are "
            f"{', '.join(filter(None, columns[:20])) or 'none'}. Bars need {', '.join(REQUIRED)}: "
            "rename or add the columns. Trades and quotes must be made into bars first."
        )
    for column in chain.from_iterable(found.values()):
        if (name := _plain(column)) and plain.count(name) > 1:
            raise InputError(f"{source} has more than one {column} column. Keep only one.")
    volumes = [column for column in columns if "volume" in column.lower()]
    if volumes and "volume" not in found:
        raise InputError(
            f"{source} does not say which column is the volume in units traded: it has "
            f"{', '.join(volumes)}. Rename the right one to volume, or remove them."
        )
    return found
