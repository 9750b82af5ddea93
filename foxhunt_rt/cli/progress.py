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
        return bool(self._done)

    @property
    def left(self) -> float:
        """Seconds, for the stages that have begun."""
        return sum(self._spent[s] * (self._work[s] / done - 1) for s, done in self._done.items())

    def __str__(self) -> str:
        if not self.has_pace:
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

    def resumed(self, kept: int, jobs: int) -> None:
        with self.paused():
            say(kept_of(kept, jobs))

    def advanced(self, stage: Stage, amount: int) -> None:
        if not amount:
            return
        estimate = self._estimate
        estimate.advance(stage, amount)
        text, elapsed = f"{stage.capitalize()}: {estimate}", estimate.elapsed
        if stderr.is_interactive:
            total = elapsed + estimate.left if estimate.left else None
            self._bar.update(self._task, description=text, completed=elapsed, total=total)
        elif elapsed >= self._next_line:
            stderr.print(text)
            if estimate.has_pace:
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
