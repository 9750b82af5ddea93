"""Allocation through the fold-reset registry: no buffer is made without saying how it resets."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from foxhunt_rt.ops.buffers import Buffer
from foxhunt_rt.runtime import FoldResetRegistry

Shape = tuple[int, ...]


class Allocator(Protocol):
    """The part of `Ops` that makes and resets buffers."""

    def empty(self, shape: Shape, dtype: DTypeLike) -> Buffer: ...

    def constant(self, array: np.ndarray) -> Buffer: ...

    def fill(self, buffer: Buffer, value: float) -> None: ...

    def reset(self, registry: FoldResetRegistry) -> None: ...


class Memory:
    """The buffers of one owner, on one device."""

    def __init__(self, ops: Allocator) -> None:
        self._ops = ops
        self.registry = FoldResetRegistry()

    def filled(self, name: str, shape: Shape, dtype: DTypeLike, value: float = 0) -> Buffer:
        """A buffer that holds `value` now and after every reset."""
        buffer = self._ops.empty(shape, dtype)
        self._ops.fill(buffer, value)
        return self.registry.fill(name, buffer, value)

    def initialised(
        self, name: str, shape: Shape, dtype: DTypeLike, make: Callable[[], np.ndarray]
    ) -> Buffer:
        """A buffer that every reset loads with what `make` then returns."""
        return self.registry.reinitialise(
            name, self._ops.empty(shape, dtype), lambda: make().astype(dtype, copy=False)
        )

    def constant(self, name: str, array: np.ndarray) -> Buffer:
        """A read-only copy of `array` that resets leave alone."""
        return self.registry.keep(name, self._ops.constant(array))

    def reset(self) -> None:
        self._ops.reset(self.registry)
