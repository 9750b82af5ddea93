"""Find the files of data in folders and archives."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path, PurePath
from typing import IO

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.notes import Notes, listing
from foxhunt_rt.market.readers import limits
from foxhunt_rt.market.readers.sources.stored import FORMATS, Stored, reading, suffix_of

_UNREADABLE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".h5", ".hdf5"), "HDF5"),
    ".jsonl": "JSON Lines",
}
# Beside real tables, a file of the second kind is a read-me or a vendor's report.
_SURELY_DATA = {".csv", ".tsv", ".zip", ".dbn", ".parquet", ".pq", ".feather", ".arrow"}
_PERHAPS_DATA = {".txt", ".json", "", *_UNREADABLE}


class Files:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        # An archive may have thousands of members, and a folder thousands of archives.
        self._archive = lru_cache(2)(lambda stored: zipfile.ZipFile(stored.seekable()))

    def under(self, path: Path) -> Iterator[Stored]:
        with reading(str(path)):
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")
            if path.is_file():
                yield from self._within(Stored.at(path))
                return
            if not path.is_dir():
                raise InputError(f"{path} is a pipe or a device. Save the data in a file first.")
            names = [entry.name + "/" * entry.is_dir() for entry in path.iterdir()]
        for name in self._data_files(str(path), names):
            yield from self.under(path / name)

    def _within(self, stored: Stored) -> Iterator[Stored]:
        name, suffix = stored.name, suffix_of(stored.name)
        if stored.size == 0:
            raise InputError(f"{name} is empty. Export or download it again.")
        if suffix in _UNREADABLE:
            raise InputError(f"{name} is {_UNREADABLE[suffix]}. Save the data as {FORMATS}.")
        with reading(name):
            stored.check_unpacked()
            if suffix == ".zip":
                for member in self._members(stored):
                    yield from self._within(member)
            else:
                yield stored

    def _members(self, archive: Stored) -> Iterator[Stored]:
        entries = self._archive(archive).infolist()
        sizes = {entry.filename: entry.file_size for entry in entries if not entry.is_dir()}
        chosen = self._data_files(archive.name, list(sizes))
        total = sum(sizes[member] for member in chosen)
        limits.check_unpacked(archive.name, total, archive.allowance)
        for member in chosen:
            share = archive.allowance * sizes[member] // max(total, 1)
            opener = partial(self._open_member, archive, member)
            yield Stored(f"{archive.name}/{member}", opener, sizes[member], share)

    def _open_member(self, archive: Stored, member: str) -> IO[bytes]:
        return self._archive(archive).open(member)

    def _data_files(self, folder: str, names: Sequence[str]) -> list[str]:
        visible = sorted(name for name in names if not PurePath(name).name.startswith((".", "~$")))
        suffixes = {name: suffix_of(name) for name in visible if not name.endswith("/")}
        chosen = [name for name, suffix in suffixes.items() if suffix in _SURELY_DATA] or [
            name for name, suffix in suffixes.items() if suffix in _PERHAPS_DATA
        ]
        others = listing(sorted(set(visible) - set(chosen)), 5)
        if not chosen:
            holds = f"holds no data files, only {others}" if others else "is empty"
            raise InputError(f"{folder} {holds}. Name the files, or a folder of {FORMATS} files.")
        if others:
            self._notes.warn(f"Not read from {folder}: {others}.")
        return chosen
