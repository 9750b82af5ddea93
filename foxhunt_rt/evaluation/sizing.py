"""From targets to quantities, by risk. `cuda/sizer.hpp` does the arithmetic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import RISK_CAPITAL, Config, terms_of
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.universe import Window
from foxhunt_rt.market.volatility import (
    FEWEST_MOVES,
    YEAR_SECONDS,
    patience,
    seconds_of,
    volatility_span,
)
from foxhunt_rt.ops._walk import walk_book
from foxhunt_rt.ops.records import ACCOUNT, BOOK, HOLDING, MARK, SIZING, single

BUFFER = 0.1


def sizing_rules(config: Config, bar_seconds: int) -> np.ndarray:
    limit = config.daily_loss_limit or 0
    return single(
        SIZING,
        instrument_risk=config.instrument_risk,
        volatility_target=config.volatility_target or 0,
        max_leverage=config.max_leverage or math.inf,
        loss_share=limit if limit < 1 else limit / (config.capital or RISK_CAPITAL),
        buffer=BUFFER,
        memory=volatility_span(bar_seconds) * bar_seconds,
        patience=patience(bar_seconds),
        year=YEAR_SECONDS,
        fewest_moves=FEWEST_MOVES,
    )


def new_book(config: Config) -> np.ndarray:
    return single(BOOK, equity=config.capital or RISK_CAPITAL)


def new_holdings(config: Config, names: Sequence[str]) -> np.ndarray:
    holdings = np.zeros(len(names), HOLDING)
    holdings["point_value"] = terms_of(config, names, "point_value")
    return holdings


def trade_by_risk(
    market: Market,
    window: Window,
    config: Config,
    rules: np.ndarray,
    targets: Floats,
    **wanted: Any,
) -> dict[str, Floats]:
    """The fills of the window, from a flat start with the whole capital, as `wanted`."""
    universe = market.universe
    marks = np.empty(len(window), MARK)
    marks["instrument"] = window.spread(np.arange(len(rules)))
    marks["bar"] = np.arange(len(window))
    marks["time"] = seconds_of(window.column("time"))
    marks["volatility"] = window.take(market.volatility)
    marks["target"] = targets

    accounts = np.zeros(len(rules), ACCOUNT)
    for span, part in window.parts():
        accounts[["bar", "bars_left"]][span.instrument] = part.start, len(span.rows)
    # One that is shut on the first day, or for all of the window, may still count as trading.
    holdings = new_holdings(config, universe.names)
    earlier = universe.window(range(universe.time.searchsorted(window.time[0])))
    for instrument, bars, rows in earlier.spans:
        latest = seconds_of(bars.time[-1:])[0], market.volatility[rows[-1]]
        holdings[["time", "volatility"]][instrument] = latest

    return walk_book(
        window.take(market.records),
        rules,
        sizing_rules(config, universe.first.bar_seconds),
        marks[window.by_time],
        *(new_book(config), holdings, accounts),
        **wanted,
    )
