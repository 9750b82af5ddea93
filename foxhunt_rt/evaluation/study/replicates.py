"""One seed of one arm, reduced from its files to what the statistics need."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from foxhunt_rt.evaluation.deflated_sharpe import Track
from foxhunt_rt.evaluation.figures import call_accuracy
from foxhunt_rt.evaluation.intervals import block_of_each
from foxhunt_rt.evaluation.statistics import daily_sums, share, sharpe
from foxhunt_rt.evaluation.study.summary import ReplicateSummary
from foxhunt_rt.market.bars import Floats

TOTALS = ["gross_return", "turnover", "buy_and_hold", "ridge"]


@dataclass(frozen=True, eq=False)
class Replicate:
    summary: ReplicateSummary
    track: Track | None
    totals: dict[str, float]  # of columns of `hindsight.parquet`
    # Sums by block of time. A trade counts in the block in which it closed.
    returns: Floats
    trades: Floats
    wins: Floats
    gross_wins: Floats

    @classmethod
    def of(
        cls,
        seed: int,
        bars: pd.DataFrame,
        trades: pd.DataFrame,
        hindsight: pd.DataFrame,
        blocks: int,
        days_a_year: float,
    ) -> Self:
        time, returns = bars["time"].to_numpy("M8[ns]"), bars["net_return"].to_numpy()
        block = block_of_each(len(bars), blocks)
        exits = block[time.searchsorted(trades["exit_time"].to_numpy("M8[ns]"))]
        won, gross_won = (trades[name].to_numpy(float) > 0 for name in ("pnl", "gross_pnl"))
        return cls(
            summary={
                "seed": seed,
                "net_return": float(returns.sum()),
                "sharpe": sharpe(time, returns, days_a_year),
                "trades": len(trades),
                "win_rate": share(won),
                "gross_win_rate": share(gross_won),
                "aux_dir_acc": call_accuracy(bars["p_up"].to_numpy(), hindsight["rose"].to_numpy()),
            },
            track=Track.of(daily_sums(time, returns)),
            totals=hindsight[TOTALS].sum().to_dict(),
            returns=np.bincount(block, returns, blocks).astype(float),
            trades=np.bincount(exits, minlength=blocks).astype(float),
            wins=np.bincount(exits, won, blocks).astype(float),
            gross_wins=np.bincount(exits, gross_won, blocks).astype(float),
        )
