"""Starts the driver, and turns its status codes into exceptions."""

from cuda.bindings cimport cydriver as cu

from foxhunt_rt.runtime.errors import CudaError, DeviceUnavailable

cdef str INSTALL = "install NVIDIA driver 580 or newer"
cdef str NO_GPU = (
    "the NVIDIA driver sees no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES, "
    "and start a container with --gpus all"
)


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


cdef int count_devices() except -1:
    """Initialise the driver and return how many GPUs it sees, which is at least one."""
    cdef int count = 0
    cdef cu.CUresult status
    major, minor = driver_version()
    if major < 13:
        raise DeviceUnavailable(
            f"the NVIDIA driver supports CUDA {major}.{minor}, and 13.0 is needed: {INSTALL}"
        )
    with nogil:
        status = cu.cuInit(0)
    if status == cu.CUDA_SUCCESS:
        check(cu.cuDeviceGetCount(&count), "counting GPUs")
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
        raise CudaError(f"{action} failed with {describe(status)}", <int>status)
    return 0


cdef str describe(cu.CUresult status):
    cdef const char* name = NULL
    cdef const char* meaning = NULL
    cu.cuGetErrorName(status, &name)
    cu.cuGetErrorString(status, &meaning)
    if name == NULL or meaning == NULL:
        return f"CUDA error {<int>status}"
    return f"{name.decode()} ({meaning.decode()})"
