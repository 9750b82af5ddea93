"""Launches cuda/weight_gradients.cu, or its twin for Hopper."""

from foxhunt_rt.ops.cuda.geometry import (
    LANES,
    PRODUCT_STAGE_ROWS,
    PRODUCT_STAGES,
    PRODUCT_WIDTH,
    RING_BYTES,
    THREADS,
    TILE_ROWS,
)
from foxhunt_rt.ops.cuda.handles import Tape
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.runtime import DeviceSlice

_SHARED_BYTES = PRODUCT_STAGES * PRODUCT_STAGE_ROWS * 2 * PRODUCT_WIDTH * 2  # dY and X, in bf16


def weight_gradients(queue: Queue, tape: Tape, products: DeviceSlice) -> None:
    grid = len(products), len(tape.partials)
    rows = len(tape.activations) * TILE_ROWS
    arguments = tape.partials, tape.activations, products, rows, tape.partials[0].size
    if "weight_gradients_hopper" in queue.kernels:
        queue.launch(
            "weight_gradients_hopper", grid, THREADS + LANES, *arguments, shared=RING_BYTES
        )
    else:
        queue.launch("weight_gradients", grid, THREADS, *arguments, shared=_SHARED_BYTES)
