"""A whole search: every fold's trials, and then the tests of the winners and the defaults."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TypeVar, cast

from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.errors import JobError
from foxhunt_rt.evaluation.final import about_later_bars
from foxhunt_rt.evaluation.folds import Fold, final_fold, folds_of
from foxhunt_rt.evaluation.search.ranking import Choice, Score, Trial, choose
from foxhunt_rt.evaluation.search.warnings import about_choice, about_horizons
from foxhunt_rt.evaluation.warnings import about_account, about_fold, about_run
from foxhunt_rt.jobs.capacity import bytes_kept, pool_size
from foxhunt_rt.jobs.dispatch import Dispatch, dispatching
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.runner import Ending
from foxhunt_rt.jobs.task import Task, work_of
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.report import write_report
from foxhunt_rt.results import inputs, outputs
from foxhunt_rt.results.checksums import write_vouching
from foxhunt_rt.results.final import FinalResult
from foxhunt_rt.results.job import JobResult, is_finished
from foxhunt_rt.results.joining import end_to_end
from foxhunt_rt.results.summary import TunedFold, TuneSummary, provenance
from foxhunt_rt.results.tables import Tables, write_equity
from foxhunt_rt.results.trials import read_trial, write_trial
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.tune.plan import Search

_Key = TypeVar("_Key")


def run_search(
    read: Reader,
    out: Path,
    search: Search,
    device: str,
    scheduler: str | None,
    observer: Observer,
    *,
    resume: bool = False,
    final: bool = False,
) -> TuneSummary:
    """Run what is unfinished of the search in `out`. A `final` fit chooses as a fold does."""
    outputs.check_folder(out, "tune", resume)
    begun = out / outputs.SEARCH
    observer.loaded(given := read(clock=bar_clock_of(inputs.as_begun(begun, search.config))))
    search = search.fitted(inputs.fitting(begun, given))
    config, folds = search.config, folds_of(given, search.config)
    universe = given.until(folds[-1].test.stop)
    fits = [*folds, final_fold(universe, folds, config)] if final else folds
    seen = visible(universe, config)
    rankings = {
        (fold, trial): search.ranking(universe, fold, trial)
        for fold in fits
        for trial in range(len(search.drawn))
    }
    defaults = {
        outputs.fold_folder(out / outputs.DEFAULTS, fold.index): Task.of(config, config.seed, fold)
        for fold in folds
    }
    kept = bytes_kept(seen, [*rankings.values(), *defaults.values()])
    check_room = partial(pool_size, universe=seen, configs=[config, *search.configs], kept=kept)

    with (
        outputs.claimed(out, "tune", resume),
        dispatching(device, scheduler, observer, check_room) as dispatch,
    ):
        work = _Work(out, search, universe, dispatch, observer)
        waiting = {key: task for key, task in rankings.items() if not work.stored(*key)}
        # A winner is not known yet, and is taken to be as much work as the defaults.
        winners = {outputs.job_folder(out, f): Task.of(config, config.seed, f) for f in fits}
        tasks = [task for folder, task in (winners | defaults).items() if not is_finished(folder)]
        tasks += waiting.values()
        inputs.register(begun, universe, dispatch.hardware, search.settings, has_jobs=bool(tasks))
        observer.began(dispatch.reason, work_of(tasks, universe))
        if finished := len(rankings) - len(waiting):
            observer.resumed(finished, len(rankings), "trials")
        warnings = [*search.warnings(), *about_run(seen, folds, config)]
        for warning in warnings:
            observer.warned(warning)

        work.rank(waiting)
        summary = work.conclude(fits, defaults, Market(seen), len(given.time) - len(universe.time))
        for warning in summary["warnings"]:
            observer.warned(warning)
        summary["warnings"][:0] = warnings
        jobs = (folder / outputs.JOB for folder in outputs.jobs_of(out, summary))
        write_vouching(out / outputs.TUNE, summary, [out / outputs.EQUITY, *jobs])
        write_report(out)
    return summary


@dataclass(frozen=True)
class _Work:
    out: Path
    search: Search
    universe: Universe
    dispatch: Dispatch
    observer: Observer

    def stored(self, fold: Fold, trial: int) -> Trial | None:
        return read_trial(outputs.trial_file(self.out, fold, trial))

    def rank(self, tasks: Mapping[tuple[Fold, int], Task]) -> None:
        """Trials are given no later bar, since even a split would restate their prices."""
        for fold, keys in groupby(tasks, itemgetter(0)):
            past = self.universe.until(fold.validation.stop)
            self._run(past, {key[1]: tasks[key] for key in keys}, partial(self._store, fold))

    def conclude(
        self, fits: Sequence[Fold], defaults: Mapping[Path, Task], market: Market, later: int
    ) -> TuneSummary:
        """The `fits` are the folds and any final one. So many `later` bars follow `test_end`."""
        config, data = self.search.config, describe(market.universe)
        choices, winners, endings = self._test(fits, defaults)
        folds = [fold for fold in fits if not fold.is_final]
        winners.pop(self.out / outputs.FINAL, None)

        def in_turn(tasks: Mapping[Path, Task]) -> tuple[list[JobResult], Tables]:
            results: list[JobResult] = []
            for folder, task in tasks.items():
                before = results[-1].tables if results else None
                if isinstance(result := endings.get(folder), JobResult):
                    (result := result.continuing(before, market)).write(folder)
                else:
                    result = JobResult.read(folder, task.config, data, before)
                results.append(result)
            joined = end_to_end([result.tables for result in results], data)
            return results, replace(joined, config=config)

        results, tables = in_turn(winners)
        write_equity(self.out, tables.accounts)
        if isinstance(fit := endings.get(self.out / outputs.FINAL), FinalResult):
            doubts = [*about_later_bars(later, config), *about_choice("The final fit", choices[-1])]
            fit.write(self.out, tables, doubts, ranked_on=self._ranked_on(fits[-1]), **choices[-1])
        test, choices, warnings = tables.figures(market), choices[: len(folds)], list[str]()
        tuned: list[TunedFold] = []
        for fold, task in zip(folds, winners.values(), strict=True):
            result, choice = results[fold.index], choices[fold.index]
            tuned.append({**result.summary, "ranked_on": self._ranked_on(fold), **choice})
            warnings += about_choice(f"Fold {fold.index}", choice)
            warnings += about_fold(tuned[-1], task.config)
        warnings += [*about_horizons(choices, config.horizon), *about_account(test, config)]
        devices = ", ".join(sorted({result.device for result in results}))
        summary: TuneSummary = {
            **provenance(devices, config, market.universe, warnings),
            "vary": self.search.varied,
            "test": test,
            "defaults": None,
            "folds": tuned,
        }
        if diverged := [each for each in endings.values() if isinstance(each, DivergenceError)]:
            warnings.append(f"The defaults could not be tested. {diverged[0]}")
        else:
            results, tables = in_turn(defaults)
            summaries = [result.summary for result in results]
            summary["defaults"] = {"test": tables.figures(market), "folds": summaries}
        return summary

    def _test(
        self, folds: Sequence[Fold], defaults: Mapping[Path, Task]
    ) -> tuple[list[Choice], dict[Path, Task], dict[Path, Ending]]:
        """A winner that diverges has seen no test, so it is struck off and the next best wins."""
        endings: dict[Path, Ending] = {}
        folders = [outputs.job_folder(self.out, fold) for fold in folds]
        while True:
            choices = [choose(self._trials(fold)) for fold in folds]
            winners = {
                folder: self.search.winning(self.universe, fold, choice["winner"])
                for folder, fold, choice in zip(folders, folds, choices, strict=True)
            }
            tasks = {**winners, **defaults}
            waiting = [key for key in tasks if key not in endings and not is_finished(key)]
            self._run(self.universe, {key: tasks[key] for key in waiting}, endings.__setitem__)
            struck = [key for key in folders if isinstance(endings.get(key), DivergenceError)]
            if not struck:
                return choices, winners, endings
            for index in map(folders.index, struck):
                self._store(folds[index], choices[index]["winner"], endings.pop(folders[index]))

    def _ranked_on(self, fold: Fold) -> list[str]:
        return [iso(self.universe.time[fold.validation[end]]) for end in (0, -1)]

    def _trials(self, fold: Fold) -> list[Trial]:
        trials = [cast(Trial, self.stored(fold, trial)) for trial in range(len(self.search.drawn))]
        if not any(trial.score for trial in trials):
            raise DivergenceError(f"Every trial of {fold.name} diverged. {trials[0].error}")
        return trials

    def _store(self, fold: Fold, trial: int, ending: Ending) -> None:
        score, error = (ending, None) if isinstance(ending, Score) else (None, str(ending))
        path = outputs.trial_file(self.out, fold, trial)
        write_trial(path, Trial(self.search.drawn[trial], score, error))

    def _run(
        self, universe: Universe, tasks: Mapping[_Key, Task], take: Callable[[_Key, Ending], None]
    ) -> None:
        """To choose without a trial that the machine failed would not be the seeded search."""
        keys, failures = list(tasks), []
        with closing(self.dispatch.run(universe, [*tasks.values()], self.observer)) as endings:
            for index, ending in endings:
                if isinstance(ending, str):
                    failures.append(ending)
                else:
                    take(keys[index], ending)
        if failures:
            raise JobError(
                f"{len(failures):,} of {len(tasks):,} jobs failed, the first with {failures[0]}. "
                "Finished trials are kept. Add --resume (in Python, resume=True) to try again."
            )
