"""One instrument's bar through a backtest's own walk, for what only that itemises."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from foxhunt_rt.agent.break_even import zero_break_evens
from foxhunt_rt.ops._walk import walk_book
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.ops.records import ACCOUNT, BAR, BOOK, HOLDING, MARK, SIZING, TRADE, single
from foxhunt_rt.workflows.paper.book import Fields, as_fields


@dataclass(frozen=True)
class Fills:
    """In price points."""

    account: Fields = field(default_factory=dict)  # after the bar
    traded: float = 0.0
    paid: dict[str, float] = field(default_factory=dict)  # by kind
    closed: list[Fields] = field(default_factory=list)  # TRADEs, each with its age in `bars`

    def times(self, shares: float) -> Self:
        """The money of a unit that is so many shares, from that of one share."""
        paid = {kind: shares * each for kind, each in self.paid.items()}
        closed = [
            trade | {key: shares * trade[key] for key in ("gross_pnl", "pnl")}
            for trade in self.closed
        ]
        return replace(self, traded=shares * self.traded, paid=paid, closed=closed)


def fills_in(
    records: np.ndarray,
    rules: np.ndarray,
    account: Fields,
    order: float,
    book: Fields | None = None,
) -> Fills:
    """Of the later of two BARs. `account` and `book` are as they stood after the earlier."""
    if not ((held := account.get("position", 0.0)) or order):
        return Fills()
    # A trade is filed under its entry bar, which must be in the arrays. Only its time limit asks
    # how long ago that was.
    age = -int(account["entry_bar"]) if held else 0
    previous = min(age, rules["time_limit"].item())
    bars, trades = np.zeros(previous + 2, BAR), np.zeros(previous + 2, TRADE)
    bars[previous:] = records
    accounts = single(ACCOUNT, **account | {"entry_bar": 0, "bar": previous, "bars_left": 2})
    mark, holding = single(MARK, bar=previous + 1), single(HOLDING, order=order)
    fills = walk_book(
        *(bars, rules, single(SIZING), mark, single(BOOK, **book or {}), holding, accounts),
        trades=trades,
        by_kind=True,
    )
    size = max(abs(held), abs(order))
    closed = [
        as_fields(zero_break_evens(trades[[entry]], size)[0])
        | {"bars": 0 if entry else age + int(trades["exit_bar"][0]) - previous}
        for entry in np.flatnonzero(trades["side"])
    ]
    paid = {kind: fills[kind][-1].item() for kind in COST_KINDS}
    return Fills(as_fields(accounts[0]), fills["traded"][-1].item(), paid, closed)
