from cuda.bindings cimport cydriver as cu
from libc.stdint cimport uintptr_t

from foxhunt_rt.runtime._disposal cimport Handle, Kind


cdef class Context:
    cdef cu.CUcontext handle
    cdef cu.CUdevice device
    cdef int ordinal

    cdef int bind(self) except -1
    cdef int bind_outside_capture(self, str action) except -1
    cdef int attribute(self, cu.CUdevice_attribute which) except? -1
    cdef str name(self)


cdef class Resource:
    cdef Context context
    cdef Handle owned

    cdef int own(self, Context context, Kind kind, uintptr_t value) except -1


cdef Context primary_context(ordinal)
