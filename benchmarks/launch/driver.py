"""The kernel and its operands through the bare driver, for the launchers that take pointers."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from cuda.bindings import driver as cu


def checked(result: tuple[Any, ...]) -> Any:
    """The first value of a cuda.bindings call, which returns its status before its values."""
    status, *values = result
    if status != cu.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the driver answered {status.name}")
    return values[0] if values else None


class Operands:
    """Copies of float32 arrays on the first card, whose primary context becomes current."""

    def __init__(self, *arrays: np.ndarray) -> None:
        checked(cu.cuInit(0))
        context = checked(cu.cuDevicePrimaryCtxRetain(checked(cu.cuDeviceGet(0))))
        checked(cu.cuCtxSetCurrent(context))
        self.stream = checked(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.pointers = [int(checked(cu.cuMemAlloc(array.nbytes))) for array in arrays]
        self._arrays = arrays
        for pointer, array in zip(self.pointers, arrays, strict=True):
            checked(cu.cuMemcpyHtoDAsync(pointer, array.ctypes.data, array.nbytes, self.stream))
        self.wait()

    def wait(self) -> None:
        checked(cu.cuStreamSynchronize(self.stream))

    def read_first(self) -> np.ndarray:
        copy = np.empty_like(self._arrays[0])
        checked(cu.cuMemcpyDtoHAsync(copy.ctypes.data, self.pointers[0], copy.nbytes, self.stream))
        self.wait()
        return copy

    def arguments(self, gain: float, count: int) -> list[Any]:
        """The kernel's five, as C values."""
        return [*map(ctypes.c_void_p, self.pointers), ctypes.c_float(gain), ctypes.c_int32(count)]


def load_kernel(cubin: Path, name: str) -> cu.CUfunction:
    module = checked(cu.cuModuleLoadData(cubin.read_bytes()))
    return checked(cu.cuModuleGetFunction(module, name.encode()))
