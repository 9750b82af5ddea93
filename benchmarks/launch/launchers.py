"""Five ways to launch one cubin. Only ours checks the arguments against the kernel's signature.

Each makes its configuration and its arguments once, and hands the arguments over at every launch:
cuda.bindings and C as the address of a packed list, which is their fastest way.
"""

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cu

from foxhunt_rt.runtime import Device, LaunchConfig, compiler
from foxhunt_rt.runtime.toolkit import Toolkit
from launch.driver import Operands, load_kernel
from timing import Measure

HERE = Path(__file__).resolve().parent
KERNEL = "axpy"
BURST = 256  # launches between waits: too few to fill the driver's queue
BURSTS = 401

COUNT = 128
GAIN = 2.0
OUT, X, Y = ARRAYS = np.arange(3 * COUNT, dtype=np.float32).reshape(3, COUNT)


@contextmanager
def _cubin() -> Iterator[Path]:
    """The kernel, built for the first card, in a folder that `Device.load` can read."""
    major, minor = Device().compute_capability
    with tempfile.TemporaryDirectory() as folder:
        compiler.build(
            {HERE / f"{KERNEL}.cu": ()},
            Path(folder),
            scratch=Path(folder, "scratch"),
            include_dirs=[HERE.parents[1] / "cuda"],
            archs=[f"sm_{major}{minor}"],
        )
        yield next(Path(folder).glob("*.cubin"))


def _burst_of(launch: Callable[[], object]) -> Callable[[], None]:
    def burst() -> None:
        for _ in range(BURST):
            launch()

    return burst


def _timed(
    burst: Callable[[], object], wait: Callable[[], object], read: Callable[[], np.ndarray]
) -> Measure:
    def measure() -> float:
        times = []
        for _ in range(BURSTS):
            start = time.perf_counter()
            burst()
            times.append(time.perf_counter() - start)
            wait()
        assert np.array_equal(read(), GAIN * X + Y), "the kernel's result is wrong"
        return 1e6 * statistics.median(times) / BURST

    return measure


def foxhunt_rt() -> Measure:
    device = Device()
    with _cubin() as cubin:
        kernel = device.load(cubin.parent)[KERNEL]
    stream, buffer = device.stream(), device.alloc(ARRAYS.shape, ARRAYS.dtype)
    buffer.copy_from_host(ARRAYS, stream)
    out, x, y = buffer[0], buffer[1], buffer[2]
    launch = partial(kernel.launch, LaunchConfig(1, COUNT), stream, out, x, y, GAIN, COUNT)
    return _timed(_burst_of(launch), stream.synchronize, lambda: out.copy_to_host(stream))


def cuda_core() -> Measure:
    from cuda import core

    operands, device = Operands(OUT, X, Y), core.Device()
    device.set_current()
    with _cubin() as cubin:
        kernel = core.ObjectCode.from_cubin(cubin.read_bytes()).get_kernel(KERNEL)
    stream, config = device.create_stream(), core.LaunchConfig(grid=1, block=COUNT)
    arguments = *operands.pointers, np.float32(GAIN), np.int32(COUNT)
    launch = partial(core.launch, stream, config, kernel, *arguments)
    return _timed(_burst_of(launch), stream.sync, operands.read_first)


def cuda_bindings() -> Measure:
    operands = Operands(OUT, X, Y)
    with _cubin() as cubin:
        kernel = load_kernel(cubin, KERNEL)
    values = operands.arguments(GAIN, COUNT)
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    packed = ctypes.addressof(pointers)
    launch = partial(cu.cuLaunchKernel, kernel, 1, 1, 1, COUNT, 1, 1, 0, operands.stream, packed, 0)
    launch.keeps = values, pointers  # which the address alone would not
    return _timed(_burst_of(launch), operands.wait, operands.read_first)


def cupy() -> Measure:
    import cupy as cp

    stream = cp.cuda.Stream(non_blocking=True)
    stream.use()
    out, x, y = map(cp.asarray, ARRAYS)
    with _cubin() as cubin:
        kernel = cp.RawModule(path=str(cubin)).get_function(KERNEL)
        launch = partial(kernel, (1,), (COUNT,), (out, x, y, np.float32(GAIN), np.int32(COUNT)))
        launch()  # CuPy loads lazily, and the file is about to go
    return _timed(_burst_of(launch), stream.synchronize, out.get)


def c() -> Measure:
    operands = Operands(OUT, X, Y)
    with _cubin() as cubin:
        kernel, library = load_kernel(cubin, KERNEL), cubin.with_name("loop.so")
        flags = ["-O2", "-shared", "-fPIC", f"-I{Toolkit.find().include_dir()}"]
        subprocess.run(["gcc", *flags, HERE / "loop.c", "-o", library], check=True)
        launch_many = ctypes.CDLL(str(library)).launch_many
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
    function, stream = ctypes.c_void_p(int(kernel)), ctypes.c_void_p(int(operands.stream))
    values = operands.arguments(GAIN, COUNT)

    def burst() -> None:
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        status = launch_many(launch, function, COUNT, stream, pointers, BURST)
        assert status == 0, f"the driver answered {status}"

    return _timed(burst, operands.wait, operands.read_first)
