"""Open files, folders and archives. A file's suffix says what it is."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.delimited import read_delimited
from foxhunt_rt.market.readers.table import Table


def _unzstd(data: bytes) -> bytes:
    return bytes(pa.input_stream(pa.py_buffer(data), "zstd").read())


_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    **dict.fromkeys((".zst", ".zstd"), _unzstd),
}
_FRAME_READERS: dict[str, Callable[[io.BytesIO], pd.DataFrame]] = {
    **dict.fromkeys((".parquet", ".pq"), pd.read_parquet),
    **dict.fromkeys((".feather", ".arrow"), pd.read_feather),
}
_DATA_SUFFIXES = {".csv", ".tsv", ".zip", *_FRAME_READERS}
_UNREADABLE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".json", ".jsonl"), "JSON"),
    **dict.fromkeys((".pkl", ".pickle"), "a pickle"),
    ".dbn": "a Databento DBN file",
}
_FORMATS = "CSV (plain, .gz, .bz2, .xz, .zst or .zip), Parquet or Feather"

# What the libraries raise for a file that is damaged, or is not what its name says.
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(csv.Error, lzma.LZMAError, zlib.error, zipfile.BadZipFile, pa.ArrowException),
)


def read_tables(path: Path, warnings: list[str]) -> Iterator[Table]:
    """The table in a file, or those in a folder's files, one at a time."""
    with _reading(str(path)):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            yield from _tables(str(path), path.read_bytes(), warnings)
            return
        names = [entry.name + "/" * entry.is_dir() for entry in path.iterdir()]
    for name in _data_files(str(path), names, warnings):
        yield from read_tables(path / name, warnings)


def _tables(name: str, data: bytes, warnings: list[str]) -> Iterator[Table]:
    if not data:
        raise InputError(f"{name} is empty. Export or download it again.")
    kind = _kind(name)
    if kind in _UNREADABLE:
        raise InputError(f"{name} is {_UNREADABLE[kind]}. Save the bars as {_FORMATS}.")
    with _reading(name):
        if decompress := _DECOMPRESSORS.get(PurePath(name).suffix.lower()):
            data = decompress(data)
        if kind in _FRAME_READERS:
            yield Table.from_frame(name, _FRAME_READERS[kind](io.BytesIO(data)))
        elif kind == ".zip":
            archive = zipfile.ZipFile(io.BytesIO(data))
            members = [member.filename for member in archive.infolist() if not member.is_dir()]
            for member in _data_files(name, members, warnings):
                yield from _tables(f"{name}/{member}", archive.read(member), warnings)
        else:
            yield read_delimited(name, data)


def _kind(name: str) -> str:
    """The suffix under any compression: ".csv" for "bars.CSV.gz"."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in _DECOMPRESSORS else path.suffix


def _data_files(folder: str, names: Sequence[str], warnings: list[str]) -> list[str]:
    visible = sorted(name for name in names if not PurePath(name).name.startswith((".", "~$")))
    files = [name for name in visible if not name.endswith("/")]
    # Beside real tables, a text file is a read-me or a vendor's report.
    chosen = [name for name in files if _kind(name) in _DATA_SUFFIXES] or [
        name for name in files if _kind(name) in (".txt", "", *_UNREADABLE)
    ]
    others = sorted(set(visible) - set(chosen))
    listing = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if len(others) > 5 else "")
    if not chosen:
        holds = f"holds no data files, only {listing}" if others else "is empty"
        raise InputError(f"{folder} {holds}. Name the files, or the folder of {_FORMATS} files.")
    if others:
        warnings.append(f"Not read from {folder}: {listing}.")
    return chosen


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"You may not read {name}. Check its permissions.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text. Save it as CSV UTF-8 or, if it is compressed or Parquet, "
            "give it the suffix that says so."
        ) from error
    except _DAMAGE as error:
        raise InputError(
            f"{name} cannot be read ({error}). Check that it is whole, and is {_FORMATS} as its "
            "suffix says."
        ) from error
