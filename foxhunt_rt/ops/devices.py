"""From a device's name to its operations."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread

from foxhunt_rt.errors import InputError
from foxhunt_rt.ops.cpu import CpuOps
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.runtime import CudaError, Device, DeviceUnavailable

_GPU = re.compile(r"auto|cuda(?::(\d{1,4}))?")

# By default the driver maps all streams onto eight hardware queues, where workers then wait for one
# another. It reads this once, as it starts. Thirty-two cost a further 0.2 s and 250 MB.
_QUEUES, _FEW, _MOST = "CUDA_DEVICE_MAX_CONNECTIONS", "8", "32"


@dataclass(frozen=True)
class ChosenDevice:
    ops: Ops
    reason: str  # which device was taken and why, for the user
    hardware: str = "cpu"  # bits differ between kinds of card, and not between two of one kind


def open_device(name: str = "auto") -> ChosenDevice:
    """`auto` takes the first GPU if it works. `cuda` and `cuda:N` never fall back."""
    if name == "cpu":
        return ChosenDevice(CpuOps(), "cpu, as asked")
    match = _GPU.fullmatch(str(name))
    if not match:
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda or cuda:N.")
    os.environ.setdefault(_QUEUES, _MOST)
    try:
        ops = CudaOps(Device(int(match[1] or 0)))
    except (DeviceUnavailable, CudaError) as problem:
        if name == "auto":
            return ChosenDevice(CpuOps(), f"cpu, because no GPU works here: {problem}")
        raise InputError(f"Cannot use {name}: {problem}. To do without, use device cpu.") from None
    why = "the first GPU" if name == "auto" else "as asked"
    return ChosenDevice(ops, f"{ops.name} ({ops.device.name}), {why}", ops.device.name)


def wake_device(name: str, *, for_a_crowd: bool = True) -> None:
    """Start the driver, which is slow, in the background. `open_device` reports any failure.

    Unless it may be `for_a_crowd` of jobs, it opens only the hardware queues that a few need.
    """

    def wake(ordinal: int) -> None:
        with suppress(DeviceUnavailable, CudaError):
            Device(ordinal)

    if match := _GPU.fullmatch(name):
        os.environ.setdefault(_QUEUES, _MOST if for_a_crowd else _FEW)
        Thread(target=wake, args=[int(match[1] or 0)], name="foxhunt_rt-wake").start()
