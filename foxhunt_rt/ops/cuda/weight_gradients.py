"""Launches cuda/weight_gradients.cu."""

from foxhunt_rt.ops.cuda.geometry import (
    PRODUCT_STAGE_ROWS,
    PRODUCT_STAGES,
    PRODUCT_WIDTH,
    THREADS,
    TILE_ROWS,
)
from foxhunt_rt.ops.cuda.handles import Tape
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.runtime import DeviceSlice

_SHARED_BYTES = PRODUCT_STAGES * PRODUCT_STAGE_ROWS * 2 * PRODUCT_WIDTH * 2  # dY and X, in bf16


def weight_gradients(queue: Queue, tape: Tape, products: DeviceSlice) -> None:
    queue.launch(
        "weight_gradients",
        (len(products), len(tape.partials)),
        THREADS,
        *(tape.partials, tape.activations, products),
        *(len(tape.activations) * TILE_ROWS, tape.partials[0].size),
        shared=_SHARED_BYTES,
    )
