"""Checks one argument against a kernel's parameter, and packs it as the C++ type declared."""

cimport cython
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.math cimport isinf

from foxhunt_rt.runtime._slice cimport DeviceSlice
from foxhunt_rt.runtime._stream cimport Stream

import sys

import numpy as np

cdef object NumpyInteger = np.integer
cdef object NumpyFloat = np.floating
cdef object NumpyBool = np.bool_


@cython.final
cdef class Parameter:
    def __cinit__(self, str kernel, declared):
        """`declared` is a manifest.Parameter."""
        self.name = declared.name
        self.label = f"parameter {declared.name!r} of kernel {kernel}"
        self.element = sys.intern(declared.element)
        if declared.passing != "value":
            self.category = POINTER
            self.size = sizeof(void*)
            self.nullable = declared.passing == "nullable"
            self.writes = not declared.const
            return
        dtype = np.dtype(declared.element)
        self.category = {"b": BOOLEAN, "f": FLOAT, "i": INTEGER, "u": INTEGER}[dtype.kind]
        self.size = dtype.itemsize
        if self.category == INTEGER:
            self.lowest, self.highest = np.iinfo(dtype).min, np.iinfo(dtype).max

    cdef int pack(self, argument, Slot* slot, Stream stream, list held) except -1:
        """Fill `slot`, and add to `held` what must live until the launch is queued."""
        if self.category == POINTER:
            return self._pack_pointer(argument, slot, stream, held)
        if self.category == INTEGER:
            return self._pack_integer(argument, slot)
        if self.category == FLOAT:
            return self._pack_float(argument, slot)
        return self._pack_boolean(argument, slot)

    cdef int _pack_pointer(self, argument, Slot* slot, Stream stream, list held) except -1:
        if argument is None:
            if not self.nullable:
                raise TypeError(f"{self.label} is not Nullable, so it cannot be None")
            slot.bits = 0
            return 0
        if not isinstance(argument, DeviceSlice):
            raise self._wrong_type(argument)
        cdef DeviceSlice array = <DeviceSlice>argument
        if array.element != self.element:
            raise TypeError(f"{self.label} points to {self.element}, not {array.element}")
        held.append(array.use(stream, self.label, self.writes))
        slot.bits = array.address
        return 0

    cdef int _pack_integer(self, argument, Slot* slot) except -1:
        if not is_integer(argument):
            raise self._wrong_type(argument)
        value = int(argument)
        if not self.lowest <= value <= self.highest:
            raise OverflowError(f"{self.label} is {self.element}, which cannot hold {value}")
        slot.bits = PyLong_AsUnsignedLongLongMask(value)
        return 0

    cdef int _pack_float(self, argument, Slot* slot) except -1:
        if not (isinstance(argument, (float, NumpyFloat)) or is_integer(argument)):
            raise self._wrong_type(argument)
        cdef double value = argument
        if self.size == sizeof(double):
            slot.f64 = value
            return 0
        slot.f32 = <float>value
        if isinf(slot.f32) and not isinf(value):
            raise OverflowError(f"{self.label} is {self.element}, which cannot hold {value}")
        return 0

    cdef int _pack_boolean(self, argument, Slot* slot) except -1:
        if not isinstance(argument, (bool, NumpyBool)):
            raise self._wrong_type(argument)
        slot.bits = 1 if argument else 0
        return 0

    cdef object _wrong_type(self, argument):
        wanted = f"a DeviceSlice of {self.element}" if self.category == POINTER else self.element
        return TypeError(f"{self.label} takes {wanted}, not {type(argument).__name__}")


cdef inline bint is_integer(argument) except -1:
    """A bool is left out: where a number is wanted, it is usually an argument out of place."""
    return isinstance(argument, (int, NumpyInteger)) and not isinstance(argument, bool)
