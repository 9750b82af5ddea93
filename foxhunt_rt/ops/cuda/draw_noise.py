"""Launches cuda/draw_noise.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def draw_noise(queue: Queue, noise: DeviceSlice, job: DeviceSlice, purpose: int) -> None:
    queue.launch(
        "draw_noise", blocks(len(noise), THREADS), THREADS, noise, job, len(noise), purpose
    )
