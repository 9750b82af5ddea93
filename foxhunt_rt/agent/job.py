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
    window: range  # the training bars; more of them than an episode has steps
    scaler: Scaler  # fitted on those bars
    selected: Sequence[int] | None = None  # the features to favour at first, if any were sought

    def record(self) -> np.ndarray:
        return single(
            JOB, seed=self.seed, fold=self.fold, first_bar=self.window[0], last_bar=self.window[-1]
        )
