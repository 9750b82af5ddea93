"""The tests of successive folds, as one account."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foxhunt_rt.evaluation.baselines import HELD_THROUGHOUT
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.description import instruments_in
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.results.tables import Tables, stacked

# The columns that grow with the agent's equity.
_OF_BARS = ["quantity", "pnl", "cash_pnl"]
_OF_TRADES = ["gross_pnl", "pnl", "gross_cash_pnl", "cash_pnl"]
_OF_HINDSIGHT = ["costs", "traded", *COST_KINDS]


def continued(tables: Tables, before: Tables | None) -> Tables:
    """A fold that was traded with the capital, as if with what the fold `before` had left.

    Sizing by risk and costs are both in proportion to the equity, so folds can run side by side.
    """
    if before is None or tables.config.sizing != "risk":
        return tables
    capital, opening = tables.accounts.agent.capital, before.accounts.closing()
    bars, trades, hindsight = (
        each.copy() for each in (tables.bars, tables.trades, tables.hindsight)
    )
    for frame, columns in ((bars, _OF_BARS), (trades, _OF_TRADES), (hindsight, _OF_HINDSIGHT)):
        frame[frame.columns.intersection(columns)] *= opening["agent"] / capital
    if not opening["agent"]:
        bars[["position", "net_return"]] = 0.0
        trades = trades[:0]
    for key in opening.keys() & tables.baselines:
        hindsight[f"{key}_cash"] *= opening[key] / capital
    return Tables(bars, trades, hindsight, tables.config, opening)


def following(tables: Tables, before: Tables | None) -> Tables:
    """A fold that was stored once `continued`, with the opening equity that its files lack."""
    if before is None or tables.config.sizing != "risk":
        return tables
    return replace(tables, opening=before.accounts.closing())


def in_turn(parts: Iterable[Tables]) -> Iterator[Tables]:
    before = None
    for tables in parts:
        yield (before := continued(tables, before))


def end_to_end(parts: Sequence[Tables], data: Mapping[str, Any]) -> Tables:
    """`data` is as `describe` gives it."""
    if len(parts) == 1:
        return parts[0]
    columns = zip(*((part.bars, part.trades, part.hindsight) for part in parts), strict=True)
    bars, trades, hindsight = map(stacked, columns)
    tables = Tables(bars, trades, hindsight, parts[0].config)
    if tables.config.sizing != "risk":
        _hold_throughout(tables, [len(part.bars) for part in parts], data)
    return tables


def _hold_throughout(tables: Tables, rows: Sequence[int], data: Mapping[str, Any]) -> None:
    """Buy-and-hold sold at each fold's end and bought again, which no holder of units would."""
    hindsight, column = tables.hindsight, f"{HELD_THROUGHOUT}_cash"
    held = hindsight[column].to_numpy() if column in hindsight else _held_for_free(tables, data)
    cash, fold = (
        hindsight["buy_and_hold_cash"].to_numpy(copy=True),
        np.repeat(range(len(rows)), rows),
    )
    for own in hindsight.groupby("symbol", observed=True).indices.values():
        # Its first fold has the purchase, and its last row the sale.
        kept = own[max(np.count_nonzero(fold[own] == fold[own[0]]) - 1, 2) : -1]
        cash[kept] = held[kept]
    hindsight["buy_and_hold_cash"] = cash


def _held_for_free(tables: Tables, data: Mapping[str, Any]) -> Floats:
    hindsight, instruments, points = tables.hindsight, instruments_in(data), []
    for name, own in hindsight[["time", "close"]].groupby(hindsight["symbol"], observed=True):
        rolls, paid = instruments[name]["rolls"], instruments[name].get("dividends", ())
        gaps = {pd.Timestamp(roll["time"]): roll["adjustment"] for roll in rolls}
        cash_paid = {pd.Timestamp(each["time"]): each["amount"] for each in paid}
        moves = own["close"].diff() - own["time"].map(gaps).fillna(0)
        points.append(moves + tables.config.dividends * own["time"].map(cash_paid).fillna(0))
    return np.asarray(pd.concat(points).sort_index() * tables.point_values)
