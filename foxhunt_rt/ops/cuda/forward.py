"""Launches cuda/forward.cu or, for many rows on Hopper, cuda/forward_hopper.cu."""

from foxhunt_rt.ops.cuda.geometry import HOPPER_FLOATS, HOPPER_ROWS, RING_BYTES, THREADS
from foxhunt_rt.ops.cuda.handles import Network, Tape
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.ops.cuda.tiles import FORWARD_TILES, block_rows, shared_bytes
from foxhunt_rt.runtime import DeviceSlice


def forward(
    queue: Queue,
    network: Network,
    states: DeviceSlice,
    q: DeviceSlice,
    next_bar_softmax: DeviceSlice | None = None,
    tape: Tape | None = None,
) -> None:
    rows, _, actions = q.shape
    size = block_rows(queue, rows, FORWARD_TILES)
    arguments = (
        *(q, next_bar_softmax),
        *((tape.activations, tape.inverse_stds) if tape else (None, None)),
        *(states, network.matrices, network.vectors, rows, actions),
    )
    if size == FORWARD_TILES[-1] and "forward_hopper" in queue.kernels:
        grid, shared = blocks(rows, HOPPER_ROWS), RING_BYTES + 4 * HOPPER_FLOATS
        queue.launch("forward_hopper", grid, THREADS, *arguments, shared=shared)
    else:
        shared = shared_bytes(size, activations=2)
        queue.launch(f"forward_{size}", blocks(rows, size), THREADS, *arguments, shared=shared)
