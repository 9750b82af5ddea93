"""Where a test's money came from: each instrument's part, and each year's."""

import numpy as np
import pandas as pd

from foxhunt_rt.evaluation.account import Account
from foxhunt_rt.evaluation.statistics import years_spanned
from foxhunt_rt.market.bars import Floats, divide
from foxhunt_rt.results.tables import Tables


def by_instrument(tables: Tables) -> pd.DataFrame:
    """Each column adds up to the whole book's."""
    agent, symbol, steps = tables.accounts.agent, tables.bars["symbol"], tables.steps
    # A position stays open through the other instruments' bars.
    lasts = (
        pd.Series(steps).groupby(symbol, observed=True).shift(-1).fillna(len(agent.time)) - steps
    )
    columns = {
        "contribution": tables.bars["cash_pnl"] / agent.capital,
        "exposure": divide(_held(tables), agent.stake[steps], 0.0) * lasts / len(agent.time),
        "turnover": divide(tables.hindsight["traded"].to_numpy(), agent.stake[steps], 0.0),
    }
    table = pd.DataFrame(columns).groupby(symbol, observed=True).sum()
    table["turnover"] /= years_spanned(agent.time)
    return table.assign(trades=tables.trades["symbol"].value_counts())


def by_year(tables: Tables) -> pd.DataFrame:
    """The agent's columns, and each baseline's return under its key."""
    agent, baselines = tables.accounts
    years, firsts = np.unique(agent.time.astype("M8[Y]"), return_index=True)

    def yearly(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts)

    def returns(account: Account) -> Floats:
        return divide(yearly(account.cash), account.stake[firsts], 0.0)

    held = pd.Series(_held(tables))
    before = held.groupby(tables.bars["symbol"], observed=True).shift(fill_value=0)
    exposure = divide(np.cumsum(tables.sums(held - before)).clip(0), agent.stake, 0.0)
    columns = {
        "contribution": yearly(agent.gains),
        "agent": returns(agent),
        **{key: returns(account) for key, account in baselines.items()},
        "exposure": yearly(exposure) / yearly(np.ones(len(exposure))),
        "turnover": yearly(divide(tables.sums(tables.hindsight["traded"]), agent.stake, 0.0)),
    }
    return pd.DataFrame(columns, years.astype(str))


def _held(tables: Tables) -> Floats:
    """The worth of each row's position, long or short."""
    worth = tables.bars["quantity"] * tables.hindsight["close"] * tables.point_values
    return np.asarray(worth.abs(), float)
