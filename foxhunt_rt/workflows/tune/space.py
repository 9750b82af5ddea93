"""The settings that a search varies, and the values that it tries."""

import math
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from foxhunt_rt.config import Config, Terms, stated
from foxhunt_rt.errors import InputError
from foxhunt_rt.formatting import written

Vary = Mapping[str, tuple[float, float] | list[Any] | str]

# Settings that would change the test, and not only the agent that takes it.
FIXED = {
    "a lucky seed is no finding": ("seed",),
    "all trials are judged on the same bars": (
        *("folds", "test_start", "test_end", "refit", "bar_clock"),
    ),
    "costs and the market's rules are not the agent's to choose": (
        *Terms.__annotations__,
        *("instruments", "session", "flat_at_close", "roll_cost", "dividends", "halts"),
    ),
    "the winners and the baselines share one account": (
        *("positions", "capital", "sizing", "instrument_risk", "volatility_target"),
        *("max_leverage", "daily_loss_limit"),
    ),
}

_USUAL: Vary = {
    "learning_rate": (1e-4, 3e-3),
    "gamma": (0.9, 0.995),
    "tau": (0.01, 0.5),
    "epsilon": (0.05, 0.4),
    "noise_sigma": (0.02, 0.5),
    "average_rate": (0.1, 0.6),
}
_UNDER_REALISED_REWARDS: Vary = {"hurdle": (0.5, 4.0)}
_WIDE = 10  # a range whose ends are this many times apart is drawn evenly in the logarithm
_DIGITS = 3  # so that a winner's settings can be typed
_SPARE_DRAWS = 8  # for each trial, since some draws repeat others


@dataclass(frozen=True)
class Between:
    low: float
    high: float

    def at(self, share: float) -> float:
        is_whole = isinstance(self.low, int)
        low, high = self.low, self.high + is_whole
        is_wide = low > 0 and self.high >= _WIDE * low
        value = low * (high / low) ** share if is_wide else low + (high - low) * share
        if is_whole:
            return min(math.floor(value), self.high)
        scale = math.floor(math.log10(value if is_wide else high - low))
        return min(max(round(value, _DIGITS - 1 - scale), low), high)

    def __str__(self) -> str:
        return f"{written(self.low)}..{written(self.high)}"


@dataclass(frozen=True)
class Among:
    values: tuple[Any, ...]

    def at(self, share: float) -> Any:
        return self.values[int(share * len(self.values))]

    def __str__(self) -> str:
        return written([*self.values])


Space = dict[str, Between | Among]


def space_of(config: Config, vary: Vary | None) -> Space:
    """In the order of the settings, so that the order in which they are given changes nothing."""
    if vary is None:
        vary = {**_USUAL, **({} if config.is_paid_by_forecast else _UNDER_REALISED_REWARDS)}
    if not isinstance(vary, Mapping) or not vary or not all(isinstance(key, str) for key in vary):
        raise InputError(
            "vary must be settings like {'learning_rate': (0.0001, 0.003), 'gamma': [0.9, 0.97]}, "
            f"where a tuple is a range and a list is choices, not {vary!r}."
        )
    space = {key: _dimension(config, key, values) for key, values in vary.items()}
    return {key: space[key] for key in Config.model_fields if key in space}


def draw(space: Space, trials: int, seed: int) -> list[dict[str, Any]]:
    """That many different settings, or all that there are, from a scrambled Sobol sequence.

    No draw depends on a result. So trials run side by side, and their number is an honest count.
    """
    from scipy.stats.qmc import Sobol  # slow to import

    points = Sobol(len(space), seed=seed).random_base2(math.ceil(math.log2(_SPARE_DRAWS * trials)))
    drawn = dict.fromkeys(
        tuple(values.at(share) for values, share in zip(space.values(), point, strict=True))
        for point in points.tolist()
    )
    return [dict(zip(space, values, strict=True)) for values in list(drawn)[:trials]]


def _dimension(config: Config, key: str, given: Any) -> Between | Among:
    for reason, keys in FIXED.items():
        if key.partition(".")[0] in keys:
            raise InputError(f"{key} cannot be varied: {reason}. Give it one value with --set.")
    if isinstance(given, str) and re.search(r"^\(.*,|\.\.\.|\d *([-:]|to) *[\d.]", given):
        raise InputError(
            f"Write a range like {key}=LOW..HIGH, or choices like {key}=A,B, and not {given!r}."
        )
    if isinstance(given, str) and ".." in given:
        given = tuple(end.strip() for end in given.strip("[]()").split(".."))
    elif isinstance(given, str):
        given = [each.strip() for each in given.strip("[] ,").split(",")]
    if not isinstance(given, tuple | list):  # such as an array, a range or a set
        given = sorted(given, key=repr) if isinstance(given, Set) else np.ravel(given).tolist()
    values = [getattr(Config(**stated(config) | {key: each}), key) for each in given]

    if isinstance(given, list):
        if len(choices := tuple(dict.fromkeys(values))) > 1:
            return Among(choices)
        raise InputError(
            f"{key} needs several values to be varied: a range like 0.1..0.5, or choices like "
            "0.1,0.5. Give a single one with --set."
        )
    annotation = Config.model_fields[key].annotation
    if {annotation, *get_args(annotation)}.isdisjoint({int, float}) or None in values:
        raise InputError(f"{key} takes no range. Give choices like a,b or, in Python, as a list.")
    if len(values) != 2 or not values[0] < values[1]:
        raise InputError(
            f"The range of {key} must be a low end and then a high one, not "
            f"{'..'.join(map(str, given))}. Give choices like a,b,c or, in Python, as a list."
        )
    return Between(*values)
