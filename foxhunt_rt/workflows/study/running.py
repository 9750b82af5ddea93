"""A whole study: the jobs that are still to do, and then the verdicts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError, naming_arm
from foxhunt_rt.evaluation.foresight import about_leaks
from foxhunt_rt.evaluation.study.summary import Arm
from foxhunt_rt.evaluation.study.warnings import (
    about_settings,
)
from foxhunt_rt.evaluation.warnings import (
    about_borders,
    about_histories,
    about_size,
    about_terms,
)
from foxhunt_rt.jobs.capacity import bytes_kept, memory_needed, pool_size
from foxhunt_rt.jobs.dispatch import dispatching
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.task import Task, work_of
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.report import write_study_report
from foxhunt_rt.results import inputs, outputs
from foxhunt_rt.results.checksums import write_vouching
from foxhunt_rt.results.job import is_finished
from foxhunt_rt.results.summary import StudySummary
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.study.plan import Plan, StudyJob
from foxhunt_rt.workflows.study.storing import stored
from foxhunt_rt.workflows.study.tally import Tally


def run_study(
    read: Reader,
    out: Path,
    plan: Plan,
    device: str,
    scheduler: str | None,
    observer: Observer,
    *,
    resume: bool = False,
) -> StudySummary:
    """Run the unfinished jobs of the study in `out`."""
    outputs.check_folder(out, "study", resume)
    begun = out / outputs.PLAN
    observer.loaded(universe := read(clock=bar_clock_of(inputs.as_begun(begun, plan.config))))
    plan = plan.fitted(inputs.fitting(begun, universe))
    jobs = list(plan.jobs(universe))
    planned = {job: Task.of(job.arm.config, job.seed, job.fold) for job in jobs}
    universe = universe.until(jobs[-1].fold.test.stop)
    check_room = partial(_check_room, universe, plan.arms, planned.values())
    with (
        outputs.claimed(out, "study", resume),
        dispatching(device, scheduler, observer, check_room) as dispatch,
    ):
        waiting = [job for job in jobs if not is_finished(job.folder(out))]
        tasks = [planned[job] for job in waiting]
        inputs.register(begun, universe, dispatch.hardware, plan.settings, has_jobs=bool(tasks))
        observer.began(dispatch.reason, work_of(tasks, universe))
        if kept := len(jobs) - len(waiting):
            observer.resumed(kept, len(jobs))
        warnings = list(dict.fromkeys(_before(universe, plan, jobs)))
        for warning in warnings:
            observer.warned(warning)

        tally = Tally(universe, out, plan, jobs)
        for job in set(jobs).difference(waiting):
            tally.finished(job)
        run = partial(dispatch.run, universe, tasks)
        with closing(stored(out, waiting, run, observer, dispatch.queues)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, str):
                    tally.failed(job, outcome)
                else:
                    tally.finished(job, outcome)

        summary = tally.summary()
        for warning in summary["warnings"]:
            observer.warned(warning)
        summary["warnings"][:0] = warnings
        done = (job.folder(out) / outputs.JOB for job in jobs if job not in tally.failures)
        write_vouching(out / outputs.STUDY, summary, done)
        write_study_report(out, tally.drawn)
    return summary


def _check_room(universe: Universe, arms: Sequence[Arm], tasks: Collection[Task], ops: Ops) -> None:
    """The remedy of a refusal is for the arm that needs most."""
    names = {arm.config: arm.name for arm in reversed(arms)}
    try:
        pool_size(ops, universe, names, bytes_kept(universe, tasks))
    except InputError:
        with naming_arm(names[memory_needed(ops, universe, [*reversed(names)]).largest]):
            raise


def _before(universe: Universe, plan: Plan, jobs: Sequence[StudyJob]) -> Iterator[str]:
    yield from universe.warnings
    yield from about_leaks(universe)
    yield from about_settings(plan.arms, partial(about_terms, universe))
    yield from about_settings(plan.arms, about_size)
    yield from about_histories(universe, jobs[-1].fold, jobs[-1].arm.config)
    folds = [job.fold for job in jobs if (job.arm, job.seed) == (jobs[0].arm, jobs[0].seed)]
    yield from about_borders(universe, folds, jobs[0].arm.config)
    for key, value in plan.unused.items():
        yield f"Every arm has a {key} of its own, so none runs with {key}={value}."
    firsts: dict[Config, Arm] = {}
    for arm in plan.arms:
        if (first := firsts.setdefault(arm.config, arm)) is not arm:
            yield (
                f"Arm {arm.name!r} has the same settings as {first.name!r}, so comparing "
                "them tests nothing. A name sets nothing: write it like --arm baseline:bridge=off."
            )
        if arm.leaks:
            yield (
                f"LEAK: arm {arm.name!r} is shown the true future direction. It tests the "
                "study itself, and no trader could earn what it does."
            )
