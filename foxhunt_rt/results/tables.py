"""The three tables of a test, in memory and in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from foxhunt_rt.agent.break_even import zero_break_evens
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.account import Account, Accounts, as_points, as_returns
from foxhunt_rt.evaluation.baselines import BASELINES
from foxhunt_rt.evaluation.figures import TestFigures, Traded, measure_test
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.files import make_folder, written_whole
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.times import Times
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.ops.records import TRADE
from foxhunt_rt.results.outputs import BARS, EQUITY, HINDSIGHT, TRADES

_TRADED = ("side", "entry_price", "exit_price", "stop_price", "target_price", "gross_pnl", "pnl")


@dataclass(frozen=True, eq=False)
class Tables:
    """A row of `bars` holds only what was known at its close. `hindsight` has the same rows."""

    bars: pd.DataFrame
    trades: pd.DataFrame
    hindsight: pd.DataFrame

    @classmethod
    def of(
        cls,
        targets: Floats,
        simulation: Simulation,
        baselines: dict[str, Floats],
        forecasts: Forecasts | None = None,
    ) -> Self:
        bars, config = simulation.bars, simulation.config
        time, by_entry = _in_utc(bars.time), np.zeros(len(bars), TRADE)
        fills = simulation.run(targets, by_entry)
        (entries,) = np.nonzero(by_entry["side"])
        trades = zero_break_evens(by_entry[entries], config.largest_position)
        decided = {
            "time": time,
            "target": targets,
            "position": fills["position"],
            "pnl": fills["pnl"],
            "net_return": as_returns(fills["pnl"], bars.close),
            **(forecasts.known() if forecasts else {}),
        }
        traded = {
            "entry_time": time[entries],
            "exit_time": time[trades["exit_bar"]],
            **{name: trades[name] for name in _TRADED},
            "exit_reason": np.array(EXIT_REASONS)[trades["exit_reason"]],
            "gross_cash_pnl": config.point_value * trades["gross_pnl"],
            "cash_pnl": config.point_value * trades["pnl"],
        }
        hindsight = {
            "time": time,
            "close": bars.close.copy(),
            **{name: as_returns(pnl, bars.close) for name, pnl in baselines.items()},
            "gross_return": as_returns(fills["pnl"] + fills["costs"], bars.close),
            "turnover": as_returns(fills["traded"], bars.close),
            **(forecasts.answers(simulation) if forecasts else {}),
        }
        mark = {"leak": True} if config.bridge == "leak" else {}
        return cls(
            *(pd.DataFrame(each | mark, copy=False) for each in (decided, traded, hindsight))
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            trades = pd.read_csv(folder / TRADES)
            for name in ("entry_time", "exit_time"):
                trades[name] = pd.to_datetime(trades[name], utc=True, format="ISO8601")
            return cls(pd.read_parquet(folder / BARS), trades, pd.read_parquet(folder / HINDSIGHT))
        except (OSError, ValueError, KeyError) as problem:
            raise InputError(
                f"A table in {folder} is missing or damaged ({problem}). Restore it, or run again."
            ) from None

    @classmethod
    def end_to_end(cls, parts: list[Self]) -> Self:
        columns = zip(*((part.bars, part.trades, part.hindsight) for part in parts), strict=True)
        return cls(*map(stacked, columns))

    def points(self, column: str) -> Floats:
        """A column of `hindsight` that is a share of the previous close, in price points."""
        return as_points(self.hindsight[column].to_numpy(), self.hindsight["close"].to_numpy())

    def figures(self, bars: Bars, sigma: Floats, config: Config) -> TestFigures:
        first = int(bars.time.searchsorted(self.bars["time"][:1].to_numpy("M8[ns]")[0]))
        p_up = self.bars["p_up"].to_numpy() if "p_up" in self.bars else None
        traded = Traded(range(first, first + len(self.bars)), self.bars, self.trades, p_up)
        return measure_test(traded, bars, sigma, config, self._ridge())

    def accounts(self, config: Config, data: Mapping[str, Any]) -> Accounts:
        """The agent's, and each baseline's that there is. `data` is as `describe` gives it."""
        time, close = self.bars["time"].to_numpy("M8[ns]"), self.hindsight["close"].to_numpy()
        baselines = {
            "flat": np.zeros(len(time)),
            "buy_and_hold": self._held_throughout(data["rolls"]),
            "ridge": self._ridge(),
        }
        return Accounts(
            Account(time, close, self.bars["pnl"].to_numpy(), config),
            {
                key: Account(time, close, pnl, config)
                for key, pnl in baselines.items()
                if pnl is not None
            },
        )

    def _ridge(self) -> Floats | None:
        return self.points("ridge") if self.hindsight["ridge"].notna().all() else None

    def _held_throughout(self, rolls: Sequence[Mapping[str, Any]]) -> Floats:
        """`hindsight` sells at each fold's end and buys again, which no holder would."""
        gaps = {pd.Timestamp(roll["time"]): roll["adjustment"] for roll in rolls}
        moves = self.hindsight["close"].diff() - self.bars["time"].map(gaps).fillna(0)
        pnl = self.points("buy_and_hold")
        pnl[2:-1] = moves[2:-1]  # the rest are the purchase and the sale
        return pnl

    def write(self, folder: Path) -> None:
        make_folder(folder)
        for name, frame in {BARS: self.bars, HINDSIGHT: self.hindsight}.items():
            with written_whole(folder / name) as draft:
                frame.to_parquet(draft, index=False)
        with written_whole(folder / TRADES) as draft:
            self.trades.to_csv(draft, index=False)


def _in_utc(time: Times) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(time, tz="UTC")


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A table without rows has no types to join."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def equity_table(accounts: Accounts) -> pd.DataFrame:
    agent, baselines = accounts
    columns = {key: baselines[key].equity if key in baselines else np.nan for key in BASELINES}
    time = _in_utc(agent.time)
    return pd.DataFrame({"time": time, "equity": agent.equity, **columns})


def write_equity(folder: Path, accounts: Accounts) -> None:
    with written_whole(folder / EQUITY) as draft:
        equity_table(accounts).to_parquet(draft, index=False)
