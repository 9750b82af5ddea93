"""Launches cuda/look_up.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def look_up(
    queue: Queue, p_up: DeviceSlice, accounts: DeviceSlice, next_bar_softmax: DeviceSlice
) -> None:
    envs = len(accounts)
    queue.launch("look_up", blocks(envs, THREADS), THREADS, next_bar_softmax, accounts, p_up, envs)
