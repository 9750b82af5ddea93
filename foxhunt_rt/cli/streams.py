"""The standard streams, which may be closed, lose their reader, or lack a name's letters."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, TextIO

from foxhunt_rt.formatting import printable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_NOBODY_READS = (errno.EPIPE, errno.EBADF, errno.EIO)  # a pipe, a closed stream and a terminal


class _Outlet(io.FileIO):
    """Drops all from the first write that fails, so that no line of text costs a run its work."""

    problem: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        rest = memoryview(data)
        while rest and self.problem is None:
            try:
                rest = rest[os.write(self.fileno(), rest) :]
            except OSError as problem:
                self.problem = problem.with_traceback(None)
        return memoryview(data).nbytes


class _Warning(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(f"Warning: {record.getMessage()}")


@contextmanager
def guarded() -> Iterator[None]:
    """Meanwhile no write fails, and logged warnings are shown. A caller's own streams are kept."""
    _occupy_closed_descriptors()
    with ExitStack() as stack:
        if sys.stdout is sys.__stdout__:
            stack.enter_context(redirect_stdout(_outlet(1, sys.stdout, "replace")))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(_outlet(2, sys.stderr, "backslashreplace")))
        log, handler = logging.getLogger("foxhunt_rt"), logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Warning())
        handler.setLevel(logging.WARNING)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        yield


def check_output(*, needs_reader: bool) -> None:
    """Raise `OSError` if standard output has dropped text: for want of a reader, only if needed."""
    sys.stdout.flush()
    outlet = getattr(sys.stdout, "buffer", None)
    problem = outlet.problem if isinstance(outlet, _Outlet) else None
    if problem and (needs_reader or problem.errno not in _NOBODY_READS):
        reason = "it is closed" if problem.errno in _NOBODY_READS else problem.strerror
        raise OSError(f"Cannot write to standard output: {reason}. What was saved is whole.")


def _occupy_closed_descriptors() -> None:
    """Or the next file to be opened would take the number, and whatever a library prints there."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:  # so writes to it still fail
        pass
    os.close(descriptor)


def _outlet(descriptor: int, stream: TextIO | None, errors: str) -> TextIO:
    """With no `BufferedWriter`, which would send a line again if Ctrl-C came as it was sent."""
    outlet, encoding = _Outlet(descriptor, "w", closefd=False), stream.encoding if stream else None
    return io.TextIOWrapper(outlet, encoding, errors, line_buffering=True)
