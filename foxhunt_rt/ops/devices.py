"""From a device's name to its operations."""

import re
from dataclasses import dataclass

from foxhunt_rt.errors import InputError
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.runtime import Device, DeviceUnavailable


@dataclass(frozen=True)
class Choice:
    ops: Ops
    reason: str  # which device was taken and why, for the user


def open_device(name: str = "auto") -> Choice:
    """`auto` takes the first GPU if it works. `cuda` and `cuda:N` never fall back."""
    if name == "cpu":
        return Choice(ReferenceOps(), "cpu, as asked")
    match = re.fullmatch(r"auto|cuda(?::(\d{1,4}))?", str(name))
    if not match:
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda or cuda:N.")
    try:
        ops = CudaOps(Device(int(match[1] or 0)))
    except DeviceUnavailable as problem:
        if name == "auto":
            return Choice(ReferenceOps(), f"cpu, because no GPU works here: {problem}")
        raise InputError(f"Cannot use {name}: {problem}. To do without, use device cpu.") from None
    why = "the first GPU" if name == "auto" else "as asked"
    return Choice(ops, f"{ops.name} ({ops.device.name}), {why}")
