"""Where a table starts in delimited text, what separates its cells, and what they are called."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.layouts import Layout, headerless_layout
from foxhunt_rt.market.readers.columns.names import plain, recognised, role_of
from foxhunt_rt.market.readers.columns.sheet import with_added_columns
from foxhunt_rt.market.readers.too_few import EmptyFileError

HEAD_LINES = 100  # the header must be among these

_SEPARATORS = ";\t|,"  # the comma is last, since it may also be a decimal mark
_TITLE_CELLS = 2
_TICKER_ROW = ("ticker", "symbols")  # how pandas heads the row that says whose each column is
_VALUE = re.compile(r"[-+$€£¥ ]*[\d.,]*\d[\d.,eE+-]*|\d\d.*[ :/-].*\d.*")  # a number or a time
_WORDS = re.compile(r"[^\W\d].*[^\W\d]")  # two titles have at least two letters
_TIME = re.compile(r"\d{1,4}[-./ ]\w{1,9}[-./ ]\d|\d{8}|[A-Za-z]{3,9} \d\d?,? \d{4}")


class NoHeaderError(InputError):
    """The reader of a user's own table says what its header needs."""


@dataclass(frozen=True)
class Header:
    separator: str
    lines: int  # before the first row of data
    titles: list[str]
    tickers: Sequence[str] = ()
    layout: Layout | None = None
    captions: Sequence[str] = ()  # the lines above the titles


def find_header(name: str, lines: list[str], choice: ColumnChoice | None) -> Header:
    if not any(line.strip() for line in lines):
        raise EmptyFileError(f"{name} is empty. Export or download it again.")
    for line in (line for line in lines if len(line) >= limits.COLUMNS):
        limits.check_columns(name, max(map(line.count, _SEPARATORS)) + 1)
    if choice is None:
        return _with_own_titles(name, lines)
    header = (
        (_as_listed(lines, choice) if choice.order else _without_titles(lines, _SEPARATORS))
        or _with_titles(lines, _SEPARATORS, choice)
        or _with_titles(lines, " ", choice)
        or (None if choice.width else _without_titles(lines, " "))
        or (_as_listed(lines, choice) if choice.width else None)
    )
    if header is None:
        first = next(line for line in lines if line.strip()).strip()[:80]
        raise InputError(
            f"{name} is not a table of bars, trades or quotes that shows which column is which: it "
            f"starts {first!r}. Give it a header that names time, open, high, low, close and "
            "volume, or list its columns in order, like --columns time,open,high,low,close,volume."
        )
    return header


def cells_of(line: str, separator: str) -> list[str]:
    rows = csv.reader([line], delimiter=separator, skipinitialspace=separator != " ")
    return [cell.strip() for cell in next(rows, [])]


def _as_listed(lines: list[str], choice: ColumnChoice) -> Header | None:
    """The user has said what the columns are, so any titles are passed over."""
    for at, line in enumerate(lines):
        for separator in _SEPARATORS + " ":
            cells = cells_of(line, separator)
            if len(cells) >= choice.width and _count_values(cells) > _TITLE_CELLS:
                return Header(separator, at, _padded([], len(cells)))
    return None


def _without_titles(lines: list[str], separators: str) -> Header | None:
    for at, line in enumerate(lines):
        splits = {separator: cells_of(line, separator) for separator in separators}
        for separator, cells in splits.items():
            if layout := headerless_layout(cells):
                return Header(separator, at, _padded(layout.titles, len(cells)), layout=layout)
        # A caption may come first, but not a row so full that it could be a header in other words.
        if any(sum(map(bool, cells)) > _TITLE_CELLS for cells in splits.values()):
            break
    return None


def _with_titles(lines: list[str], separators: str, choice: ColumnChoice) -> Header | None:
    """The header is the first of the lines that name the most columns."""
    expected = choice.titles
    counts = {
        (at, mark): recognised(cells_of(line, mark), expected)
        for at, line in enumerate(lines)
        if expected or _WORDS.search(line)
        for mark in separators
        if mark in line
    }
    if max(counts.values(), default=0) < 2:
        return None
    return _headed_by(lines, *max(counts, key=counts.__getitem__))


def _with_own_titles(name: str, lines: list[str]) -> Header:
    """The header is the fullest line above some times, and at best names a time column."""
    best: tuple[tuple[bool, bool, int], int, str] | None = None
    for separator in _SEPARATORS + " ":
        rows = [cells_of(line, separator) for line in lines]
        timed = [at for at, cells in enumerate(rows) if any(map(_TIME.match, cells))]
        for at, cells in enumerate(rows):
            filled = sum(map(bool, cells))
            names_time = "time" in map(role_of, cells)
            # pandas gives an index no title.
            if at in timed or not filled or filled + (not cells[0]) < 2:
                continue
            if names_time or (timed and at < timed[-1]):
                fits = bool(timed) and len(cells) == len(rows[timed[-1]])
                rank = (names_time and separator != " ", fits, filled * (separator != " "))
                best = (rank, at, separator) if best is None or rank > best[0] else best
    if best is None:
        raise NoHeaderError(name)
    return _headed_by(lines, *best[1:])


def _headed_by(lines: list[str], at: int, separator: str) -> Header:
    titles = cells_of(lines[at], separator)

    def is_tickers(cells: list[str]) -> bool:
        return len(cells) == len(titles) and plain(cells[0]) in _TICKER_ROW

    # Rows of units or tickers may lie under the header. Unlike any bar, units have no digits.
    below = (cells_of(line, separator) for line in lines[at + 1 :])
    under = list(
        takewhile(lambda row: is_tickers(row) or not re.search(r"\d", "".join(row)), below)
    )
    start = at + 1 + len(under)
    beside = [*(cells_of(line, separator) for line in lines[:at][-1:]), *under]
    tickers = next((["", *row[1:]] for row in beside if is_tickers(row)), [])
    if tickers:  # the first column is the index, which counts the rows once it has been reset
        named, _ = with_added_columns(titles, tickers)
        titles[0] = "index" if "time" in map(role_of, named[1:]) else "time"

    # A separator at the end of the header alone, or of every row but the header, is harmless.
    first = cells_of(lines[start], separator) if start < len(lines) else []
    if first and len(_without_trailing_blanks(first)) <= len(titles):
        titles = _padded(_without_trailing_blanks(titles), len(first))
    titles, tickers = with_added_columns(
        titles, tickers and _padded(tickers, len(titles))[: len(titles)]
    )
    captions = [line.strip() for line in lines[:at]]
    return Header(separator, start, titles, tickers, captions=captions)


def _count_values(cells: list[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell[:60])) for cell in cells)


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _padded(titles: Sequence[str], width: int) -> list[str]:
    return [*titles, *[""] * (width - len(titles))]
