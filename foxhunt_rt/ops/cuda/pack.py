"""Launches cuda/pack.cu."""

from foxhunt_rt.ops.cuda.geometry import THREADS, WARPS
from foxhunt_rt.ops.cuda.handles import Network
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def pack(queue: Queue, network: Network, weights: DeviceSlice, noise: DeviceSlice) -> None:
    patches, strips = network.patches, network.strips
    queue.launch(
        "pack",
        len(patches) + blocks(len(strips), WARPS),
        THREADS,
        *(network.matrices, network.vectors, weights, noise),
        *(patches, len(patches), strips, len(strips)),
        *(network.trainable, network.hopper),
    )
