"""Launches cuda/adam.cu."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.layout import NUM_GROUPS
from foxhunt_rt.ops.buffers import Parameters
from foxhunt_rt.ops.cuda.geometry import ADAM_CHUNK, THREADS
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ADAM_ENTRY
from foxhunt_rt.runtime import DeviceSlice


@dataclass(frozen=True)
class Optimiser:
    chunks: DeviceSlice  # the table, with long tensors cut so that an entry is a block's work
    squares: DeviceSlice  # [NUM_GROUPS, chunks]: each chunk's share of its group's squared norm


def optimiser(queue: Queue, memory: Memory, entries: Callable[[], np.ndarray]) -> Optimiser:
    def chunks() -> np.ndarray:
        rows = [
            (offset + start, min(ADAM_CHUNK, length - start), group, scale)
            for offset, length, group, scale in entries().tolist()
            for start in range(0, length, ADAM_CHUNK)
        ]
        return np.array(rows, ADAM_ENTRY)

    count = len(chunks())
    return Optimiser(
        chunks=memory.initialised("adam.chunks", (count,), ADAM_ENTRY, chunks),
        squares=memory.filled("adam.squares", (NUM_GROUPS, count), np.float32),
    )


def adam(queue: Queue, optimiser: Optimiser, parameters: Parameters, job: DeviceSlice) -> None:
    chunks, squares, gradient = optimiser.chunks, optimiser.squares, parameters.gradient
    queue.launch("adam_prepare", len(chunks), THREADS, squares, job, gradient, chunks)
    queue.launch(
        "adam",
        len(chunks),
        THREADS,
        *(parameters.weights, parameters.target, parameters.first_moment, parameters.second_moment),
        *(gradient, chunks, squares, job),
    )
