from cuda.bindings cimport cydriver as cu


cdef int check(cu.CUresult status, str action) except -1
cdef int count_devices() except -1
