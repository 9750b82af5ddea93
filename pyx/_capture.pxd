cdef class Capture:
    cdef bint active
    cdef dict allocations
    cdef set kernels
