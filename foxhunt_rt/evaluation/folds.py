"""Walk-forward folds: warm-up | train | gap | validation | gap | test.

They cut the calendar, and so all instruments at the same times.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from foxhunt_rt.config import MOST_FOLDS, PERIOD, Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.formatting import counted, minute
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.times import Times, bars_through, count_before, first_instant, iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.moments import Moment
from foxhunt_rt.ranges import equal_parts

_TEST_PERCENT = 30  # of all bars
_VALIDATION_PERCENT = 20  # of the bars before a test window's gap
_FEWEST_TEST_BARS = 3  # so that the first fill and the last exit are in different bars

_SPANS = ("horizon", "time_limit", "episode_steps")
_SHORTEST_SPAN = 2
_UNITS = {"y": "years", "mo": "months", "w": "weeks", "d": "days", "h": "hours"}


@dataclass(frozen=True)
class Fold:
    index: int
    train: range
    validation: range
    test: range  # empty in the final fit, which follows the folds and has all the bars

    @property
    def is_final(self) -> bool:
        return not self.test

    @property
    def name(self) -> str:
        return "the final fit" if self.is_final else f"fold {self.index}"

    @property
    def whole(self) -> "Fold":
        """With training run on to the end of validation, which is then not held out."""
        return replace(self, train=range(self.train.start, self.validation.stop))

    @property
    def measured(self) -> tuple[range, range]:
        """What each epoch trades: training and validation, with no bar in both."""
        stop = min(self.train.stop, self.validation.start)
        return range(self.train.start, stop), self.validation


def folds_of(universe: Universe, config: Config) -> list[Fold]:
    folds = walk_forward(universe.time, config)
    if short := next((fold for fold in folds if not has_episodes(universe, fold, config)), None):
        raise InputError(
            f"No instrument has enough bars before fold {short.index}'s test: one needs "
            f"{bars_to_learn_from(config):,} by the end of its training window. Give longer "
            "histories or a later test_start, or lower horizon and episode_steps."
        )
    return folds


def final_fold(universe: Universe, folds: Sequence[Fold], config: Config) -> Fold:
    """The one that would come next, if its test had begun."""
    end = folds[-1].test.stop
    fold = fold_before(universe.time, range(end, end), config, len(folds))
    if not (can_train(fold, config) and has_episodes(universe, fold, config)):
        raise InputError(
            "The final fit has too few bars to learn from, among the last of the data. Set a "
            "longer train_span, or lower horizon and episode_steps."
        )
    return fold


def bars_to_learn_from(config: Config) -> int:
    return WARMUP_BARS + max(config.episode_steps, config.horizon) + 1


def has_episodes(universe: Universe, fold: Fold, config: Config) -> bool:
    """A calendar can be long enough although no instrument on it is."""
    spans = universe.window(fold.train, skip=WARMUP_BARS).spans
    return any(WARMUP_BARS + len(span.rows) >= bars_to_learn_from(config) for span in spans)


def walk_forward(times: Times, config: Config) -> list[Fold]:
    """The folds of the bars that start at those times, oldest first. Their tests leave no gap."""
    if not is_dated(config) and len(times) < bars_needed(config):
        raise InputError(_too_few_bars(len(times), config))
    tested = _tested(times, config)
    tests = _refits(times, tested, config) if config.refit else equal_parts(tested, config.folds)
    if len(tests[0]) < _FEWEST_TEST_BARS:
        raise InputError(
            f"The tests have {len(tested):,} bars, too few for {config.folds:,} folds. Set fewer "
            "folds, or an earlier test_start."
        )
    folds = [fold_before(times, test, config, index) for index, test in enumerate(tests)]
    if short := next((fold for fold in folds if not can_train(fold, config)), None):
        raise InputError(_too_little_history(times, short, config))
    return folds


def is_dated(config: Config) -> bool:
    """Whether the folds depend on the bars' times, and not only on their number."""
    return any((config.test_start, config.test_end, config.refit, config.train_span))


