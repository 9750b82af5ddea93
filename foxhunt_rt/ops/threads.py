"""The host's cores are for threads of our own, and not for those of BLAS.

Ours also share the work between matrix products, and do not spin while they wait.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from threading import Lock, main_thread

from threadpoolctl import ThreadpoolController

from foxhunt_rt.ops.interface import Work

_lock, _limit, _holders = Lock(), ExitStack(), set[object]()
_libraries = cache(ThreadpoolController)  # since finding them takes milliseconds


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so of runs on several threads the last to end lifts it."""
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders.add(holder := object())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()


def spread(parts: Sequence[Work]) -> None:
    """Do them all, on this thread and on any helpers that are free. So a part may spread more."""
    waiting = iter(parts)  # the GIL gives each to one thread

    def take_turns() -> None:
        for part in waiting:
            part()

    # A pool takes no work once the main thread has ended. The context has NumPy's error state.
    others = min(len(parts), cores()) - 1 if main_thread().is_alive() else 0
    with one_blas_thread():
        helpers = [_helpers().submit(copy_context().run, take_turns) for _ in range(others)]
        try:
            take_turns()
        finally:
            wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "foxhunt_rt-helper")


os.register_at_fork(after_in_child=_helpers.cache_clear)  # threads do not survive a fork
