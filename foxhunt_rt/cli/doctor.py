"""`foxhunt-rt doctor`."""

import platform
from importlib.metadata import version
from importlib.resources import files

import numpy as np

from foxhunt_rt.cli.console import say
from foxhunt_rt.ops.cpu import CpuOps
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.records import JOB, single
from foxhunt_rt.runtime import CPU_ONLY, CudaError, Device, DeviceUnavailable, driver_version
from foxhunt_rt.runtime.manifest import Manifest

_PACKAGES = ("numpy", "pandas", "pyarrow", "cuda-bindings")
_NEEDS = (
    "A GPU must be NVIDIA's, of sm_80 or newer: an A10, A100, L4, L40S, H100, H200, B200 or "
    "RTX 30, 40 or 50, but not a T4, V100, P100 or RTX 20. It needs driver 580 or newer, or else "
    "550 or newer and a build from source with CUDA 12's nvcc."
)


def run() -> bool:
    """Whether nothing is broken. To have no usable GPU is not a fault: the CPU does it all."""
    say(f"foxhunt-rt {version('foxhunt-rt')}, Python {platform.python_version()}")
    say(f"Platform: {platform.platform()}")
    say("Packages: " + ", ".join(f"{name} {version(name)}" for name in _PACKAGES))
    healthy = _check_launch(CpuOps())
    say(_NEEDS)
    return (CPU_ONLY or _check_kernels()) and _check_gpus() and healthy


def _check_kernels() -> bool:
    try:
        manifest = Manifest.read(files("foxhunt_rt") / "cubins")
    except (OSError, ValueError) as problem:
        say(f"Kernels: missing or damaged ({problem}).", "red")
        say("Install foxhunt-rt again or, in a checkout, run python build_cubins.py.", "red")
        return False
    count = sum(map(len, manifest.modules.values()))
    targets = f"{', '.join(manifest.archs)}, with {manifest.ptx_arch} PTX"
    say(f"Kernels: {count}, built for {targets}, by CUDA {manifest.cuda[0]}.{manifest.cuda[1]}")
    return True


def _check_gpus() -> bool:
    try:
        say("Driver: CUDA {}.{}".format(*driver_version()))
    except DeviceUnavailable:
        say("Driver: not looked for" if CPU_ONLY else "Driver: none")
    # With no card to count, opening the first one gives the reason.
    results = [_check_gpu(ordinal) for ordinal in range(max(Device.count(), 1))]
    return all(results)


def _check_gpu(ordinal: int) -> bool:
    try:
        device = Device(ordinal)
        (major, minor), (free, total) = device.compute_capability, device.memory_info()
        memory = f"{free / 2**30:.1f} of {total / 2**30:.1f} GiB free"
        say(f"cuda:{ordinal}: {device.name}, sm_{major}{minor}, {memory}")
        return _check_launch(CudaOps(device))
    except DeviceUnavailable as problem:
        say(f"cuda:{ordinal}: not available: {problem}", "yellow")
        say("Every command also runs on the CPU, more slowly.")
        return True
    except CudaError as problem:
        say(
            f"cuda:{ordinal}: {problem}. Check the card with nvidia-smi, or use --device cpu.",
            "red",
        )
        return False


def _check_launch(ops: Ops) -> bool:
    """Run one real operation, on numbers for which it is exact."""
    weights = np.arange(1024, dtype=ops.real)
    average = ops.empty(weights.shape, ops.real)
    ops.fill(average, 0)
    constant = ops.constant(weights)
    ops.blend(average, constant, ops.constant(single(JOB, average_rate=0.5)))
    if not np.array_equal(ops.download(average), weights / 2):
        say(f"{ops.name}: a test operation gave a wrong result. Use another --device.", "red")
        return False
    say(f"{ops.name}: works; a test operation gave the right result", "green")
    return True
