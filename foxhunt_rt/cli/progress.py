"""Progress with a time estimate, on standard error: a bar on a terminal, else a line at times."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from foxhunt_rt.cli.console import say, stderr, warn
from foxhunt_rt.cli.tables import show_data
from foxhunt_rt.evaluation.figures import EpochSummary
from foxhunt_rt.jobs.observer import Observer, Stage, kept_of, rewards_of
from foxhunt_rt.market.universe import Universe

_SECONDS_BETWEEN_LINES = 10
_SHARE_FOR_A_PACE = 0.02  # of a stage: before that, most of a pool's workers are still starting


class Estimate:
    """Times each stage apart, since their relative costs differ a hundredfold between devices.

    The first report sets no pace: on a GPU, nearly all of the time before it is preparation.
    """

    def __init__(self, work: Mapping[Stage, int], clock: Callable[[], float]) -> None:
        self._work = dict(work)
        self._clock = clock
        self._done: dict[Stage, int] = defaultdict(int)
        self._spent: dict[Stage, float] = defaultdict(float)
        self._began = self._latest = clock()
        self._prepared = False

    def advance(self, stage: Stage, amount: int) -> None:
        now = self._clock()
        if self._prepared:
            self._done[stage] += amount
            self._spent[stage] += now - self._latest
        else:
            self._work[stage] -= amount
        self._latest, self._prepared = now, True

    @property
    def elapsed(self) -> float:
        return self._latest - self._began

    @property
    def has_pace(self) -> bool:
        return any(done >= _SHARE_FOR_A_PACE * self._work[s] for s, done in self._done.items())

    @property
    def left(self) -> float:
        """Seconds, for the stages that have begun."""
        stages = self._done.items()
        return sum(self._spent[s] * max(self._work[s] / done - 1, 0) for s, done in stages)

    @property
    def is_over(self) -> bool:
        return all(self._done.get(stage, 0) >= work for stage, work in self._work.items())

    def __str__(self) -> str:
        if not self.has_pace or self.is_over:
            return f"{duration(self.elapsed)} so far"
        bound = "about" if len(self._done) == len(self._work) else "at least"
        return f"{duration(self.elapsed)} so far, {bound} {duration(self.left)} left"


class Display(Observer):
    """Shows the work of one `with` block."""

    _estimate: Estimate

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._next_line = 0.0
        self._bar = Progress(
            BarColumn(20),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=stderr,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("Preparing", total=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide()

    def loaded(self, universe: Universe) -> None:
        show_data(universe)

    def began(self, device: str, work: Mapping[Stage, int]) -> None:
        self._estimate = Estimate(work, self._clock)
        with self.paused():
            say(f"Device: {device}")

    def resumed(self, kept: int, jobs: int, noun: str = "folds") -> None:
        with self.paused():
            say(kept_of(kept, jobs, noun))

    def advanced(self, stage: Stage, amount: int) -> None:
        if not amount:
            return
        estimate, had_pace = self._estimate, self._estimate.has_pace
        estimate.advance(stage, amount)
        doing = "Summing up" if estimate.is_over else stage.capitalize()
        text, elapsed = f"{doing}: {estimate}", estimate.elapsed
        if stderr.is_interactive:
            total = elapsed + estimate.left if estimate.left else None
            self._bar.update(self._task, description=text, completed=elapsed, total=total)
        elif elapsed >= self._next_line or (estimate.has_pace and not had_pace):
            stderr.print(text)
            self._next_line = elapsed + _SECONDS_BETWEEN_LINES

    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        with self.paused():
            say(f"Fold {fold}, {rewards_of(epoch)}")

    def warned(self, warning: str) -> None:
        with self.paused():
            warn(warning)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bar away while standard output, often the same terminal, is written to."""
        self._hide()
        yield
        if stderr.is_interactive:
            self._bar.start()

    def _hide(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


class WithoutEpochs(Display):
    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        """A study or a search has thousands."""


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
