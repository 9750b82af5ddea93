"""The tests of one set of settings, reduced a seed at a time to what the charts need."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from foxhunt_rt.layout import MASKED
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.results.contributions import by_instrument, by_year
from foxhunt_rt.results.reading import StoredTest
from foxhunt_rt.results.table import Table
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
    """Each of `seeds` is one seed's tests, end to end. All seeds trade the same bars."""

    def __init__(
        self, seeds: Iterable[Tables], tests: Sequence[StoredTest], who: str = "agent"
    ) -> None:
        """`tests` are those of any seed."""
        replicates = iter(seeds)
        self.first = next(replicates)
        self.config, self.accounts, self.who = self.first.config, self.first.accounts, who
        self.time, self.capital = self.accounts.agent.time, self.accounts.agent.capital
        starts = pd.to_datetime(
            [test.figures["start"] for test in tests[1:]], utc=True, format="ISO8601"
        )
        self.borders = self.time.searchsorted(starts.to_numpy("M8[ns]")).tolist()
        self.breadth = len(self.first.bars) / len(self.time)  # instruments, on average

        self.equity, self.drawdown = Spread(len(self.time)), Spread(len(self.time))
        # The rest are sums over the seeds.
        self.seeds = 0
        self._instruments: list[pd.DataFrame] = []
        self._years: list[pd.DataFrame] = []
        self.gross = self.traded = 0.0  # as shares of the capital
        self.costs = Counter[str]()  # in money, by kind
        self.calibration = np.zeros((3, _BINS))  # bars, their p_up, and rises
        self.confusion = np.zeros((len(OUTCOMES), len(OUTCOMES)), int)  # happened, called
        self.exits = np.zeros((len(EXIT_REASONS), 3))  # trades, wins and cash PnL
        for tables in chain([self.first], replicates):
            self.add(tables)

    @property
    def break_even_bps(self) -> float | None:
        return 1e4 * self.gross / self.traded if self.traded else None

    @property
    def instruments(self) -> pd.DataFrame:
        """Of a test that has several."""
        return sum(self._instruments) / self.seeds

    @property
    def years(self) -> pd.DataFrame:
        return sum(self._years) / self.seeds

    def total_return_at(self, cost_bps: Iterable[float]) -> list[float]:
        """Of the same trades at other all-in costs."""
        return [(self.gross - cost / 1e4 * self.traded) / self.seeds for cost in cost_bps]

    def add(self, tables: Tables) -> None:
        """One more seed."""
        bars, trades, account = tables.bars, tables.trades, tables.accounts.agent
        self.seeds += 1
        self.equity.add(account.equity)
        self.drawdown.add(-account.drawdowns)
        self.gross += tables.before_fills / self.capital
        self.costs.update(tables.costs)
        self.traded += tables.hindsight["traded"].sum() / self.capital
        if len(tables.names) > 1:
            self._instruments.append(by_instrument(tables))
        self._years.append(by_year(tables))

        for row, reason in zip(self.exits, EXIT_REASONS, strict=True):
            cash = trades["cash_pnl"][trades["exit_reason"] == reason].astype(float)
            row += len(cash), (cash > 0).sum(), cash.sum()
        if self.who == "agent" and "rose" in tables.hindsight:  # a live record has no hindsight
            self._add_forecasts(bars, tables.hindsight)

    def _add_forecasts(self, bars: Table, hindsight: Table) -> None:
        rose = hindsight["rose"]
        p_up, rose = bars["p_up"].astype(float)[rose != MASKED], rose[rose != MASKED]
        bins = np.minimum((p_up * _BINS).astype(int), _BINS - 1)
        self.calibration += [np.bincount(bins, weights, _BINS) for weights in (None, p_up, rose)]

        happened, called = hindsight["outcome"], hindsight["outcome_called"]
        np.add.at(self.confusion, (happened[happened != MASKED], called[happened != MASKED]), 1)
