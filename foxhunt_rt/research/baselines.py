"""What an agent has to beat."""

import numpy as np

from foxhunt_rt.agent.market import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.ops.reference.simulator import unit_cost


def buy_and_hold(bars: Bars, config: Config) -> Floats:
    """Each bar's net PnL from one unit, traded as the simulator would with no brackets.

    It is decided at the first close, bought at the next open and sold at the last close.
    """
    rules = trading_rules(config)[0]
    pnl = np.diff(bars.close) - bars.adjustment[1:]
    pnl[0] = bars.close[1] - bars.open[1] - unit_cost(rules, bars.open[1])
    pnl[-1] -= unit_cost(rules, bars.close[-1])
    return np.append(0.0, pnl)


def as_returns(points: Floats, bars: Bars) -> Floats:
    """Each bar's amount over the previous close. Nothing is traded in a window's first bar."""
    return np.append(0.0, points[1:] / bars.close[:-1])
