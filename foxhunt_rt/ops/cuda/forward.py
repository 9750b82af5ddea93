"""Launches cuda/forward.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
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
    queue.launch(
        f"forward_{size}",
        blocks(rows, size),
        THREADS,
        *(q, next_bar_softmax),
        *((tape.activations, tape.inverse_stds) if tape else (None, None)),
        *(states, network.matrices, network.vectors, rows, actions),
        shared=shared_bytes(size, activations=2),
    )
