"""From what a feed sends to one checked bar."""

import math
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, PRICES, Bars
from foxhunt_rt.market.readers.columns.names import NAMES, plain, role_of
from foxhunt_rt.market.readers.columns.numbers import ROUNDING
from foxhunt_rt.market.times import iso

ORDER_FLOW = ("taker_buy_volume", *BOOK)

# Far beyond any market. Within these no sum overflows, so no bar can spoil those after it.
_TINY, _HUGE = 1e-30, 1e30
_RANGES = {
    **dict.fromkeys(PRICES, (_TINY, _HUGE)),
    "volume": (0, _HUGE),
    "adjustment": (-_HUGE, _HUGE),
    "taker_buy_volume": (0, _HUGE),
    "order_flow_imbalance": (-_HUGE, _HUGE),
    "quoted_spread": (-_HUGE, _HUGE),
    "queue_imbalance": (-1, 1),
}


@dataclass(frozen=True)
class Bar:
    time: datetime  # its start, in UTC
    values: dict[str, float]  # the prices, `volume`, `adjustment` and any order flow

    @classmethod
    def last_of(cls, bars: Bars) -> Self:
        values = {name: getattr(bars, name) for name in _RANGES}
        return cls(
            datetime.fromisoformat(iso(bars.time[-1])),
            {name: column[-1].item() for name, column in values.items() if column is not None},
        )

    @property
    def is_narrow(self) -> bool:
        """Whether its open or its close lies outside its low and high."""
        low, high = self.values["low"], self.values["high"]
        return not all(low <= self.values[name] <= high for name in PRICES)

    def as_bars(self, bar_seconds: int) -> Bars:
        """With its range widened to contain its open and close, as `load_bars` does."""
        prices = [self.values[name] for name in PRICES]
        values = self.values | {"high": max(prices), "low": min(prices)}
        columns: dict[str, Any] = dict.fromkeys(ORDER_FLOW)
        columns |= {name: np.array([value]) for name, value in values.items()}
        time = np.array([self.time.replace(tzinfo=None)], "datetime64[ns]")
        return Bars(time=time, bar_seconds=bar_seconds, **columns)


class Message:
    """A bar as it was sent. A key that is null counts as absent, and unknown keys are ignored."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        if not hasattr(content, "items"):  # a row of a DataFrame has them, and is no Mapping
            raise InputError(
                "A bar must be an object with the keys time, open, high, low, close and volume, "
                f"not {reprlib.repr(content)}."
            )
        self._given = content
        self._content = {str(key): value for key, value in content.items() if value is not None}
        self._titles: dict[str, list[str]] = {}
        for key in self._content:
            self._titles.setdefault(plain(key), []).append(key)

    def __contains__(self, name: str) -> bool:
        return any(title in self._titles for title in NAMES[name])

    def __getitem__(self, name: str) -> Any:
        """Under its own name, or else under the best title that a file's column may have."""
        if name in self._content:
            return self._content[name]
        keys = next((self._titles[title] for title in NAMES[name] if title in self._titles), [])
        if len(keys) > 1:
            raise InputError(
                f"Any of the keys {reprlib.repr(keys)} could be the {name}. Call it {name!r}."
            )
        if not keys:
            raise InputError(f"The bar has no {name}. {_remedy(name)}")
        return self._content[keys[0]]

    def values(self, required: Collection[str]) -> dict[str, float]:
        """The prices and `required`, with a `volume` and an `adjustment` that may be absent."""
        optional = dict.fromkeys(("volume", "adjustment"), 0.0)
        names = (*PRICES, *required, *(name for name in optional if name in self))
        values = optional | {name: _number(name, self[name], *_RANGES[name]) for name in names}
        if values["high"] < values["low"]:
            raise InputError(
                f"The high, {values['high']}, is below the low, {values['low']}. Correct the bar."
            )
        if bought := values.get("taker_buy_volume"):
            if bought > values["volume"] * (1 + ROUNDING):
                raise InputError(
                    f"The taker_buy_volume, {bought}, is above the volume, {values['volume']}. "
                    "Give both in the same unit."
                )
            values["taker_buy_volume"] = min(bought, values["volume"])
        return values

    def signal(self, name: str) -> float | None:
        """None if it was not sent, and NaN if it was sent with no new value."""
        holders = [self._content.get("signals")] + [self._given] * (role_of(name) is None)
        for holder in holders:
            if holder is not None and hasattr(holder, "items") and name in holder:
                value = holder[name]
                is_blank = value is None or (isinstance(value, float) and math.isnan(value))
                return math.nan if is_blank else _number(f"signal {name}", value, -_HUGE, _HUGE)
        return None


def _number(name: str, value: Any, least: float, most: float) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not least <= number <= most:
        raise InputError(
            f"The {name} is {reprlib.repr(value)}, not a number from {least:g} to {most:g}. "
            "Correct the bar."
        )
    return number


def _remedy(name: str) -> str:
    if name in ("time", *PRICES):
        return "Send time, open, high, low, close and volume."
    return "Earlier bars had one, so send it, or start a new state from bars that have none."
