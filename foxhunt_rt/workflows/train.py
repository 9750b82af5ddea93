"""A whole walk-forward run: every fold's job, and the files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from foxhunt_rt.agent.bridge import refuse_leak
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.final import about_later_bars
from foxhunt_rt.evaluation.folds import final_fold, folds_of
from foxhunt_rt.evaluation.warnings import (
    about_account,
    about_fold,
    about_plans,
    about_run,
    stays_out,
    why_flat,
)
from foxhunt_rt.jobs.capacity import bytes_kept, pool_size
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.runner import run_tasks
from foxhunt_rt.jobs.task import Task, work_of
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.report import write_report
from foxhunt_rt.results import inputs, outputs
from foxhunt_rt.results.checksums import unsound, write_vouching
from foxhunt_rt.results.final import FinalResult
from foxhunt_rt.results.job import JobResult, is_finished
from foxhunt_rt.results.joining import end_to_end
from foxhunt_rt.results.reading import tables_in
from foxhunt_rt.results.summary import RunSummary, provenance
from foxhunt_rt.results.tables import Tables, write_equity
from foxhunt_rt.results.upgrade import OLD_RIDGE, fill_in, is_old, read_summary, upgrade_fold
from foxhunt_rt.workflows.reader import Reader

_Result = TypeVar("_Result")


def run_training(
    read: Reader,
    out: Path,
    config: Config,
    device: str,
    observer: Observer,
    *,
    resume: bool = False,
    final: bool = False,
    stop_after: Callable[[FoldSummary], bool] = lambda fold: False,
) -> RunSummary:
    """Train every unfinished fold into `out`, and then any `final` agent.

    Folds run side by side, but end in order: the files and messages are those of a run that took
    them one at a time, up to a fold that fails or that `stop_after` picks. A final fit that
    diverges would do so again, so the tests are reported before that is raised.
    """
    refuse_leak(config)
    outputs.check_folder(out, "train", resume)
    begun = out / outputs.INPUTS
    observer.loaded(universe := read(clock=bar_clock_of(inputs.as_begun(begun, config))))
    with outputs.claimed(out, "train", resume):
        config = inputs.fitting(begun, universe)(config)
        universe = visible(universe, config)
        summary, diverged = _run(universe, out, config, device, observer, final, stop_after)
        write_report(out)
    if diverged:
        raise DivergenceError(f"{diverged} The folds' tests are in {out / outputs.REPORT}.")
    return summary


def _run(
    given: Universe,
    out: Path,
    config: Config,
    device: str,
    observer: Observer,
    final: bool,
    stop_after: Callable[[FoldSummary], bool],
) -> tuple[RunSummary, str | None]:
    """With how the final fit diverged, if it did."""
    warnings: list[str] = []

    def warn(news: Iterable[str]) -> None:
        for warning in news:
            warnings.append(warning)
            observer.warned(warning)

    folds = folds_of(given, config)
    universe = given.until(folds[-1].test.stop)  # not even the summary tells of later bars
    fits = [*folds, final_fold(universe, folds, config)] if final else folds
    choice = open_device(device)
    ops = choice.ops
    planned = [Task.of(config, config.seed, fold, "agent") for fold in fits]
    size = pool_size(ops, universe, [config], bytes_kept(universe, planned))
    tasks = [task for task in planned if not is_finished(outputs.job_folder(out, task.fold))]
    waiting = [task.fold for task in tasks]
    inputs.register(out / outputs.INPUTS, universe, [choice.hardware], config, has_jobs=bool(tasks))
    observer.began(choice.reason, work_of(tasks, universe))
    if kept := sum(fold not in waiting for fold in folds):
        observer.resumed(kept, len(folds))
    stored = _stored(out) if kept == len(folds) else None
    warn(stored["warnings"] if stored else about_run(universe, folds, config))
    if stored and not tasks:
        return stored, None

    def finish_final(tests: Tables) -> str | None:
        if final and fits[-1] in waiting:
            try:
                fit = _next(trained, out / outputs.FINAL, FinalResult)
            except DivergenceError as problem:
                return str(problem)
            fit.write(out, tests, about_later_bars(len(given.time) - len(universe.time), config))
        return None

    market = DeviceMarket(ops, Market(universe))
    records: list[JobResult] = []
    data = describe(universe)
    with closing(run_tasks(ops, market, tasks, size, observer)) as trained:
        if stored:
            return stored, finish_final(tables_in(out, stored))
        for fold in folds:
            folder = outputs.fold_folder(out, fold.index)
            before = records[-1].tables if records else None
            if fold in waiting:
                record = _next(trained, folder, JobResult).continuing(before, market.host)
                record.write(folder)
            else:
                record = JobResult.read(folder, config, data, before)
                fill_in(record.summary)
            records.append(replace(record, agent=None))
            if is_old(record.summary):
                upgrade_fold(record.summary, folder, config, data)
                warn({OLD_RIDGE} - {*warnings})
            warn(about_fold(record.summary, config))
            if fold is not folds[-1] and stop_after(record.summary):
                warn([f"The run stopped after fold {fold.index}, and further folds were skipped."])
                break
        tables = end_to_end([record.tables for record in records], data)
        diverged = finish_final(tables) if len(records) == len(folds) else None

    finished = [record.summary for record in records]
    if any(map(stays_out, finished)):
        warn([why_flat(config)])
    test = tables.figures(market.host)
    warn(about_plans(tables.trades, config))
    warn(about_account(test, config))
    summary: RunSummary = {
        **provenance(ops.name, config, universe, warnings),
        "updates": sum(fold["updates"] for fold in finished),
        "env_steps": sum(fold["env_steps"] for fold in finished),
        "test": test,
        "folds": finished,
    }
    write_equity(out, tables.accounts)
    jobs = (outputs.fold_folder(out, fold["fold"]) / outputs.JOB for fold in finished)
    write_vouching(out / outputs.SUMMARY, summary, [out / outputs.EQUITY, *jobs])
    return summary, diverged


def _stored(out: Path) -> RunSummary | None:
    """The summary of a run whose folds are all finished, unless that must be made again."""
    if not (out / outputs.SUMMARY).exists() or any(unsound(out / outputs.SUMMARY)):
        return None
    with outputs.reading(out):
        stored: RunSummary = read_summary(out)
        if not (out / outputs.EQUITY).exists():
            write_equity(out, tables_in(out, stored).accounts)
    return stored


def _next(results: Iterator[object], folder: Path, kind: type[_Result]) -> _Result:
    """Raises what ended the job, once any agent from before a divergence is in its folder."""
    result = next(results)
    if isinstance(result, DivergenceError):
        result.rescue(folder, shown_as=folder)
    if isinstance(result, Exception):
        try:
            raise result
        finally:
            del result  # or this frame and the error would keep each other, and the market
    assert isinstance(result, kind)
    return result
