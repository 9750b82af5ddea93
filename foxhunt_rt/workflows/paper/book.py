"""Sizing by risk, for bars that arrive one at a time.

The bars of one time are sized together, and nothing says which is the last of them. So each is
sized with those that have come, from the book as it stood before that time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict

import numpy as np

from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.agent.stepper import CARRIED
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.sizing import new_book, new_holdings, sizing_rules
from foxhunt_rt.ops._walk import walk_book
from foxhunt_rt.ops.records import ACCOUNT, BAR, BOOK, MARK, single

Fields = dict[str, Any]  # of a record, by name


class Held(TypedDict):
    """An instrument's money at its latest close."""

    position: float
    quantity: float
    order: float
    stop_price: float
    target_price: float
    pnl: float
    net_return: float


class Close(TypedDict):
    bars: list[Fields]  # the previous BAR and the new
    volatility: float
    target: float


@dataclass(frozen=True)
class Book:
    totals: Fields
    holdings: dict[str, Fields]
    accounts: dict[str, Fields] = field(default_factory=dict)
    # Those three are of the times before this one, and these are its bars so far.
    time: float = 0.0
    closes: dict[str, Close] = field(default_factory=dict)

    @classmethod
    def new(cls, config: Config, latest: Mapping[str, tuple[float, float]]) -> Self:
        """`latest` has the time and the volatility of each instrument's last bar of history."""
        return cls(as_fields(new_book(config)[0]), {}).joined_by(latest)

    def joined_by(self, latest: Mapping[str, tuple[float, float]]) -> Self:
        holdings = {name: {"time": time, "volatility": v} for name, (time, v) in latest.items()}
        return replace(self, holdings=holdings | self.holdings)

    def has_passed(self, time: float) -> bool:
        """Whether a bar of that time comes too late to be sized."""
        if self.closes:
            return time < self.time
        return bool(self.accounts) and time <= self.time

    def before(self, name: str) -> tuple[Fields, float]:
        """An instrument's account and its order, as they stood before this time."""
        return self.accounts.get(name, {}), self.holdings.get(name, {}).get("order", 0.0)


class Sizing:
    def __init__(self, config: Config, bar_seconds: int) -> None:
        self._config, self._rules = config, sizing_rules(config, bar_seconds)

    def add(
        self, book: Book, name: str, time: float, close: Close
    ) -> tuple[Book, dict[str, Held], bool]:
        """With a bar of its time or a later one; the money of all that have closed then; and
        whether the day's loss has reached its limit."""
        book = self.ready_for(book, time)
        book = replace(book, time=time, closes=book.closes | {name: close})
        settled, held = self._settle(book)
        return book, held, bool(settled.totals["locked"])

    def ready_for(self, book: Book, time: float) -> Book:
        """With the bars of any earlier time settled."""
        return book if time == book.time else self.settled(book)

    def settled(self, book: Book) -> Book:
        """After the bars of its time, whose orders nothing can then change."""
        return self._settle(book)[0] if book.closes else book

    def _settle(self, book: Book) -> tuple[Book, dict[str, Held]]:
        names = sorted({*book.holdings, *book.closes})
        holdings, accounts = new_holdings(self._config, names), np.zeros(len(names), ACCOUNT)
        _fill(holdings, [book.holdings.get(name, {}) for name in names])
        _fill(accounts, [book.accounts.get(name, {}) for name in names])
        closed = {number: name for number, name in enumerate(names) if name in book.closes}

        bars, marks = np.zeros(2 * len(closed), BAR), np.zeros(len(closed), MARK)
        for at, (number, name) in enumerate(closed.items()):
            close, previous = book.closes[name], 2 * at
            _fill(bars[previous:], close["bars"])
            marks[at] = number, previous + 1, book.time, close["volatility"], close["target"]
            accounts["bar"][number] = previous if name in book.accounts else previous + 1
        accounts["entry_bar"] += accounts["bar"]
        accounts["bars_left"] = 2  # so that this bar is not its last

        totals, rules = single(BOOK, **book.totals), trading_rules(self._config, names)
        fills = walk_book(bars, rules, self._rules, marks, totals, holdings, accounts)
        accounts["entry_bar"] -= accounts["bar"]

        stake = np.inf if book.totals["ruined"] else book.totals["equity"]
        held = {
            name: Held(
                position=float(holdings["filled"][number]) if accounts["position"][number] else 0.0,
                quantity=float(accounts["position"][number]),
                order=float(holdings["order"][number]),
                stop_price=float(accounts["stop_price"][number]),
                target_price=float(accounts["target_price"][number]),
                pnl=float(pnl),
                net_return=float(pnl * holdings["point_value"][number] / stake),
            )
            for (number, name), pnl in zip(closed.items(), fills["pnl"][1::2], strict=True)
        }
        moved = {name: as_fields(accounts[number], CARRIED) for number, name in closed.items()}
        kept = dict(zip(names, map(as_fields, holdings), strict=True))
        return Book(as_fields(totals[0]), kept, book.accounts | moved, book.time), held


def close_of(bars: np.ndarray, volatility: float, target: float) -> Close:
    return {"bars": list(map(as_fields, bars)), "volatility": volatility, "target": target}


def as_fields(record: np.void, names: Sequence[str] | None = None) -> Fields:
    return {name: record[name].item() for name in names or record.dtype.names or ()}


def _fill(records: np.ndarray, values: Sequence[Fields]) -> None:
    for number, fields in enumerate(values):
        for name, value in fields.items():
            records[name][number] = value
