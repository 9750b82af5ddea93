"""The signs that a user's targets have seen the future."""

import math
from collections.abc import Iterator

import numpy as np

from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.statistics import years_spanned
from foxhunt_rt.market.bars import NANOSECONDS, Bars, Floats, Indices

_MOST_RIGHT = 0.7  # of the next bars' directions
_MOST_SHARPE = 3
_ERRORS = 4  # standard errors, by which either must pass luck
_FEWEST_CHANGES = 12  # with fewer, they could all start a period by chance

_REMEDY = (
    "Check every shift, join, resampling and time zone: a target may use nothing later than the "
    "close of the bar that it is stamped with."
)


def about_foresight(targets: Floats, bars: Bars, figures: Figures) -> Iterator[str]:
    calls = np.sign(targets[:-1] * (bars.close[1:] - bars.open[1:]))
    right, made = np.count_nonzero(calls > 0), np.count_nonzero(calls)
    years = years_spanned(bars.time)
    sharpe = figures["sharpe"] or 0
    if right > _MOST_RIGHT * made and right - made / 2 > _ERRORS * math.sqrt(made) / 2:
        yield (
            f"The targets are on the right side of the next bar {right / made:.0%} of the time, "
            f"which almost always means that they have seen the future. {_REMEDY}"
        )
    elif sharpe > _MOST_SHARPE and sharpe * math.sqrt(years) > _ERRORS:
        yield (
            f"A Sharpe ratio of {sharpe:.1f} most often means that the targets have seen the "
            f"future. {_REMEDY}"
        )
    if _start_longer_periods(np.flatnonzero(np.diff(targets)) + 1, bars):
        yield (
            "The targets change only on the first bar of an hour, a day, a month or the like. "
            "pandas' resample puts a whole period's result there, and such targets have seen the "
            "future. Stamp those with the period's last bar, or make longer bars with --bar."
        )


def _start_longer_periods(changes: Indices, bars: Bars) -> bool:
    if len(changes) < _FEWEST_CHANGES:
        return False
    times, befores = bars.time[changes], bars.time[changes - 1]
    grid = int(np.gcd.reduce(times.view(np.int64)))
    finest = max(bars.bar_seconds * NANOSECONDS, int(np.gcd.reduce(befores.view(np.int64))))
    return grid > finest or any(
        bars.bar_seconds < seconds / 2 and (times.astype(unit) != befores.astype(unit)).all()
        for unit, seconds in {"M8[D]": 86_400, "M8[M]": 28 * 86_400}.items()
    )
