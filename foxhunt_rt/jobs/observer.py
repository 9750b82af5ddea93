"""How long work tells whoever started it what is happening."""

import logging
from collections.abc import Mapping
from typing import Literal

from foxhunt_rt.evaluation.figures import EpochSummary
from foxhunt_rt.formatting import printable
from foxhunt_rt.market.universe import Universe

Stage = Literal["training", "validating", "testing"]

_log = logging.getLogger("foxhunt_rt")


class Observer:
    """This one logs, for callers in Python. The commands have their own."""

    def loaded(self, universe: Universe) -> None:
        """The data has been read."""

    def began(self, device: str, work: Mapping[Stage, int]) -> None:
        """`device` says which was taken and why. `work` has each stage's total, in its own unit."""
        _log.info("Device: %s", device)

    def resumed(self, kept: int, jobs: int, noun: str = "folds") -> None:
        """That many of the jobs had finished before, and are not run again."""
        _log.info("%s", kept_of(kept, jobs, noun))

    def advanced(self, stage: Stage, amount: int) -> None:
        """That much more of a stage is done. Zero is only a sign of life."""

    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        _log.info("Fold %d, %s", fold, rewards_of(epoch))

    def warned(self, warning: str) -> None:
        _log.warning("%s", printable(warning))


def rewards_of(epoch: EpochSummary) -> str:
    return (
        f"epoch {epoch['epoch']}: mean reward {epoch['train']['mean_reward']:+.4f} in training, "
        f"{epoch['validation']['mean_reward']:+.4f} on validation"
    )


def kept_of(kept: int, jobs: int, noun: str) -> str:
    return f"Resuming: {kept:,} of {jobs:,} {noun} had finished, and are kept."
