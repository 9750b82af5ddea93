"""Many jobs side by side on one device, reported as if they had run one after another."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import count, groupby
from threading import Event, Lock
from traceback import format_tb
from typing import Generic, TypeVar

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.shape import shape_of
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import EpochSummary
from foxhunt_rt.jobs.observer import Observer, Stage
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.jobs.turns import Turns
from foxhunt_rt.jobs.worker import FoldResult, Worker
from foxhunt_rt.ops.interface import Ops

_Result = TypeVar("_Result")
_TRAINING_AT_ONCE = 16  # enough to fill an H100
_SECONDS_BETWEEN_NEWS = 0.05  # to wake for every cycle of every worker would take their GIL


def run_pool(
    ops: Ops,
    market: DeviceMarket,
    tasks: Sequence[Task],
    size: int,
    observer: Observer,
    finish: Callable[[Task, FoldResult], _Result],
) -> Generator[_Result | Exception, None, None]:
    """Yield what `finish` makes of each task, or the error that ended it, in the order of the
    tasks. Where several run at once, it is called on other threads while the workers go on.

    At most `size` run at once, which changes no bit of any result. `observer` is called on this
    thread only: with progress as it happens, and with a task's epochs once its turn has come.
    Closing the generator stops the work under way and gives the workers' memory back.
    """
    for shift in _shifts(tasks, size):
        # Ctrl-C reaches only this thread. So the slow outcome tables are made here, and a lone
        # worker runs here too, since on the CPU it can go seconds without a report.
        for task in shift:
            market.outcomes(task.config)
        crew = _Crew(ops, market, min(size, len(shift)), finish)
        try:
            if crew.size == 1:
                yield from (crew.finish(task, partial(crew.run, task, observer)) for task in shift)
            else:
                yield from _side_by_side(crew, shift, observer)
        finally:
            crew.dismiss()


def _shifts(tasks: Sequence[Task], size: int) -> Iterator[list[Task]]:
    """Runs of tasks in which no worker has to change its shape.

    A change would free buffers, and each free waits for the whole card. So a shift has one shape,
    or else no more tasks than workers, and memory is freed between shifts, when the card is idle.
    """
    shift: list[Task] = []
    for _, group in groupby(tasks, lambda task: shape_of(task.config)):
        alike = list(group)
        if shift and len(shift) + len(alike) > size:
            yield shift
            shift = []
        shift += alike
    if shift:
        yield shift


class _Crew(Generic[_Result]):
    """The workers of one shift, each made when a task finds none idle."""

    def __init__(
        self,
        ops: Ops,
        market: DeviceMarket,
        size: int,
        finish: Callable[[Task, FoldResult], _Result],
    ) -> None:
        self.size = size
        self._finish = finish
        self._ops = ops
        self._market = market
        self._turns, self._ranks = Turns(_TRAINING_AT_ONCE), count()
        self._hiring = Lock()
        self._idle: dict[Hashable, list[Worker]] = defaultdict(list)

    def finish(self, task: Task, outcome: Callable[[], FoldResult]) -> _Result | Exception:
        try:
            return self._finish(task, outcome())
        except Exception as problem:
            # As text, since its frames would keep the worker's buffers alive.
            problem.add_note("".join(["In a worker:\n", *format_tb(problem.__traceback__)]))
            return problem.with_traceback(None)

    def dismiss(self) -> None:
        self._idle.clear()

    def run(self, task: Task, observer: Observer) -> FoldResult:
        turn = partial(self._turns.taken, next(self._ranks))
        worker = self._find_idle(task.config) or self._hire(task.config)
        try:
            return worker.run(task, observer, turn)
        finally:
            self._idle[shape_of(task.config)].append(worker)

    def _hire(self, config: Config) -> Worker:
        """One at a time, or all would share the GIL until the last was ready."""
        with self._hiring:
            return Worker(self._ops.share(self.size), self._market, config)

    def _find_idle(self, config: Config) -> Worker | None:
        try:
            return self._idle[shape_of(config)].pop()
        except IndexError:
            return None


def _side_by_side(
    crew: _Crew[_Result], tasks: list[Task], observer: Observer
) -> Iterator[_Result | Exception]:
    news: deque[tuple[Stage, int]] = deque()
    stopped = Event()
    workers = ThreadPoolExecutor(crew.size, "foxhunt_rt-worker")
    finishers = ThreadPoolExecutor(crew.size, "foxhunt_rt-finisher")

    def start(task: Task) -> tuple[Future[_Result | Exception], _Relay]:
        relay = _Relay(news, stopped)
        outcome = workers.submit(crew.run, task, relay)
        return finishers.submit(crew.finish, task, outcome.result), relay

    try:
        waiting = deque(map(start, tasks))
        while waiting:
            future, relay = waiting.popleft()  # so that results do not pile up here
            is_done = False
            while not is_done:
                is_done = bool(wait([future], _SECONDS_BETWEEN_NEWS).done)
                for stage, amount in _summed(news).items():
                    observer.advanced(stage, amount)
                while relay.epochs:
                    observer.epoch_ended(*relay.epochs.popleft())
            yield future.result()
    finally:
        stopped.set()
        finishers.shutdown(wait=False, cancel_futures=True)
        workers.shutdown(cancel_futures=True)
        finishers.shutdown()


def _summed(news: deque[tuple[Stage, int]]) -> Counter[Stage]:
    """What has come so far, which it takes out."""
    totals = Counter[Stage]()
    for _ in range(len(news)):
        stage, amount = news.popleft()
        totals[stage] += amount
    return totals


class _Relay(Observer):
    """Carries one job's reports to the calling thread, and the order to stop back to the job."""

    def __init__(self, news: deque[tuple[Stage, int]], stopped: Event) -> None:
        self.epochs: deque[tuple[int, EpochSummary]] = deque()
        self._news = news  # shared by all jobs
        self._stopped = stopped

    def advanced(self, stage: Stage, amount: int) -> None:
        if self._stopped.is_set():
            raise CancelledError
        self._news.append((stage, amount))

    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        self.epochs.append((fold, epoch))
