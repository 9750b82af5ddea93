"""Jobs on the workers of a Dask scheduler. Bars go out and results come back by wire.

Each worker is handed one batch at a time. Left to itself, Dask would give it one for each of its
threads, where they would wait for its card while other cards stood idle.
"""

import math
import pickle
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foxhunt_rt.errors import InputError, JobError
from foxhunt_rt.formatting import counted
from foxhunt_rt.jobs import remote
from foxhunt_rt.jobs.backlog import Backlog, Batch
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.remote import Outcome, Survey
from foxhunt_rt.jobs.roster import Roster
from foxhunt_rt.jobs.runner import Ending, failure
from foxhunt_rt.jobs.task import Task, work_of
from foxhunt_rt.market.universe import Universe

_SECONDS_BETWEEN_LOOKS = 0.5  # for workers that have come or gone
_MOST_WORKERS = 4096  # each busy one has a thread here, asleep until its results come


@dataclass(frozen=True)
class _Errand:
    """A batch that is out with a worker."""

    batch: Batch
    seat: str
    task: Any  # Dask's future
    outcome: Future[Outcome]


class Cluster:
    def __init__(self, client: Any, device: str, observer: Observer) -> None:
        self._client, self._device = client, device
        self._roster = roster = Roster(client, device, observer)
        while not (refusals := roster.update()) and not roster.workers:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if refusals:
            raise InputError(refusals[0])
        surveys = roster.workers.values()
        self.hardware = roster.hardware
        self.reason = f"{len(surveys)} workers: {'; '.join(sorted({e.reason for e in surveys}))}"
        self.queues = min(each.queues for each in surveys)

    def run(
        self, universe: Universe, tasks: Sequence[Task], observer: Observer
    ) -> Generator[tuple[int, Ending], None, None]:
        """As `run_batch`, in the order of ending. A worker's fault or death loses no job."""
        roster, errands, ended = self._roster, dict[str, _Errand](), dict[int, Ending]()
        share = math.ceil(len(tasks) / max(len(roster.workers), 1))
        backlog = Backlog(len(tasks), max(1, min(self.queues, share)))
        # Unlike scattered data, a task's argument outlives the workers that held it.
        # It names no worker: even loosely, Dask would not hand it to their replacements. So it is
        # plain bytes, which one with another release, or with none, can hold as well.
        shared = self._client.submit(bytes, pickle.dumps(universe), pure=False)
        fetchers = ThreadPoolExecutor(_MOST_WORKERS, "foxhunt_rt-fetcher")

        def send(address: str, worker: Survey, batch: Batch) -> _Errand:
            given = self._device, worker.hardware, shared, [tasks[job] for job in batch.jobs]
            task = self._client.submit(remote.work, *given, workers=[address], pure=False)
            return _Errand(batch, worker.seat, task, fetchers.submit(task.result))

        try:
            while backlog or errands:
                for refusal in roster.update():
                    observer.warned(f"{refusal}. It is given none.")
                for address, errand in [*errands.items()]:
                    if errand.outcome.done() or address not in roster.workers:
                        ended |= self._settle(address, errands.pop(address), backlog, observer)
                seats = {worker.seat for worker in roster.workers.values()}
                for address, worker in roster.workers.items():
                    if address not in errands and (batch := backlog.take(worker.seat, seats)):
                        errands[address] = send(address, worker, batch)
                # Only now, so that no card waits for what the caller does with these.
                for stage, amount in work_of([tasks[job] for job in ended], universe).items():
                    observer.advanced(stage, amount)
                yield from ended.items()
                ended.clear()
                if outcomes := [errand.outcome for errand in errands.values()]:
                    wait(outcomes, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
                elif backlog:
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            fetchers.shutdown(wait=False)  # any that still wait end with the client

    def _settle(
        self, address: str, errand: _Errand, backlog: Backlog, observer: Observer
    ) -> dict[int, Ending]:
        """The endings of a batch that is back, or whose worker has gone."""
        batch, outcome = errand.batch, _outcome_of(errand)
        errand.task.cancel()  # or Dask would run it again, if a new worker got that address
        endings = {batch.jobs[place]: ending for place, ending in outcome.endings.items()}
        if outcome.fault is None:
            return endings
        unfinished = [job for job in batch.jobs if job not in endings]
        if backlog.retry(batch, unfinished, errand.seat):
            sequel = f"{counted(len(unfinished), 'job')} will run again."
        else:
            sequel = "Its job had faulted before, and has failed."
            endings |= dict.fromkeys(unfinished, f"a fault on both of its tries ({outcome.fault})")
        observer.warned(f"The worker {address} is lost: {outcome.fault}. {sequel}")
        if address in self._roster.workers:
            self._roster.replace(address)
        return endings


def _outcome_of(errand: _Errand) -> Outcome:
    from distributed import KilledWorker

    if not errand.outcome.done():
        return Outcome({}, "its process has ended")
    try:
        return errand.outcome.result()
    except KilledWorker:
        return Outcome({}, "its process has ended")
    except CancelledError:  # by the scheduler, and so no fault of these jobs
        raise
    except Exception as problem:
        return Outcome(dict.fromkeys(range(len(errand.batch.jobs)), failure(problem)))


@contextmanager
def connected(address: str, device: str, observer: Observer) -> Iterator[Cluster]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs the cluster extra. Install it with `pip install distributed`, or "
            "`pip install '.[cluster]'` in a checkout."
        ) from None
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster of its own
        raise InputError(f"--scheduler must be an address like tcp://HOST:8786, not {address!r}.")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise InputError(
            f"No Dask scheduler answers at {address} ({problem}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            yield Cluster(client, device, observer)
        except Exception as problem:
            if client.status == "running" and not isinstance(problem, CancelledError):
                raise
            raise JobError(
                f"The scheduler at {address} has gone, or has been restarted. What had finished is "
                "kept. Once it is back, add --resume (in Python, resume=True) to go on."
            ) from problem
