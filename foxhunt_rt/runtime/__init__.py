"""A small typed runtime over the CUDA driver. Importing it does not initialise CUDA."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from foxhunt_rt.runtime.dtypes import bfloat16
from foxhunt_rt.runtime.errors import BuildError, CudaError, DeviceUnavailable

__all__ = [
    "BuildError",
    "CudaError",
    "Device",
    "DeviceSlice",
    "DeviceUnavailable",
    "Event",
    "FoldResetRegistry",
    "Graph",
    "Kernel",
    "LaunchConfig",
    "Stream",
    "bfloat16",
    "build_kernels",
    "driver_version",
]

CPU_ONLY = find_spec(f"{__name__}._cpu_only") is not None  # only such a build installs it

if TYPE_CHECKING:
    from foxhunt_rt.runtime._device import Device
    from foxhunt_rt.runtime._driver import driver_version
    from foxhunt_rt.runtime._event import Event
    from foxhunt_rt.runtime._graph import Graph
    from foxhunt_rt.runtime._kernel import Kernel
    from foxhunt_rt.runtime._launch_config import LaunchConfig
    from foxhunt_rt.runtime._registry import FoldResetRegistry
    from foxhunt_rt.runtime._slice import DeviceSlice
    from foxhunt_rt.runtime._stream import Stream
    from foxhunt_rt.runtime.user_build import build_kernels
else:
    # These load on first use, because the build imports this package before the extensions exist.
    _HOMES = {
        "Device": "_device",
        "DeviceSlice": "_slice",
        "Event": "_event",
        "Graph": "_graph",
        "Kernel": "_kernel",
        "LaunchConfig": "_launch_config",
        "Stream": "_stream",
        "driver_version": "_driver",
    }
    if CPU_ONLY:
        _HOMES = dict.fromkeys(_HOMES, "_cpu_only")
    _HOMES |= {"FoldResetRegistry": "_registry", "build_kernels": "user_build"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
