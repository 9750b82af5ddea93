"""What runs on a cluster's worker."""

import pickle
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from foxhunt_rt.jobs.faults import is_sticky
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.runner import Ending, failure, run_batch
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.results.method import METHOD
from foxhunt_rt.runtime import Device

# A pool sizes itself from free memory, so the batches of two commands must take turns.
_ONE_BATCH = threading.Lock()


@dataclass(frozen=True)
class Survey:
    seat: str  # its nanny's address, which outlasts its process, or else its own
    reason: str
    hardware: str
    queues: int
    cards: int  # that it sees, or 1 if it was told which device to take


@dataclass(frozen=True)
class Outcome:
    """Of a batch. After a `fault`, the jobs that have no ending are still to do."""

    endings: Mapping[int, Ending]  # by place in the batch
    fault: str | None = None


def release() -> str:
    """Jobs travel as pickles of private classes, so the same method would not be enough."""
    return f"foxhunt_rt {version('foxhunt-rt')} (method {METHOD})"


def survey(wanted: str, device: str, dask_worker: Any) -> Survey:
    if release() != wanted:
        raise RuntimeError(f"it has {release()}")
    choice = open_device(device)
    if is_sticky(choice.reason):  # `auto` has fallen back on the CPU
        raise RuntimeError(choice.reason)
    cards = Device.count() if choice.hardware != "cpu" and ":" not in device else 1
    seat = dask_worker.nanny or dask_worker.address
    return Survey(seat, choice.reason, choice.hardware, choice.ops.useful_queues, cards)


def work(device: str, hardware: str, universe: bytes, tasks: Sequence[Task]) -> Outcome:
    """The `universe` is pickled."""
    endings: dict[int, Ending] = {}
    with _ONE_BATCH:
        try:
            if (choice := open_device(device)).hardware != hardware:
                return Outcome({}, f"its device is now {choice.reason}")
            for place, ending in run_batch(choice.ops, pickle.loads(universe), tasks, Observer()):
                endings[place] = ending
        except Exception as problem:
            if not is_sticky(problem):
                return Outcome(dict.fromkeys(range(len(tasks)), failure(problem)) | endings)
            # The fault may have been what the others failed of, under another name.
            sound = {place: each for place, each in endings.items() if not isinstance(each, str)}
            return Outcome(sound, failure(problem))
    return Outcome(endings)
