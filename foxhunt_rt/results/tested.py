"""From a test's tables to what an agent's file says of it."""

import numpy as np

from foxhunt_rt.agent.tested import Tested
from foxhunt_rt.evaluation.intervals import block_of_each, count_blocks
from foxhunt_rt.market.bars import divide
from foxhunt_rt.results.tables import Tables


def shown_by(tables: Tables) -> Tested:
    account = tables.accounts.agent
    returns = divide(account.cash, account.stake, 0.0)
    steps, mean = len(returns), float(returns.mean())
    blocks = count_blocks(len(account.days), steps)
    # Of what is left of the mean, since the blocks differ in length by a step.
    sums = np.bincount(block_of_each(steps, blocks), returns - mean)
    return Tested(
        bars=steps,
        mean_return=mean,
        return_std=float(returns.std(ddof=1)),
        long_run_std=float(np.sqrt(sums.var(ddof=1) * blocks / steps)),
        blocks=blocks,
        capital=account.capital,
        trades=len(tables.trades),
        instruments=len(np.unique(tables.bars["symbol"])),
    )
