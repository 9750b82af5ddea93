"""How often `study` is right where the answer is known. Every study has a market of its own."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import foxhunt_rt
from foxhunt_rt.cli.settings import read_settings
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.results.summary import StudySummary, verdicts
from sharing import share_the_card

SETTINGS = {"reward": "per_bar", "folds": 1, "epochs": 3, "cost_bps": 0.5}


@dataclass(frozen=True)
class Control:
    market: str
    bars: int
    studies: int
    arms: dict[str, dict[str, Any]]
    settings: dict[str, Any] = field(default_factory=dict)


CONTROLS = {
    # Any verdict but "inconclusive" is wrong. The default agent would stay out, and so could not
    # get one: these are made to trade.
    "seeds": Control(
        *("noise", 100_000, 40),
        arms={"these": {}, "those": {"seed": 1000}},
        settings={"hurdle": 0, "select_features": False},
    ),
    # In these two, the total return's verdict should be "helps".
    "flow": Control("drift", 270_000, 20, {"blind": {"order_flow": "hidden"}, "seeing": {}}),
    "leak": Control("drift", 270_000, 5, {"off": {"bridge": "off"}, "leak": {"bridge": "leak"}}),
}


def study(control: Control, options: argparse.Namespace, market_seed: int) -> StudySummary:
    with TemporaryDirectory() as out:
        summary = foxhunt_rt.study(
            planted_market(control.market, options.bars or control.bars, market_seed).bars,
            out,
            arms=control.arms,
            seeds=options.seeds,
            device=options.device,
            **SETTINGS | control.settings | read_settings(None, options.set),
        )
    if summary["failures"]:
        raise RuntimeError(summary["failures"][0]["error"])
    found = (f"{each['metric']} {each['verdict']}" for each in verdicts(summary))
    print(f"{summary['data']['source']}: {', '.join(found)}", file=sys.stderr)
    return summary


def show(studies: list[StudySummary]) -> None:
    for arms in zip(*(each["arms"] for each in studies), strict=True):
        earned, trades = (fmean(arm[key] for arm in arms) for key in ("total_return", "trades"))
        print(f"  {arms[0]['name']:14}{earned:+8.1%} in {trades:,.0f} trades, on average")
    comparisons = (comparison for each in studies for comparison in verdicts(each))
    counts = Counter(
        (each["metric"], each["verdict"] if each["interval"] else "not judged")
        for each in comparisons
    )
    for (metric, verdict), count in sorted(counts.items()):
        print(f"  {metric:14}{verdict:14}{count:4}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controls", nargs="+", choices=CONTROLS, default=list(CONTROLS))
    parser.add_argument("--studies", type=int, help="of each control")
    parser.add_argument("--bars", type=int, help="of each market")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--processes", type=int, default=10, help="studies at a time")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    options = parser.parse_args()

    spawn = get_context("spawn")
    with ProcessPoolExecutor(
        options.processes, spawn, share_the_card, (options.device,)
    ) as processes:
        for name in options.controls:
            start, control = time.perf_counter(), CONTROLS[name]
            markets = range(options.studies or control.studies)
            studies = list(processes.map(partial(study, control, options), markets))
            print(f"{name}, in {time.perf_counter() - start:.0f} s")
            show(studies)


if __name__ == "__main__":
    main()
