"""The three tables of a test, in memory and in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.account import Account, Accounts, as_points, as_returns
from foxhunt_rt.evaluation.baselines import BASELINES
from foxhunt_rt.evaluation.figures import TestFigures, measure_test
from foxhunt_rt.evaluation.outcome_calls import outcome_calls
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.files import make_folder, written_whole
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.ops.records import ACCOUNT, DECISION, TRADE
from foxhunt_rt.results.outputs import BARS, EQUITY, HINDSIGHT, TRADES

_DECIDED = ("target", "position", "pnl", "net_return", "p_up")
_TRADED = ("side", "entry_price", "exit_price", "stop_price", "target_price", "gross_pnl", "pnl")


@dataclass(frozen=True, eq=False)
class Tables:
    """A row of `bars` holds only what was known at its close. `hindsight` has the same rows."""

    bars: pd.DataFrame
    trades: pd.DataFrame
    hindsight: pd.DataFrame

    @classmethod
    def of(
        cls, test: Backtest, agent: Checkpoint, simulation: Simulation, baselines: dict[str, Floats]
    ) -> Self:
        bars, config, decisions = simulation.bars, simulation.config, test.decisions
        time, accounts = pd.to_datetime(bars.time, utc=True), np.zeros(len(bars), ACCOUNT)
        fills = simulation.run(decisions["target"], accounts)
        outcome, called = outcome_calls(test, agent, simulation, accounts)
        decided = {
            "time": time,
            **{name: decisions[name] for name in _DECIDED},
            **{f"q_{action}": decisions["q"][:, action] for action in range(len(config.positions))},
        }
        traded = {
            "entry_time": time[test.entry_bars - test.window.start],
            "exit_time": time[test.trades["exit_bar"] - test.window.start],
            **{name: test.trades[name] for name in _TRADED},
            "exit_reason": np.array(EXIT_REASONS)[test.trades["exit_reason"]],
            "gross_cash_pnl": config.point_value * test.trades["gross_pnl"],
            "cash_pnl": config.point_value * test.trades["pnl"],
        }
        hindsight = {
            "time": time,
            "close": bars.close,
            **{name: as_returns(pnl, bars.close) for name, pnl in baselines.items()},
            "rose": next_bar_labels(bars, config.horizon, 0, len(bars)),
            "gross_return": as_returns(fills["pnl"] + fills["costs"], bars.close),
            "turnover": as_returns(fills["traded"], bars.close),
            "outcome": outcome,
            "outcome_called": called,
        }
        mark = {"leak": True} if config.bridge == "leak" else {}
        return cls(*(pd.DataFrame(each | mark) for each in (decided, traded, hindsight)))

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
        return measure_test(self.backtest(bars), bars, sigma, config, self._ridge())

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

    def backtest(self, bars: Bars) -> Backtest:
        """The test that these tables were made `of`."""

        def index(times: pd.Series) -> np.ndarray:
            return np.asarray(bars.time.searchsorted(times.to_numpy("M8[ns]")))

        decisions, trades = np.zeros(len(self.bars), DECISION), np.zeros(len(self.trades), TRADE)
        for name in _DECIDED:
            decisions[name] = self.bars[name]
        q = self.bars.filter(like="q_")
        decisions["q"][:, : q.shape[1]] = q
        for name in _TRADED:
            trades[name] = self.trades[name]
        trades["exit_bar"] = index(self.trades["exit_time"])
        trades["exit_reason"] = self.trades["exit_reason"].map(EXIT_REASONS.index)
        (first,) = index(self.bars["time"][:1]).tolist()
        window = range(first, first + len(decisions))
        return Backtest(window, decisions, trades, index(self.trades["entry_time"]))

    def write(self, folder: Path) -> None:
        make_folder(folder)
        for name, frame in {BARS: self.bars, HINDSIGHT: self.hindsight}.items():
            with written_whole(folder / name) as draft:
                frame.to_parquet(draft, index=False)
        with written_whole(folder / TRADES) as draft:
            self.trades.to_csv(draft, index=False)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A table without rows has no types to join."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def equity_table(accounts: Accounts) -> pd.DataFrame:
    agent, baselines = accounts
    columns = {key: baselines[key].equity if key in baselines else np.nan for key in BASELINES}
    time = pd.to_datetime(agent.time, utc=True)
    return pd.DataFrame({"time": time, "equity": agent.equity, **columns})


def write_equity(folder: Path, accounts: Accounts) -> None:
    with written_whole(folder / EQUITY) as draft:
        equity_table(accounts).to_parquet(draft, index=False)
