"""What a trader remembers of a stock, put in the shares that it has after a split.

A split's ratio is the number of new shares for each old one, so a reverse split's is below 1.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

import numpy as np

from foxhunt_rt.market.bars import PRICES, Floats
from foxhunt_rt.market.payouts import is_split
from foxhunt_rt.workflows.paper.book import Book, Held
from foxhunt_rt.workflows.paper.state import CONDITIONS, SHARES, SIZING, Track

_LEVELS = ("stop_price", "target_price")
# The power of the ratio by which each is multiplied. What is not named has no unit, or is money.
_OF_ORDERS = dict.fromkeys(("quantity", "position", "order"), 1) | dict.fromkeys(_LEVELS, -1)
_OF_HELD = {key: power for key, power in _OF_ORDERS.items() if key != "position"}  # a target there
_OF_HOLDINGS = {"scale": 1, "stuck": 1, "worth": -1}
_OF_PLANS = dict.fromkeys(("entry_price", *_LEVELS), -1)
_OF_ONE_SHARE = _OF_PLANS | dict.fromkeys(("basis", "costs", "best", "worst", "last_trade"), -1)
_OF_FEATURES = {
    **dict.fromkeys(("tape.price", "tape.book.spread.held", f"{SIZING}close"), -1),
    **dict.fromkeys((f"{CONDITIONS}close", f"{CONDITIONS}extremes"), -1),
    "tape.book.imbalance.held": 1,
}
_OF_DECAYED_SUMS = {"tape.volume": 0.5, "tape.book.imbalance": 1, "tape.book.spread": -1}

_MOST_SHARES = 10  # on a ratio's smaller side, as in 13 for 10
_LEEWAY = 0.02  # of a whole ratio, for a dividend beside it; finer ones are easier met by chance


def split_in(fall: float, rounding: float = 0.0) -> float:
    """The ratio of the split that divides prices by about `fall`, or 1 if none would.

    `rounding` is the share by which `fall` may be off.
    """
    if is_split(fall):
        larger = max(fall, 1 / fall)
        for few in range(1, _MOST_SHARES + 1):
            many = round(larger * few)
            if abs(many / few / larger - 1) <= _LEEWAY / few**3 + rounding:
                return many / few if fall > 1 else few / many
    return 1.0


def track_after(track: Track, ratio: float, tick: Fraction) -> Track:
    """The agent's own account still counts units, whose prices are those of one share."""
    bar, step, features = track.bar, track.step, features_after(track.features, ratio)
    if bar:
        bar = replace(bar, values=_scaled(bar.values, dict.fromkeys(PRICES, -1), ratio))
    if not (step and track.held):
        return replace(track, bar=bar, features=features)
    step = replace(
        step,
        close=step.close / ratio,
        conditions=_scaled(step.conditions, {"floor": -1}, ratio),
        account=_scaled(step.account, _OF_ONE_SHARE, ratio, tick),
    )
    held = cast(Held, _scaled(track.held, _OF_HELD, ratio, tick))
    features[SHARES] = np.array([track.shares * ratio])
    return replace(track, bar=bar, features=features, step=step, held=held)


def features_after(memory: Mapping[str, Floats], ratio: float) -> dict[str, Floats]:
    sums = {  # whose last row is a count
        key: memory[key] * np.array([[ratio**power], [ratio**power], [1]])
        for key, power in _OF_DECAYED_SUMS.items()
        if key in memory
    }
    return _scaled(memory, _OF_FEATURES, ratio) | sums


def book_after(book: Book, name: str, ratio: float, tick: Fraction) -> Book:
    """That instrument has no bar among the book's `closes`."""
    if name not in book.accounts:
        return book
    holding = _scaled(book.holdings[name], _OF_HOLDINGS, ratio)
    holding["order"] = holding["scale"] * holding["target"]  # to the bit, as the sizer will have it
    account = _scaled(book.accounts[name], _OF_PLANS | {"position": 1}, ratio, tick)
    return replace(
        book, holdings=book.holdings | {name: holding}, accounts=book.accounts | {name: account}
    )


def order_after(order: Mapping[str, Any], ratio: float, tick: Fraction) -> dict[str, Any]:
    return _scaled(order, _OF_ORDERS, ratio, tick)


def _scaled(
    values: Mapping[str, Any], powers: Mapping[str, float], ratio: float, tick: Fraction | int = 0
) -> dict[str, Any]:
    """Brackets stay on the `tick`, if there is one."""
    scaled = dict(values)
    for key, power in powers.items():
        if values.get(key) is not None:
            scaled[key] = values[key] * ratio**power
            if tick and key in _LEVELS:
                scaled[key] = float(round(scaled[key] / tick) * tick)
    return scaled
