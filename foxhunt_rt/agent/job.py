"""What sets one training run apart from the next on the same trainer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.records import JOB, single


@dataclass(frozen=True)
class Job:
    seed: int
    fold: int
    window: range  # the training steps, in which some instrument has more bars than an episode
    samples: float  # how many independent bars they are worth
    scaler: Scaler  # fitted on them
    selected: Sequence[int] | None = None  # the features to favour at first, if any were sought

    def record(self) -> np.ndarray:
        return single(JOB, seed=self.seed, fold=self.fold, samples=self.samples)
