"""A fault of the GPU after which nothing more can run in the process."""

from collections.abc import Iterator
from contextlib import contextmanager

from foxhunt_rt.errors import DeviceFault
from foxhunt_rt.runtime import CudaError

# The runtime says this of each sticky error. It outlasts being quoted, as by `open_device`.
_STICKY = "the process must restart"


def is_sticky(problem: object) -> bool:
    return _STICKY in str(problem)


@contextmanager
def stopping_at_a_fault() -> Iterator[None]:
    try:
        yield
    except CudaError as problem:
        if is_sticky(problem):
            raise DeviceFault(str(problem)) from problem
        raise
