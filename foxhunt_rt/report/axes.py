"""The range of an axis, and ticks at round numbers or round times."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foxhunt_rt.market.bars import Floats

Unit = Literal["plain", "percent", "whole"]

_TIME_TICKS = 8  # at most
_TIME_STEPS = (  # a unit of NumPy's, its label, and round numbers of it
    ("s", "%H:%M:%S", (1, 5, 15, 30)),
    ("m", "%d %b %H:%M", (1, 5, 15, 30)),
    ("h", "%d %b %H:%M", (1, 3, 6, 12)),
    ("D", "%d %b %Y", (1, 2, 4, 7, 14)),
    ("M", "%b %Y", (1, 2, 3, 6)),
    ("Y", "%Y", (1, 2, 5, 10, 25, 100)),
)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""

    @classmethod
    def around(cls, values: Iterable[ArrayLike], unit: Unit = "plain", title: str = "") -> Self:
        """Holds every finite value, with a little room to spare."""
        every = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
        finite = every[np.isfinite(every)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        if math.isclose(low, high, abs_tol=1e-12):
            room = 0.5 if unit == "whole" else 0.01 * max(abs(low), 1.0)
        else:
            room = 0.05 * (high - low)
        low, high = low - room, high + room

        step = _round_step(max((high - low) / 7, 1.0 if unit == "whole" else 0.0))
        shift, form = (2, "%") if unit == "percent" else (0, "f")
        decimals = max(-math.floor(math.log10(step) + 1e-9) - shift, 0)
        ticks = (step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1))
        return cls(low, high, {tick: f"{tick:,.{decimals}{form}}" for tick in ticks}, title)

    @classmethod
    def of_bars(cls, times: NDArray[np.datetime64]) -> Self:
        """Counts bars and shows their times, so that a closed market takes no room."""
        for unit, label, steps in _TIME_STEPS:  # noqa: B007
            first, last = times[[0, -1]].astype(f"M8[{unit}]").view(np.int64)
            if step := next((n for n in steps if last - first < n * _TIME_TICKS), 0):
                break
        rounds = np.arange(first - first % step, last + 1, step).astype(f"M8[{unit}]")
        bars = times.searchsorted(rounds[rounds >= times[0]].astype(times.dtype))
        ticks: dict[float, str] = {}
        for bar in bars.tolist() or [0]:
            if not ticks or bar - max(ticks) > len(times) / (1.3 * _TIME_TICKS):
                ticks[bar] = times[bar].astype("M8[s]").item().strftime(label)
        return cls(0, max(len(times) - 1, 1), ticks)

    def place(self, values: ArrayLike, start: float, stop: float) -> Floats:
        """In pixels. Infinity is the edge."""
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.asarray(start + (stop - start) * np.clip(shares, 0, 1))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)
