"""An ordered queue of launches on one GPU, and the memory operations that go with it."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from foxhunt_rt.ops.interface import Work
from foxhunt_rt.ops.memory import Shape
from foxhunt_rt.runtime import Device, DeviceSlice, FoldResetRegistry, Kernel, LaunchConfig


@cache
def _kernels(ordinal: int) -> Mapping[str, Kernel]:
    return Device(ordinal).load(files("foxhunt_rt") / "cubins")


def blocks(items: int, per_block: int) -> int:
    return -(-items // per_block)


class Queue:
    real: np.dtype[Any] = np.dtype(np.float32)
    useful_queues = 16

    def __init__(self, device: Device) -> None:
        self.device = device
        self.name = f"cuda:{device.ordinal}"
        self.processors = device.multiprocessors
        self.kernels = _kernels(device.ordinal)
        self.stream = device.stream()  # where work goes now; `overlap` swaps it for a while
        self._spare_streams = [(device.stream(), device.event()) for _ in range(2)]

    def share(self, sharers: int) -> Self:
        """Each plans for its share of the multiprocessors, and so takes larger tiles."""
        queue = type(self)(self.device)
        queue.processors = max(self.processors // sharers, 1)
        return queue

    def free_bytes(self) -> int:
        free, _ = self.device.memory_info()
        return free

    def launch(
        self,
        kernel: str,
        grid: int | tuple[int, int],
        block: int,
        *arguments: Any,
        shared: int = 0,
    ) -> None:
        self.kernels[kernel].launch(LaunchConfig(grid, block, shared), self.stream, *arguments)

    def empty(self, shape: Shape, dtype: DTypeLike) -> DeviceSlice:
        return self.device.alloc(shape, dtype)

    def constant(self, array: np.ndarray) -> DeviceSlice:
        buffer = self.empty(array.shape, array.dtype)
        self.upload(buffer, array)
        return buffer.readonly()

    def fill(self, buffer: DeviceSlice, value: float) -> None:
        buffer.fill(value, self.stream)

    def upload(self, buffer: DeviceSlice, array: np.ndarray) -> None:
        buffer.copy_from_host(array, self.stream)

    def download(self, buffer: DeviceSlice) -> np.ndarray:
        self.synchronize()  # a copy that waits inside the driver holds up other queues
        return buffer.copy_to_host(self.stream)

    def reset(self, registry: FoldResetRegistry) -> None:
        registry.reset(self.stream)

    def synchronize(self) -> None:
        self.stream.synchronize()

    def capture(self, work: Work) -> Work:
        graph = self.stream.capture(work)
        return lambda: graph.launch(self.stream)

    def overlap(self, *branches: Work) -> None:
        """The first branch stays on this stream. Up to two more fork from it and join it again."""
        main, (first, *others) = self.stream, branches
        sides = self._spare_streams[: len(others)]
        for side, event in sides:
            main.record(event)
            side.wait(event)
        processors = self.processors
        try:
            self.processors = max(processors // len(branches), 1)
            first()
            for branch, (side, _) in zip(others, sides, strict=True):
                self.stream = side
                branch()
        finally:
            self.stream, self.processors = main, processors
            for side, event in sides:
                side.record(event)
                main.wait(event)
