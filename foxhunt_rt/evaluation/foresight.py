"""The signs that a user's targets or signals have seen the future."""

import math
from collections.abc import Iterator

import numpy as np

from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.statistics import years_spanned
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.universe import Universe, Window

_MOST_RIGHT = 0.7  # of the next bars' directions
_MOST_SHARPE = 3
_MOST_CORRELATION = 0.35  # with the next bar's return; real signals seldom reach 0.1
_FEWEST_BARS = 30
_ERRORS = 4  # standard errors, by which each must pass luck
_FEWEST_CHANGES = 12  # with fewer, they could all start a period by chance

_REMEDY = (
    "Check every shift, join, resampling and time zone: a target may use nothing later than the "
    "close of the bar that it is stamped with."
)


def about_foresight(targets: Floats, window: Window, figures: Figures) -> Iterator[str]:
    bodies = window.column("close") - window.column("open")
    calls = np.sign(targets[:-1] * bodies[1:])
    calls[[part.start - 1 for _, part in window.parts() if part.start]] = 0
    right, made = np.count_nonzero(calls > 0), np.count_nonzero(calls)
    years = years_spanned(window.time)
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
    if any(_start_longer_periods(targets[part], span.bars) for span, part in window.parts()):
        yield (
            "The targets change only on the first bar of an hour, a day, a month or the like. "
            "pandas' resample puts a whole period's result there, and such targets have seen the "
            "future. Stamp those with the period's last bar, or make longer bars with --bar."
        )


def about_leaks(universe: Universe) -> Iterator[str]:
    """A signal may give away just one instrument, so each is tried alone."""
    found: dict[str, tuple[float, str]] = {}
    for symbol, bars in universe.instruments.items():
        if not bars.signals or len(bars) < _FEWEST_BARS:
            continue
        ahead = bars.returns
        for name, values in bars.signals.items():
            level, change = values[:-1], np.diff(values[:-1], prepend=np.nan)
            strength = max(_foretelling(level, ahead), _foretelling(change, ahead))
            # One that was resampled gives away its own period, and little of any one bar.
            if 0 < len(news := np.flatnonzero(np.abs(change) > 0)) < 0.9 * len(ahead):
                period = np.add.reduceat(ahead, news)
                strength = max(strength, *(_foretelling(x[news], period) for x in (level, change)))
            found[name] = max(found.get(name, (0, "")), (strength, symbol))
    for name, (strength, symbol) in found.items():
        if strength > _MOST_CORRELATION:
            where = f" of {symbol}" if len(universe.instruments) > 1 else ""
            yield (
                f"The signal {name} foretells the next bar{where} implausibly well, with a "
                f"correlation of {strength:.2f}. That is probably a leak, and any profit from it "
                "false. A value that was worked out from a bar is known only at that bar's close: "
                "stamp it then, or give it a --signal-lag."
            )


def _foretelling(values: Floats, ahead: Floats) -> float:
    """The size of their correlation, or zero if luck could explain it. Outliers count little."""
    known = ~np.isnan(values)
    if np.count_nonzero(known) < _FEWEST_BARS:
        return 0.0
    x, y = _tamed(values[known]), _tamed(ahead[known])
    agreement, luck = abs(float(x @ y)), math.sqrt(float(np.square(x * y).sum()))
    if agreement <= _ERRORS * luck:
        return 0.0
    return agreement / math.sqrt(float(x @ x) * float(y @ y))


def _tamed(values: Floats) -> Floats:
    """Centred, with the furthest hundredth at either end brought in."""
    tamed = values.clip(*np.quantile(values[:: len(values) // 1000 + 1], (0.01, 0.99)))
    return np.asarray(tamed - tamed.mean())


def _start_longer_periods(targets: Floats, bars: Bars) -> bool:
    changes = np.flatnonzero(np.diff(targets)) + 1
    if len(changes) < _FEWEST_CHANGES:
        return False
    times, befores = bars.time[changes], bars.time[changes - 1]
    grid = int(np.gcd.reduce(times.view(np.int64)))
    finest = max(bars.bar_seconds * NANOSECONDS, int(np.gcd.reduce(befores.view(np.int64))))
    return grid > finest or any(
        bars.bar_seconds < seconds / 2 and (times.astype(unit) != befores.astype(unit)).all()
        for unit, seconds in {"M8[D]": 86_400, "M8[M]": 28 * 86_400}.items()
    )
