"""Bars with their units taken out: what every feature is computed from.

Features use only + - * / and square roots. Those round the same way on every processor and at any
place in an array, which vectorised logarithms do not promise.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Bars, Floats, divide, size_of
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.features.rolling import Rolling

OUTLIER = 8.0  # one bar counts as at most this many of its kind
USUAL_SPAN = 16_384  # "usual" must outlast a busy or quiet spell, or it would hide it

_SIGMA_SPAN = 128
_MOVE_SPAN = 1024
_SIGMA_FLOOR = 0.25  # of the typical move
_SMALLEST_SIGMA = 1e-7
_PRIOR_DAILY_SIGMA = 0.01
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class UnitlessBars:
    """A chunk of bars. Prices are on a logarithm-like scale on which futures rolls do not show."""

    minute: NDArray[np.int64]  # the bar's start, in minutes since 1970 on any session's clock
    tick: NDArray[np.int64]  # the same, in whole bar lengths
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    previous_close: Floats
    sigma: Floats  # the volatility of one bar's return, as known at the close
    shock: Floats  # the bar's return in sigmas
    volume: Floats  # over the usual volume; 1 if the data has none
    flow: Floats  # buying less selling, as a share of the volume
    # These are empty if the data has no quotes.
    imbalance: Floats  # of order flow, over its usual size
    queue: Floats  # the bid's size less the offer's, as a share of both
    spread: Floats  # over the usual spread; 1 for a bar with no quote

    def in_sigmas(self, distance: Floats) -> Floats:
        return limit(distance / self.sigma)


def without_units(bars: Bars, rolling: Rolling) -> UnitlessBars:
    returns, sigma = returns_and_sigma(bars, rolling)
    close = rolling.total("close", returns)
    opens, high, low = (
        close + _change(price, bars.close, bars) for price in (bars.open, bars.high, bars.low)
    )
    nanoseconds = bars.conditions.get("clock", bars.time.astype("datetime64[ns]").view(np.int64))
    return UnitlessBars(
        minute=nanoseconds // (60 * NANOSECONDS),
        tick=nanoseconds // (bars.bar_seconds * NANOSECONDS),
        open=opens,
        high=high,
        low=low,
        close=close,
        previous_close=close - returns,
        sigma=sigma,
        shock=limit(returns / sigma),
        volume=_relative_volume(bars.volume, rolling),
        flow=_flow(bars),
        **_book(bars, rolling.within("book")),
    )


def returns_and_sigma(bars: Bars, rolling: Rolling) -> tuple[Floats, Floats]:
    previous_price = rolling.previous("price", bars.close, bars.open[0] - bars.adjustment[0])
    returns = _change(bars.close, previous_price + bars.adjustment, bars)
    return returns, _sigma(returns, bars.bar_seconds, rolling.within("sigma"))


def limit(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, -OUTLIER), OUTLIER)


def share(part: Floats, whole: Floats) -> Floats:
    """`part / whole` for unitless quantities, fading to zero as `whole` vanishes."""
    return part / (whole + _NEGLIGIBLE)


def contrast(value: Floats, usual: Floats) -> Floats:
    """Half the logarithm of `value / usual` near 1, but bounded by -1 and 1, and finite at zero."""
    return share(value - usual, value + usual)


def _change(price: Floats, base: Floats, bars: Bars) -> Floats:
    """The logarithmic return, to second order."""
    if "floor" in bars.conditions:
        return 2.0 * (price - base) / (size_of(price, bars.floor) + size_of(base, bars.floor))
    return 2.0 * (price - base) / (price + base)


def _sigma(returns: Floats, bar_seconds: int, rolling: Rolling) -> Floats:
    """The recent root mean square return, kept within reach of the typical move.

    The typical move is averaged over only the bars that moved, so however long a market stands
    still, sigma keeps a floor. It also caps what one wild bar can add.
    """
    prior = _PRIOR_DAILY_SIGMA * math.sqrt(bar_seconds / 86_400)
    size = np.abs(returns)
    moved = size > _NEGLIGIBLE
    moves = rolling.mean("move", size[moved], (_MOVE_SPAN,), prior)
    (typical,) = rolling.hold("typical", moves, np.cumsum(moved), prior)
    capped = np.minimum(size, 2 * OUTLIER * typical)
    (variance,) = rolling.mean("variance", capped**2, (_SIGMA_SPAN,), prior**2)
    floor = np.maximum(_SIGMA_FLOOR * typical, _SMALLEST_SIGMA)
    sigma: Floats = np.maximum(np.sqrt(variance), floor)
    return sigma


def _relative_volume(volume: Floats, rolling: Rolling) -> Floats:
    # Volume has a heavy tail, which square roots keep from setting the usual level.
    root = np.sqrt(volume)
    (usual,) = rolling.mean("volume", root, (USUAL_SPAN,))
    return limit(divide(root, usual, 1.0)) ** 2


def _book(bars: Bars, rolling: Rolling) -> dict[str, Floats]:
    imbalance, spread, queue = bars.order_flow_imbalance, bars.quoted_spread, bars.queue_imbalance
    if imbalance is None or spread is None or queue is None:
        return dict.fromkeys(("imbalance", "queue", "spread"), np.empty(0))
    quoted = spread > 0

    def over_usual(key: str, values: Floats, otherwise: float) -> Floats:
        means = rolling.mean(key, np.abs(values[quoted]), (USUAL_SPAN,))
        (usual,) = rolling.hold(f"{key}.held", means, np.cumsum(quoted))
        return limit(divide(values, usual * quoted, otherwise))

    return {
        "imbalance": over_usual("imbalance", imbalance, 0.0),
        "queue": queue,
        "spread": over_usual("spread", spread, 1.0),
    }


def _flow(bars: Bars) -> Floats:
    if bars.taker_buy_volume is not None:
        return divide(2.0 * bars.taker_buy_volume - bars.volume, bars.volume, 0.0)
    # A bar that ran straight from its low to its high is taken to be all buying.
    return divide(bars.close - bars.open, bars.high - bars.low, 0.0)
