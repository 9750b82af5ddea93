"""A small typed runtime over the CUDA driver. Importing it does not initialise CUDA."""

from importlib import import_module
from typing import TYPE_CHECKING

from foxhunt_rt.runtime.dtypes import bfloat16
from foxhunt_rt.runtime.errors import CudaError, DeviceUnavailable

__all__ = [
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
    "driver_version",
]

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
else:
    # The extensions load on first use, because the build imports this package before they exist.
    _EXTENSIONS = {
        "Device": "_device",
        "DeviceSlice": "_slice",
        "Event": "_event",
        "FoldResetRegistry": "_registry",
        "Graph": "_graph",
        "Kernel": "_kernel",
        "LaunchConfig": "_launch_config",
        "Stream": "_stream",
        "driver_version": "_driver",
    }

    def __getattr__(name: str) -> object:
        if name not in _EXTENSIONS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_EXTENSIONS[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
