"""A job, as it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.jobs.observer import Stage
from foxhunt_rt.market.universe import Universe

Yield = Literal["score", "tables", "agent"]  # the agent comes with the tables


@dataclass(frozen=True)
class Task:
    """Neighbours whose configs have one shape share workers."""

    config: Config
    seed: int
    fold: Fold
    yields: Yield = "tables"

    @classmethod
    def of(cls, config: Config, seed: int, fold: Fold, yields: Yield = "tables") -> Self:
        """With the seed taken out of the config, so that it keeps no two tasks apart."""
        return cls(config.model_copy(update={"seed": 0}), seed, fold, yields)

    @property
    def passes(self) -> list[Fold]:
        """The windows of each training from scratch. The first picks the epoch.

        A final agent trains on all the bars. A forecast's rewards hold no returns to memorise, so
        the last of them can both teach and pick. Realised ones pick only where they are held out.
        """
        if not self.fold.is_final:
            return [self.fold]
        return (
            [self.fold.whole] if self.config.is_paid_by_forecast else [self.fold, self.fold.whole]
        )


def work_of(tasks: Sequence[Task], universe: Universe) -> dict[Stage, int]:
    """The totals that the workers' reports will add up to: cycles, bars and bars.

    A second pass may end early, at the epoch that the first picked.
    """
    passes = [(task.config, fold) for task in tasks for fold in task.passes]
    bars = cache(lambda steps: len(universe.window(steps)))
    return {
        "training": sum(config.epochs * config.cycles_per_epoch for config, _ in passes),
        "validating": sum(config.epochs * sum(map(bars, fold.measured)) for config, fold in passes),
        "testing": sum(bars(t.fold.test) for t in tasks),
    }
