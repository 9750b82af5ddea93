"""The batches that wait for a cluster's workers, and who is to blame for a fault."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Batch:
    jobs: Sequence[int]
    faulted_at: str | None = None  # the seat at which its one job has faulted alone


class Backlog:
    """A fault ends every job in its process, so it counts only against one that ran alone.

    Jobs that met it together go on in two halves. That soon leaves a guilty one alone, and costs
    little if the machine was to blame.
    """

    def __init__(self, jobs: int, size: int) -> None:
        every = range(jobs)
        self._batches = deque(Batch(every[first : first + size]) for first in every[::size])

    def __bool__(self) -> bool:
        return bool(self._batches)

    def take(self, seat: str, seats: Collection[str]) -> Batch | None:
        """A second try goes to another seat if there is one, since a card can be at fault too."""
        for batch in self._batches:
            if batch.faulted_at != seat or len(seats) == 1:
                self._batches.remove(batch)
                return batch
        return None

    def retry(self, batch: Batch, unfinished: Sequence[int], seat: str) -> bool:
        """After a fault. False if its one job has now faulted twice, and is not tried again."""
        if batch.faulted_at:
            return False
        half, blame = len(unfinished) // 2, seat if len(batch.jobs) == 1 else None
        halves = unfinished[:half], unfinished[half:]
        self._batches += (Batch(jobs, blame) for jobs in halves if jobs)
        return True
