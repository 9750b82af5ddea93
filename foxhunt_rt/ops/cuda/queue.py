"""An ordered queue of launches on one GPU, and the memory operations that go with it."""

from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from foxhunt_rt.ops.interface import Work
from foxhunt_rt.ops.memory import Shape
from foxhunt_rt.runtime import (
    Device,
    DeviceSlice,
    Event,
    FoldResetRegistry,
    Kernel,
    LaunchConfig,
    Stream,
)

# A graph's branches each take one of the card's 32 hardware queues. With too many, one worker's
# branch would wait behind another's long backtest.
_MOST_THAT_FORK = 16


@cache
def _kernels(ordinal: int) -> Mapping[str, Kernel]:
    return Device(ordinal).load(files("foxhunt_rt") / "cubins")


def blocks(items: int, per_block: int) -> int:
    return -(-items // per_block)


class Queue:
    real: np.dtype[Any] = np.dtype(np.float32)
    useful_queues = 30

    def __init__(self, device: Device) -> None:
        self.device = device
        self.name = f"cuda:{device.ordinal}"
        self.processors = device.multiprocessors
        self.sharers = 1
        self.kernels = _kernels(device.ordinal)
        self.stream = device.stream()  # where work goes now; `overlap` swaps it for a while
        self._idle = device.event(sleeping=True)

    @cached_property
    def _spare_streams(self) -> list[tuple[Stream, Event]]:
        return [(self.device.stream(), self.device.event()) for _ in range(2)]

    def share(self, sharers: int) -> Self:
        """Each plans for its share of the multiprocessors, and so takes larger tiles."""
        queue = type(self)(self.device)
        queue.processors = max(self.processors // sharers, 1)
        queue.sharers = sharers
        return queue

    def free_bytes(self) -> int:
        free, _ = self.device.memory_info()
        return free

    def launch(
        self,
        kernel: str,
        grid: int | tuple[int, int],
        block: int | tuple[int, int],
        *arguments: Any,
        shared: int = 0,
        early: bool = False,
    ) -> None:
        """`early` says that the kernel keeps the rule of `cuda/early_start.cuh`."""
        function = self.kernels[kernel]
        # On a shared card, a block that only waits would keep others' work off its processor.
        early = early and function.can_start_early and self.sharers == 1
        config = LaunchConfig(grid, block, shared, early_start=early)
        function.launch(config, self.stream, *arguments)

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

    def copy(self, to: DeviceSlice, source: DeviceSlice) -> None:
        to.copy_from_device(source, self.stream)

    def reset(self, registry: FoldResetRegistry) -> None:
        registry.reset(self.stream)

    def synchronize(self) -> None:
        if self.sharers > 1:  # threads that spun would take the cores from those with work to do
            self.stream.record(self._idle)
            self._idle.synchronize()
        else:
            self.stream.synchronize()

    def capture(self, work: Work) -> Work:
        graph = self.stream.capture(work)
        return lambda: graph.launch(self.stream)

    def overlap(self, *branches: Work) -> None:
        """The first branch stays on this stream. Up to two more fork from it and join it again."""
        if self.sharers > _MOST_THAT_FORK:
            for branch in branches:
                branch()
            return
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
