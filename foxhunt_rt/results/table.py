"""Columns of arrays, and their files.

A study's workers make and write tables side by side. A DataFrame would hold the GIL for most of
that, so one is made only to read a file or for a user.
"""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foxhunt_rt.files import written_whole
from foxhunt_rt.market.bars import Indices
from foxhunt_rt.market.times import Times

_SYMBOL = "symbol"
# Before 3.1, pandas reads a number's last digit right only if asked.
_IS_CARELESS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACTLY = {"float_precision": "round_trip"} if _IS_CARELESS else {}
_FORMULA = r"^(?=[-+=@'\t\r])"  # an apostrophe before these keeps a name text in a spreadsheet


@dataclass(frozen=True, eq=False)
class Table:
    """Times are in UTC. Tables share their columns, so none is changed in place."""

    columns: Mapping[str, np.ndarray]
    symbols: Sequence[str] = ()  # the column `symbol` holds places among these

    @classmethod
    def of(cls, frame: pd.DataFrame, symbols: Sequence[str]) -> "Table":
        columns = {str(name): _in_numpy(each) for name, each in frame.items() if name != _SYMBOL}
        # A lone instrument may have no name yet, or another since its file was moved.
        columns[_SYMBOL] = np.zeros(len(frame), np.int8)
        if len(symbols) > 1:
            columns[_SYMBOL] = pd.Categorical(frame[_SYMBOL]).set_categories(symbols).codes
        return cls({name: columns[name] for name in frame} | columns, symbols)

    @classmethod
    def read_parquet(cls, path: Path, symbols: Sequence[str]) -> "Table":
        return cls.of(pq.ParquetFile(path).read().to_pandas(), symbols)

    @classmethod
    def read_csv(cls, path: Path, symbols: Sequence[str], times: Sequence[str]) -> "Table":
        frame = pd.read_csv(path, dtype={_SYMBOL: str}, keep_default_na=False, **_EXACTLY)
        for name in times:
            frame[name] = pd.to_datetime(frame[name], utc=True, format="ISO8601")
        if _SYMBOL in frame:
            frame[_SYMBOL] = frame[_SYMBOL].str.removeprefix("'")
        return cls.of(frame, symbols)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def __or__(self, columns: Mapping[str, Any]) -> "Table":
        """With those columns too, or in place of its own. A single value stands for every row."""
        full = {
            name: each if np.ndim(each) else np.broadcast_to(each, len(self))
            for name, each in columns.items()
        }
        return Table({**self.columns, **full}, self.symbols)

    def rows(self, which: Indices | slice) -> "Table":
        return Table({name: each[which] for name, each in self.columns.items()}, self.symbols)

    def by_symbol(self) -> dict[str, Indices]:
        """The rows of each that has any."""
        places = self[_SYMBOL]
        if len(self.symbols) == 1:
            return {self.symbols[0]: np.arange(len(places))}
        ends = np.bincount(places, minlength=len(self.symbols)).cumsum()
        rows = np.split(places.argsort(kind="stable"), ends[:-1])
        return {name: own for name, own in zip(self.symbols, rows, strict=True) if len(own)}

    def frame(self) -> pd.DataFrame:
        """For users, with symbols as text: categories of different tables cannot be compared."""
        columns = {name: _in_pandas(each) for name, each in self.columns.items()}
        if _SYMBOL in self:
            columns[_SYMBOL] = pd.Index(self.symbols).take(self[_SYMBOL])
        return pd.DataFrame(columns)

    def write_parquet(self, path: Path) -> None:
        columns = {name: _in_arrow(each) for name, each in self.columns.items()}
        if _SYMBOL in self:
            columns[_SYMBOL] = pa.array(self.symbols, pa.large_string()).take(columns[_SYMBOL])
        with written_whole(path) as draft:
            # Numbers repeat too seldom for the search for a dictionary of them to pay.
            pq.write_table(pa.table(columns), draft, use_dictionary=[_SYMBOL])

    def write_csv(self, path: Path) -> None:
        columns = {name: _as_cells(each) for name, each in self.columns.items()}
        names = [re.sub(_FORMULA, "'", name) for name in self.symbols]
        columns[_SYMBOL] = [names[place] for place in columns[_SYMBOL]]
        with written_whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            lines = csv.writer(file, lineterminator="\n")
            lines.writerow(columns)
            lines.writerows(zip(*columns.values(), strict=True))


def stacked(tables: Sequence[Table]) -> Table:
    """A column that some of them lack is NaN in their rows."""
    tables = [each for each in tables if len(each)] or tables[:1]  # no rows, no types to join
    names = dict.fromkeys(name for each in tables for name in each.columns)
    whole = [each | {name: np.nan for name in names if name not in each} for each in tables]
    columns = {name: np.concatenate([each[name] for each in whole]) for name in names}
    return Table(columns, tables[0].symbols)


def in_utc(time: Times) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(time, tz="UTC")


def _in_numpy(column: pd.Series) -> np.ndarray:
    is_zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
    return np.asarray(column.dt.tz_convert(None) if is_zoned else column)


def _in_pandas(column: np.ndarray) -> Any:
    return in_utc(column) if column.dtype.kind == "M" else column


def _as_cells(column: np.ndarray) -> Sequence[Any]:
    if column.dtype.kind != "M":
        return list(column.tolist())
    if ((seconds := column.astype("M8[s]")) == column).all():  # as below, in a quarter of the time
        return [f"{time}+00:00" for time in seconds.tolist()]
    return list(in_utc(column).astype(str))


def _in_arrow(column: np.ndarray) -> pa.Array:
    if column.dtype.kind == "M":
        return pa.array(column.astype("M8[ns]", copy=False), pa.timestamp("ns", "UTC"))
    return pa.array(column)
