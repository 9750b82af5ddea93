"""A paper trader's journal as the tables of a test, so that its money is counted as a test's is."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from foxhunt_rt.agent.tested import Tested
from foxhunt_rt.config import RISK_CAPITAL, Config, as_stored
from foxhunt_rt.evaluation.expectation import Expectation, Term, why_no_range
from foxhunt_rt.market.bars import Floats, Indices, Mask
from foxhunt_rt.market.times import Times
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.results.journal import Entry
from foxhunt_rt.results.table import Table
from foxhunt_rt.results.tables import Tables

_OF_BARS = ("time", "symbol", "target", "position", "quantity", "pnl", "cash_pnl")
_OF_TRADES = ("side", "entry_price", "exit_price", "exit_reason", "gross_pnl", "pnl", "cash_pnl")
_OF_DECISIONS = ("agent", "held_over", "follows_late", "shares")


@dataclass(frozen=True, eq=False)
class Record:
    """`tables` is None before the first bar. Its `bars` also have `agent`, the place in `agents`
    of the one that decided at that close; the mark `held_over`; `follows_late`, whether the
    instrument's bar before was marked late; and the journal's `shares`. Prices and quantities are
    in each instrument's latest shares, as a test's are."""

    agents: list[Entry]
    tables: Tables | None

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        agents: list[Entry] = []
        rows: dict[str, list[Any]] = defaultdict(list)
        times: dict[str, list[str]] = defaultdict(list)  # by symbol
        was_late: dict[str, bool] = defaultdict(bool)
        trades = []
        for entry in entries:
            if entry["kind"] == "agent":
                agents.append(entry)
                continue
            (own := times[entry["symbol"]]).append(entry["time"])
            row = {key: entry[key] for key in (*_OF_BARS, "close", "traded")}
            row |= {kind: entry["costs"].get(kind, 0.0) for kind in COST_KINDS}
            row["shares"] = shares = entry.get("shares", 1.0)
            row |= {"agent": len(agents) - 1, "held_over": "held_over" in entry}
            row["follows_late"] = was_late[entry["symbol"]]
            was_late[entry["symbol"]] = "late" in entry
            for key, value in row.items():
                rows[key].append(value)
            for trade in entry["closed"]:
                entered = own[max(len(own) - 1 - trade["bars"], 0)]
                when = {"entry_time": entered, "exit_time": entry["time"]}
                trades.append(trade | when | {"symbol": entry["symbol"], "shares": shares})
        return cls(agents, _tables(pd.DataFrame(rows), trades, agents[0]) if rows else None)

    @cached_property
    def deciders(self) -> Indices:
        """At each step, the agent whose decision was being traded."""
        latest = self._by_step("agent")
        return np.append(latest[:1], latest[:-1])

    @property
    def held_over(self) -> Mask:
        """The steps that follow a close at which an agent made no decision."""
        return np.append(False, self._by_step("held_over")[:-1] > 0)

    @property
    def late(self) -> Mask:
        """The steps in which some instrument traded a decision that came too late."""
        return self._by_step("follows_late") > 0

    @cached_property
    def terms(self) -> list[Term]:
        assert self.tables
        time, terms = self.tables.accounts.agent.time, []
        for number, agent in enumerate(self.agents):
            config, tested = as_stored(agent["config"]), agent["tested"]
            is_own = self.deciders == number
            is_own[0] = False  # no decision of this record came before it
            is_unseen = time > _times([agent["seen"][1]])[0]
            tested = tested and Tested(**tested)
            reason = why_no_range(tested, config, agent["trained_with"])
            capital = agent["trained_with"].get("capital", config.capital)
            stake = self._stake(config, capital and capital * self._unit_of(number), is_own)
            terms.append(Term(is_own, is_unseen, tested, stake, reason))
        return terms

    @cached_property
    def expectation(self) -> Expectation:
        assert self.tables
        account, trades = self.tables.accounts.agent, self.tables.trades
        exits = account.time.searchsorted(trades["exit_time"])
        return Expectation.of(account, np.bincount(exits, minlength=len(account.time)), self.terms)

    def _stake(self, config: Config, capital: float | None, steps: Mask) -> Floats | float:
        """What the tests' returns are shares of here. In units, that is any `capital` that they
        had, and otherwise the largest position's worth at the start of `steps`."""
        tables = self.tables
        assert tables
        if config.sizing == "risk":
            return tables.accounts.agent.stake
        return capital or config.largest_position * float(self._units(steps[tables.steps])[0].sum())

    def _unit_of(self, agent: int) -> float:
        """How many shares a unit was when that agent began, on average. In its tests it was one."""
        assert self.tables
        worths, shares = self._units(self.tables.bars["agent"] == agent)
        return float(np.average(shares, weights=worths / shares)) if worths.any() else 1.0

    def _units(self, rows: Mask) -> tuple[Floats, Floats]:
        """The worth and the shares of each instrument's unit, at the first of those rows."""
        tables, (among,) = self.tables, np.nonzero(rows)
        assert tables
        firsts = among[np.unique(tables.bars["symbol"][among], return_index=True)[1]]
        worths = tables.hindsight["price_size"][firsts] * tables.point_values[firsts]
        return worths, tables.bars["shares"][firsts]

    def _by_step(self, column: str) -> Indices:
        """The greatest among each step's rows."""
        assert self.tables
        greatest = np.zeros(len(self.tables.accounts.agent.time), np.intp)
        np.maximum.at(greatest, self.tables.steps, self.tables.bars[column])
        return greatest


def _tables(rows: pd.DataFrame, closed: list[Entry], first: Entry) -> Tables:
    """`first` is the first agent's entry, whose settings are the account's."""
    config, names = as_stored(first["config"]), list(rows["symbol"].unique())
    rows = rows.assign(time=_times(rows["time"]), costs=rows[list(COST_KINDS)].sum(axis=1))
    rows = rows.sort_values("time", kind="stable")
    columns = ["entry_time", "exit_time", "symbol", "shares", *_OF_TRADES]
    trades = pd.DataFrame(closed, columns=columns)
    rows["price_size"] = rows["close"].abs() * rows["shares"]  # of a unit
    rows, trades = _in_latest_shares(rows, trades)
    trades = trades.assign(**{key: _times(trades[key]) for key in ("entry_time", "exit_time")})
    trades = trades.sort_values("entry_time", kind="stable")
    bars = rows[[*_OF_BARS, *_OF_DECISIONS]]
    hindsight = rows[["time", "symbol", "close", "price_size", "costs", "traded", *COST_KINDS]]
    # A journal that began after its state did starts from the equity of that day.
    equity = (config.capital or RISK_CAPITAL) + first["total_cash_pnl"]
    opening = {"agent": equity} if config.sizing == "risk" else {}
    return Tables(
        Table.of(bars, names), Table.of(trades, names), Table.of(hindsight, names), config, opening
    )


def _in_latest_shares(
    rows: pd.DataFrame, trades: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    latest = rows.groupby("symbol")["shares"].last()
    since = rows["symbol"].map(latest) / rows["shares"]
    rows = rows.assign(close=rows["close"] / since, quantity=rows["quantity"] * since)
    since = trades["symbol"].map(latest) / trades.pop("shares")
    return rows, trades.assign(
        **{key: trades[key] / since for key in ("entry_price", "exit_price")}
    )


def _times(texts: Any) -> Times:
    return np.asarray(
        pd.to_datetime(pd.Index(texts), utc=True, format="ISO8601").tz_convert(None), "M8[ns]"
    )
