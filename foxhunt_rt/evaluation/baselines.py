"""What an agent has to beat."""

from collections.abc import Callable
from itertools import product

import numpy as np

from foxhunt_rt.agent.market import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.folds import Fold, can_train, fold_before
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.forecast.ridge import ridge_forecasts
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import Features
from foxhunt_rt.ops.reference.simulator import unit_cost

BASELINES = {"flat": "flat", "buy_and_hold": "buy-and-hold", "ridge": "ridge"}  # key: name

_THRESHOLDS = (2.0, 1.0, 0.5, 0.25, 0.0)  # in standard deviations of the forecast


def buy_and_hold(bars: Bars, config: Config) -> Floats:
    """Each bar's net PnL from one unit, traded as the simulator would with no brackets.

    It is decided at the first close, bought at the next open and sold at the last close.
    """
    rules = trading_rules(config)[0]
    pnl = np.diff(bars.close) - bars.adjustment[1:]
    pnl[0] = bars.close[1] - bars.open[1] - unit_cost(rules, bars.open[1])
    pnl[-1] -= unit_cost(rules, bars.close[-1])
    return np.append(0.0, pnl)


def baseline_pnl(
    bars: Bars, features: Callable[[], Features], simulation: Simulation
) -> dict[str, Floats]:
    """Of each bar of the window. Ridge's is NaN with too few earlier bars to fit it."""
    config, ridge = simulation.config, np.full(len(simulation.bars), np.nan)
    if can_train(fold := fold_before(bars.time, simulation.window, config), config):
        ridge = simulation.run(ridge_targets(bars, features(), fold, config))["pnl"]
    return {"buy_and_hold": buy_and_hold(simulation.bars, config), "ridge": ridge}


def ridge_targets(bars: Bars, features: Features, fold: Fold, config: Config) -> Floats:
    """The position to take at each test bar's close.

    It forecasts the return over as many bars as the agent's discount looks ahead, and holds the
    side of the latest forecast beyond a threshold. Of the penalties and thresholds, it takes the
    pair that the simulator pays best on validation. Ties go to the most cautious.
    """
    reach = min(round(1 / (1 - config.gamma)), config.horizon)
    validation, test = ridge_forecasts(
        bars, features, reach, fold.train, fold.validation, fold.test
    )
    choices = [(0, np.inf), *product(range(len(test)), _THRESHOLDS)]  # the first stays out
    reward = Simulation(bars, features.sigma, fold.validation, config).total_reward
    penalty, threshold = max(
        choices, key=lambda choice: reward(held_positions(validation[choice[0]], choice[1], config))
    )
    return held_positions(test[penalty], threshold, config)


def held_positions(forecast: Floats, threshold: float, config: Config) -> Floats:
    """On the side of the latest forecast beyond the threshold, and flat before the first."""
    sides = np.append(0, np.sign(forecast) * (np.abs(forecast) > threshold)).astype(np.intp)
    latest = np.maximum.accumulate(np.arange(len(sides)) * (sides != 0))
    flat, long, short = min(config.positions, key=abs), max(config.positions), min(config.positions)
    return np.array([flat, long, short])[sides[latest[1:]]]
