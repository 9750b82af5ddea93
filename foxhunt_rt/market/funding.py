"""Funding: what the holders of a perpetual future pay one another at each stamp."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foxhunt_rt.market.bars import Bars, Conditions, Floats
from foxhunt_rt.market.clocks import MINUTE, Nanoseconds
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.readers.series.stamped import Stamped
from foxhunt_rt.market.signals import span_of

_HOUR = 60 * MINUTE
_USUAL_INTERVAL = 8 * _HOUR
_HIGHEST_USUAL_RATE = 0.002  # twenty times the commonest, of 0.01%
_FEWEST_CHANGES = 12  # with fewer, they could all lie on a longer grid by chance


def with_funding(bars: Bars, rates: Stamped, since: int | None = None) -> Bars:
    """Each rate from `since` on, times the open of the bar that holds it or, between bars, that of
    the next. By default that is from the first bar's start."""
    starts, ends = span_of(bars)
    due = slice(*rates.time.searchsorted([starts[0] if since is None else since, ends[-1]]))
    bar = ends.searchsorted(rates.time[due], "right")
    is_within = rates.time[due] > starts[bar]

    def points(shares: Floats) -> Floats:
        return np.asarray(np.bincount(bar, shares, len(bars)) * np.abs(bars.open), float)

    paid = Conditions(
        funding=points(rates.values[due] * ~is_within),
        funding_within=points(rates.values[due] * is_within),
    )
    return replace(bars, conditions=bars.conditions | paid)


def next_due(rates: Stamped) -> int:
    """When the first payment that they lack would come."""
    return int(rates.time[-1]) + _interval(rates.time[-10:])


def about_reach(rates: Stamped, bars: Bars) -> Iterator[str]:
    start, end = span_of(bars[:1])[0][0], span_of(bars[-1:])[1][0]
    if rates.time[0] - _interval(rates.time[:10]) > start:
        yield (
            f"The funding rates start at {utc(rates.time[0])}, after the bars do, at {utc(start)}. "
            "No funding is paid before then."
        )
    if next_due(rates) < end:
        yield (
            f"The funding rates end at {utc(rates.time[-1])}, before the bars do, at {utc(end)}. "
            "No funding is paid after that."
        )
    steps = np.pad(np.diff(rates.time), 1, constant_values=_interval(rates.time))
    is_hole = steps[1:-1] > 1.5 * np.maximum(steps[:-2], steps[2:])  # since the interval can change
    if (is_hole := is_hole & (rates.time[1:] > start) & (rates.time[:-1] < end)).any():
        yield (
            f"Holes in the funding rates, in which none is paid: {is_hole.sum():,}, first at "
            f"{utc(rates.time[is_hole.argmax()])}."
        )


def about_rates(rates: Stamped) -> Iterator[str]:
    if (usual := np.median(np.abs(rates.values))) > _HIGHEST_USUAL_RATE:
        yield (
            f"The funding rates are usually {usual:.2%} a payment, which is far too high unless "
            "they are in percent or by the year. Give each as a share: 0.01% is 0.0001."
        )
    interval, changes = _interval(rates.time), rates.time[1:][np.diff(rates.values) != 0]
    is_filled = len(changes) >= _FEWEST_CHANGES and np.gcd.reduce(np.diff(changes)) > interval
    if interval < _HOUR or is_filled:
        yield (
            f"The funding rates have a row every {interval // MINUTE:,} minutes, and each row is "
            "paid. They look filled in between payments. Keep only the rows of payments."
        )


def _interval(time: Nanoseconds) -> int:
    return int(np.median(np.diff(time))) if len(time) > 1 else _USUAL_INTERVAL
