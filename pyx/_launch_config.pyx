"""The shape of a launch."""

cimport cython

from math import prod
from operator import index

# The same on every card since sm_30.
cdef tuple MAX_GRID = (2147483647, 65535, 65535)
cdef tuple MAX_BLOCK = (1024, 1024, 64)
cdef int MAX_THREADS = 1024


@cython.final
cdef class LaunchConfig:
    """Blocks in the grid and threads in a block, each an int or up to three, and dynamic shared
    memory a block. More than 48 KiB needs no separate opt-in.

    With `early_start`, a kernel that `can_start_early` may begin before the previous one on its
    stream has ended, and must itself wait for that one's results with `griddepcontrol.wait`.
    """

    def __cinit__(self, grid, block, shared_bytes=0, *, bint early_start=False):
        self.blocks = as_extent("grid", grid, MAX_GRID)
        self.threads = as_extent("block", block, MAX_BLOCK)
        if prod(self.block) > MAX_THREADS:
            raise ValueError(f"block {block} has more than {MAX_THREADS} threads")
        if not 0 <= index(shared_bytes) <= 0x7FFFFFFF:
            raise ValueError(f"shared_bytes cannot be {shared_bytes}")
        self.shared_bytes = shared_bytes
        self.early_start = early_start

    @property
    def grid(self):
        return self.blocks.x, self.blocks.y, self.blocks.z

    @property
    def block(self):
        return self.threads.x, self.threads.y, self.threads.z

    def __repr__(self):
        return (
            f"LaunchConfig({self.grid}, {self.block}, shared_bytes={self.shared_bytes}, "
            f"early_start={self.early_start})"
        )


cdef Extent as_extent(str name, given, tuple limits) except *:
    lengths = [index(length) for length in given] if isinstance(given, tuple) else [index(given)]
    if not 1 <= len(lengths) <= 3:
        raise ValueError(f"{name} must have one to three lengths, not {given}")
    for length, limit in zip(lengths, limits):
        if not 1 <= length <= limit:
            raise ValueError(f"{name} {given} has a length outside 1 to {limit}")
    lengths += [1, 1]
    return Extent(lengths[0], lengths[1], lengths[2])
