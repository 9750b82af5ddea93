"""A job, as it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.jobs.observer import Stage
from foxhunt_rt.market.universe import Universe


@dataclass(frozen=True)
class Task:
    """Neighbours whose configs have one shape share workers."""

    config: Config
    seed: int
    fold: Fold
    # A score alone, or the test's tables, or those and the agent.
    yields: Literal["score", "tables", "agent"] = "tables"

    @classmethod
    def of(cls, config: Config, seed: int, fold: Fold) -> Self:
        """With the seed taken out of the config, so that it keeps no two tasks apart."""
        return cls(config.model_copy(update={"seed": 0}), seed, fold)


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
