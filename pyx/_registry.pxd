cdef class FoldResetRegistry:
    cdef dict _buffers
    cdef list _resets

    cdef object _register(self, str name, buffer, reset)
