"""What sets one training run apart from the next on the same trainer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foxhunt_rt.config import Config
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.records import JOB, RATES, single


@dataclass(frozen=True)
class Job:
    seed: int
    fold: int
    window: range  # the training steps, in which some instrument has more bars than an episode
    hurdle: float  # taken off the reward for each unit held
    scaler: Scaler  # fitted on those steps
    selected: Sequence[int] | None = None  # the features to favour at first, if any were sought
    forecast: Forecast | None = None
    reward_scale: float = 1.0  # if that forecast pays

    def record(self, config: Config) -> np.ndarray:
        fields = ("seed", "fold", "hurdle", "reward_scale")
        rates = {name: getattr(config, name) for name in (*RATES, "n_step")}
        return single(JOB, **{name: getattr(self, name) for name in fields}, **rates)
