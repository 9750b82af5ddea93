"""From positions to fills: given targets through the simulator, on the host."""

from functools import cached_property

import numpy as np

from foxhunt_rt.agent.market import bar_records, plan_outcomes, trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.ops._walk import walk


class Simulation:
    """One window under one config, whatever device an agent ran on."""

    def __init__(self, bars: Bars, sigma: Floats, window: range, config: Config) -> None:
        rows = slice(window.start, window.stop)
        self.window, self.config, self.bars, self.sigma = window, config, bars[rows], sigma[rows]
        self.records, self.rules = bar_records(self.bars, self.sigma), trading_rules(config)

    def run(
        self, targets: Floats, trades: np.ndarray | None = None, accounts: np.ndarray | None = None
    ) -> np.ndarray:
        """A FILL a bar, for the target of each close. The other two are filled in, if given."""
        return walk(self.records, self.rules, targets, trades=trades, accounts=accounts)

    def total_reward(self, targets: Floats) -> float:
        """What they earn, net, in sigmas."""
        moves = self.bars.close * self.sigma
        return float((self.run(targets)["pnl"][1:] / moves[:-1]).sum())

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        return plan_outcomes(self.bars, self.sigma, self.config)
