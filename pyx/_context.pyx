"""A card's primary context: binds it to threads, and destroys its resources when that is safe."""

cimport cython
from cuda.bindings cimport cydriver as cu
from libc.stdint cimport uintptr_t

from foxhunt_rt.runtime._driver cimport check, count_devices

import atexit
from threading import Lock, get_ident

from foxhunt_rt.runtime.errors import CudaError, DeviceUnavailable

cdef dict contexts = {}  # by ordinal; retained for the life of the process
cdef bint exiting = False


@atexit.register
def _leave_the_rest_to_the_driver():
    """The driver reclaims everything at exit, and may shut down before the last object dies."""
    global exiting
    exiting = True


@cython.final
@cython.no_gc
cdef class Context:
    def __cinit__(self):
        self._capturing_threads = set()
        self._garbage = []
        self._collecting = Lock()

    cdef int bind(self) except -1:
        """Make this context current. Asking first is cheap, and other libraries may change it."""
        cdef cu.CUcontext current = NULL
        check(cu.cuCtxGetCurrent(&current), "reading the current context")
        if current != self.handle:
            check(cu.cuCtxSetCurrent(self.handle), "binding the context")
        return 0

    cdef int bind_outside_capture(self, str action) except -1:
        """Bind, for a call that would ruin a capture under way on this thread."""
        if self._capturing_threads and get_ident() in self._capturing_threads:
            raise RuntimeError(f"cannot {action} during a graph capture: do it before or after")
        return self.bind()

    cdef int attribute(self, cu.CUdevice_attribute which) except? -1:
        cdef int value = 0
        check(cu.cuDeviceGetAttribute(&value, which, self.device), "querying the GPU")
        return value

    cdef int begin_capture(self) except -1:
        with self._collecting:  # a collection under way must finish first
            self._capturing_threads.add(get_ident())
        return 0

    cdef int end_capture(self) except -1:
        self._capturing_threads.discard(get_ident())
        return self._collect()

    cdef int release(self, Kind kind, uintptr_t handle) except -1:
        """Destroy a resource now, or once no thread is capturing."""
        if not exiting:
            self._garbage.append((kind, handle))
            self._collect()
        return 0

    cdef int _collect(self) except -1:
        # Never wait for the lock: the garbage collector can bring a thread here while it holds it.
        # Whoever does hold it looks at the list again after letting go.
        while self._garbage and not self._capturing_threads and self._collecting.acquire(False):
            try:
                if not self._capturing_threads:
                    fresh = []
                    garbage, self._garbage = self._garbage, fresh
                    self._destroy(garbage)
            finally:
                self._collecting.release()
        return 0

    cdef int _destroy(self, list garbage) except -1:
        """Ignore failures: nobody is there to catch them, and the next call reports the cause."""
        cdef Kind kind
        cdef uintptr_t handle
        cdef cu.CUcontext popped
        cdef bint idle = False
        # Push and pop, since a destructor may interrupt a thread that is using another card.
        if cu.cuCtxPushCurrent(self.handle) != cu.CUDA_SUCCESS:
            return 0
        for kind, handle in garbage:
            with nogil:
                # The driver lets streams, events and graphs outlive their queued work, but makes
                # no such promise for memory and code.
                if kind in (MEMORY, MODULE) and not idle:
                    cu.cuCtxSynchronize()
                    idle = True
                destroy(kind, handle)
        cu.cuCtxPopCurrent(&popped)
        return 0


cdef int destroy(Kind kind, uintptr_t handle) except -1 nogil:
    if kind == MEMORY:
        cu.cuMemFree(<cu.CUdeviceptr>handle)
    elif kind == MODULE:
        cu.cuModuleUnload(<cu.CUmodule>handle)
    elif kind == STREAM:
        cu.cuStreamDestroy(<cu.CUstream>handle)
    elif kind == EVENT:
        cu.cuEventDestroy(<cu.CUevent>handle)
    else:
        cu.cuGraphExecDestroy(<cu.CUgraphExec>handle)
    return 0


@cython.no_gc
cdef class Resource:
    """Owns one driver handle, and releases it with the last reference."""

    def __init__(self):
        raise TypeError(f"a {type(self).__name__} cannot be constructed directly")

    def __dealloc__(self):
        if self._owned:
            self.context.release(self._kind, self._owned)

    def __reduce__(self):
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")

    cdef void own(self, Context context, Kind kind, uintptr_t handle) noexcept:
        self.context = context
        self._kind = kind
        self._owned = handle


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
            f"GPU {ordinal} is sm_{major}{minor}, which has no bfloat16 tensor cores: "
            "use a card of sm_80 (A100, RTX 30) or newer"
        )

    cdef cu.CUresult status
    with nogil:
        status = cu.cuDevicePrimaryCtxRetain(&context.handle, context.device)
    try:
        check(status, f"opening GPU {ordinal}")
    except CudaError as error:
        raise DeviceUnavailable(f"{error}: see in nvidia-smi what else is using it") from error
    return contexts.setdefault(ordinal, context)  # another thread may have got here first
