"""From settings to the rules of the simulator."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.layout import MAX_ACTIONS
from foxhunt_rt.market.conditions import Venue
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.timetable import BarClock
from foxhunt_rt.ops.records import RULES, single

_DAYS_A_YEAR = 365  # as a borrowing rate counts them


def trading_rules(config: Config, names: Sequence[str]) -> np.ndarray:
    """For each of those instruments."""
    rules = single(
        RULES,
        positions=np.pad(config.positions, (0, MAX_ACTIONS - len(config.positions))),
        largest_position=config.largest_position,
        target_multiple=config.target_multiple,
        stop_multiple=config.stop_multiple,
        root_horizon=math.sqrt(config.horizon),
        time_limit=config.plan_bars,
        actions=len(config.positions),
        brackets=config.brackets,
        per_trade=config.reward == "per_trade",
        roll_cost=config.roll_cost,
    ).repeat(len(names))

    def terms(term: str) -> np.ndarray:
        return np.array(terms_of(config, names, term))

    rules["cost_rate"], rules["cost_per_unit"] = terms("cost_bps") / 10_000, terms("cost_per_unit")
    rules["slippage"] = terms("slippage_ticks") * terms("tick_size")
    ratios = np.array([tick.as_integer_ratio() for tick in ticks_of(config, names)], float)
    rules["tick_numerator"], rules["tick_denominator"] = ratios.T
    rules["borrow_rate"] = terms("borrow_rate") / _DAYS_A_YEAR
    if (limit := config.daily_loss_limit) and config.sizing != "risk":  # or it is the book's
        if money := limit if limit >= 1 else limit * (config.capital or 0):
            rules["loss_points"] = money / terms("point_value")
        else:  # the capital is the worth of the largest position
            rules["loss_share"] = limit * config.largest_position
    return rules


def ticks_of(config: Config, names: Sequence[str]) -> list[Fraction]:
    """Each as it was written, in decimals."""
    return [Fraction(str(tick)) for tick in terms_of(config, names, "tick_size")]


def bar_clock_of(config: Config) -> BarClock:
    is_by_exchange = config.bar_clock == "exchange"
    return BarClock(is_by_exchange, Session.given(config.session) if is_by_exchange else None)


def venue_of(config: Config, trained: Config | None = None) -> Venue:
    """An agent that was `trained` under other settings keeps the clock that it learned by."""
    session, clock = (Session.given(each.session) for each in (config, trained or config))
    return Venue(session, config.flat_at_close, config.halts, clock)
