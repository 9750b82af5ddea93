from cuda.bindings cimport cydriver as cu

from foxhunt_rt.runtime._context cimport Context, Resource


cdef class Allocation:
    cdef Context context
    cdef cu.CUdeviceptr address
    cdef Resource memory  # None once closed

    @staticmethod
    cdef Allocation create(Context context, size_t nbytes)
