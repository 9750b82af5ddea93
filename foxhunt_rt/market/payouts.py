"""Dividends and splits: from what a table says of them to one factor, and from that to money.

A `payout_factor` is what one share held from the start has become, with dividends reinvested. Being
a level, it keeps the payouts of any bars that are filtered out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foxhunt_rt.market.bars import PRICES, Bars, Floats, Mask
from foxhunt_rt.market.clocks import DAY, NANOSECONDS

# A `cash_dividend` is one that the user has named, and that counts whatever the closes look like.
PAYOUT_ROLES = ("payout_factor", "adj_close", "dividend", "cash_dividend", "split")

_SPLIT = 1.2  # just under five for four; a larger step is reinvested, and a smaller one is cash
_FLOAT32 = 2e-6  # how far rounding to it moves the ratio of two prices
_UNEXPLAINED = 0.75  # of a jump in price, at most, once a split is taken out of it
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Payouts:
    """Of each bar after the first.

    Attributes:
        steps: What each multiplies the factor by.
        falls: Where an adjusted close fell behind the close with no reverse split to explain it.
    """

    steps: Floats
    falls: Mask

    @property
    def splits(self) -> Mask:
        return _are_splits(self.steps)

    @property
    def dividends(self) -> Mask:
        return np.asarray((self.steps != 1) & ~self.splits)


def payouts_in(values: Mapping[str, Floats]) -> Payouts:
    """`values` has the prices and any of `PAYOUT_ROLES`. Each step needs only its two bars."""
    close, blank = values["close"], np.full(len(values["close"]), np.nan)
    before = close[:-1]
    cash = values.get("cash_dividend", values.get("dividend", blank))[1:]
    paid = 1 / (1 - np.where((cash > 0) & (cash < before), cash, 0) / before)
    ratio = values.get("split", blank)[1:]
    ratio = np.where(ratio > 0, ratio, 1)

    def moved_prices(step: Floats) -> Mask:
        """Most vendors have taken splits out of their closes already."""
        gap, move = (np.log(values[name][1:] / before) for name in ("open", "close"))
        at_open, by_close = (
            np.abs(x + np.log(step)) < _UNEXPLAINED * np.abs(x) for x in (gap, move)
        )
        return np.asarray(at_open | (by_close & _are_splits(step)))

    shown, noise = _adjusted_steps(values)
    is_real, is_large = np.abs(shown - 1) > noise, _are_splits(shown)
    did_split = is_large & (moved_prices(shown) | ~_are_splits(shown / ratio))
    # A stated amount is exact, where an adjusted close is rounded.
    is_shown = did_split | (is_real & (shown > 1) & ~is_large & (paid == 1))
    stated = paid * np.where(np.isnan(shown) & moved_prices(ratio), ratio, 1)

    # A factor is exact too, but starts again at 1 where bars that were loaded apart are joined.
    # So a step that may be such a start must have at least a quarter of its size in the closes.
    factor = values.get("payout_factor", blank)
    exact = np.where(factor[1:] > 0, factor[1:], np.nan) / np.where(factor > 0, factor, np.nan)[:-1]
    is_doubtful = (exact < 1) | (factor[1:] == 1)
    is_echoed = -np.log(close[1:] / before) * np.log(exact) > np.log(exact) ** 2 / 4
    is_sure = np.where(is_doubtful, _are_splits(exact) & is_echoed, exact > 1)
    steps = np.where(is_sure, exact, np.where(is_shown, shown, stated))
    return Payouts(steps, is_real & (shown < 1) & ~did_split)


def look_adjusted(values: Mapping[str, Floats]) -> bool:
    """Whether the closes have the stated dividends in them already."""
    if "dividend" not in values or not (paid := np.flatnonzero(values["dividend"][1:] > 0)).size:
        return False
    before, cash = values["close"][paid], values["dividend"][paid + 1]
    shown, noise = _adjusted_steps(values)
    if (shown[paid] - 1 > noise[paid]).any():
        return False
    signs = (
        "split" in values,  # as yfinance gives them, with no Adj Close, when it has adjusted
        np.mean(np.abs(before - before.round(2)) > _FLOAT32 * before) > 0.5,  # not in whole cents
        np.sum(before - values["open"][paid + 1]) < cash.sum() / 2,  # the opens do not drop
    )
    return sum(map(bool, signs)) >= 2


def with_payouts(bars: Bars) -> Bars:
    """In the shares of the last bar, and with each dividend as a gap that is no price move."""
    if bars.payout_factor is None:
        return bars
    steps = np.append(1, bars.payout_factor[1:] / bars.payout_factor[:-1])
    splits = np.where(_are_splits(steps), steps, 1)
    shares = np.cumprod(splits[::-1])[::-1] / splits  # that one of this bar's has become

    close = bars.close / shares
    dividend = np.append(0, close[:-1]) * (1 - splits / steps)
    prices = {name: getattr(bars, name) / shares for name in PRICES}
    if bars.bar_seconds * NANOSECONDS > DAY:
        prices = _paid_at_the_open(prices, splits, dividend)
    sizes = {
        name: column * shares
        for name in ("volume", "taker_buy_volume", "order_flow_imbalance")
        if (column := getattr(bars, name)) is not None
    }
    spread = None if bars.quoted_spread is None else bars.quoted_spread / shares
    return replace(
        bars,
        **prices | sizes,
        quoted_spread=spread,
        adjustment=bars.adjustment / shares - dividend,
        dividend=dividend,
        payout_factor=None,
    )


def with_payout(bar: Bars, before: float, step: float, split: float) -> Bars:
    """One bar of a feed. Of its `step`, the holder gets `split` in shares and the rest in cash."""
    splits = np.where(_are_splits(steps := np.array([step])), steps, 1)
    dividend = before / splits * (1 - splits / steps)
    prices = {name: getattr(bar, name) for name in PRICES}
    if bar.bar_seconds * NANOSECONDS > DAY:
        prices = _paid_at_the_open(prices, splits, dividend)
    cash = dividend + (before / split - before / splits)
    return replace(bar, **prices, adjustment=bar.adjustment - cash, dividend=cash)


def is_split(step: float) -> bool:
    return bool(_are_splits(np.array(step)))


def _paid_at_the_open(
    prices: Mapping[str, Floats], splits: Floats, dividend: Floats
) -> dict[str, Floats]:
    """A week or a month mostly opens before its payout, which a bar can only have at its start."""
    close = prices["close"]

    def in_new_shares(price: Floats) -> Floats:
        is_old = np.abs(np.log(price / splits / close)) < np.abs(np.log(price / close))
        return np.where(is_old, price / splits, price)

    opens, high, low = (in_new_shares(prices[name]) for name in PRICES[:3])
    every = [opens - dividend, high, low, close]
    return dict(zip(PRICES, (every[0], np.max(every, 0), np.min(every, 0), close), strict=True))


def _are_splits(steps: Floats) -> Mask:
    return (steps > _SPLIT) | (steps < 1 / _SPLIT)


def _adjusted_steps(values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """Those of the adjusted close, or NaN, and how large one can be from rounding alone."""
    adjusted = values.get("adj_close", 0 * values["close"])
    adjusted = np.where(adjusted > 0, adjusted, np.nan)
    level, unit = adjusted / values["close"], _last_digit(adjusted)
    return level[1:] / level[:-1], _FLOAT32 + 2 * np.minimum(unit[1:], unit[:-1]) / adjusted[:-1]


def _last_digit(prices: Floats) -> Floats:
    """The unit that each may have been rounded to. Below 100, that is a cent at most."""
    unit = np.zeros(len(prices))
    for decimals in range(_MOST_DECIMALS, -1, -1):
        unit[prices.round(decimals) == prices] = 10.0**-decimals
    return np.where(prices < 100, np.minimum(unit, 0.01), unit)
