"""Launches cuda/reduce.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.handles import Tape
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.runtime import DeviceSlice


def reduce(queue: Queue, tape: Tape, noise: DeviceSlice, gradient: DeviceSlice) -> None:
    queue.launch(
        "reduce",
        len(tape.strips) + len(tape.patches),
        THREADS,
        *(gradient, noise, tape.strips, len(tape.strips), tape.patches),
        *(tape.partials, len(tape.partials), tape.partials[0].size),
        *(tape.elementwise_partials, len(tape.elementwise_partials)),
    )