def fold_before(times: Times, test: range, config: Config, index: int = 0) -> Fold:
    first = 0
    if config.train_span:
        origin = times[test.start if test else test.start - 1]
        first = count_before(times, _shifted(origin, config.train_span, -1))
    return _fold(first, test, config, index)


def can_train(fold: Fold, config: Config) -> bool:
    shortest = min(len(fold.train), len(fold.validation))
    return len(fold.train) > config.episode_steps and shortest > config.horizon


def bars_needed(config: Config) -> int:
    """The fewest with which every window holds a label, and training an episode, dates aside."""

    def enough(bars: int) -> bool:
        return all(
            can_train(_fold(0, test, config), config) and len(test) > config.horizon
            for test in equal_parts(_last_share(bars), config.folds)
        )

    return bisect_left(range(2**31), True, key=enough)


def within_test_dates(times: Times, config: Config) -> range:
    """The bars from test_start to test_end. One that is unset leaves out no bar."""
    stop = bars_through(times, config.test_end, "test_end") if config.test_end else len(times)
    if not config.test_start:
        return range(stop)
    return range(count_before(times, first_instant(config.test_start, "test_start")), stop)


def _tested(times: Times, config: Config) -> range:
    dated = within_test_dates(times, config)
    tested = dated if config.test_start else _last_share(dated.stop)
    if len(tested) < _FEWEST_TEST_BARS:
        raise InputError(
            f"The tests would have {counted(len(tested), 'bar')}. Set test_start and test_end "
            f"within the data, which runs from {iso(times[0])} to {iso(times[-1])}."
        )
    return tested


def _last_share(bars: int) -> range:
    return range(bars - bars * _TEST_PERCENT // 100, bars)


def _refits(times: Times, tested: range, config: Config) -> list[range]:
    """By test_start's calendar. A period with too few bars, as in a holiday, joins another."""
    assert config.refit
    origin = Moment.of(config.test_start or times[tested.start])
    clock, offset = np.datetime64(origin.clock), np.timedelta64(origin.offset)
    edges = [tested.start]
    for periods in range(1, MOST_FOLDS + 1):
        edge = count_before(times, _shifted(clock, config.refit, periods) - offset)
        if tested.stop - edge < _FEWEST_TEST_BARS:
            return [range(*ends) for ends in pairwise([*edges, tested.stop])]
        if edge - edges[-1] >= _FEWEST_TEST_BARS:
            edges.append(edge)
    raise InputError(
        f"The tests span over {MOST_FOLDS:,} periods of refit={config.refit}. Refit less often."
    )


def _shifted(instant: np.datetime64, period: str, times: int) -> np.datetime64:
    match = PERIOD.fullmatch(period)
    assert match  # Config has checked it
    offset = pd.DateOffset(**{_UNITS[match[2]]: times * int(match[1])})
    return np.datetime64((pd.Timestamp(instant.astype("datetime64[us]")) + offset).to_datetime64())


def _fold(first: int, test: range, config: Config, index: int = 0) -> Fold:
    gap = max(config.horizon, config.plan_bars)  # the furthest that any label looks ahead
    known = test.start - gap if test else test.start
    validation = range(known - (known - first) * _VALIDATION_PERCENT // 100, known)
    return Fold(index, range(max(first, WARMUP_BARS), validation.start - gap), validation, test)


def _too_few_bars(bars: int, config: Config) -> str:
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


def _too_little_history(times: Times, fold: Fold, config: Config) -> str:
    is_the_span = can_train(_fold(0, fold.test, config), config)
    remedy = "a longer train_span" if is_the_span else "a later test_start or test_end"
    return (
        f"Fold {fold.index}'s test starts at {minute(iso(times[fold.test.start]))} UTC, which "
        f"leaves {len(fold.train):,} bars for training and {len(fold.validation):,} for "
        f"validation. They need {max(config.episode_steps, config.horizon) + 1:,} and "
        f"{config.horizon + 1:,}. Set {remedy}, or lower horizon and episode_steps."
    )
