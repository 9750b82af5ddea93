"""The default agent's Sharpe ratio on daily futures, beside its baselines, period by period."""

import argparse
import logging
import math
from tempfile import TemporaryDirectory

import pandas as pd

import foxhunt_rt

SETTINGS = {"test_start": "1995-01-01", "refit": "5y", "cost_bps": 2}
PERIODS = {"to 2004": slice("2004"), "from 2005": slice("2005", None), "whole": slice(None)}
BASELINES = ("banded", "ridge", "momentum", "buy_and_hold")


def sharpe(returns: pd.DataFrame) -> str:
    """The mean over the seeds, with the 95% interval of independent days, and the seeds' range."""
    years = (returns.index[-1] - returns.index[0]).days / 365.25
    each = (returns.mean() / returns.std()).fillna(0) * math.sqrt(len(returns) / years)
    mean, reach = each.mean(), 1.96 / math.sqrt(years)
    interval = f"({mean - reach:5.2f} to {mean + reach:5.2f})"
    return f"{mean:6.2f} {interval} [{each.min():5.2f}, {each.max():5.2f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder with a file for each contract")
    parser.add_argument("--end", default="2004-12-31", help="choose no setting by later years")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)

    arms = {"agent": {}, "realised": {"reward": "per_bar"}}
    with TemporaryDirectory() as out:
        settings = SETTINGS | {"symbols": "all", "test_end": options.end, "seeds": options.seeds}
        equity = foxhunt_rt.study(options.data, out, arms=arms, **settings).equity

    for arm, column in [*((arm, "equity") for arm in arms), *(("agent", key) for key in BASELINES)]:
        curves = equity[equity["arm"] == arm].pivot(index="time", columns="seed", values=column)
        returns = curves.pct_change()[1:]
        for name, period in PERIODS.items():
            if len(own := returns[period]):
                print(f"{arm if column == 'equity' else column:14}{name:10}{sharpe(own)}")


if __name__ == "__main__":
    main()
