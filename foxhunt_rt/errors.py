"""The errors that a user can cause and cure."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class InputError(ValueError):
    """Bad data, settings or paths. The message names the cause and the remedy."""


class WriteError(OSError):
    """A file could not be written, and whatever had its name is as it was."""

    def __str__(self) -> str:
        return (
            f"Cannot write {self.filename}: {self.strerror}. Nothing was damaged. Make room on the "
            "disk, or make the folder writable."
        )


class JobError(RuntimeError):
    """Jobs failed for a reason that may pass, and the work can be resumed."""


class DeviceFault(JobError):
    """The GPU is lost to this process. All jobs on it met the fault, so none can be blamed."""

    def __str__(self) -> str:
        return (
            f"The GPU faulted, which stopped all jobs: {self.args[0]}. What had finished is kept. "
            "Add --resume to go on (in Python, resume=True in a new process)."
        )


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """An `InputError` meanwhile is of that subject, and says so."""
    try:
        yield
    except InputError as problem:
        raise InputError(f"{subject}: {problem}") from None


def naming_arm(name: str) -> AbstractContextManager[None]:
    return naming(f"Arm {name!r}")
