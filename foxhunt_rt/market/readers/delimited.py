"""Delimited text: find the separator and where the table starts, and split it into cells."""

import csv
import re
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.layouts import HEADERLESS, REQUIRED, Layout, count_required
from foxhunt_rt.market.readers.table import Table

_SEPARATORS = ";\t|,"  # the comma is last, since it may also be a decimal mark
_HEAD_BYTES = 65_536
_HEAD_LINES = 100  # the header must be among these
_TITLE_CELLS = 2


@dataclass(frozen=True)
class _Start:
    separator: str
    line: int  # of the first row of data, from 0
    names: list[str]
    layout: Layout | None = None


def read_delimited(name: str, data: bytes) -> Table:
    """Every cell as text, indexed by line number, without titles and empty rows."""
    head = data[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES]
    lines = [line.decode("utf-8-sig") for line in head]
    if not any(line.strip() for line in lines):
        raise InputError(f"{name} is empty. Export or download it again.")
    start = _without_header(lines) or _below_header(name, lines)
    frame = _split(name, pa.py_buffer(data)[sum(map(len, head[: start.line])) :], start)

    # Files joined end to end repeat their header.
    empty, header = np.ones((2, len(frame)), np.bool_)
    for title, (_, cells) in zip(start.names, frame.items(), strict=True):
        if empty.any() or header.any():
            trimmed = cells.str.strip()
            empty &= (trimmed == "").to_numpy(bool)
            header &= (trimmed == title).to_numpy(bool)
    named = [at for at, title in enumerate(start.names) if title or at == 0]
    return Table(name, frame.iloc[:, named], start.layout).only(~(empty | header))


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _padded(names: list[str], width: int) -> list[str]:
    return names + [""] * (width - len(names))


def _without_header(lines: list[str]) -> _Start | None:
    for line, text in enumerate(lines):
        splits = {separator: _cells(text, separator) for separator in _SEPARATORS}
        for separator, cells in splits.items():
            for layout in HEADERLESS:
                if layout.matches(cells):
                    names = [column for column, _ in layout.columns]
                    return _Start(separator, line, _padded(names, len(cells)), layout)
        # Titles may come first, but not a row so full that it could be a header in other words.
        if any(sum(map(bool, cells)) > _TITLE_CELLS for cells in splits.values()):
            break
    return None


def _likeliest_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line, with its separator and cells, of those that name most required columns."""
    rows = []
    for (at, line), mark in product(enumerate(lines), _SEPARATORS):
        rows.append((at, mark, _cells(line, mark)))
        if count_required(rows[-1][2]) == len(REQUIRED):
            break
    return max(rows, key=lambda row: count_required(row[2]))


def _below_header(name: str, lines: list[str]) -> _Start:
    header, separator, names = _likeliest_header(lines)
    if count_required(names) < 2:
        first = next(line for line in lines if line.strip()).strip()[:80]
        raise InputError(
            f"{name} is not a table of bars: it starts {first!r}. Give it a header that names "
            f"{', '.join(REQUIRED)} and, if there is one, volume. Separate the fields with "
            "commas, and write times like 2024-01-31 14:30:00."
        )
    # Rows of units or tickers may lie under the header. Unlike any bar, they have no digits.
    line = next((at for at in range(header + 1, len(lines)) if re.search(r"\d", lines[at])), None)
    if line is None:
        raise InputError(f"{name} has a header but no bars. Export or download it again.")
    # A separator at the end of the header alone, or of every row but the header, is harmless.
    cells = _cells(lines[line], separator)
    named = _without_trailing_blanks(names)
    if len(_without_trailing_blanks(cells)) <= len(names):
        names = _padded(named, len(cells))
    return _Start(separator, line, names)


def _split(name: str, body: pa.Buffer, start: _Start) -> pd.DataFrame:
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    keys = [str(at) for at in range(len(start.names))]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Rows are numbered only when they are read in order.
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=start.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
    )
    for row in ragged:
        if any(_cells(row.text, start.separator)):
            raise InputError(
                f"{name}, row {start.line + row.number}: {row.text[:80]!r} has "
                f"{row.actual_columns} fields where the table has {row.expected_columns}. Repair "
                "or delete the row; if the file was cut short, fetch it again."
            )
    frame: pd.DataFrame = cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    lines = start.line + 1 + np.arange(len(frame) + len(ragged))
    frame.index = pd.Index(np.delete(lines, [row.number - 1 for row in ragged]))
    return frame.set_axis(start.names, axis="columns")
