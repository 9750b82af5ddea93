"""A card's primary context, and the owners of what lives in it."""

cimport cython
from cuda.bindings cimport cydriver as cu
from libc.stdint cimport uintptr_t

from foxhunt_rt.runtime._disposal cimport Handle, Kind, dispose, this_thread_is_capturing
from foxhunt_rt.runtime._driver cimport check, count_devices, refuse_if_forked

from foxhunt_rt.runtime.errors import CudaError, DeviceUnavailable

cdef dict contexts = {}  # by ordinal; retained for the life of the process


@cython.final
@cython.no_gc
cdef class Context:
    cdef int bind(self) except -1:
        """Make this context current. Asking first is cheap, and other libraries may change it."""
        cdef cu.CUcontext current = NULL
        refuse_if_forked()
        check(cu.cuCtxGetCurrent(&current), "reading the current context")
        if current != self.handle:
            check(cu.cuCtxSetCurrent(self.handle), "binding the context")
        return 0

    cdef int bind_outside_capture(self, str action) except -1:
        """Bind, for a call that would ruin a capture under way on this thread."""
        if this_thread_is_capturing():
            raise RuntimeError(f"cannot {action} during a graph capture: do it before or after")
        return self.bind()

    cdef int attribute(self, cu.CUdevice_attribute which) except? -1:
        cdef int value = 0
        refuse_if_forked()
        check(cu.cuDeviceGetAttribute(&value, which, self.device), "querying the GPU")
        return value

    cdef str name(self):
        cdef char[256] text
        refuse_if_forked()
        check(cu.cuDeviceGetName(text, sizeof(text), self.device), "querying the GPU")
        return text.decode()


@cython.no_gc
cdef class Resource:
    """Owns one driver handle, and releases it with the last reference."""

    def __init__(self):
        raise TypeError(f"a {type(self).__name__} cannot be constructed directly")

    def __dealloc__(self):
        if self.owned is not None:
            dispose(self.owned)

    def __reduce__(self):
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")

    cdef int own(self, Context context, Kind kind, uintptr_t value) except -1:
        self.context = context
        self.owned = Handle()
        self.owned.context, self.owned.kind, self.owned.value = context.handle, kind, value
        return 0


cdef Context primary_context(ordinal):
    """Return the one Context of a card, or say why that card cannot be used."""
    if ordinal in contexts:
        return contexts[ordinal]

    count = count_devices()
    if not 0 <= ordinal < count:
        raise DeviceUnavailable(
            f"there is no GPU {ordinal}: the driver sees {count}, so choose from 0 to {count - 1}"
        )
    cdef Context context = Context()
    context.ordinal = ordinal
    check(cu.cuDeviceGet(&context.device, ordinal), "finding the GPU")

    major = context.attribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
    minor = context.attribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    if major < 8:
        raise DeviceUnavailable(
            f"GPU {ordinal} ({context.name()}) is sm_{major}{minor}, which has no bfloat16 tensor "
            "cores: use a card of sm_80 or newer, such as an A10, A100, L4, H100 or RTX 30"
        )

    cdef cu.CUresult status
    with nogil:
        status = cu.cuDevicePrimaryCtxRetain(&context.handle, context.device)
    try:
        check(status, f"opening GPU {ordinal}")
    except CudaError as error:
        raise DeviceUnavailable(f"{error}: see in nvidia-smi what else is using it") from error
    return contexts.setdefault(ordinal, context)  # another thread may have got here first
