"""Planted markets: random bars with a known drift, to measure how much of it an agent finds.

`docs/reference/planted-markets.md` describes each kind.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Floats

_FIRST_TIME = np.datetime64("2020-01-01", "ns")
_FIRST_PRICE = 100.0
_SHARED = 0.4  # of the variance of an instrument's shocks, in a universe


@dataclass(frozen=True, eq=False)
class Planted:
    bars: Bars
    drift: Floats  # the d in each bar's return, `volatility * (ic * d + noise)`
    expected: Floats  # that return without its noise
    signal: Floats  # the s that a drift may follow, which no bar shows but through the order flow


class _Draws(NamedTuple):
    """What a drift can depend on. All but the hour have a mean of 0 and a variance of 1."""

    signal: Floats
    regime: Floats
    log_volatility: Floats
    e: Floats  # the noise in the return
    u: Floats  # in the order flow
    v: Floats  # and in the volume
    hour: Floats  # of the day


class _Kind(NamedTuple):
    ic: float
    drift: Callable[[_Draws], Floats]
    bar_seconds: int = 60
    shown: float = 0.0  # how much of the signal is in the order flow
    shows_regime: bool = False  # in the volume
    bounce: float = 0.0  # the share by which each open and close is off
    volatility: float = 5e-4  # of a bar's return, at its median
    half_life: float = 400  # of the signal, in bars


def _thin(x: _Draws) -> Floats:
    fast = _past(x.u, 60) + _past(x.v, 90) - _past(x.e, 50)
    return fast + _past(x.e, 700) + _past(x.v, 900) - _past(x.u, 500)


def _hour(x: _Draws, start: float) -> Floats:
    return ((start <= x.hour) & (x.hour < start + 1)).astype(float)


def _beyond(values: Floats, threshold: float) -> Floats:
    return np.asarray(np.sign(values) * (np.abs(values) > threshold))


def _event(x: _Draws) -> Floats:
    return np.convolve(np.sign(x.e) * (x.v > 2.5), np.arange(31) > 0)[: len(x.e)]


def _none(x: _Draws) -> Floats:
    return np.zeros(len(x.e))


_KINDS = {
    "drift": _Kind(0.055, lambda x: x.signal, 300, shown=0.35),
    "switch": _Kind(0.055, lambda x: x.signal * np.sign(x.regime), 300, 0.35, shows_regime=True),
    "revert": _Kind(0.055, lambda x: -_past(x.e, 200), 300, shown=0.35),
    "noise": _Kind(0.0, _none, 300, shown=0.35),
    "weak": _Kind(0.02, lambda x: x.signal, shown=0.35),
    "thin": _Kind(0.012, _thin),
    "clock": _Kind(0.12, lambda x: _hour(x, 14.5) - _hour(x, 20)),
    "premium": _Kind(0.008, lambda x: np.ones(len(x.e))),
    "bounce": _Kind(0.0, _none, bounce=2e-4),
    "threshold": _Kind(0.07, lambda x: _beyond(_past(x.u, 100), 1.5)),
    "regime": _Kind(0.035, lambda x: _past(x.e, 150) * np.where(x.log_volatility > 0, -1, 0.5)),
    "event": _Kind(0.08, _event),
    "opening": _Kind(0.12, lambda x: _past(x.e, 300) * (_hour(x, 8) + _hour(x, 9))),
    "faint": _Kind(0.012, lambda x: _past(x.e, 250)),
}
KINDS = tuple(_KINDS)
# The tutorial's: a trend that the bars show, and a stronger drift that only the signal does.
_SAMPLE = _Kind(
    0.2, lambda x: x.signal + 0.4 * _past(x.e, 60), 86_400, volatility=0.01, half_life=3
)


def planted_market(kind: str, bars: int, seed: int, *, ic: float | None = None) -> Planted:
    """One seed gives every kind the same shocks, and more bars extend the same history."""
    source = f"the planted {kind} market (seed {seed})"
    return _plant(_named(kind, ic), bars, np.random.default_rng(seed), None, source)


def planted_universe(
    kind: str, instruments: int, bars: int, seed: int, *, ic: float | None = None
) -> dict[str, Planted]:
    """Instruments that move together, and each have a drift of that kind."""
    return _plant_several(kind, _named(kind, ic), instruments, bars, seed)


def planted_sample(instruments: int, bars: int, seed: int) -> dict[str, Planted]:
    """Daily bars, with edges so strong that seconds of training find them."""
    return _plant_several("sample", _SAMPLE, instruments, bars, seed)


def _named(name: str, ic: float | None) -> _Kind:
    if name not in KINDS:
        raise InputError(f"There is no planted market {name!r}. Choose from {', '.join(KINDS)}.")
    return _KINDS[name] if ic is None else _KINDS[name]._replace(ic=ic)


def _plant_several(
    name: str, kind: _Kind, instruments: int, bars: int, seed: int
) -> dict[str, Planted]:
    market, *members = np.random.default_rng(seed).spawn(instruments + 1)
    common = market.standard_normal(bars)
    return {
        f"P{number:03}": _plant(
            kind, bars, rng, common, f"the planted {name} market (seed {seed}, instrument {number})"
        )
        for number, rng in enumerate(members)
    }


def _plant(
    kind: _Kind, bars: int, rng: np.random.Generator, common: Floats | None, source: str
) -> Planted:
    if bars < 1:
        raise InputError(f"A planted market needs at least one bar, not {bars}.")
    streams = iter(rng.spawn(9))
    signal, regime, log_volatility = (
        _wander(next(streams).standard_normal(bars), half_life)
        for half_life in (kind.half_life, 2000, 346)
    )
    e, u, v = (next(streams).standard_normal(bars) for _ in range(3))
    if common is not None:
        e = math.sqrt(1 - _SHARED) * e + math.sqrt(_SHARED) * common
    seconds = np.arange(bars) * kind.bar_seconds
    drift = kind.drift(_Draws(signal, regime, log_volatility, e, u, v, seconds % 86_400 / 3600))

    volatility, edge = kind.volatility * np.exp(0.3 * log_volatility), kind.ic * drift
    returns = volatility * (edge + e)
    flow = np.tanh(0.3 * (kind.shown * signal + 0.3 * e + u))
    volume = np.exp(0.5 * v + 0.5 * np.sign(regime) * kind.shows_regime)

    close = _FIRST_PRICE * np.cumprod(1 + returns)
    opens = np.append(_FIRST_PRICE, close[:-1])
    upper, lower = (_wick(returns, volatility, next(streams)) for _ in range(2))
    bounces = 1 + kind.bounce * np.sign(next(streams).standard_normal((bars, 2)))
    opens, close = opens * bounces[:, 0], close * bounces[:, 1]
    market = Bars(
        time=_FIRST_TIME + seconds.astype("m8[s]"),
        open=opens,
        high=np.maximum(opens, close) * (1 + upper),
        low=np.minimum(opens, close) * (1 - lower),
        close=close,
        volume=volume,
        adjustment=np.zeros(bars),
        taker_buy_volume=volume * (1 + flow) / 2,
        bar_seconds=kind.bar_seconds,
        source=source,
    )
    return Planted(market, drift, volatility * edge, signal)


def _past(values: Floats, span: int) -> Floats:
    """The previous bar's exponential mean, scaled so that white noise keeps its variance."""
    alpha = 2 / (span + 1)
    return math.sqrt(span) * _autoregress(alpha * np.append(0.0, values[:-1]), 1 - alpha)


def _wander(normal: Floats, half_life: float) -> Floats:
    """An AR(1) process that has unit variance from its first value on."""
    decay = 0.5 ** (1 / half_life)
    return _autoregress(np.append(normal[0], math.sqrt(1 - decay**2) * normal[1:]), decay)


def _autoregress(shocks: Floats, decay: float) -> Floats:
    values = accumulate(shocks.tolist(), lambda value, shock: decay * value + shock)
    return np.fromiter(values, np.float64, len(shocks))


def _wick(returns: Floats, volatility: Floats, rng: np.random.Generator) -> Floats:
    """How far a Brownian bridge from the open to the close strays beyond the further of them."""
    reach = np.sqrt(returns**2 + 2 * volatility**2 * rng.standard_exponential(len(returns)))
    wick: Floats = np.maximum(reach - np.abs(returns), 0.0) / 2
    return wick
