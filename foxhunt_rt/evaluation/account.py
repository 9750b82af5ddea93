"""The money of whoever traded a window: the agent or a baseline."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.statistics import max_drawdown, sharpe, years_spanned
from foxhunt_rt.market.bars import Floats

SHORTEST_YEARS = 0.5  # from less, an annual return would mostly be luck raised to a power


class Money(TypedDict):
    capital: float
    total_return: float
    annual_return: float | None
    equity_drawdown: float
    ruined: bool


class Earnings(Money):
    pnl: float
    cash_pnl: float
    sharpe: float | None
    # These two add up each bar's return on the price, so they can disagree with the money.
    net_return: float
    max_drawdown: float


@dataclass(frozen=True, eq=False)
class Account:
    """Positions are in units, so they do not follow the equity, and go on after a ruin."""

    time: NDArray[np.datetime64]
    close: Floats
    pnl: Floats  # of each bar, net, in price points; the first bar has none
    config: Config

    @property
    def capital(self) -> float:
        config = self.config
        worth = config.largest_position * config.point_value * abs(float(self.close[0]))
        return config.capital or worth

    def on_capital(self, points: Floats) -> Floats:
        return points * self.config.point_value / self.capital

    @property
    def gains(self) -> Floats:
        """Each bar's cash PnL over the capital. They add up to the total return."""
        return self.on_capital(self.pnl)

    @cached_property
    def equity(self) -> Floats:
        return self.capital + self.config.point_value * np.cumsum(self.pnl)

    @property
    def drawdowns(self) -> Floats:
        """Each fall from the highest equity so far, as a share of that peak."""
        return 1 - self.equity / np.maximum.accumulate(self.equity)

    def money(self) -> Money:
        total = float(self.on_capital(self.pnl.sum()))
        years = years_spanned(self.time)
        annual = max(1 + total, 0) ** (1 / years) - 1 if years >= SHORTEST_YEARS else None
        return {
            "capital": self.capital,
            "total_return": total,
            "annual_return": annual,
            "equity_drawdown": float(self.drawdowns.max()),
            "ruined": bool(self.equity.min() <= 0),
        }

    def earnings(self, days_a_year: float) -> Earnings:
        returns = as_returns(self.pnl, self.close)
        return {
            **self.money(),
            "pnl": float(self.pnl.sum()),
            "cash_pnl": float(self.config.point_value * self.pnl.sum()),
            "sharpe": sharpe(self.time, returns, days_a_year),
            "net_return": float(returns.sum()),
            "max_drawdown": max_drawdown(returns),
        }


class Accounts(NamedTuple):
    agent: Account
    baselines: dict[str, Account]  # without ridge, if it could not be fitted


def as_returns(points: Floats, close: Floats) -> Floats:
    """Each bar's amount over the previous close."""
    return _with_previous(np.divide, points, close)


def as_points(returns: Floats, close: Floats) -> Floats:
    return _with_previous(np.multiply, returns, close)


def _with_previous(operation: np.ufunc, values: Floats, close: Floats) -> Floats:
    result = np.empty(len(values))
    result[0] = operation(values[0], close[0])  # the first bar has only its own
    operation(values[1:], close[:-1], out=result[1:])
    return result
