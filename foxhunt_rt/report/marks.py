"""What a chart draws. Each mark is one SVG path, whose size is bounded by the chart's pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.market.bars import Floats, Mask

# Drawn from the point that they mark.
_SHAPES = {
    "dot": "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0",
    "speck": "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0 -4 0",
    "up": "m0 -5l4.5 8h-9z",
    "down": "m0 5l4.5 -8h-9z",
    "tick": "m-1.5 -9h3v18h-3z",
}
_EDGES = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Mark:
    trace: Callable[[Floats, Floats], str]  # from pixels to a path
    x: ArrayLike
    y: ArrayLike
    style: str  # classes of style.css
    label: str  # for the legend, if any


def line(x: ArrayLike, y: ArrayLike, style: str, label: str = "") -> Mark:
    """`x` ascends."""
    return Mark(_line, x, y, f"line {style}", label)


def level(y: float, style: str, label: str = "") -> Mark:
    return line(_EDGES, (y, y), style, label)


def uprights(x: ArrayLike, style: str, label: str = "") -> Mark:
    return whiskers(x, *_EDGES, style, label)


def whiskers(x: ArrayLike, low: ArrayLike, high: ArrayLike, style: str, label: str = "") -> Mark:
    x, *ends = np.broadcast_arrays(np.atleast_1d(x), low, high)
    return Mark(_whiskers, x, ends, f"line {style}", label)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, style: str, label: str = "") -> Mark:
    x, *ends = np.broadcast_arrays(x, low, high)
    return Mark(_band, x, ends, f"band {style}", label)


def stretches(is_in: Mask, style: str, label: str = "") -> Mark:
    """From top to bottom, over the step that leads to each of those bars."""
    ends = np.flatnonzero(np.diff(is_in, prepend=False, append=False)) - 1
    return Mark(_stretches, ends, _EDGES, f"band {style}", label)


def points(x: ArrayLike, y: ArrayLike, style: str, label: str = "", shape: str = "dot") -> Mark:
    x, y = np.broadcast_arrays(np.atleast_1d(x), y)
    return Mark(partial(_points, _SHAPES[shape]), x, y, f"points {style}", label)


def thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The ends, and the lowest and highest point of each pixel column, so that extremes survive."""
    known = ~np.isnan(y)
    x, y = x[known], y[known]
    (starts,) = np.nonzero(np.diff(np.floor(x), prepend=-1))
    if len(x) <= 2 * len(starts):
        return x, y
    kept, lengths = np.zeros(len(x), np.bool_), np.diff(starts, append=len(x))
    kept[[0, -1]] = True
    for extreme in (np.minimum, np.maximum):
        (hits,) = np.nonzero(y == extreme.reduceat(y, starts).repeat(lengths))
        kept[hits[hits.searchsorted(starts)]] = True
    return x[kept], y[kept]


def _pairs(x: Floats, y: Floats) -> list[str]:
    return [f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def _line(x: Floats, y: Floats) -> str:
    pairs = _pairs(*thinned(x, y))
    return f"M{' '.join(pairs)}" if pairs else ""


def _band(x: Floats, y: Floats) -> str:
    pairs = _pairs(*thinned(x, y[0])) + _pairs(*thinned(x, y[1]))[::-1]
    return f"M{' '.join(pairs)}z" if pairs else ""


def _stretches(x: Floats, y: Floats) -> str:
    distinct = dict.fromkeys(zip(np.floor(x[::2]), np.ceil(x[1::2]), strict=True))
    return "".join(f"M{a:.0f} {y[0]:.0f}H{b:.0f}V{y[1]:.0f}H{a:.0f}z" for a, b in distinct)


def _whiskers(x: Floats, y: Floats) -> str:
    return "".join(f"M{a}L{b}" for a, b in zip(_pairs(x, y[0]), _pairs(x, y[1]), strict=True))


def _points(shape: str, x: Floats, y: Floats) -> str:
    known = ~np.isnan(x + y)
    distinct = dict.fromkeys(_pairs(x[known].round(), y[known].round()))
    return "".join(f"M{pair}{shape}" for pair in distinct)
