"""From the endings of a study's jobs to their folders."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from foxhunt_rt.evaluation.figures import EpochSummary
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer, Stage
from foxhunt_rt.jobs.runner import Ending, failure
from foxhunt_rt.results.job import JobResult
from foxhunt_rt.results.tables import Tables
from foxhunt_rt.workflows.study.plan import StudyJob

Outcome = tuple[StudyJob, Tables | str]  # the tables as they were stored, or why there are none


def stored(
    study: Path,
    jobs: Sequence[StudyJob],
    run: Callable[[Observer], Generator[tuple[int, Ending], None, None]],
    observer: Observer,
    at_once: int,
) -> Generator[Outcome, None, None]:
    """Each job once its files are whole, in the order of `run`'s endings, which index the jobs.

    Most of a write is spent on compression and on waiting for the disk, so up to `at_once` go on
    side by side. One that fails is raised at the next sign of progress. Closing the generator stops
    the jobs, and waits for the writes.
    """
    watch = _Watch(observer)
    writing: deque[Future[Outcome]] = deque()
    with (
        ThreadPoolExecutor(at_once, "foxhunt_rt-writer") as writers,
        closing(run(watch)) as endings,
    ):
        for index, ending in endings:
            writing.append(writers.submit(_store, study, jobs[index], ending))
            writing[-1].add_done_callback(watch.note)
            while writing and (writing[0].done() or len(writing) == at_once):
                yield writing.popleft().result()
        while writing:
            yield writing.popleft().result()


class _Watch(Observer):
    """Passes the jobs' reports on, until a write has failed."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._failure: BaseException | None = None

    def note(self, write: Future[Outcome]) -> None:
        if failure := write.exception():
            self._failure = failure

    def advanced(self, stage: Stage, amount: int) -> None:
        if self._failure:
            raise self._failure
        self._observer.advanced(stage, amount)

    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        self._observer.epoch_ended(fold, epoch)

    def warned(self, warning: str) -> None:
        self._observer.warned(warning)


def _store(study: Path, job: StudyJob, ending: Ending) -> Outcome:
    if isinstance(ending, JobResult):
        ending.write(job.folder(study))
        return job, ending.tables.as_stored()
    if isinstance(ending, DivergenceError):
        # The study's files do not depend on where they lie.
        ending.rescue(job.folder(study), shown_as=job.folder(Path()))
        return job, failure(ending)
    return job, str(ending)
