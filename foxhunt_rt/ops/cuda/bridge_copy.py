"""Launches cuda/bridge_copy.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def bridge_copy(
    queue: Queue, next_bar_softmax: DeviceSlice, prev_aux_dir_prob: DeviceSlice
) -> None:
    envs, classes = next_bar_softmax.shape
    queue.launch(
        "aux_softmax_to_per_env_kernel",
        blocks(envs, THREADS),
        THREADS,
        *(prev_aux_dir_prob, next_bar_softmax, envs, classes),
    )
