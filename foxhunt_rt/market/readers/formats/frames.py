"""Sheets from formats whose cells have types: DataFrames, Parquet and Feather."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from foxhunt_rt.market.bars import ROLLS_ATTRIBUTE
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.columns.names import TIME_INDEX, recognised, role_of
from foxhunt_rt.market.readers.columns.sheet import Sheet, with_added_columns
from foxhunt_rt.market.readers.sources.stored import Stored

CHUNK_ROWS = 500_000

_BAR_END = re.compile("^(close|end)|end$")  # an index so named is the time only if the user says so

_Batches = Callable[[list[str] | None], Iterable[pa.RecordBatch]]


def frame_sheet(name: str, frame: pd.DataFrame) -> Sheet:
    limits.check_columns(name, frame.shape[1])
    titles, tickers = _header(frame)

    def read(positions: Sequence[int]) -> Iterator[pd.DataFrame]:
        starts = range(0, len(frame), CHUNK_ROWS)
        return _numbered(_cells(frame.iloc[at : at + CHUNK_ROWS], positions) for at in starts)

    rolls = frame.attrs.get(ROLLS_ATTRIBUTE, ())
    return Sheet(name, "a DataFrame", titles, read, tickers, rows=len(frame), rolls=rolls)


def parquet_sheet(stored: Stored) -> Sheet:
    def opened() -> pyarrow.parquet.ParquetFile:
        # By default a whole row group is fetched at once, and a file may have only one.
        return pyarrow.parquet.ParquetFile(stored.seekable(), buffer_size=1 << 20, pre_buffer=False)

    def batches(fields: list[str] | None) -> Iterator[pa.RecordBatch]:
        with opened() as file:
            yield from file.iter_batches(CHUNK_ROWS, columns=fields)

    with opened() as file:
        sheet = _arrow_sheet(stored.name, "Parquet", file.schema_arrow, batches)
        return replace(sheet, rows=file.metadata.num_rows)


def feather_sheet(stored: Stored) -> Sheet:
    def batches(fields: list[str] | None) -> Iterator[pa.RecordBatch]:
        with pa.input_stream(stored.seekable(), compression=None) as stream:
            file = pa.ipc.open_file(stream)
            for batch in map(file.get_batch, range(file.num_record_batches)):
                yield batch if fields is None else batch.select(fields)

    with pa.input_stream(stored.seekable(), compression=None) as stream:
        return _arrow_sheet(stored.name, "Feather", pa.ipc.open_file(stream).schema, batches)


def _arrow_sheet(name: str, form: str, schema: pa.Schema, batches: _Batches) -> Sheet:
    limits.check_columns(name, len(schema))
    titles, tickers = _header(schema.empty_table().to_pandas())

    def read(positions: Sequence[int]) -> Iterator[pd.DataFrame]:
        wanted = [titles[position] for position in positions]
        if all(schema.names.count(title) == 1 for title in wanted):
            frames = (batch.to_pandas(ignore_metadata=True) for batch in batches([*{*wanted}]))
            return _numbered(frame[wanted] for frame in frames)
        # Only pandas knows what it called an index, or columns of several levels.
        return _numbered(_cells(batch.to_pandas(), positions) for batch in batches(None))

    return Sheet(name, form, titles, read, tickers)


def _header(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The titles of the columns and then of the index's levels, and their tickers if any."""
    levels = [[*map(str, frame.columns.get_level_values(n))] for n in range(frame.columns.nlevels)]
    titles, *others = sorted(levels, key=recognised, reverse=True)
    for level in range(frame.index.nlevels):
        values = frame.index.get_level_values(level)
        title = "" if values.name is None else str(values.name)
        if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
            telling = role_of(title) == "time" or _BAR_END.search(title.lower())
            title = title if telling and title not in titles else TIME_INDEX
        elif title in titles or (not title and pd.api.types.is_integer_dtype(values)):
            title = "index"
        titles.append(title)
    return with_added_columns(titles, others[0] + [""] * frame.index.nlevels if others else [])


def _cells(frame: pd.DataFrame, positions: Sequence[int]) -> pd.DataFrame:
    def column(position: int) -> object:
        level = position - frame.shape[1]
        cells = frame.iloc[:, position] if level < 0 else frame.index.get_level_values(level)
        values = cells.array
        return values.to_timestamp() if isinstance(values, pd.arrays.PeriodArray) else values

    return pd.DataFrame(dict(enumerate(map(column, positions))), copy=False)


def _numbered(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Rows count from 0. Those that are wholly empty are left out."""
    done = 0
    for frame in frames:
        frame.index = pd.RangeIndex(done, done + len(frame))
        done += len(frame)
        yield frame.dropna(how="all") if frame.iloc[:, 0].hasnans else frame
