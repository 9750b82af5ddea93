"""Find the files of data in folders and archives."""

import os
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
    **dict.fromkeys((".xls", ".ods"), "a spreadsheet, but not .xlsx"),
    **dict.fromkeys((".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".h5", ".hdf5"), "HDF5"),
}
# Beside real tables, a file of the second kind is a read-me or a vendor's report.
_SURELY_DATA = {".csv", ".tsv", ".zip", ".dbn", ".parquet", ".pq", ".feather", ".arrow"}
_PERHAPS_DATA = {".txt", ".json", ".jsonl", ".ndjson", ".xlsx", "", *_UNREADABLE}
_SUBFOLDERS = " To read each sub-folder as an instrument, pass --symbols all."


class Files:
    def __init__(self, notes: Notes, subfolders: bool = False) -> None:
        self._notes = notes
        self._subfolders = subfolders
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
            names = list(self._entries(path))
        for name in self._data_files(str(path), names):
            yield from self.under(path / name)

    def _entries(self, folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[str]:
        """A folder that is not entered ends in a slash. `above` keeps links from making a loop."""
        above |= {folder.resolve()}
        for entry in list(os.scandir(folder)):
            path = folder / entry.name
            if not entry.is_dir():
                yield entry.name
            elif self._subfolders and entry.name[0] != "." and path.resolve() not in above:
                names = [f"{entry.name}/{name}" for name in self._entries(path, above)]
                yield from names or [f"{entry.name}/"]
            else:
                yield f"{entry.name}/"

    def _within(self, stored: Stored) -> Iterator[Stored]:
        name, suffix = stored.name, suffix_of(stored.name)
        if stored.size == 0:
            yield stored
            return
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
        hint = _SUBFOLDERS if len(suffixes) < len(visible) and not self._subfolders else ""
        if not chosen:
            holds = f"holds no data files, only {others}" if others else "is empty"
            raise InputError(
                f"{folder} {holds}. Name the files, or a folder of {FORMATS} files.{hint}"
            )
        if others:
            self._notes.warn(f"Not read from {folder}: {others}.{hint}")
        return chosen
