"""A dry run of allocation: the code that would take a device's memory only has it counted."""

from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from foxhunt_rt.ops.interface import Ops, Work
from foxhunt_rt.ops.memory import Shape


def phantom(shape: Shape, dtype: DTypeLike) -> np.ndarray:
    """An array of zeros that takes no memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


class DryRun:
    """Stands in for a device while things are built on it, and adds up their buffers.

    Handles are still made by the device's own code, so its private buffers count too.
    """

    def __init__(self, ops: Ops) -> None:
        self._ops = ops
        self._bytes = 0

    @property
    def ops(self) -> Ops:
        return cast(Ops, self)

    def take(self) -> int:
        """The bytes asked for since the previous call."""
        taken, self._bytes = self._bytes, 0
        return taken

    def empty(self, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        buffer = phantom(shape, dtype)
        self._bytes += buffer.nbytes
        return buffer

    def constant(self, array: np.ndarray) -> np.ndarray:
        return self.empty(array.shape, array.dtype)

    def capture(self, work: Work) -> Work:
        return work

    def _skip(self, *arguments: object) -> None:
        """Phantoms hold nothing, so there is nothing to write or wait for."""

    fill = upload = reset = synchronize = _skip

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ops, name)
