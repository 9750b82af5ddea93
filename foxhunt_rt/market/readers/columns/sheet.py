"""A file or DataFrame of which only the header has been read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.layouts import Layout
from foxhunt_rt.spelling import folded


@dataclass(frozen=True, eq=False)
class Sheet:
    """Any format, as columns that can be read a chunk at a time, and more than once.

    Attributes:
        form: How it is stored, as `inspect` says it.
        read: Given positions in `titles`, yields chunks of those columns. A chunk's index is what
            messages call the row.
        tickers: Each column's instrument, where several stand side by side.
        layout: Where `titles` came from, if the file has none of its own.
        size: Its bytes, as far as they are known without reading it. So are `rows`.
        instrument: Whose rows it holds, if no column says.
        rolls: The time and the gap of each futures roll that a DataFrame remembers.
    """

    name: str
    form: str
    titles: Sequence[str]
    read: Callable[[Sequence[int]], Iterator[pd.DataFrame]]
    tickers: Sequence[str] = ()
    layout: Layout | None = None
    size: int = 0
    rows: int = 0
    instrument: str = ""
    rolls: Sequence[tuple[int, float]] = ()

    def __post_init__(self) -> None:
        limits.check_columns(self.name, len(self.titles))

    def columns_of(self, ticker: str | None) -> Sequence[int]:
        """The positions of all but other tickers' columns."""
        if not self.tickers:
            return range(len(self.titles))
        return [at for at, owner in enumerate(self.tickers) if folded(owner) in ("", ticker)]


def with_added_columns(titles: list[str], tickers: list[str]) -> tuple[list[str], list[str]]:
    """A column added to a frame of tickers has its title in their level, and nothing below."""
    if not tickers:
        return titles, tickers
    pairs = list(zip(titles, tickers, strict=True))
    named = [title or ticker for title, ticker in pairs]
    owners = [ticker if title else "" for title, ticker in pairs]
    return named, owners
