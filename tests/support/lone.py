"""One instrument's bars, in the forms that take a universe."""

from foxhunt_rt.agent.market import Market
from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.market.universe import Universe


def market_of(bars, **given):
    """`features` or `sigma`, if given, stand in for those of the bars."""
    market = Market(Universe.of(bars))
    vars(market).update(given)
    return market


def window_of(bars, steps):
    return Universe.of(bars).window(steps)


def account_of(time, close, pnl, config):
    flat = Account.flat(time, config, config.point_value * abs(close[0]), close)
    return flat.making(pnl, config.point_value * pnl)
