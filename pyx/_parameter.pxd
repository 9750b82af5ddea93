from libc.stdint cimport uint64_t

from foxhunt_rt.runtime._stream cimport Stream


cdef enum Category:
    POINTER
    INTEGER
    FLOAT
    BOOLEAN


# One argument. The host is little-endian, so a narrow integer is the start of a wide one.
cdef union Slot:
    uint64_t bits
    float f32
    double f64


cdef class Parameter:
    cdef str name
    cdef str label
    cdef str element
    cdef Category category
    cdef size_t size
    cdef bint nullable
    cdef bint writes
    cdef object lowest
    cdef object highest

    cdef int pack(self, argument, Slot* slot, Stream stream, list held) except -1
    cdef int _pack_pointer(self, argument, Slot* slot, Stream stream, list held) except -1
    cdef int _pack_integer(self, argument, Slot* slot) except -1
    cdef int _pack_float(self, argument, Slot* slot) except -1
    cdef int _pack_boolean(self, argument, Slot* slot) except -1
    cdef object _wrong_type(self, argument)
