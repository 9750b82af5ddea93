from cuda.bindings cimport cydriver as cu
from libc.stdint cimport uintptr_t


cdef enum Kind:
    MEMORY
    MODULE
    STREAM
    EVENT
    GRAPH


cdef class Context:
    cdef cu.CUcontext handle
    cdef cu.CUdevice device
    cdef int ordinal
    cdef set _capturing_threads
    cdef list _garbage
    cdef object _collecting

    cdef int bind(self) except -1
    cdef int bind_outside_capture(self, str action) except -1
    cdef int attribute(self, cu.CUdevice_attribute which) except? -1
    cdef int begin_capture(self) except -1
    cdef int end_capture(self) except -1
    cdef int release(self, Kind kind, uintptr_t handle) except -1
    cdef int _collect(self) except -1
    cdef int _destroy(self, list garbage) except -1


cdef class Resource:
    cdef Context context
    cdef Kind _kind
    cdef uintptr_t _owned

    cdef void own(self, Context context, Kind kind, uintptr_t handle) noexcept


cdef Context primary_context(ordinal)
