"""The share of a planted drift that the default agent earns, on bars later than it was given."""

import argparse
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import foxhunt_rt
from foxhunt_rt.agent.market import Market
from foxhunt_rt.cli.settings import read_settings
from foxhunt_rt.evaluation.account import as_returns
from foxhunt_rt.evaluation.baselines import held_positions, ridge_targets
from foxhunt_rt.evaluation.folds import walk_forward
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.market.synthetic import KINDS, planted_market
from foxhunt_rt.market.universe import Universe

CERTAIN = 0.2  # one who knows the drift holds the sign of the latest beyond this


def earnings(kind: str, seed: int, options: argparse.Namespace) -> dict[str, float]:
    """Net returns, and the agent's trades. One who knows the drift needs no brackets."""
    settings: dict[str, Any] = {"folds": 1, "cost_bps": 0.5, "seed": seed}
    config = foxhunt_rt.Config(**settings | read_settings(None, options.set))
    planted = planted_market(kind, options.given + options.later, seed)
    bars, later = planted.bars, range(options.given, options.given + options.later)
    with TemporaryDirectory() as run:
        foxhunt_rt.train(bars[: later.start], run, config=config, device=options.device)
        agent = Path(run, "fold-0", "agent.safetensors")
        test = foxhunt_rt.backtest(agent, bars, start=bars.time[later.start], device=options.device)

    market, (fold,) = Market(Universe.of(bars)), walk_forward(bars.time[: later.start], config)
    ridge = ridge_targets(market, replace(fold, test=later), config)
    window = market.universe.window(later)
    knowing = held_positions(window, planted.drift[later.start :], CERTAIN, config)

    def earned(targets: np.ndarray, **changes: object) -> float:
        simulation = Simulation(market, later, config.model_copy(update=changes))
        return float(as_returns(simulation.pnl(targets), window.column("close")).sum())

    return {
        "knowing": earned(knowing, brackets=False),
        "ridge": earned(ridge),
        "agent": test["net_return"],
        "trades": test["trades"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="tune on others")
    parser.add_argument("--given", type=int, default=270_000, help="bars given to train")
    parser.add_argument("--later", type=int, default=500_000, help="bars traded after those")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)

    print(f"{'':8}{'knowing':>10}{'ridge':>18}{'agent':>18}  the agent and its trades, by seed")
    for kind in options.markets:
        with ThreadPoolExecutor() as threads:  # one backtest leaves a GPU nearly idle
            seeds = list(threads.map(partial(earnings, kind, options=options), options.seeds))
        mean = {key: fmean(seed[key] for seed in seeds) for key in seeds[0]}
        row = f"{kind:8}{mean['knowing']:+10.1%}"
        for who in ("ridge", "agent"):
            share = f"({mean[who] / mean['knowing']:.0%})" if mean["knowing"] else ""
            row += f"{mean[who]:+10.1%}{share:>8}"
        print(row, *(f"{seed['agent']:+.1%} in {seed['trades']:,}" for seed in seeds), sep="  ")


if __name__ == "__main__":
    main()
