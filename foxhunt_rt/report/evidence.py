"""The tests of one set of settings, reduced a seed at a time to what the charts need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np

from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.statistics import drawdowns
from foxhunt_rt.layout import MASKED
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.results.tables import Tables

OUTCOMES = ("profit", "stop", "timeout")
BASELINES = {"flat": "flat", "buy_and_hold": "buy-and-hold", "ridge": "ridge"}
_BINS = 10  # of p_up


@dataclass(frozen=True)
class Window:
    """A test's folder, and the figures that were recorded of it."""

    folder: Path
    figures: Figures

    def read(self) -> Tables:
        tables = Tables.read(self.folder)
        bars, trades = self.figures["bars"], self.figures["trades"]
        if (len(tables.bars), len(tables.hindsight), len(tables.trades)) != (bars, bars, trades):
            raise ValueError(f"{self.folder} should have {bars:,} bars and {trades:,} trades")
        return tables


class Spread:
    """The mean and the extremes of curves that come one at a time."""

    def __init__(self, length: int) -> None:
        self.count, self.mean = 0, np.zeros(length)
        self.low, self.high = np.full((2, length), np.nan)

    def add(self, curve: Floats) -> None:
        self.count += 1
        self.mean += (curve - self.mean) / self.count
        self.low, self.high = np.fmin(self.low, curve), np.fmax(self.high, curve)


class Evidence:
    """Each of `seeds` is one seed's test windows, in order. All seeds trade the same bars."""

    def __init__(self, config: dict[str, Any], seeds: Sequence[Sequence[Window]]) -> None:
        replicates = (Tables.end_to_end([window.read() for window in seed]) for seed in seeds)
        self.config, self.seeds = config, len(seeds)
        self.first = next(replicates)
        self.time = self.first.bars["time"].to_numpy("M8[ns]")
        self.borders = list(accumulate(window.figures["bars"] for window in seeds[0]))[:-1]

        known = self.first.hindsight.assign(flat=0.0)
        self.baselines: dict[str, Floats] = {  # the net return of each bar
            key: known[key].to_numpy() for key in BASELINES if known[key].notna().all()
        }
        self.equity, self.drawdown = Spread(len(self.time)), Spread(len(self.time))
        # The rest are sums over the seeds.
        self.gross_return = self.turnover = 0.0
        self.calibration = np.zeros((3, _BINS))  # bars, their p_up, and rises
        self.confusion = np.zeros((len(OUTCOMES), len(OUTCOMES)), int)  # happened, called
        self.exits = np.zeros((len(EXIT_REASONS), 3))  # trades, wins and PnL
        for tables in chain([self.first], replicates):
            self._add(tables)

    @property
    def break_even_bps(self) -> float | None:
        return 1e4 * self.gross_return / self.turnover if self.turnover else None

    def net_return_at(self, cost_bps: Iterable[float]) -> list[float]:
        """Of the same trades at other all-in costs."""
        return [(self.gross_return - cost / 1e4 * self.turnover) / self.seeds for cost in cost_bps]

    def _add(self, tables: Tables) -> None:
        bars, trades, hindsight = tables.bars, tables.trades, tables.hindsight
        returns = bars["net_return"].to_numpy()
        self.equity.add(returns.cumsum())
        self.drawdown.add(-drawdowns(returns))
        self.gross_return += hindsight["gross_return"].sum()
        self.turnover += hindsight["turnover"].sum()

        rose = hindsight["rose"].to_numpy()
        p_up, rose = bars["p_up"].to_numpy(float)[rose != MASKED], rose[rose != MASKED]
        bins = np.minimum((p_up * _BINS).astype(int), _BINS - 1)
        self.calibration += [np.bincount(bins, weights, _BINS) for weights in (None, p_up, rose)]

        happened, called = (hindsight[name].to_numpy() for name in ("outcome", "outcome_called"))
        np.add.at(self.confusion, (happened[happened != MASKED], called[happened != MASKED]), 1)

        for row, reason in zip(self.exits, EXIT_REASONS, strict=True):
            pnl = trades["pnl"][trades["exit_reason"] == reason].to_numpy(float)
            row += len(pnl), (pnl > 0).sum(), pnl.sum()
