"""Rows whose columns are known, and whose cells are not yet understood."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Indices, Mask
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.roles import Columns
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.sources.stored import reading

_TEXT = pd.StringDtype("pyarrow")


@dataclass(frozen=True, eq=False)
class Table:
    """Some of a sheet's rows. The frame's columns are named by role, and its index is the row."""

    sheet: Sheet
    columns: Columns
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, role: str) -> bool:
        return role in self.columns.positions

    def title(self, role: str) -> str:
        """What the file calls a column."""
        return self.sheet.titles[self.columns.positions[role]][:60]

    def only(self, rows: Mask) -> Table:
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def take(self, rows: Indices) -> Table:
        return replace(self, frame=self.frame.take(rows))

    def with_cells(self, role: str, cells: object) -> Table:
        return replace(self, frame=self.frame.assign(**{role: cells}))

    def text(self, role: str) -> pd.Series[str]:
        """A column as trimmed text, with "" for a missing cell."""
        text = pd.arrays.ArrowStringArray(trimmed(self.frame[role]))
        return pd.Series(text, self.frame.index, copy=False)

    def words(
        self, role: str, spelt: Callable[[str], str] = str.upper
    ) -> tuple[NDArray[np.intp], list[str]]:
        """For a column that repeats itself: each row's place in a list of spellings."""
        column = self.text(role) if self.frame[role].dtype == object else self.frame[role]
        rows, cells = pd.factorize(column, use_na_sentinel=False)
        return rows, ["" if pd.isna(cell) else spelt(str(cell).strip()) for cell in cells]

    def place(self, row: int) -> str:
        return f"{self.sheet.name}, row {self.frame.index[row]}"

    def refuse(self, rows: Mask, role: str, problem: str) -> None:
        """If any of `rows` is set, raise an error that quotes the first one's cell."""
        if rows.any():
            first = int(rows.argmax())
            cell = str(self.frame[role].iloc[first])[:60]
            raise InputError(f"{self.place(first)}: {self.title(role) or role} {cell!r} {problem}")


def trimmed(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    """As `Table.text`, but in Arrow, whose calls cost a small table far less than pandas' do."""
    text = pa.array((cells if cells.dtype == _TEXT else cells.astype(_TEXT)).array)
    return pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)


def chunks_of(sheet: Sheet, columns: Columns) -> Iterator[Table]:
    with reading(sheet.name):
        for frame in sheet.read(list(columns.positions.values())):
            if len(frame):
                frame.columns = _index_of(tuple(columns.positions))
                yield Table(sheet, columns, frame)


def whole(sheet: Sheet, columns: Columns) -> Table | None:
    """All the rows, so that any of them can settle how the others are read."""
    limits.check_whole(sheet.name, sheet.size, sheet.rows)
    chunks, size, rows = [], 0, 0
    for chunk in chunks_of(sheet, columns):
        size += sum(cells.array.nbytes for _, cells in chunk.frame.items())
        limits.check_whole(sheet.name, size, rows := rows + len(chunk))
        chunks.append(chunk)
    return joined(chunks) if chunks else None


def in_memory(sheet: Sheet) -> Sheet:
    """Read once, for a table whose columns are then taken a few at a time."""
    every = Columns({str(at): at for at in range(len(sheet.titles))}, ("bars",), False, False)
    frames = [table.frame] if (table := whole(sheet, every)) else []
    return replace(sheet, read=lambda positions: (each.iloc[:, positions] for each in frames))


def joined(chunks: Sequence[Table]) -> Table:
    if len(chunks) == 1:
        return chunks[0]
    return replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]))


@lru_cache(64)
def _index_of(roles: tuple[str, ...]) -> pd.Index:
    return pd.Index(roles, dtype=object)
