"""The share of a planted edge that the default agent earns, on bars later than it was given.

Returns are the expected ones, so the luck of the later bars is in no figure.
"""

import argparse
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product
from multiprocessing import get_context
from statistics import fmean
from typing import Any

import numpy as np

import foxhunt_rt
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.agent.market import Market
from foxhunt_rt.cli.settings import read_settings
from foxhunt_rt.evaluation.baselines import band_targets, ridge_targets
from foxhunt_rt.evaluation.folds import folds_of
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.market.synthetic import KINDS, Planted, planted_market, planted_universe
from foxhunt_rt.market.universe import Universe, joined
from sharing import share_the_card

POOLED = "pooled"  # this many instruments share the bars, and each has the faint edge
INSTRUMENTS = 30
THREADS = 5
TRADERS = ("ridge", "band", "agent")


def plant(kind: str, bars: int, seed: int) -> Mapping[str, Planted]:
    if kind == POOLED:
        return planted_universe("faint", INSTRUMENTS, bars // INSTRUMENTS, seed)
    return {kind: planted_market(kind, bars, seed)}


def earnings(kind: str, seed: int, options: argparse.Namespace) -> dict[str, float]:
    """Each trader's expected net return, and whether the run's own test was beyond luck."""
    planted = plant(kind, options.given + options.later, seed)
    bars = {name: each.bars for name, each in planted.items()}
    universe, given = Universe(bars, kind), options.given // len(bars)
    settings: dict[str, Any] = {"folds": 1, "cost_bps": 0.5, "sizing": "units", "seed": seed}
    settings |= read_settings(None, options.set)
    earlier = {name: each[:given] for name, each in bars.items()}
    run = foxhunt_rt.train(earlier, device=options.device, **settings)
    (agent,), start = run.agents, universe.time[given]
    test = foxhunt_rt.backtest(agent, bars, start=start, device=options.device)

    market, config = Market(universe), agent.config
    (fold,) = folds_of(universe.until(given), config)
    fold = replace(fold, test=range(given, len(universe.time)))
    expected = joined(np.append(each.expected[1:], 0) for each in planted.values())
    truth, plain = expected / market.sigma, config.model_copy(update={"brackets": False})

    def earned(targets: np.ndarray, config: foxhunt_rt.Config = config) -> float:
        simulation = Simulation(market, fold.test, config)
        window = simulation.window
        costs = simulation.fills(targets)["costs"] / window.column("close")
        return float(targets @ window.take(expected) - costs.sum())

    forecast = unwrap(agent)[0].forecast(market)
    return {
        "truth": earned(
            band_targets(market, replace(fold, validation=fold.test), plain, truth), plain
        ),
        "ridge": earned(ridge_targets(market, fold, config)),
        "band": earned(band_targets(market, fold, config, forecast.expected)) if forecast else 0,
        "agent": earned(test.bars.sort_values(["symbol", "time"])["target"].to_numpy()),
        "trades": test["trades"],
        "claimed": "made money, more than luck" in run._findings()[0],
    }


def side_by_side(
    kind: str, seeds: Sequence[int], options: argparse.Namespace
) -> list[dict[str, float]]:
    """One backtest leaves a GPU nearly idle, and only threads of one process can fill it."""
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(partial(earnings, kind, options=options), seeds))


def show(kind: str, seeds: list[dict[str, float]]) -> None:
    mean = {key: fmean(seed[key] for seed in seeds) for key in seeds[0]}
    row = f"{kind:10}{mean['truth']:+8.1%}"
    if mean["truth"]:
        row += "".join(f"{mean[who] / mean['truth']:8.0%}" for who in TRADERS)
        row += f"{100 * min((s['agent'] - s['band']) / s['truth'] for s in seeds):+8.1f}"
        each = (f"{seed['agent'] / seed['truth']:.0%}" for seed in seeds)
    else:
        row += "".join(f"{mean[who]:+8.2%}" for who in TRADERS) + f"{'':8}"
        each = (f"{seed['trades']:,}" for seed in seeds)
    print(f"{row}{mean['claimed']:9.0%} ", *each, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    markets = (*KINDS, POOLED)
    parser.add_argument("--markets", nargs="+", choices=markets, default=markets)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 6), help="tune on others")
    parser.add_argument("--given", type=int, default=270_000, help="bars given to train")
    parser.add_argument("--later", type=int, default=40_000, help="bars traded after those")
    parser.add_argument("--processes", type=int, default=15, help="each runs some seeds")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    options = parser.parse_args()

    titles = "".join(f"{title:>8}" for title in ("truth", *TRADERS, "worst"))
    print(f"{'':10}{titles}  claimed  by seed: the agent's share or, with no edge, its trades")
    spawn = get_context("spawn")
    with ProcessPoolExecutor(options.processes, spawn, share_the_card, (options.device,)) as pool:
        groups = [options.seeds[k : k + THREADS] for k in range(0, len(options.seeds), THREADS)]
        runs = zip(*product(options.markets, groups), strict=True)
        results = chain.from_iterable(pool.map(partial(side_by_side, options=options), *runs))
        for kind in options.markets:
            show(kind, list(islice(results, len(options.seeds))))


if __name__ == "__main__":
    main()
