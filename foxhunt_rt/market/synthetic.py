"""Planted markets: random bars with a known drift, to measure how much of it an agent finds."""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Floats

KINDS = ("drift", "switch", "revert", "noise")

_BAR_SECONDS = 300
_FIRST_TIME = np.datetime64("2020-01-01", "ns")
_FIRST_PRICE = 100.0
_REVERT_SPAN = 200


@dataclass(frozen=True, eq=False)
class Planted:
    """`drift[t]` is the d in bar t's return, `volatility * (ic * d + noise)`."""

    bars: Bars
    drift: Floats


def planted_market(kind: str, bars: int, seed: int, *, ic: float = 0.055) -> Planted:
    """Five-minute bars whose returns have a correlation of about `ic` with a hidden drift.

    - drift: a slow signal is the drift, and order flow shows it through noise.
    - switch: the same, but its sign flips with a regime that only volume shows.
    - revert: the drift leans against the recent returns.
    - noise: there is no drift.

    One seed gives every kind the same shocks, and more bars extend the same history.
    """
    if kind not in KINDS:
        raise InputError(f"There is no planted market {kind!r}. Choose from {', '.join(KINDS)}.")
    if bars < 1:
        raise InputError(f"A planted market needs at least one bar, not {bars}.")
    streams = iter(np.random.default_rng(seed).spawn(8))
    signal, regime, log_volatility = (
        _wander(next(streams).standard_normal(bars), half_life) for half_life in (400, 2000, 346)
    )
    shock, flow_shock, volume_shock = (next(streams).standard_normal(bars) for _ in range(3))

    switch = np.sign(regime) if kind == "switch" else np.zeros(bars)
    alpha = 2 / (_REVERT_SPAN + 1)
    recent_shocks = _autoregress(alpha * np.append(0.0, shock[:-1]), 1 - alpha)
    drift = {
        "drift": signal,
        "switch": signal * switch,
        "revert": -math.sqrt(_REVERT_SPAN) * recent_shocks,
        "noise": np.zeros(bars),
    }[kind]

    volatility = 5e-4 * np.exp(0.3 * log_volatility)
    returns = volatility * (ic * drift + shock)
    flow = np.tanh(0.3 * (0.35 * signal + 0.3 * shock + flow_shock))
    volume = np.exp(0.5 * volume_shock + 0.5 * switch)

    close = _FIRST_PRICE * np.cumprod(1 + returns)
    opens = np.append(_FIRST_PRICE, close[:-1])
    upper, lower = (_wick(returns, volatility, next(streams)) for _ in range(2))
    market = Bars(
        time=_FIRST_TIME + np.arange(bars) * np.timedelta64(_BAR_SECONDS, "s"),
        open=opens,
        high=np.maximum(opens, close) * (1 + upper),
        low=np.minimum(opens, close) * (1 - lower),
        close=close,
        volume=volume,
        adjustment=np.zeros(bars),
        taker_buy_volume=volume * (1 + flow) / 2,
        bar_seconds=_BAR_SECONDS,
        source=f"the planted {kind} market (seed {seed})",
    )
    return Planted(market, drift)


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
