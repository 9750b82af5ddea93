"""The three tables of a test, in memory and in a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.account import Account, Accounts, as_points, as_returns
from foxhunt_rt.evaluation.baselines import TRADING, UNIVERSAL
from foxhunt_rt.evaluation.figures import Costs, TestFigures, measure_test
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.files import make_folder
from foxhunt_rt.market.bars import Floats, Indices, divide
from foxhunt_rt.market.description import instruments_in
from foxhunt_rt.market.times import Times
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.results.outputs import BARS, EQUITY, HINDSIGHT, TRADES
from foxhunt_rt.results.table import Table


@dataclass(frozen=True, eq=False)
class Tables:
    """A row of `bars` holds only what was known at its close. `hindsight` has the same rows.

    They are in order of time. Their `symbols` are all the data's instruments.
    """

    bars: Table
    trades: Table
    hindsight: Table
    config: Config
    opening: Mapping[str, float] = field(default_factory=dict)  # equity that is not the capital

    @classmethod
    def read(cls, folder: Path, config: Config, data: Mapping[str, Any]) -> Self:
        """`data` is as `describe` gives it."""
        names = list(instruments_in(data))
        try:
            bars, hindsight = (Table.read_parquet(folder / at, names) for at in (BARS, HINDSIGHT))
            trades = Table.read_csv(folder / TRADES, names, times=("entry_time", "exit_time"))
            if "cash_pnl" not in bars:
                bars, hindsight = _with_cash(bars, hindsight, config.point_value)
        except (OSError, ValueError, KeyError) as problem:
            raise InputError(
                f"A table in {folder} is missing or damaged ({problem}). Restore it, or run again."
            ) from None
        return cls(bars, trades, hindsight, config)

    def write(self, folder: Path) -> None:
        make_folder(folder)
        self.bars.write_parquet(folder / BARS)
        self._stored_hindsight.write_parquet(folder / HINDSIGHT)
        self.trades.write_csv(folder / TRADES)

    def as_stored(self) -> Self:
        """As `read` gives back what `write` wrote."""
        return replace(self, hindsight=self._stored_hindsight, opening={})

    @cached_property
    def _stored_hindsight(self) -> Table:
        """It has its money as returns too."""
        (agent, baselines), hindsight = self.accounts, self.hindsight
        money = {
            "gross_return": (self.bars["cash_pnl"] + hindsight["costs"], agent),
            "turnover": (hindsight["traded"], agent),
            **{
                key: (hindsight[f"{key}_cash"], baselines[key])
                for key in TRADING
                if key in baselines
            },
        }
        returns = dict.fromkeys(self.baselines, np.nan) | {
            name: self.returns(self._points(cash), account)
            for name, (cash, account) in money.items()
        }
        return hindsight | returns

    @property
    def names(self) -> list[str]:
        return list(self.bars.symbols)

    @property
    def baselines(self) -> list[str]:
        """Those that have columns, even if of NaN."""
        return [key for key in TRADING if f"{key}_cash" in self.hindsight]

    @cached_property
    def point_values(self) -> Floats:
        """Of each row."""
        values = np.array(terms_of(self.config, self.names, "point_value"))
        if len(values) == 1:
            return np.broadcast_to(values, len(self.bars))
        return np.asarray(values[self.bars["symbol"]])

    def sums(self, values: Any) -> Floats:
        """Of a column, over the instruments, at each time."""
        values = np.asarray(values, float)
        return np.add.reduceat(values, self._firsts) if len(self.names) > 1 else values

    @cached_property
    def accounts(self) -> Accounts:
        """The agent's, and each baseline's that there is."""
        time = self._time
        size = self.hindsight.columns.get("price_size", self.hindsight["close"])
        if len(self.names) == 1:
            flat = Account.flat(time, self.config, size[0] * self.point_values[0], size)
        else:
            firsts = np.sort(np.unique(self.bars["symbol"], return_index=True)[1])
            worth = size[firsts] @ self.point_values[firsts]
            flat = Account.flat(time[self._firsts], self.config, worth, None)

        def account(key: str, pnl: Any, cash: Any) -> Account:
            opened = replace(flat, capital=self.opening.get(key, flat.capital))
            return opened.making(self.sums(pnl), self.sums(cash))

        columns = {key: self.hindsight[f"{key}_cash"] for key in self.baselines}
        baselines = {
            key: account(key, self._points(cash), cash)
            for key, cash in columns.items()
            if not np.isnan(cash.sum())
        }
        agent = account("agent", self.bars["pnl"], self.bars["cash_pnl"])
        return Accounts(agent, {"flat": flat, **baselines})

    @property
    def costs(self) -> Costs:
        """Only a test that can have other costs than fees has columns for them."""
        columns = {"fees": self.hindsight["costs"], **self.hindsight.columns}
        paid = {kind: float(np.nansum(columns[kind])) for kind in COST_KINDS if kind in columns}
        return cast(Costs, dict.fromkeys(COST_KINDS, 0.0) | paid)

    @property
    def before_fills(self) -> float:
        """The money that was made after what holding cost, and before what trading did."""
        costs = self.costs
        return float(
            self.bars["cash_pnl"].sum() + costs["fees"] + costs["slippage"] + costs["rolls"]
        )

    def returns(self, points: Any, account: Account) -> Floats:
        """Each row's part of that account's return at its time."""
        points = np.asarray(points, float)
        if account.price is not None:
            return as_returns(points, account.price)
        return divide(points * self.point_values, account.stake[self.steps], 0.0)

    @cached_property
    def steps(self) -> Indices:
        """Each row's place in the accounts' time."""
        return self.accounts.agent.time.searchsorted(self._time)

    def figures(self, market: Market) -> TestFigures:
        time = self.accounts.agent.time
        first = int(market.universe.time.searchsorted(time[0]))
        return self.figures_in(Simulation(market, range(first, first + len(time)), self.config))

    def figures_in(self, simulation: Simulation) -> TestFigures:
        """As `figures`, given a simulation of the same bars and settings."""
        return measure_test(simulation, self.bars, self.trades, self.accounts, self.costs)

    def _points(self, cash: Any) -> Any:
        is_scaled = self.config.instruments or self.config.point_value != 1
        return cash / self.point_values if is_scaled else cash

    @property
    def _time(self) -> Times:
        return self.bars["time"].astype("M8[ns]", copy=False)

    @cached_property
    def _firsts(self) -> Indices:
        """The first row of each time."""
        return np.flatnonzero(np.append(True, self._time[1:] != self._time[:-1]))


def _with_cash(bars: Table, hindsight: Table, point_value: float) -> tuple[Table, Table]:
    """Format 1 held units of one instrument, and had no momentum."""
    hindsight |= {"momentum": np.nan}

    def cash(column: str) -> Floats:
        return point_value * as_points(hindsight[column], hindsight["close"])

    bars |= {"quantity": bars["position"], "cash_pnl": point_value * bars["pnl"]}
    paid = {"costs": cash("gross_return") - bars["cash_pnl"], "traded": cash("turnover")}
    return bars, hindsight | paid | {f"{key}_cash": cash(key) for key in UNIVERSAL}


def equity_table(accounts: Accounts) -> Table:
    agent, baselines = accounts
    curves = {key: each.equity for key, each in baselines.items()}
    absent = dict.fromkeys(("flat", *UNIVERSAL), np.nan)
    return Table({"time": agent.time, "equity": agent.equity}) | absent | curves


def write_equity(folder: Path, accounts: Accounts) -> None:
    equity_table(accounts).write_parquet(folder / EQUITY)
