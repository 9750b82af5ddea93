"""Which prices cannot be right. One at or below zero can be, as crude oil's were in April 2020."""

from collections.abc import Iterator, Mapping

import numpy as np

from foxhunt_rt.market.bars import PRICES, Floats, Mask

_PLACEHOLDERS = (0, -1, -9, -99, -999, -9999, -99999, -99.99, -999.99)  # for a missing price


def outside_range(values: Mapping[str, Floats]) -> Mask:
    """The bars whose high and low do not contain their open and close."""
    opens, high, low, close = (values[role] for role in PRICES)
    return (high < np.maximum(opens, close)) | (low > np.minimum(opens, close))


def is_sound(price: Floats) -> Mask:
    """Whether each is a price on its face, with no others to vouch for it."""
    sound = price > 0
    sound[~sound] = (price[~sound] < 0) & ~np.isin(price[~sound], _PLACEHOLDERS)
    return sound


def price_faults(
    prices: Mapping[str, Floats], has_sunk: bool = False
) -> Iterator[tuple[str, Mask, str]]:
    """For each kind of fault in each column, its role, the rows that have it, and what it is.

    `has_sunk` says that earlier prices were below zero.
    """
    has_sunk = has_sunk or any(is_sound(price[price < 0]).any() for price in prices.values())
    for role in sorted(prices, key=lambda role: role != "close"):  # which flat bars copy
        price = prices[role]
        yield role, np.isnan(price), "is missing or NaN. Fill in the price or delete the row."
        if not has_sunk:
            problem = (
                "is not a positive price, and looks like a mark for a missing one, as no other "
                "is below zero. Correct or delete the row."
            )
            yield role, price <= 0, problem
        elif prices.keys() >= {*PRICES}:
            problem = (
                "is not a positive price, and its bar's low and high do not contain the open and "
                "close. Correct or delete the row."
            )
            yield role, (price <= 0) & outside_range(prices), problem
