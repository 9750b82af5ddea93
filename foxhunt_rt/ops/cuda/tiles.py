"""How many rows a block of the fused kernels takes, and the shared memory that this needs."""

from foxhunt_rt.layout import HIDDEN_DIM
from foxhunt_rt.ops.cuda.geometry import VECTOR_FLOATS, WARPS
from foxhunt_rt.ops.cuda.queue import Queue, blocks

FORWARD_TILES = (16, 32, 64)
# The backward passes, and the kernels that take many steps, hold too much in registers for 64.
LEARNING_TILES = STEPPING_TILES = (16, 32)


def block_rows(queue: Queue, rows: int, choices: tuple[int, ...]) -> int:
    """The smallest tile that needs no more blocks than the card has multiprocessors.

    Every block reads all the weights from L2, so more blocks help only while processors are idle.
    """
    fitting = (size for size in choices if blocks(rows, size) <= queue.processors)
    return next(fitting, choices[-1])


def shared_bytes(rows: int, activations: int) -> int:
    """The size of `Workspace` in cuda/layers.cuh, which checks it."""
    return rows * (activations * HIDDEN_DIM * 2 + WARPS * 8) + VECTOR_FLOATS * 4
