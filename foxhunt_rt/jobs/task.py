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


def work_of(tasks: Sequence[Task], universe: Universe) -> dict[Stage, int]:
    """The totals that the workers' reports will add up to: cycles, bars and bars."""
    bars = cache(lambda steps: len(universe.window(steps)))
    return {
        "training": sum(t.config.epochs * t.config.cycles_per_epoch for t in tasks),
        "validating": sum(
            t.config.epochs * (bars(t.fold.train) + bars(t.fold.validation)) for t in tasks
        ),
        "testing": sum(bars(t.fold.test) for t in tasks),
    }
