"""The list of buffers that make up a worker's state, and what a new fold does to each."""

cimport cython

from functools import partial
from types import MappingProxyType

import numpy as np

from foxhunt_rt.runtime import DeviceSlice  # no cimport, since a CPU-only build has no _slice
from foxhunt_rt.runtime.dtypes import encode


@cython.final
cdef class FoldResetRegistry:
    """Resets NumPy arrays and DeviceSlices in place, so that captured graphs stay valid.

    Registering a buffer returns it untouched: it takes its first value from the first `reset`.
    """

    def __cinit__(self):
        self._buffers = {}
        self._resets = []

    @property
    def buffers(self):
        """A read-only mapping from name to buffer, in the order of registration."""
        return MappingProxyType(self._buffers)

    def fill(self, str name not None, buffer, value):
        """Register a buffer whose every element a reset sets to `value`."""
        require_buffer(name, buffer)
        encode(value, buffer.dtype)  # refuse a bad value now, not at the first reset
        return self._register(name, buffer, partial(_fill, buffer, value))

    def reinitialise(self, str name not None, buffer, make):
        """Register a buffer that a reset overwrites with `make()`, of the same shape and dtype."""
        require_buffer(name, buffer)
        return self._register(name, buffer, partial(_reinitialise, name, buffer, make))

    def keep(self, str name not None, buffer):
        """Register a buffer that a reset leaves alone."""
        require_buffer(name, buffer)
        return self._register(name, buffer, None)

    def reset(self, stream=None):
        """Reset every buffer, in the order of registration. DeviceSlices need a `stream`."""
        if stream is None:
            for name, _ in self._resets:
                if isinstance(self._buffers[name], DeviceSlice):
                    raise ValueError(f"buffer {name!r} is on a GPU, so reset needs a stream")
        for _, reset in self._resets:
            reset(stream)

    cdef object _register(self, str name, buffer, reset):
        if name in self._buffers:
            raise ValueError(f"a buffer named {name!r} is already registered")
        self._buffers[name] = buffer
        if reset is not None:
            self._resets.append((name, reset))
        return buffer


cdef int require_buffer(str name, buffer) except -1:
    if not isinstance(buffer, (np.ndarray, DeviceSlice)):
        raise TypeError(
            f"buffer {name!r} must be a NumPy array or a DeviceSlice, not {type(buffer).__name__}"
        )
    return 0


def _fill(buffer, value, stream):
    if isinstance(buffer, DeviceSlice):
        buffer.fill(value, stream)
    else:
        buffer[...] = np.frombuffer(encode(value, buffer.dtype), buffer.dtype)[0]


def _reinitialise(name, buffer, make, stream):
    # As strict on the host as on the device, so that the two cannot drift apart.
    array = np.asarray(make())
    if array.shape != buffer.shape or array.dtype != buffer.dtype:
        raise ValueError(
            f"buffer {name!r} is {buffer.shape} of {buffer.dtype}, "
            f"but its initialiser made {array.shape} of {array.dtype}"
        )
    if isinstance(buffer, DeviceSlice):
        buffer.copy_from_host(array, stream)
    else:
        buffer[...] = array
