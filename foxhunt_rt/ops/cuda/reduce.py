"""Launches cuda/weight_gradients.cu or its twin for Hopper, which end in cuda/reduce.cuh."""

from foxhunt_rt.ops.cuda import geometry as g
from foxhunt_rt.ops.cuda.handles import Optimiser, Tape
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.runtime import DeviceSlice

_STAGES_BYTES = g.PRODUCT_STAGES * g.PRODUCT_STAGE_ROWS * 2 * g.PRODUCT_WIDTH * 2  # dY and X
_RING_BYTES = g.PRODUCT_RING_STAGES * g.RING_SLOT_BYTES
_SHARED_BYTES = max(_STAGES_BYTES, 4 * g.PRODUCT_FLOATS)


def reduce(
    queue: Queue,
    tape: Tape,
    noise: DeviceSlice,
    gradient: DeviceSlice,
    optimiser: Optimiser,
) -> None:
    products, splits, _ = tape.partials.shape
    assert products + len(tape.strips) <= g.NORM_PARTS
    kernel, threads, shared = "weight_gradients_hopper", g.THREADS + g.LANES, _RING_BYTES
    its_own = [queue.sharers == 1]
    if kernel not in queue.kernels:
        kernel, threads, shared, its_own = "weight_gradients", g.THREADS, _SHARED_BYTES, []
    queue.launch(
        kernel,
        splits * products + len(tape.strips),
        threads,
        *(tape.activations, gradient, noise, tape.partials, tape.arrivals),
        *(tape.elementwise_partials, tape.products, tape.pieces, tape.strips),
        *(optimiser.table, optimiser.squares, products, splits, len(tape.activations)),
        *its_own,
        shared=shared,
        early=True,
    )
