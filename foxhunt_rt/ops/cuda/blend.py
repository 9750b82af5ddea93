"""Launches cuda/blend.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def blend(queue: Queue, average: DeviceSlice, weights: DeviceSlice, job: DeviceSlice) -> None:
    count = len(average)
    queue.launch("blend", blocks(count, THREADS), THREADS, average, weights, job, count)
