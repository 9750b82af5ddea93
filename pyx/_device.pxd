from foxhunt_rt.runtime._context cimport Context


cdef class Device:
    cdef Context context
