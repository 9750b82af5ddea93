"""Whether `tune` finds what is there, and nothing else. Every search has a market of its own."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import foxhunt_rt
from foxhunt_rt.cli.settings import read_settings
from foxhunt_rt.evaluation.intervals import ERROR_RATE
from foxhunt_rt.market.synthetic import planted_market
from sharing import share_the_card

# On noise the default agent stays out, and so could claim nothing. These are made to trade, and
# for free, so that no cost hides their luck.
TRADING = {"reward": "per_bar", "select_features": False, "hurdle": 0, "cost_bps": 0}
SHORT = {"epochs": 1, "cycles_per_epoch": 2, "envs": 256, "batch_size": 256}
RATES = {"learning_rate": (1e-4, 3e-3), "gamma": (0.5, 0.99), "epsilon": (0.05, 0.4)}
POOR = {"learning_rate": 1e-6, "gamma": 0.5, "tau": 0.001}

CONTROLS: dict[str, tuple[str, int, int, dict[str, Any]]] = {  # market, bars, searches, options
    "noise": ("noise", 12_000, 40, {"trials": 200, "vary": RATES, **TRADING, **SHORT}),
    "noise_defaults": ("noise", 100_000, 1, {"trials": 200}),
    "poor": ("drift", 270_000, 3, {"trials": 32, "cost_bps": 0.5, **POOR}),
}


def search(name: str, options: argparse.Namespace, seed: int) -> dict[str, Any]:
    kind, bars, _, own = CONTROLS[name]
    planted = planted_market(kind, bars, seed).bars
    settings = {"folds": 1, "device": options.device} | read_settings(None, options.set)
    with TemporaryDirectory() as out:
        result = foxhunt_rt.tune(planted, out, **own | settings)
    (fold,), test = result["folds"], result["test"]
    found = {
        "claims": test["total_return"] > 0 and "more than luck" in result._findings()[0],
        "believes": (fold["deflated_sharpe"] or 0) >= 1 - ERROR_RATE,
        "overfit": fold["overfit_probability"],
        "ranked": fold["trials"][fold["winner"]]["sharpe"],
        "tested": test["sharpe"] or 0,
        "trades": test["trades"],
        "returns": {"winner": test, "as given": result["defaults"]["test"]},
    }
    if name == "poor":
        usual = {key: value for key, value in own.items() if key not in {"trials", *POOR}}
        found["returns"]["defaults"] = foxhunt_rt.train(planted, **usual | settings)["test"]
    return found


def show(found: list[dict[str, Any]]) -> None:
    def each(key: str) -> list[Any]:
        return [one[key] for one in found if one[key] is not None]

    print(f"  an edge in the test's verdict: {sum(each('claims'))} of {len(found)}")
    print(f"  a deflated Sharpe ratio of 0.95 or more: {sum(each('believes'))} of {len(found)}")
    print(f"  mean overfit probability: {fmean(each('overfit') or [float('nan')]):.0%}")
    print(
        f"  Sharpe ratio: {fmean(each('ranked')):+.2f} ranked, {fmean(each('tested')):+.2f} tested"
    )
    print(f"  median trades: {median(each('trades')):,.0f}")
    for who in found[0]["returns"]:
        returns = [one[who]["total_return"] for one in each("returns")]
        print(f"  {who}: {fmean(returns):+.1%} ({min(returns):+.1%} to {max(returns):+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controls", nargs="+", choices=CONTROLS, default=list(CONTROLS))
    parser.add_argument("--searches", type=int, help="of each control")
    parser.add_argument("--processes", type=int, default=10, help="searches at a time")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    options = parser.parse_args()

    spawn = get_context("spawn")
    with ProcessPoolExecutor(options.processes, spawn, share_the_card, (options.device,)) as pool:
        for name in options.controls:
            start, markets = time.perf_counter(), range(options.searches or CONTROLS[name][2])
            found = list(pool.map(partial(search, name, options), markets))
            print(f"{name}, in {time.perf_counter() - start:.0f} s")
            show(found)


if __name__ == "__main__":
    main()
