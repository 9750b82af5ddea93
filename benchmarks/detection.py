"""How often a forecast is beyond luck: on noise, and on edges of the size that a run names.

That size is `detectable_sharpe`. An edge is planted so that one who holds its sign has that yearly
Sharpe ratio, or a multiple of it, with no costs. Costs would only make it a larger edge to find.
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean

import numpy as np

from foxhunt_rt.agent.market import Market
from foxhunt_rt.evaluation.skill import DETECTABLE_ERRORS, is_beyond_luck
from foxhunt_rt.forecast.cross_fit import cross_fit
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.synthetic import KINDS, planted_market
from foxhunt_rt.market.universe import Universe


def is_found(kind: str, multiple: float, bars: int, seed: int) -> bool:
    drift = planted_market(kind, WARMUP_BARS + bars, seed).drift[WARMUP_BARS:]
    errors = np.abs(drift).sum() / math.sqrt(np.count_nonzero(drift)) if multiple else 1
    planted = planted_market(
        kind, WARMUP_BARS + bars, seed, ic=multiple * DETECTABLE_ERRORS / errors
    )
    market = Market(Universe.of(planted.bars))
    window = market.warm(range(len(planted.bars)))
    return is_beyond_luck(cross_fit(market.features, market.scaler(window), window).skill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = ("premium", "weak", "revert", "threshold", "clock", "thin", "switch")
    parser.add_argument("--markets", nargs="+", choices=KINDS, default=kinds)
    parser.add_argument("--multiples", type=float, nargs="+", default=(0.5, 1, 2))
    parser.add_argument("--bars", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, default=40, help="markets of each kind and size")
    parser.add_argument("--first-seed", type=int, default=1)
    options = parser.parse_args()

    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:

        def share(kind: str, multiple: float, count: int) -> str:
            seeds = range(options.first_seed, options.first_seed + count)
            found = pool.map(partial(is_found, kind, multiple, options.bars), seeds)
            return f"{fmean(found):8.1%}"

        print(f"{'noise':10}{share('noise', 0, 10 * options.seeds)}")
        print(f"{'':10}" + "".join(f"{multiple:7g}x" for multiple in options.multiples))
        for kind in options.markets:
            shares = (share(kind, multiple, options.seeds) for multiple in options.multiples)
            print(f"{kind:10}{''.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
