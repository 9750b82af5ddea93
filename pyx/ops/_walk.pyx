"""Given targets through the kernels' own simulator, compiled for the host."""

import numpy as np

from foxhunt_rt.ops.records import ACCOUNT, BAR, FILL, RULES, TRADE


cdef extern from "walk.hpp" nogil:
    cdef struct Account:
        pass
    cdef struct Bar:
        pass
    cdef struct Fill:
        pass
    cdef struct Rules:
        pass
    cdef struct Trade:
        pass
    void c_walk "walk"(Fill*, Trade*, Account*, const double*, const Bar*, const Rules&, int)


if (sizeof(Account), sizeof(Bar), sizeof(Fill), sizeof(Rules), sizeof(Trade)) != tuple(
    record.itemsize for record in (ACCOUNT, BAR, FILL, RULES, TRADE)
):
    raise ImportError("The records have changed since this was built. Run `make editable`.")


def walk(bars, rules, targets, *, trades=None, accounts=None):
    """The FILL of each bar. `trades` and `accounts`, if given, start as zeros and are filled in."""
    cdef int n = len(bars)
    fills = np.zeros(n, FILL)
    cdef Fill* fills_ = <Fill*>_address(fills, FILL, n, "CW")
    cdef Trade* trades_ = <Trade*>_address(trades, TRADE, n, "CW") if trades is not None else NULL
    cdef Account* accounts_ = (
        <Account*>_address(accounts, ACCOUNT, n, "CW") if accounts is not None else NULL
    )
    targets = np.array(targets, np.float64)
    cdef double* targets_ = <double*>_address(targets, np.float64, n, "C")
    cdef Bar* bars_ = <Bar*>_address(bars, BAR, n, "C")
    cdef Rules* rules_ = <Rules*>_address(rules, RULES, 1, "C")
    with nogil:
        c_walk(fills_, trades_, accounts_, targets_, bars_, rules_[0], n)
    return fills


cdef void* _address(array, dtype, int count, str flags) except? NULL:
    cdef size_t address = array.ctypes.data
    is_sound = all(array.flags[flag] for flag in flags) and address % 16 == 0
    if array.dtype != dtype or array.shape != (count,) or not is_sound:
        raise ValueError(f"walk needs {count} of {np.dtype(dtype)}, aligned, with flags {flags}")
    return <void*>address
