"""What a CPU-only build installs in place of the extensions that call the driver."""

from typing import NoReturn

from foxhunt_rt.runtime.errors import DeviceUnavailable


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise DeviceUnavailable(
        "this is a CPU-only build of foxhunt-rt: for a GPU, install it again with "
        "FOXHUNT_CPU_ONLY unset, and pip's --force-reinstall --no-deps --no-cache-dir"
    )


class _Absent:
    __init__ = _refuse


class Device(_Absent):
    @staticmethod
    def count() -> int:
        return 0


DeviceSlice = Event = Graph = Kernel = LaunchConfig = Stream = _Absent
driver_version = _refuse
