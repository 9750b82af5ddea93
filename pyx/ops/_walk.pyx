"""Given targets through the kernels' own simulator, compiled for the host."""

cimport cython

import numpy as np

from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.ops.records import ACCOUNT, BAR, BOOK, HOLDING, MARK, RULES, SIZING, TRADE

_COLUMNS = ("pnl", "position", "target", "costs", "traded")


cdef extern from "walk.hpp" nogil:
    cdef struct Account:
        pass
    cdef struct Bar:
        pass
    cdef struct Book:
        pass
    cdef struct Fills:
        double* pnl
        double* position
        double* target
        double* costs
        double* traded
        double** paid
    cdef struct Holding:
        pass
    cdef struct Mark:
        pass
    cdef struct Rules:
        pass
    cdef struct Sizing:
        pass
    cdef struct Trade:
        pass
    void c_walk "walk"(Fills, Trade*, Account*, const double*, const Bar*, const Rules&, int)
    void c_walk_book "walk_book"(
        Fills, Trade*, Book&, Holding*, Account*, const Mark*, const Bar*, const Rules*,
        const Sizing&, int, int,
    )


if (
    sizeof(Account), sizeof(Bar), sizeof(Book), sizeof(Holding), sizeof(Mark),
    sizeof(Rules), sizeof(Sizing), sizeof(Trade),
) != tuple(
    record.itemsize for record in (ACCOUNT, BAR, BOOK, HOLDING, MARK, RULES, SIZING, TRADE)
):
    raise ImportError("The records have changed since this was built. Run `make editable`.")


def walk(bars, rules, targets, *, trades=None, accounts=None, only_pnl=False, by_kind=False):
    """The fills' columns. `trades` and `accounts`, if given, start as zeros and are filled in."""
    cdef int n = len(bars)
    fills = {"pnl": np.zeros(n)} if only_pnl else _columns(n, by_kind)
    cdef Fills fills_ = _pointers(fills, n)
    cdef Trade* trades_ = <Trade*>_address(trades, TRADE, n, "CW") if trades is not None else NULL
    cdef Account* accounts_ = (
        <Account*>_address(accounts, ACCOUNT, n, "CW") if accounts is not None else NULL
    )
    cdef const double[::1] targets_ = np.ascontiguousarray(targets, np.float64).reshape(n)
    cdef Bar* bars_ = <Bar*>_address(bars, BAR, n, "C")
    cdef Rules* rules_ = <Rules*>_address(rules, RULES, 1, "C")
    with nogil:
        if accounts_:
            c_walk(fills_, trades_, accounts_, &targets_[0], bars_, rules_[0], n)
        else:
            c_walk(fills_, trades_, NULL, &targets_[0], bars_, rules_[0], n)
    return fills


def walk_book(bars, rules, sizing, marks, book, holdings, accounts, *, trades=None, by_kind=False):
    """The fills' columns. `book`, `holdings` and `accounts` move on to the last mark."""
    cdef int rows = len(bars), instruments = len(rules), n = len(marks)
    fills = _columns(rows, by_kind)
    cdef Fills fills_ = _pointers(fills, rows)
    cdef Trade* trades_ = (
        <Trade*>_address(trades, TRADE, rows, "CW") if trades is not None else NULL
    )
    cdef Book* book_ = <Book*>_address(book, BOOK, 1, "CW")
    cdef Holding* holdings_ = <Holding*>_address(holdings, HOLDING, instruments, "CW")
    cdef Account* accounts_ = <Account*>_address(accounts, ACCOUNT, instruments, "CW")
    cdef Mark* marks_ = <Mark*>_address(marks, MARK, n, "C")
    cdef Bar* bars_ = <Bar*>_address(bars, BAR, rows, "C")
    cdef Rules* rules_ = <Rules*>_address(rules, RULES, instruments, "C")
    cdef Sizing* sizing_ = <Sizing*>_address(sizing, SIZING, 1, "C")
    for indices, count in (
        (marks["instrument"], instruments), (marks["bar"], rows), (accounts["bar"], rows)
    ):
        if not 0 <= indices.min() <= indices.max() < count:
            raise ValueError("walk_book was given an instrument or a bar that it does not have")
    with nogil:
        c_walk_book(
            fills_, trades_, book_[0], holdings_, accounts_, marks_, bars_, rules_, sizing_[0],
            instruments, n,
        )
    return fills


def deepest_fall(const double[:] changes, double start):
    """Of their running sum from `start`, below its peak so far: in itself, and as a share of it."""
    cdef double total = 0, peak = start, fall = 0, ratio = 1
    cdef Py_ssize_t i
    with nogil, cython.boundscheck(False), cython.wraparound(False), cython.cdivision(True):
        for i in range(changes.shape[0]):
            total += changes[i]
            peak = max(peak, start + total)
            fall = max(fall, peak - (start + total))
            if peak > 0:
                ratio = min(ratio, (start + total) / peak)
    return fall, 1 - ratio


cdef dict _columns(int count, bint by_kind):
    return {name: np.zeros(count) for name in (*_COLUMNS, *(COST_KINDS if by_kind else ()))}


cdef Fills _pointers(dict fills, int count) except *:
    cdef Fills pointers
    pointers.pnl = _column(fills, "pnl", count)
    pointers.position = _column(fills, "position", count)
    pointers.target = _column(fills, "target", count)
    pointers.costs = _column(fills, "costs", count)
    pointers.traded = _column(fills, "traded", count)
    for kind, name in enumerate(COST_KINDS):
        pointers.paid[kind] = _column(fills, name, count)
    return pointers


cdef double* _column(dict fills, str name, int count) except? NULL:
    return <double*>_address(fills[name], float, count, "CW") if name in fills else NULL


cdef void* _address(array, dtype, int count, str flags) except? NULL:
    cdef size_t address = array.ctypes.data
    is_sound = all(array.flags[flag] for flag in flags) and address % 16 == 0
    if array.dtype != dtype or array.shape != (count,) or not is_sound:
        raise ValueError(f"walk needs {count} of {np.dtype(dtype)}, aligned, with flags {flags}")
    return <void*>address
