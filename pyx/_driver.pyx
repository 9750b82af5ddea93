"""Starts the driver, and turns its status codes into exceptions."""

from cuda.bindings cimport cydriver as cu

import os

from cuda import bindings

from foxhunt_rt.runtime.errors import CudaError, DeviceUnavailable

# The first with cuFuncGetParamInfo. Graphs have kept a kernel's early start since 12.3.
cdef tuple OLDEST_DRIVER = (12, 4)

cdef str INSTALL = "install NVIDIA driver 580 or newer"
cdef str NO_GPU = (
    "the NVIDIA driver sees no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES, "
    "and start a container with --gpus all"
)
cdef str FORKED = (
    "CUDA cannot be used in a process that was forked after it had started: use the 'spawn' "
    "start method of multiprocessing, or fork before anything opens a GPU"
)

# After one of these, every call in the process fails in the same way. They are numbers because
# an older cuda.h lacks some of the names, and a newer driver returns them all the same.
cdef frozenset STICKY = frozenset([
    226,  # CONTAINED
    700,  # ILLEGAL_ADDRESS
    702,  # LAUNCH_TIMEOUT
    710,  # ASSERT
    714,  # HARDWARE_STACK_ERROR
    715,  # ILLEGAL_INSTRUCTION
    716,  # MISALIGNED_ADDRESS
    717,  # INVALID_ADDRESS_SPACE
    718,  # INVALID_PC
    719,  # LAUNCH_FAILED
    721,  # TENSOR_MEMORY_LEAK
    810,  # MPS_CLIENT_TERMINATED
    911,  # EXTERNAL_DEVICE
])

cdef bint started = False
cdef str suspect = None  # while debugging, the kernel that is running or that ended in a fault

debugging = os.environ.get("FOXHUNT_DEBUG_LAUNCHES", "") not in ("", "0")


def _note_fork():
    global forked
    forked = started


os.register_at_fork(after_in_child=_note_fork)


cdef int refuse_if_forked() except -1:
    if forked:
        raise DeviceUnavailable(FORKED)
    return 0


def driver_version():
    """Return the newest CUDA version that the driver supports, such as (13, 0)."""
    cdef int version = 0
    cdef cu.CUresult status
    try:
        status = cu.cuDriverGetVersion(&version)
    except RuntimeError as error:  # how cuda.bindings says that it could not open the library
        raise DeviceUnavailable(f"no NVIDIA driver (libcuda.so.1) was found: {INSTALL}") from error
    if status != cu.CUDA_SUCCESS:
        raise DeviceUnavailable(f"libcuda.so.1 is not a working driver: {INSTALL}")
    return version // 1000, version % 1000 // 10


cdef int refuse_old_driver() except -1:
    major, minor = driver_version()
    supports = f"the NVIDIA driver supports CUDA {major}.{minor}"
    if (major, minor) < OLDEST_DRIVER:
        raise DeviceUnavailable(f"{supports}, which is too old: {INSTALL}")
    if major < int(bindings.__version__.partition(".")[0]):
        raise DeviceUnavailable(
            f"{supports}, and cuda-bindings {bindings.__version__} needs a newer one: {INSTALL}, "
            f"or pip install 'cuda-bindings<{major + 1}' and build foxhunt-rt from source with "
            f"FOXHUNT_NVCC set to the nvcc of CUDA {major}"
        )
    return 0


cdef int count_devices() except -1:
    """Initialise the driver and return how many GPUs it sees, which is at least one."""
    global started
    cdef int count = 0
    cdef cu.CUresult status
    refuse_if_forked()
    refuse_old_driver()
    started = True  # already, since another thread may fork meanwhile
    with nogil:
        status = cu.cuInit(0)
    started = status == cu.CUDA_SUCCESS
    if started:
        check(cu.cuDeviceGetCount(&count), "counting GPUs")
    elif status == cu.CUDA_ERROR_NOT_INITIALIZED:  # as when another library started it first
        raise DeviceUnavailable(
            f"the NVIDIA driver failed to start with {describe(status)}. {FORKED}"
        )
    elif status != cu.CUDA_ERROR_NO_DEVICE:
        raise DeviceUnavailable(
            f"the NVIDIA driver failed to start with {describe(status)}: check that nvidia-smi "
            "works, and reboot if the driver was just updated"
        )
    if count == 0:
        raise DeviceUnavailable(NO_GPU)
    return count


cdef int check(cu.CUresult status, str action) except -1:
    """Raise CudaError unless `status` is success. `action` reads like "allocating memory"."""
    if status != cu.CUDA_SUCCESS:
        raise CudaError(f"{action} failed with {describe(status)}{advice(status)}", <int>status)
    return 0


cdef void suspect_kernel(str name) noexcept:
    """Have sticky errors name this kernel, whichever thread meets them. None clears it."""
    global suspect
    suspect = name


cdef str advice(cu.CUresult status):
    if status not in STICKY:
        return ""
    restart = ". CUDA cannot recover from this, so the process must restart"
    if suspect is not None:
        return f"{restart}. The kernel at fault is {suspect}"
    if debugging:
        return f"{restart}. None of the runtime's kernels was running"
    return f"{restart}. To name the kernel at fault, run again with FOXHUNT_DEBUG_LAUNCHES=1"


cdef str describe(cu.CUresult status):
    cdef const char* name = NULL
    cdef const char* meaning = NULL
    cu.cuGetErrorName(status, &name)
    cu.cuGetErrorString(status, &meaning)
    if name == NULL or meaning == NULL:
        return f"CUDA error {<int>status}"
    return f"{name.decode()} ({meaning.decode()})"
