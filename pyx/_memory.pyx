"""Device memory, as shared by a slice, its views and the graphs that use them."""

cimport cython
from cuda.bindings cimport cydriver as cu

from foxhunt_rt.runtime._context cimport MEMORY, Context, Resource
from foxhunt_rt.runtime._driver cimport check


@cython.final
@cython.no_gc
cdef class Allocation:
    """Closing drops `memory`, and the last reference to that frees it.

    A call holds such a reference while it is without the GIL, so a `close()` on another thread
    cannot free memory between the check that it is open and the work being queued.
    """

    @staticmethod
    cdef Allocation create(Context context, size_t nbytes):
        cdef Allocation allocation = Allocation()
        cdef Resource memory = Resource.__new__(Resource)
        cdef cu.CUresult status
        context.bind_outside_capture("allocate memory")
        with nogil:
            status = cu.cuMemAlloc(&allocation.address, max(nbytes, 1))  # the driver refuses 0
        check(status, f"allocating {nbytes:,} bytes on GPU {context.ordinal}")
        memory.own(context, MEMORY, allocation.address)
        allocation.context = context
        allocation.memory = memory
        return allocation
