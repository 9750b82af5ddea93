"""A GPU, and the way to everything that lives on it."""

cimport cython
from cuda.bindings cimport cydriver as cu

from foxhunt_rt.runtime._borrow cimport borrow
from foxhunt_rt.runtime._context cimport primary_context
from foxhunt_rt.runtime._driver cimport check, count_devices
from foxhunt_rt.runtime._event cimport Event
from foxhunt_rt.runtime._kernel cimport load_module
from foxhunt_rt.runtime._slice cimport DeviceSlice
from foxhunt_rt.runtime._stream cimport Stream

from operator import index
from os import PathLike
from pathlib import Path
from types import MappingProxyType

from foxhunt_rt.runtime._driver import driver_version
from foxhunt_rt.runtime.errors import DeviceUnavailable
from foxhunt_rt.runtime.manifest import Manifest


@cython.final
cdef class Device:
    """One GPU, usable from any thread. Two Devices of one ordinal are interchangeable."""

    def __cinit__(self, ordinal=0):
        self.context = primary_context(index(ordinal))
        self.context.bind()

    @staticmethod
    def count():
        """Return how many GPUs there are: 0 if there is no working driver."""
        try:
            return count_devices()
        except DeviceUnavailable:
            return 0

    @property
    def ordinal(self):
        return self.context.ordinal

    @property
    def name(self):
        return self.context.name()

    @property
    def compute_capability(self):
        """(major, minor), such as (9, 0) for an H100."""
        return (
            self.context.attribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            self.context.attribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        )

    @property
    def multiprocessors(self):
        return self.context.attribute(cu.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)

    def __eq__(self, other):
        if not isinstance(other, Device):
            return NotImplemented
        return self.context is (<Device>other).context

    def __hash__(self):
        return self.context.ordinal

    def __repr__(self):
        return f"Device({self.context.ordinal})"

    def memory_info(self):
        """Return the free and the total bytes of the card's memory."""
        cdef size_t free = 0, total = 0
        cdef cu.CUresult status
        self.context.bind()
        with nogil:
            status = cu.cuMemGetInfo(&free, &total)
        check(status, "querying free memory")
        return free, total

    def alloc(self, shape, dtype):
        """Return a new, uninitialised DeviceSlice."""
        return DeviceSlice.allocate(self.context, shape, dtype)

    def borrow(self, array, Stream stream not None):
        """Return a DeviceSlice on the memory of another library's array, without a copy.

        `array` has `__dlpack__` or `__cuda_array_interface__`, and is C-contiguous. Later work on
        `stream` waits for what that library has queued for it.
        """
        if stream.context is not self.context:
            raise ValueError(f"{self!r} cannot borrow on a stream of GPU {stream.context.ordinal}")
        return borrow(array, stream)

    def stream(self):
        """Return a new Stream, which never waits for the default stream."""
        return Stream.create(self.context)

    def event(self, bint timing=False, *, bint sleeping=False):
        """Return a new Event. One that keeps time is a little slower to record.

        A thread that waits for a `sleeping` one leaves its core to others, and wakes a little later.
        """
        return Event.create(self.context, timing, sleeping)

    def load(self, directory):
        """Load the images in a built folder that suit this card, and return the kernels by name."""
        if isinstance(directory, (str, PathLike)):
            directory = Path(directory)
        manifest = Manifest.read(directory)
        manifest.require_driver(driver_version(), self.compute_capability)
        kernels = {}
        for module in manifest.modules_for(self.compute_capability):
            signatures = manifest.modules[module]
            name = manifest.image_name(module, self.compute_capability)
            kernels |= load_module(self.context, name, (directory / name).read_bytes(), signatures)
        return MappingProxyType(kernels)
