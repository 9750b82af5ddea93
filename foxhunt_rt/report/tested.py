"""The tests of one set of settings, reduced a seed at a time to what the charts need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pandas as pd

from foxhunt_rt.config import Config
from foxhunt_rt.layout import MASKED
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.results.reading import StoredTest, end_to_end
from foxhunt_rt.results.tables import Tables

OUTCOMES = ("profit", "stop", "timeout")
_BINS = 10  # of p_up


class Spread:
    """The mean and the extremes of curves that come one at a time."""

    def __init__(self, length: int) -> None:
        self.count, self.mean = 0, np.zeros(length)
        self.low, self.high = np.full((2, length), np.nan)

    def add(self, curve: Floats) -> None:
        self.count += 1
        self.mean += (curve - self.mean) / self.count
        self.low, self.high = np.fmin(self.low, curve), np.fmax(self.high, curve)


class Tested:
    """Each of `seeds` is one seed's test windows, in order. All seeds trade the same bars."""

    def __init__(
        self,
        config: Config,
        data: Mapping[str, Any],
        seeds: Sequence[Sequence[StoredTest]],
        who: str = "agent",
    ) -> None:
        replicates = map(end_to_end, seeds)
        self.config, self.seeds, self.who = config, len(seeds), who
        self.first = next(replicates)
        self.accounts = self.first.accounts(config, data)
        self.time, self.capital = self.accounts.agent.time, self.accounts.agent.capital
        self.borders = list(accumulate(test.figures["bars"] for test in seeds[0]))[:-1]

        self.equity, self.drawdown = Spread(len(self.time)), Spread(len(self.time))
        # The rest are sums over the seeds.
        self.gross = self.traded = 0.0  # as shares of the capital
        self.calibration = np.zeros((3, _BINS))  # bars, their p_up, and rises
        self.confusion = np.zeros((len(OUTCOMES), len(OUTCOMES)), int)  # happened, called
        self.exits = np.zeros((len(EXIT_REASONS), 3))  # trades, wins and cash PnL
        for tables in chain([self.first], replicates):
            self._add(tables)

    @property
    def break_even_bps(self) -> float | None:
        return 1e4 * self.gross / self.traded if self.traded else None

    def total_return_at(self, cost_bps: Iterable[float]) -> list[float]:
        """Of the same trades at other all-in costs."""
        return [(self.gross - cost / 1e4 * self.traded) / self.seeds for cost in cost_bps]

    def _add(self, tables: Tables) -> None:
        bars, trades = tables.bars, tables.trades
        account = replace(self.accounts.agent, pnl=bars["pnl"].to_numpy())
        self.equity.add(account.equity)
        self.drawdown.add(-account.drawdowns)
        self.gross += account.on_capital(tables.points("gross_return")).sum()
        self.traded += account.on_capital(tables.points("turnover")).sum()

        for row, reason in zip(self.exits, EXIT_REASONS, strict=True):
            pnl = trades["pnl"][trades["exit_reason"] == reason].to_numpy(float)
            row += len(pnl), (pnl > 0).sum(), self.config.point_value * pnl.sum()
        if self.who == "agent":
            self._add_forecasts(bars, tables.hindsight)

    def _add_forecasts(self, bars: pd.DataFrame, hindsight: pd.DataFrame) -> None:
        rose = hindsight["rose"].to_numpy()
        p_up, rose = bars["p_up"].to_numpy(float)[rose != MASKED], rose[rose != MASKED]
        bins = np.minimum((p_up * _BINS).astype(int), _BINS - 1)
        self.calibration += [np.bincount(bins, weights, _BINS) for weights in (None, p_up, rose)]

        happened, called = (hindsight[name].to_numpy() for name in ("outcome", "outcome_called"))
        np.add.at(self.confusion, (happened[happened != MASKED], called[happened != MASKED]), 1)
