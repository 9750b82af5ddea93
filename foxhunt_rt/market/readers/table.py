"""A file or DataFrame whose cells are not yet understood."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.layouts import TIME_INDEX, Layout

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Table:
    """The frame's index is what messages call the row: a line of text, or a position from 0."""

    name: str
    frame: pd.DataFrame
    guessed_layout: Layout | None = None

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame) -> Table:
        """Move the index into the columns, where the time and the symbol are looked for."""
        names = [str(column) for column in frame.columns.get_level_values(0)]
        flat = frame.set_axis(names, axis="columns").reset_index(drop=True)
        for level, title in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            if isinstance(values, pd.PeriodIndex):
                values = values.to_timestamp()
            if isinstance(values, pd.DatetimeIndex):
                title = TIME_INDEX
            elif pd.api.types.is_integer_dtype(values) and title is None:
                continue
            if title not in names:
                flat[str(title or "")] = values
        return cls(name, flat)

    def only(self, rows: Mask) -> Table:
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def text(self, column: str) -> pd.Series[str]:
        """A column as trimmed text, with "" for a missing cell."""
        return self.frame[column].astype("string[pyarrow]").fillna("").str.strip()

    def refuse(self, rows: Mask, column: str, problem: str) -> None:
        """If any of `rows` is set, raise an error that quotes the first one's cell."""
        if rows.any():
            first = int(rows.argmax())
            cell = str(self.frame[column].iloc[first])[:60]
            place = f"{self.name}, row {self.frame.index[first]}"
            raise InputError(f"{place}: {column or 'the time'} {cell!r} {problem}")
