"""The warning that an agent does far better on the bars that it learned from."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from foxhunt_rt.evaluation.figures import Figures, FoldSummary

_SURVIVING = 0.5  # of the in-fold edge; with less than this share left, it was memorised
_ERRORS = 2  # standard errors, by which the fall must pass the luck of the unseen bars

Pairs = Sequence[tuple[Figures, Figures]]  # in-fold, and out of sample


def memorisation(folds: Sequence[FoldSummary], config: dict[str, Any]) -> str | None:
    """What shows it, if anything. `folds` may be those of many seeds."""
    # Validation may keep an early epoch precisely because the later ones memorised.
    lasts = [fold["epochs"][-1] for fold in folds]
    views = {
        ("At the kept epoch", "in the test"): [(fold["train"], fold["test"]) for fold in folds],
        ("At the last epoch", "on validation"): [(e["train"], e["validation"]) for e in lasts],
    }
    for (when, where), pairs in views.items():
        if pairs and (falls := list(_falls(pairs, max(map(abs, config["positions"]))))):
            return f"{when}, " + ", and ".join(f"{fall} {where}" for fall in falls) + "."
    return None


def _falls(pairs: Pairs, units: float) -> Iterator[str]:
    # Seeds share their windows, so they add no new bars.
    windows = {unseen["start"]: unseen for _, unseen in pairs}.values()

    inside, outside = (fmean(pair[side]["mean_reward"] for pair in pairs) for side in (0, 1))
    if _fell(inside, outside, units / math.sqrt(sum(window["bars"] for window in windows))):
        yield f"the mean reward is {inside:+.4f} in-fold but {outside:+.4f}"

    calls = [(seen["aux_dir_acc"], unseen["aux_dir_acc"]) for seen, unseen in pairs]
    if known := [(a, b) for a, b in calls if a is not None and b is not None]:
        inside, outside = map(fmean, zip(*known, strict=True))
        samples = sum(window["aux_dir_samples"] for window in windows)
        if _fell(inside - 0.5, outside - 0.5, 0.5 / math.sqrt(samples)):
            yield f"aux_dir_acc is {inside:.1%} in-fold but {outside:.1%}"


def _fell(inside: float, outside: float, error: float) -> bool:
    return (
        inside > 0 and outside < _SURVIVING * inside and inside - max(outside, 0) > _ERRORS * error
    )
