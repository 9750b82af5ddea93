cdef struct Extent:
    unsigned x, y, z


cdef class LaunchConfig:
    cdef Extent blocks
    cdef Extent threads
    cdef readonly unsigned shared_bytes
    cdef readonly bint early_start
