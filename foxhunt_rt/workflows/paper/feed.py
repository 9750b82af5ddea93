"""From what a feed sends to one checked bar."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import BOOK, PRICES, ROLL_TOTALS, Bars
from foxhunt_rt.market.payouts import PAYOUT_ROLES, payouts_in
from foxhunt_rt.market.readers.columns.names import NAMES, plain, role_of
from foxhunt_rt.market.readers.columns.numbers import ROUNDING
from foxhunt_rt.market.readers.columns.roles import ASKS
from foxhunt_rt.market.readers.columns.symbols import contract_of
from foxhunt_rt.market.readers.series.entitlements import restored_adjustment
from foxhunt_rt.market.readers.series.prices import price_faults
from foxhunt_rt.market.times import iso
from foxhunt_rt.spelling import folded

ORDER_FLOW = ("taker_buy_volume", *BOOK)

# Far beyond any market. Within these no sum overflows, so no bar can spoil those after it.
_TINY, _HUGE = 1e-30, 1e30
_RANGES = {
    **dict.fromkeys(PRICES, (-_HUGE, _HUGE)),
    "volume": (0, _HUGE),
    "adjustment": (-_HUGE, _HUGE),
    "taker_buy_volume": (0, _HUGE),
    "order_flow_imbalance": (-_HUGE, _HUGE),
    "quoted_spread": (-_HUGE, _HUGE),
    "queue_imbalance": (-1, 1),
    "lead_seconds": (-86_400, 86_400),
}
_PAYOUTS = tuple(role for role in PAYOUT_ROLES if role in NAMES)

Sent = dict[str, float]  # the signals that came with a bar; NaN is no new value


class Closed(NamedTuple):
    """A bar to trade. `payout` is what its dividends and splits multiply a holding by."""

    bar: Bar
    payout: float
    signals: Sent


@dataclass(frozen=True)
class Bar:
    time: datetime  # its start, in UTC
    values: dict[str, float]  # the prices, `volume`, `adjustment`, and any order flow and payouts

    @classmethod
    def last_of(cls, bars: Bars) -> Self:
        columns = {name: getattr(bars, name) for name in _RANGES}
        values = {name: column[-1].item() for name, column in columns.items() if column is not None}
        return cls(
            datetime.fromisoformat(iso(bars.time[-1])), values | dict(bars.origin.last_levels)
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values = {name: value for name, value in stored.items() if name != "time"}
        return cls(datetime.fromisoformat(stored["time"]), values)

    def to_json(self) -> dict[str, Any]:
        return {"time": self.time.isoformat(), **self.values}

    def is_repeated_by(self, other: Bar) -> bool:
        """Its adjustment may have been worked out, and not sent."""
        adjustment = other.values["adjustment"] or self.values["adjustment"]
        return self == Bar(other.time, other.values | {"adjustment": adjustment})

    def after(self, last: Bar, signals: Sent, pays_stated: bool, rolls: bool) -> Closed:
        """With what passed between the two, found as it is between two rows of a file."""
        names = self.values.keys() - (set() if pays_stated else {"dividend"})
        pair = {
            name: np.array([last.values.get(name, np.nan), self.values[name]]) for name in names
        }
        adjustment = float(restored_adjustment(pair)[1])
        if rolls and not adjustment:
            adjustment = self.values["open"] - last.values["close"]
        is_positive = min(last.values["low"], self.values["low"]) > 0
        if is_positive and last.values["close"] + adjustment <= 0:
            raise InputError(
                "The adjustment takes the previous close to zero or below. It must be the new "
                "contract's price less the old one's."
            )
        payout = payouts_in(pair).steps.item() if is_positive and names & {*_PAYOUTS} else 1
        return Closed(
            replace(self, values=self.values | {"adjustment": adjustment}), payout, signals
        )

    @property
    def is_narrow(self) -> bool:
        """Whether its open or its close lies outside its low and high."""
        low, high = self.values["low"], self.values["high"]
        return not all(low <= self.values[name] <= high for name in PRICES)


def as_one(bars: Sequence[Bar], bar_seconds: int) -> Bars:
    """With each range widened to contain its open and close, as `load_bars` does."""
    columns: dict[str, Any] = dict.fromkeys(ORDER_FLOW)
    for name in _RANGES.keys() & bars[-1].values.keys():
        columns[name] = np.array([bar.values.get(name, 0.0) for bar in bars])
    prices = [columns[name] for name in PRICES]
    columns |= {"high": np.max(prices, axis=0), "low": np.min(prices, axis=0)}
    time = np.array([bar.time.replace(tzinfo=None) for bar in bars], "datetime64[ns]")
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
        return name in self._content or any(title in self._titles for title in NAMES[name])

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

    def values(
        self, required: Collection[str], with_payouts: bool, has_sunk: bool
    ) -> dict[str, float]:
        """The prices and `required`, with a `volume` and an `adjustment` that may be absent.

        `has_sunk` says that earlier prices were below zero.
        """
        optional = dict.fromkeys(("volume", "adjustment"), 0.0)
        names = (*PRICES, *required, *(name for name in optional if name in self))
        values = optional | {name: _number(name, self[name], *_RANGES[name]) for name in names}
        has_own_close = any("bid" not in title for title in self._titles.keys() & NAMES["close"])
        if all(name in self for name in ASKS) and not has_own_close:
            for bid, ask in zip(PRICES, ASKS, strict=True):
                values[bid] = (values[bid] + _number(ask, self[ask], *_RANGES[bid])) / 2
        for name in ("lead_seconds", *ROLL_TOTALS, *(_PAYOUTS if with_payouts else ())):
            if name in self and not _is_blank(self[name]):
                values[name] = _number(name, self[name], *_RANGES.get(name, (-_HUGE, _HUGE)))
        prices = {name: np.array([values[name] * (abs(values[name]) >= _TINY)]) for name in PRICES}
        for name, is_faulty, problem in price_faults(prices, has_sunk):
            if is_faulty:
                raise InputError(f"The {name} is {values[name]:g}, which {problem}")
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

    @property
    def contract(self) -> str:
        """Which futures contract it is of, or ""."""
        symbol, expiry = (
            str(self[key]).strip() if key in self else "" for key in ("symbol", "expiry")
        )
        return contract_of(folded(symbol), expiry.upper() if expiry != symbol else "")

    def signal(self, name: str) -> float | None:
        """None if it was not sent, and NaN if it was sent with no new value."""
        holders = [self._content.get("signals")] + [self._given] * (role_of(name) is None)
        for holder in holders:
            if holder is not None and hasattr(holder, "items") and name in holder:
                if _is_blank(value := holder[name]):
                    return math.nan
                return _number(f"signal {name}", value, -_HUGE, _HUGE)
        return None


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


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
