"""The warnings that a kept agent did far better on its training bars than in its test."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import Figures, FoldSummary
from foxhunt_rt.formatting import amount

_SURVIVING = 0.5  # of the edge in training; with less than this share left, it was memorised
_ERRORS = 2  # standard errors, by which the fall must pass the luck of the test


def about_memorisation(
    who: str, folds: Sequence[FoldSummary], accuracy: float | None, config: Config
) -> Iterator[str]:
    """`folds` may be those of many seeds. `accuracy` is their tests', as the tables show it."""
    trained, tested = [fold["train"] for fold in folds], [fold["test"] for fold in folds]
    windows = {test["start"]: test for test in tested}.values()  # seeds add no new bars
    if not windows:
        return

    # The reward has a known noise, but it is money that the reader sees. Both must have fallen.
    before, after = (fmean(each["mean_reward"] for each in side) for side in (trained, tested))
    error = config.largest_position / math.sqrt(sum(window["bars"] for window in windows))
    cash_before, cash_after = _cash_a_bar(trained), _cash_a_bar(tested)
    if _fell(before, after, error) and _fell(cash_before, cash_after, 0):
        yield (
            f"{who} earned {amount(cash_before, '+')} a bar on its training bars, but "
            f"{amount(cash_after, '+')} in the test. That is the mark of memorisation, or of a "
            "market that has changed. Judge by the test alone."
        )

    calls = [(each["aux_dir_acc"], each["aux_dir_base_rate"]) for each in trained]
    known = [(score, base) for score, base in calls if score is not None and base is not None]
    samples = sum(window["aux_dir_samples"] for window in windows)
    if not (known and samples) or accuracy is None:
        return
    # To name the commoner direction every time takes no memory, however the test then goes.
    score, base = map(fmean, zip(*known, strict=True))
    if _fell(score - base, accuracy - 0.5, 0.5 / math.sqrt(samples)):
        yield (
            f"{who} called the price's direction on {score:.1%} of its training bars, but on "
            f"{accuracy:.1%} in the test. That is the mark of memorisation in its direction "
            "forecast, and says nothing of what its trades earned."
        )


def _cash_a_bar(windows: Sequence[Figures]) -> float:
    return sum(each["cash_pnl"] for each in windows) / sum(each["bars"] for each in windows)


def _fell(before: float, after: float, error: float) -> bool:
    return before > 0 and after < _SURVIVING * before and before - max(after, 0) > _ERRORS * error
