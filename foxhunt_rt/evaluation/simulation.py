"""From positions to fills and money: given targets through the simulator, on the host."""

from functools import cached_property

import numpy as np

from foxhunt_rt.agent.market import Market, plan_outcomes, trading_rules
from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.evaluation.account import Account, as_returns
from foxhunt_rt.evaluation.sizing import trade_by_risk
from foxhunt_rt.evaluation.statistics import trading_days_a_year
from foxhunt_rt.market.bars import Floats, divide
from foxhunt_rt.market.universe import joined
from foxhunt_rt.ops._walk import walk


class Simulation:
    """One window under one config, whatever device an agent ran on. Arrays are over the window."""

    def __init__(self, market: Market, steps: range, config: Config) -> None:
        self.market, self.steps, self.config = market, steps, config
        self.window, names = market.universe.window(steps), market.universe.names
        self.rules = trading_rules(config, names)
        self.point_values = np.array(terms_of(config, names, "point_value"))
        self.is_sized = config.sizing == "risk"

    def in_units(
        self, targets: Floats, trades: np.ndarray | None = None, accounts: np.ndarray | None = None
    ) -> np.ndarray:
        """A FILL a bar, if a target of 1 is one unit. The other two are filled in, if given."""
        fills = []
        for span, part in self.window.parts():
            own_trades, own_accounts = (None if x is None else x[part] for x in (trades, accounts))
            records, rules = span.take(self.market.records), self.rules[[span.instrument]]
            fills.append(
                walk(records, rules, targets[part], trades=own_trades, accounts=own_accounts)
            )
            if part.start and own_trades is not None:
                own_trades["exit_bar"] += part.start
            if own_accounts is not None:
                own_accounts["instrument"] = span.instrument
                own_accounts["bar"] += span.rows.start
                own_accounts["entry_bar"] += span.rows.start
        return joined(fills)

    def sized(self, targets: Floats, trades: np.ndarray | None = None) -> np.ndarray:
        """The same, at the quantities that the config's sizing makes of the targets."""
        if not self.is_sized:
            return self.in_units(targets, trades)
        return trade_by_risk(self.market, self.window, self.config, self.rules, targets, trades)

    def rewards(self, unit_pnl: Floats) -> Floats:
        """In sigmas. An instrument's first bar earns nothing, so what comes before it is moot."""
        rewards, close = np.zeros(len(unit_pnl)), self.window.column("close")
        np.divide(unit_pnl[1:], close[:-1], out=rewards[1:])
        rewards[1:] /= self.window.take(self.market.sigma)[:-1]
        return rewards

    def cash(self, points: Floats) -> Floats:
        return np.asarray(points * self.window.spread(self.point_values))

    def account(self, pnl: Floats) -> Account:
        return self._flat.making(self.window.sums(pnl), self.window.sums(self.cash(pnl)))

    def returns(self, points: Floats, account: Account) -> Floats:
        """Each bar's part of a step's return."""
        if account.price is not None:
            return as_returns(points, account.price)
        return divide(self.cash(points), account.stake[self.window.steps], 0.0)

    def without_brackets(self) -> "Simulation":
        config = self.config.model_copy(update={"brackets": False})
        return Simulation(self.market, self.steps, config)

    @cached_property
    def held(self) -> Floats:
        """The PnL of buy-and-hold: a target of 1 throughout."""
        return np.array(self.without_brackets().sized(np.ones(len(self.window)))["pnl"])

    @cached_property
    def days_a_year(self) -> float:
        """A short window may miss every weekend, so this comes from all steps up to its end."""
        universe = self.market.universe
        return trading_days_a_year(universe.time[: self.steps.stop], universe.first.bar_seconds)

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        return plan_outcomes(self.window, self.market.sigma, self.config)

    @cached_property
    def _flat(self) -> Account:
        spans = self.window.spans
        worth = sum(self.point_values[each.instrument] * abs(each.bars.close[0]) for each in spans)
        price = spans[0].bars.close if len(self.point_values) == 1 else None
        return Account.flat(self.window.time, self.config, float(worth), price)
