"""Paths as users give them, files that appear whole or not at all, and folders with one writer."""

import fcntl
import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foxhunt_rt.errors import InputError, WriteError

_DRAFTS = f".*.{'[0-9a-f]' * 32}.draft"
_MANIFEST = "manifest.json"  # in a draft folder: each file's checksum, from before any is moved


def user_path(path: str | os.PathLike[str], what: str) -> Path:
    """`path` with any leading ~ expanded. `what` names the argument in an error."""
    try:
        return Path(path).expanduser()
    except TypeError:
        raise InputError(f"{what} must be a path, not {type(path).__name__}.") from None
    except RuntimeError:
        raise InputError(
            f"{what} {path} starts in a home folder that is not known. Give the full path."
        ) from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds.

    That is proof against a kill and, at the price of two waits for the disk, against a power cut.
    """
    draft = _draft_of(path)
    with _writing(path):
        try:
            yield draft
            _flush(draft)
            draft.replace(path)
            _flush(path.parent)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def written_together(last: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files move up beside `last` only if the block succeeds.

    The one of that name completes them. Until it moves, the others are `strays`.
    """
    draft, folder = _draft_of(last), last.parent
    with _writing(folder):
        draft.mkdir()
    try:
        yield draft
        names = sorted((path.name for path in draft.iterdir()), key=lambda name: name == last.name)
        with written_whole(draft / _MANIFEST) as manifest:
            manifest.write_text(json.dumps({name: checksum(draft / name) for name in names}))
        for name in names:
            with _writing(folder / name):
                (draft / name).replace(folder / name)
                _flush(folder)
    except WriteError as problem:
        problem.filename = problem.filename.replace(f"{draft.name}/", "")
        raise
    finally:
        _discard(draft)


def write_from(path: Path, offset: int, data: bytes) -> None:
    """In place of all that the file has from `offset` on, and wait for the disk.

    Whatever stops it, the bytes before `offset` stay as they were.
    """
    with _writing(path), path.open("r+b" if offset else "wb") as file:
        if file.seek(0, os.SEEK_END) < offset:
            raise OSError("it has been cut short")
        file.truncate(file.seek(offset))
        file.write(data)
        file.flush()
        os.fdatasync(file.fileno())
        if not offset:
            _flush(path.parent)


def strays(folder: Path) -> set[Path]:
    """The files that a killed `written_together` had moved into `folder`, if still as it wrote."""
    return {path for draft in folder.glob(_DRAFTS) for path in _strays_of(draft)}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_folder(folder: Path) -> None:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def clear_drafts(folder: Path) -> None:
    """Remove what killed writers left in `folder`, which the caller has `locked`."""
    for draft in folder.glob(_DRAFTS):
        _discard(draft)


@contextmanager
def locked(folder: Path, message: str) -> Iterator[None]:
    """Make `folder` and keep other holders out meanwhile, who get an `InputError` with `message`.

    The lock ends with its process, however that ends. Folders made here go again if left empty.
    """
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    make_folder(folder)
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(message) from None
        except OSError as problem:  # some network filesystems have no locks
            logging.getLogger("foxhunt_rt").warning(
                "%s cannot be locked (%s), so make sure that nothing else writes in it.",
                *(folder, problem.strerror),
            )
        if not os.fstat(descriptor).st_nlink:  # the last holder removed it as it left
            raise InputError(message)
        try:
            yield
        finally:
            with suppress(OSError):
                for path in made:
                    path.rmdir()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")


def _strays_of(draft: Path) -> list[Path]:
    if not (draft / _MANIFEST).exists():
        return []
    checksums = json.loads((draft / _MANIFEST).read_bytes())
    moved = [draft.parent / name for name in checksums if not (draft / name).exists()]
    if len(moved) == len(checksums):
        return []
    return [path for path in moved if path.is_file() and checksum(path) == checksums[path.name]]


def _discard(draft: Path) -> None:
    for path in _strays_of(draft):
        path.unlink()
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """The system's own error names a draft that no longer exists, or no file at all."""
    try:
        yield
    except OSError as problem:
        reason = os.strerror(problem.errno) if problem.errno else str(problem)
        raise WriteError(problem.errno, reason, str(path)) from None


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
