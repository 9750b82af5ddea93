"""The errors that a user can cause and cure."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad data, settings or paths. The message names the cause and the remedy."""


class WriteError(OSError):
    """A file could not be written, and whatever had its name is as it was."""

    def __str__(self) -> str:
        return (
            f"Cannot write {self.filename}: {self.strerror}. Nothing was damaged. Make room on the "
            "disk, or make the folder writable."
        )


@contextmanager
def naming_arm(name: str) -> Iterator[None]:
    """An `InputError` meanwhile is of that arm of a study, and says so."""
    try:
        yield
    except InputError as problem:
        raise InputError(f"Arm {name!r}: {problem}") from None
