"""What an agent has to beat. Each is a source of targets, traded at the agent's size and costs."""

from itertools import product

import numpy as np

from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.folds import Fold, can_train, fold_before, has_episodes
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.forecast.ridge import ridge_forecasts
from foxhunt_rt.forecast.sample import root_mean_square
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.universe import Window, joined
from foxhunt_rt.market.volatility import YEAR_SECONDS

BASELINES = {  # key: name
    "flat": "flat",
    "buy_and_hold": "buy-and-hold",
    "momentum": "momentum",
    "ridge": "ridge",
    "banded": "forecast band",
}
TRADING = tuple(key for key in BASELINES if key != "flat")
UNIVERSAL = tuple(key for key in TRADING if key != "banded")  # which need no forecast
OF_ONE_UNIT = ("buy_and_hold", "momentum")  # whatever the agent's positions
HELD_THROUGHOUT = "held_throughout"  # buy-and-hold as if there were no folds, to join them by

_THRESHOLDS = (2.0, 1.0, 0.5, 0.25, 0.0)  # in standard deviations of the forecast
_MOMENTUM_BARS = 252
_ENTRIES = (3.0, 2.0, 1.5, 1.0, 0.75, 0.5, 0.3, 0.15, 0.05)  # in root mean squares of the forecast
_EXITS = (-1.0, -0.5, 0.0, 0.5)  # as shares of the entry


def baseline_pnl(simulation: Simulation, expected: np.ndarray | None = None) -> dict[str, Floats]:
    """Of each bar of the window. Ridge and the band need enough earlier bars to be fitted on.

    `expected` is the agent's forecast of every row, if it has one.
    """
    market, config, window = simulation.market, simulation.config, simulation.window
    universe = market.universe
    trend = window.take(joined(map(momentum_targets, universe.instruments.values())))
    pnl = {"buy_and_hold": simulation.held}
    is_ruled = simulation.has_other_costs or config.flat_at_close or config.daily_loss_limit
    if is_ruled and not simulation.is_sized:  # or the closes show it
        pnl[HELD_THROUGHOUT] = simulation.held_throughout
    pnl["momentum"] = simulation.without_brackets().pnl(trend)
    fold = fold_before(universe.time, simulation.steps, config)
    if can_train(fold, config) and has_episodes(universe, fold, config):
        pnl["ridge"] = simulation.pnl(ridge_targets(market, fold, config))
        if expected is not None:
            pnl["banded"] = simulation.pnl(band_targets(market, fold, config, expected))
    return pnl


def momentum_bars(bar_seconds: int) -> int:
    """A year of daily bars. Longer bars take a year too, and shorter ones as many bars."""
    return min(_MOMENTUM_BARS, max(round(YEAR_SECONDS / bar_seconds), 1))


def momentum_targets(bars: Bars) -> Floats:
    """The sign of the trailing return, through any rolls. It is flat until there is one."""
    reach, targets = momentum_bars(bars.bar_seconds), np.zeros(len(bars))
    price = bars.close - np.cumsum(bars.adjustment) if bars.adjustment.any() else bars.close
    np.subtract(price[reach:], price[:-reach], out=targets[reach:])
    return np.sign(targets, out=targets)


def ridge_targets(market: Market, fold: Fold, config: Config) -> Floats:
    """The position to take at each test bar's close.

    It forecasts the return over as many bars as realised rewards are discounted over, and holds the
    side of the latest forecast beyond a threshold. Of the penalties and thresholds, it takes the
    pair that the simulator pays best on validation. Ties go to the most cautious.
    """
    gamma = Config().gamma if config.is_paid_by_forecast else config.gamma
    reach, train = min(round(1 / (1 - gamma)), config.horizon), market.warm(fold.train)
    trial, tested = Simulation(market, fold.validation, config), market.universe.window(fold.test)
    validation, test = ridge_forecasts(
        market.features, market.scaler(train), reach, train, trial.window, tested
    )

    def reward(choice: tuple[int, float]) -> float:
        targets = held_positions(trial.window, validation[choice[0]], choice[1], config)
        return float(trial.rewards(trial.unit_pnl(targets)).sum())

    choices = [(0, np.inf), *product(range(len(test)), _THRESHOLDS)]  # the first stays out
    penalty, threshold = max(choices, key=reward)
    return held_positions(tested, test[penalty], threshold, config)


def band_targets(market: Market, fold: Fold, config: Config, expected: np.ndarray) -> Floats:
    """The forecast traded with no agent: in beyond one threshold, and out under another.

    It takes the pair of which the forecast itself expects most on validation, after costs.
    """
    trial, tested = Simulation(market, fold.validation, config), market.universe.window(fold.test)
    known = trial.window.take(expected).astype(float)
    entries = root_mean_square(known) * np.array(_ENTRIES if known.any() else ())

    def reward(band: tuple[float, float]) -> float:
        return trial.expected_reward(
            held_positions(trial.window, known, band[0], config, band[1]), known
        )

    bands = [(np.inf, 0.0), *((entry, share * entry) for entry, share in product(entries, _EXITS))]
    entry, leave = max(bands, key=reward)
    return held_positions(tested, tested.take(expected), entry, config, leave)


def held_positions(
    window: Window, forecast: Floats, threshold: float, config: Config, leave: float = -np.inf
) -> Floats:
    """On the side of the latest forecast beyond the threshold, and flat before the first.

    It is flat too once the forecast on that side has been under `leave`.
    """
    sides = (np.sign(forecast) * (np.abs(forecast) > threshold)).astype(np.intp)
    is_new = sides != 0
    is_new[[part.start for _, part in window.parts()]] = True
    bars = np.arange(len(sides))
    latest = np.maximum.accumulate(bars * is_new)
    has_left = np.maximum.accumulate(bars * (sides[latest] * forecast < leave)) > latest
    flat, long, short = min(config.positions, key=abs), max(config.positions), min(config.positions)
    return np.array([flat, long, short])[sides[latest] * ~has_left]
