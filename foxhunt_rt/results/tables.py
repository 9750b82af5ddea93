"""The three tables of a test, in memory and in a folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.account import Account, Accounts, as_points, as_returns
from foxhunt_rt.evaluation.baselines import TRADING, UNIVERSAL
from foxhunt_rt.evaluation.figures import Costs, TestFigures, measure_test
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.files import make_folder, written_whole
from foxhunt_rt.market.bars import Floats, Indices, divide
from foxhunt_rt.market.description import instruments_in
from foxhunt_rt.market.times import Times
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.results.outputs import BARS, EQUITY, HINDSIGHT, TRADES

_FORMULA = r"^(?=[-+=@'\t\r])"  # an apostrophe before these keeps a name text in a spreadsheet


@dataclass(frozen=True, eq=False)
class Tables:
    """A row of `bars` holds only what was known at its close. `hindsight` has the same rows.

    They are in order of time. The categories of `symbol` are all the data's instruments.
    """

    bars: pd.DataFrame
    trades: pd.DataFrame
    hindsight: pd.DataFrame
    config: Config
    opening: Mapping[str, float] = field(default_factory=dict)  # equity that is not the capital

    @classmethod
    def read(cls, folder: Path, config: Config, data: Mapping[str, Any]) -> Self:
        """`data` is as `describe` gives it."""
        names = list(instruments_in(data))
        try:
            bars, hindsight = (pd.read_parquet(folder / name) for name in (BARS, HINDSIGHT))
            trades = pd.read_csv(folder / TRADES, dtype={"symbol": str}, keep_default_na=False)
            for name in ("entry_time", "exit_time"):
                trades[name] = pd.to_datetime(trades[name], utc=True, format="ISO8601")
            if "symbol" in trades:
                trades["symbol"] = trades["symbol"].str.removeprefix("'")
            for frame in (bars, trades, hindsight):
                # A lone instrument may have no name yet, or another since its file was moved.
                symbols = frame["symbol"] if len(names) > 1 else pd.Series(names[0], frame.index)
                frame["symbol"] = symbols.astype("category").cat.set_categories(names)
            if "cash_pnl" not in bars:
                _add_cash(bars, hindsight, config.point_value)
        except (OSError, ValueError, KeyError) as problem:
            raise InputError(
                f"A table in {folder} is missing or damaged ({problem}). Restore it, or run again."
            ) from None
        return cls(bars, trades, hindsight, config)

    def write(self, folder: Path) -> None:
        make_folder(folder)
        hindsight = self.hindsight.assign(**self._returns_in_hindsight())
        for name, frame in {BARS: self.bars, HINDSIGHT: hindsight}.items():
            with written_whole(folder / name) as draft:
                plain(frame).to_parquet(draft, index=False)
        symbols = self.trades["symbol"].map(lambda name: re.sub(_FORMULA, "'", name))
        with written_whole(folder / TRADES) as draft:
            self.trades.assign(symbol=symbols).to_csv(draft, index=False)

    @property
    def names(self) -> list[str]:
        return list(self.bars["symbol"].cat.categories)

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
        return np.asarray(values[self.bars["symbol"].cat.codes])

    def sums(self, values: Any) -> Floats:
        """Of a column, over the instruments, at each time."""
        values = np.asarray(values, float)
        return np.add.reduceat(values, self._firsts) if len(self.names) > 1 else values

    @cached_property
    def accounts(self) -> Accounts:
        """The agent's, and each baseline's that there is."""
        time = self.bars["time"].to_numpy("M8[ns]")
        size = self.hindsight.get("price_size", self.hindsight["close"]).to_numpy()
        if len(self.names) == 1:
            flat = Account.flat(time, self.config, size[0] * self.point_values[0], size)
        else:
            firsts = ~self.bars["symbol"].duplicated().to_numpy()
            worth = size[firsts] @ self.point_values[firsts]
            flat = Account.flat(time[self._firsts], self.config, worth, None)

        def account(key: str, pnl: Any, cash: Any) -> Account:
            opened = replace(flat, capital=self.opening.get(key, flat.capital))
            return opened.making(self.sums(pnl), self.sums(cash))

        columns = {key: self.hindsight[f"{key}_cash"].to_numpy() for key in self.baselines}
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
        columns = {"fees": self.hindsight["costs"], **self.hindsight}
        return cast(Costs, {kind: float(np.sum(columns.get(kind, 0))) for kind in COST_KINDS})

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
        time: Times = self.bars["time"].to_numpy("M8[ns]")
        return self.accounts.agent.time.searchsorted(time)

    def figures(self, market: Market) -> TestFigures:
        time = self.accounts.agent.time
        first = int(market.universe.time.searchsorted(time[0]))
        simulation = Simulation(market, range(first, first + len(time)), self.config)
        return measure_test(simulation, self.bars, self.trades, self.accounts, self.costs)

    def _points(self, cash: Any) -> Any:
        is_scaled = self.config.instruments or self.config.point_value != 1
        return cash / self.point_values if is_scaled else cash

    def _returns_in_hindsight(self) -> dict[str, Floats | float]:
        """The file has its money as returns too."""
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
        return dict.fromkeys(self.baselines, np.nan) | {
            name: self.returns(self._points(cash), account)
            for name, (cash, account) in money.items()
        }

    @cached_property
    def _firsts(self) -> Indices:
        """The first row of each time."""
        time = self.bars["time"].to_numpy("M8[ns]")
        return np.flatnonzero(np.append(True, time[1:] != time[:-1]))


def _add_cash(bars: pd.DataFrame, hindsight: pd.DataFrame, point_value: float) -> None:
    """Format 1 held units of one instrument, and had no momentum."""

    def cash(column: str) -> Floats:
        return point_value * as_points(hindsight[column].to_numpy(), hindsight["close"].to_numpy())

    bars["quantity"], bars["cash_pnl"] = bars["position"], point_value * bars["pnl"]
    hindsight["costs"] = cash("gross_return") - bars["cash_pnl"]
    hindsight["traded"], hindsight["momentum"] = cash("turnover"), np.nan
    for key in UNIVERSAL:
        hindsight[f"{key}_cash"] = cash(key)


def in_utc(time: Times) -> pd.DatetimeIndex:
    nanoseconds = time.astype("M8[ns]", copy=False).view(np.int64)
    return pd.DatetimeIndex(nanoseconds, dtype="datetime64[ns, UTC]", copy=False)


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """For users, with symbols as text: categories of different tables cannot be compared."""
    symbol = frame["symbol"].astype("category").cat
    return frame.assign(symbol=symbol.categories.astype(str).take(symbol.codes).array)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A table without rows has no types to join."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def equity_table(accounts: Accounts) -> pd.DataFrame:
    agent, baselines = accounts
    columns = dict.fromkeys(("flat", *UNIVERSAL), np.nan) | {
        key: each.equity for key, each in baselines.items()
    }
    return pd.DataFrame({"time": in_utc(agent.time), "equity": agent.equity, **columns})


def write_equity(folder: Path, accounts: Accounts) -> None:
    with written_whole(folder / EQUITY) as draft:
        equity_table(accounts).to_parquet(draft, index=False)
