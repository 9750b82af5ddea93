"""Where a batch of jobs runs: on a device here, or on a Dask scheduler's workers."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from foxhunt_rt.jobs.cluster import connected
from foxhunt_rt.jobs.faults import stopping_at_a_fault
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.runner import Ending, run_batch
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.interface import Ops


@dataclass(frozen=True)
class Dispatch:
    reason: str  # which was taken, and why
    hardware: Collection[str]
    queues: int  # how many jobs a device may run at once
    run: Callable[[Universe, Sequence[Task], Observer], Generator[tuple[int, Ending], None, None]]


@contextmanager
def dispatching(
    device: str, scheduler: str | None, observer: Observer, check_room: Callable[[Ops], object]
) -> Iterator[Dispatch]:
    """`check_room` may refuse a device here. A cluster's workers each check their own."""
    if scheduler is None:
        choice = open_device(device)
        check_room(choice.ops)
        ops = choice.ops
        run = partial(run_batch, ops)
        with stopping_at_a_fault():
            yield Dispatch(choice.reason, {choice.hardware}, ops.useful_queues, run)
    else:
        with connected(scheduler, device, observer) as cluster:
            yield Dispatch(cluster.reason, cluster.hardware, cluster.queues, cluster.run)
