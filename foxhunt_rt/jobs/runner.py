"""From tasks to their results, on one device."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.market import Market, view_of, visible
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.jobs.capacity import bytes_kept, pool_size
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.pool import Outcome, run_pool
from foxhunt_rt.jobs.preparation import Preparation
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.results.job import JobResult
from foxhunt_rt.results.tabulate import tabulate

_FOLDS_KEPT = 32  # whose baselines are held for the next seed

# Any error but divergence is put in words, since it may not survive the way back from a cluster.
Ending = JobResult | DivergenceError | str


def run_tasks(
    ops: Ops, market: DeviceMarket, tasks: Sequence[Task], size: int, observer: Observer
) -> Generator[JobResult | Exception, None, None]:
    """As `run_pool`, with each test's tables and figures."""

    @lru_cache(_FOLDS_KEPT)
    def shared(fold: Fold, config: Config) -> tuple[Simulation, dict[str, Floats]]:
        simulation = Simulation(market.host, fold.test, config)
        fit = Preparation(market, fold, config, lambda: None).fit
        return simulation, baseline_pnl(simulation, fit.expected if fit else None)

    def finish(task: Task, done: Outcome) -> JobResult | Exception:
        if isinstance(done, Exception):
            return done
        try:
            simulation, baselines = shared(task.fold, task.config)
            forecasts = Forecasts(done.test, done.checkpoint, simulation, done.forecast)
            targets = done.test.decisions["target"]
            tables = tabulate(targets, simulation, lambda: baselines, forecasts)
            test, leans_on = tables.figures(market.host), forecasts.leans_on()
        except Exception as problem:
            return problem
        summary: FoldSummary = {**done.summary, "test": test, "leans_on": leans_on}
        return JobResult(ops.name, summary, tables, done.checkpoint)

    with closing(run_pool(ops, market, tasks, size, observer)) as outcomes:
        yield from map(finish, tasks, outcomes)


def run_batch(
    ops: Ops, universe: Universe, tasks: Sequence[Task], observer: Observer
) -> Generator[tuple[int, Ending], None, None]:
    """Each task's index and ending. Agents are not kept: `train` remakes any from its seed."""
    for _, group in groupby(enumerate(tasks), lambda each: view_of(each[1].config)):
        indices, alike = zip(*group, strict=True)
        seen = visible(universe, alike[0].config)
        size = pool_size(ops, seen, {task.config for task in alike}, bytes_kept(seen, alike))
        market = DeviceMarket(ops, Market(seen))
        with closing(run_tasks(ops, market, alike, size, observer)) as results:
            yield from zip(indices, map(_ending, results), strict=True)
        del market  # before the next is sized


def failure(problem: Exception) -> str:
    return f"{type(problem).__name__}: {problem}"


def _ending(result: JobResult | Exception) -> Ending:
    if isinstance(result, JobResult):
        return replace(result, agent=None)
    return result if isinstance(result, DivergenceError) else failure(result)
