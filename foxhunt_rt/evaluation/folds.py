"""Walk-forward folds: warm-up | train | gap | validation | gap | test."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.features import WARMUP_BARS

_TEST_PERCENT = 30  # of all bars
_VALIDATION_PERCENT = 20  # of the bars before a test window's gap

_SPANS = ("horizon", "time_limit", "episode_steps")
_SHORTEST_SPAN = 2


@dataclass(frozen=True)
class Fold:
    index: int
    train: range
    validation: range
    test: range


def walk_forward(bars: int, config: Config) -> list[Fold]:
    """The folds of that many bars, oldest first. Their test windows tile the last 30%."""
    if bars < bars_needed(config):
        raise InputError(too_few_bars(bars, config))
    return _cut(bars, config)


def bars_needed(config: Config) -> int:
    """The fewest bars with which every window holds a label, and training holds an episode."""

    def enough(bars: int) -> bool:
        return all(
            can_train(fold, config) and len(fold.test) > config.horizon
            for fold in _cut(bars, config)
        )

    return bisect_left(range(2**31), True, key=enough)


def too_few_bars(bars: int, config: Config) -> str:
    """How many bars are needed, and shorter spans with which these would do."""
    message = (
        f"The data has {bars:,} bars, and training with these settings needs "
        f"{bars_needed(config):,}. Give more data or shorter bars."
    )
    spans = {key: span for key in _SPANS if (span := getattr(config, key))}
    while max(spans.values()) > _SHORTEST_SPAN:
        spans = {key: max(span // 2, min(span, _SHORTEST_SPAN)) for key, span in spans.items()}
        if bars_needed(config.model_copy(update=spans)) <= bars:
            options = " ".join(f"--set {key}={span}" for key, span in spans.items())
            return f"{message} With {options} these are enough to run, if few to learn from."
    return message


def fold_before(test: range, config: Config, index: int = 0) -> Fold:
    gap = max(config.horizon, config.plan_bars)  # the furthest that any label looks ahead
    known = test.start - gap
    validation = range(known - known * _VALIDATION_PERCENT // 100, known)
    return Fold(index, range(WARMUP_BARS, validation.start - gap), validation, test)


def can_train(fold: Fold, config: Config) -> bool:
    shortest = min(len(fold.train), len(fold.validation))
    return len(fold.train) > config.episode_steps and shortest > config.horizon


def _cut(bars: int, config: Config) -> list[Fold]:
    tested = bars * _TEST_PERCENT // 100
    edges = [bars - tested + tested * k // config.folds for k in range(config.folds + 1)]
    return [fold_before(range(*ends), config, index) for index, ends in enumerate(pairwise(edges))]
