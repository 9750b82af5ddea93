"""What a graph capture has gathered so far, shared by every stream that joins it."""

cimport cython


@cython.final
cdef class Capture:
    def __cinit__(self):
        self.active = True
        self.allocations = {}  # Allocation -> the first operation to use it, for error messages
        self.kernels = set()
