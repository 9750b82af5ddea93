"""From tasks to their results, on one device."""

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain
from threading import Event

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.market import Market, view_of, visible
from foxhunt_rt.agent.shape import shape_of
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.final import summarise_final
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.search.ranking import Score
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.jobs.capacity import bytes_kept, pool_size
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.faults import is_sticky
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.pool import run_pool
from foxhunt_rt.jobs.preparation import Preparation
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.jobs.worker import FoldResult
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.threads import one_blas_thread
from foxhunt_rt.results.final import FinalResult
from foxhunt_rt.results.job import JobResult
from foxhunt_rt.results.tabulate import tabulate

Product = Score | JobResult | FinalResult
# Any error but divergence is put in words, since it may not survive the way back from a cluster.
Ending = Product | DivergenceError | str


def run_tasks(
    ops: Ops, market: DeviceMarket, tasks: Sequence[Task], size: int, observer: Observer
) -> Generator[Product | Exception, None, None]:
    """As `run_pool`, with what each task yields. A sticky error is no job's, and is raised."""
    stopped = Event()

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError

    def shared(fold: Fold, config: Config) -> tuple[Simulation, dict[str, Floats]]:
        def work_out() -> tuple[Simulation, dict[str, Floats]]:
            simulation = Simulation(market.host, fold.test, config)
            fit = Preparation(market, fold, config, tick).fit
            return simulation, baseline_pnl(simulation, fit.expected if fit else None)

        return market.once((fold, config), work_out)

    def finish(task: Task, done: FoldResult) -> Product:
        if done.test is None:
            final = summarise_final(done.summary, task.config)
            return FinalResult(ops.name, final, done.checkpoint)
        targets = done.test.decisions["target"]
        if task.yields == "score":
            trial = Simulation.shared(market, task.fold.test, task.config)
            return Score.of(trial.account(trial.pnl(targets)), len(done.test.trades))
        simulation, baselines = shared(task.fold, task.config)
        forecasts = Forecasts(done.test, done.checkpoint, simulation, done.forecast)
        tables = tabulate(targets, simulation, lambda: baselines, forecasts)
        test, leans_on = tables.figures_in(simulation), forecasts.leans_on()
        summary: FoldSummary = {**done.summary, "test": test, "leans_on": leans_on}
        agent = done.checkpoint if task.yields == "agent" else None
        return JobResult(ops.name, summary, tables, agent)

    with one_blas_thread(), ExitStack() as stack:
        if market.host_threads > 1:
            # While the workers wait for the card, the host gets ready for their results.
            aside = ThreadPoolExecutor(min(size, market.host_threads), "foxhunt_rt-aside")
            stack.callback(aside.shutdown, cancel_futures=True)
            stack.callback(stopped.set)
            tested = ((t.fold, t.config) for t in tasks if t.yields != "score" and t.fold.test)
            for fold, config in dict.fromkeys(tested):
                aside.submit(shared, fold, config)
        pool = run_pool(ops, market, tasks, size, observer, finish)
        for result in stack.enter_context(closing(pool)):
            if isinstance(result, Exception) and is_sticky(result):
                raise result
            yield result
            del result  # or an error that the caller raises would keep this frame, and the market


def run_batch(
    ops: Ops, universe: Universe, tasks: Sequence[Task], observer: Observer
) -> Generator[tuple[int, Ending], None, None]:
    """Each task's index and ending."""
    for indices in _by_view(tasks):
        alike = [tasks[index] for index in indices]
        seen = visible(universe, alike[0].config)
        size = pool_size(ops, seen, {task.config for task in alike}, bytes_kept(seen, alike))
        market = DeviceMarket(ops, Market(seen))
        with closing(run_tasks(ops, market, alike, size, observer)) as results:
            yield from zip(indices, map(_ending, results), strict=True)
        del market  # before the next is sized


def failure(problem: Exception) -> str:
    return f"{type(problem).__name__}: {problem}"


def _by_view(tasks: Sequence[Task]) -> Iterator[list[int]]:
    """The indices of those that share a market, with those that can share workers together."""
    views: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, task in enumerate(tasks):
        views[view_of(task.config)][shape_of(task.config)].append(index)
    return ([*chain(*shapes.values())] for shapes in views.values())


def _ending(result: Product | Exception) -> Ending:
    return result if isinstance(result, Product | DivergenceError) else failure(result)
