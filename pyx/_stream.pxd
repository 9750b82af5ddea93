from cuda.bindings cimport cydriver as cu

from foxhunt_rt.runtime._capture cimport Capture
from foxhunt_rt.runtime._context cimport Context, Resource


cdef class Stream(Resource):
    cdef cu.CUstream handle
    cdef Capture joined  # the last capture that this stream began or joined, or None

    @staticmethod
    cdef Stream create(Context context)

    cdef Capture current_capture(self)
    cdef int bind_outside_capture(self, str action) except -1
