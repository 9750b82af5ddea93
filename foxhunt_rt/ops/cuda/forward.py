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
    kernel, shared = f"forward_{size}", shared_bytes(size, activations=2)
    if network.hopper:
        kernel, size, shared = "forward_hopper", HOPPER_ROWS, RING_BYTES + 4 * HOPPER_FLOATS
    gathers = ("experience_state_gather", "backtest_state_gather")
    queue.launch(
        kernel, blocks(rows, size), THREADS, *arguments, shared=shared, early_after=gathers
    )
