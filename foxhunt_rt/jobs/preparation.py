"""All of a job that does not depend on its seed, and so is worked out once a fold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.evaluation.skill import ForecastSummary, summarise_forecast
from foxhunt_rt.forecast.cross_fit import cross_fit
from foxhunt_rt.forecast.forecaster import Forecast, Forecaster, odds_of_rise
from foxhunt_rt.forecast.regression import crowding
from foxhunt_rt.forecast.selection import selected_features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.universe import Window
from foxhunt_rt.ops.reference.simulator import unit_cost

_REWARD_SIZE = 3.0  # of a typical trade's cost and a typical forecast together


@dataclass(frozen=True, eq=False)
class FoldForecast:
    forecaster: Forecaster
    held_out: np.ndarray  # the expected return of each row of training and validation
    expected: np.ndarray  # and of every row, as the stored agent gives it
    summary: ForecastSummary


class Preparation:
    """It calls `tick` often while it fits, so that the caller can stop it."""

    def __init__(
        self, market: DeviceMarket, fold: Fold, config: Config, tick: Callable[[], None]
    ) -> None:
        host, steps, threads = market.host, fold.train, market.host_threads
        self._market = market
        self._host, self._fold, self._config = host, fold, config
        self._window = window = host.warm(steps)
        self.samples = market.once(
            ("samples", steps), lambda: len(window) / crowding(window, host.sigma)
        )
        self.scaler = market.once(("scaler", steps), partial(host.scaler, window))
        self.selected, self.fit = None, None
        if config.select_features and not config.is_paid_by_forecast:
            select = partial(selected_features, host.features, self.scaler, window, threads)
            self.selected = market.once(("selected", steps), select)
        if config.has_forecast:
            fit = partial(_fit, host, fold, self.scaler, config.horizon, tick, threads)
            self.fit = market.once(("forecast", fold, config.horizon), fit)

    def job(self, seed: int) -> Job:
        config, fold, lesson = self._config, self._fold, self.held_out
        hurdle, scale = config.hurdle / math.sqrt(self.samples), 1.0
        if self.fit and self.kept and lesson and config.is_paid_by_forecast:
            # Its rewards hold no returns to memorise, so it learns on the forecast that it keeps.
            lesson, unit = replace(self.kept, p_up=lesson.p_up), self.fit.forecaster.unit
            size = unit + _typical_cost(self._host, self._window, config)
            scale = _REWARD_SIZE / config.largest_position / (size or 1)
            # With nothing to gain and perhaps nothing to pay, no position would be the best.
            hurdle = 0.0 if unit else _REWARD_SIZE / config.largest_position
        return Job(seed, fold.index, fold.train, hurdle, self.scaler, self.selected, lesson, scale)

    @cached_property
    def held_out(self) -> Forecast | None:
        """What training and validation are measured on, so that their figures do not flatter."""
        return self._described(self.fit, "held_out") if self.fit else None

    @cached_property
    def kept(self) -> Forecast | None:
        return self._described(self.fit, "expected") if self.fit else None

    def _described(self, fit: FoldForecast, which: str) -> Forecast:
        describe = partial(fit.forecaster.describe_all, self._host.universe, getattr(fit, which))
        return self._market.while_used((fit, which), describe)


def _fit(
    market: Market, fold: Fold, scaler: Scaler, horizon: int, tick: Callable[[], None], threads: int
) -> FoldForecast:
    window = market.warm(range(fold.train.start, fold.validation.stop))
    fit = cross_fit(market.features, scaler, window, tick, threads)
    forecaster = replace(fit.forecaster, odds=odds_of_rise(window, fit.held_out, horizon))
    expected = forecaster.over(market.universe, market.features.values, scaler)
    summary = summarise_forecast(fit, window, market, market.universe.window(fold.test), expected)
    return FoldForecast(forecaster, fit.held_out, expected, summary)


def _typical_cost(market: Market, window: Window, config: Config) -> float:
    """Of trading a unit, in sigmas."""
    rules = trading_rules(config, market.universe.names)
    costs = (
        unit_cost(rules[span.instrument], span.bars.close)
        / (span.bars.price_size * span.take(market.sigma))
        for span in window.spans
    )
    return float(np.median(np.concatenate([*costs])))
