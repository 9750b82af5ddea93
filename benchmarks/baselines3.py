"""Stable-Baselines3's DQN and PPO beside our agent, on the planted markets of learning.py.

They learn on `TradingEnv`, from the same bars and for as many steps, and keep the best of as many
epochs on validation. Each run adds a line to --results, and one that is there is not run again.
It needs `pip install stable-baselines3`, but for `--learners ours`.
"""

import argparse
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import foxhunt_rt
from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import Config, fitted
from foxhunt_rt.evaluation.baselines import band_targets
from foxhunt_rt.evaluation.folds import folds_of
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.market.synthetic import KINDS, planted_market
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe

GIVEN, LATER = 270_000, 40_000
SETTINGS = {"cost_bps": 0.5, "sizing": "units", "folds": 1, "brackets": False}
LEARNERS = ("ours", "dqn-forecast", "ppo-forecast", "dqn-per_bar", "ppo-per_bar")
_PEERS = "peers.sb3_agent"  # which needs PyTorch

Tester = Callable[[], Any]  # trades the later bars, and returns the result


class Trial:
    """One planted market, cut and scored as in learning.py."""

    def __init__(self, kind: str, seed: int) -> None:
        planted = planted_market(kind, GIVEN + LATER, seed)
        self.bars, self.seed = planted.bars, seed
        market = Market(universe := Universe.of(self.bars))
        config = fitted(Config(**SETTINGS), self.bars.bar_seconds, 1)
        (fold,), later = folds_of(universe.until(GIVEN), config), range(GIVEN, GIVEN + LATER)
        self.unseen, self.start = (self.bars.time[at] for at in (fold.test.start, GIVEN))
        self.settings = SETTINGS | {"seed": seed, "test_start": iso(self.unseen)}
        self._first_days = fold.test.start + config.horizon
        self._simulation = Simulation(market, later, config)
        self._expected = np.append(planted.expected[1:], 0)
        hindsight = replace(fold, validation=later, test=later)
        self.truth = self.earned(
            band_targets(market, hindsight, config, self._expected / market.sigma)
        )

    def earned(self, targets: np.ndarray) -> float:
        """The expected net return."""
        window = self._simulation.window
        costs = self._simulation.fills(targets)["costs"] / window.column("close")
        return float(targets @ window.take(self._expected) - costs.sum())

    def ours(self, device: str) -> Tester:
        """The run's own test is cut short, since no learner's time includes a test."""
        run = foxhunt_rt.train(self.bars[: self._first_days], device=device, **self.settings)
        return lambda: foxhunt_rt.backtest(run.agents[0], self.bars, start=self.start)

    def theirs(self, algorithm: str, reward: str) -> Tester:
        learned = import_module(_PEERS).learned
        env = foxhunt_rt.TradingEnv(self.bars, reward=reward, **self.settings)
        policy = learned(algorithm, env, self.seed)
        return lambda: env.backtest(policy, start=self.start)


def measured(trial: Trial, learner: str, device: str) -> dict[str, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    test = trial.ours(device) if learner == "ours" else trial.theirs(*learner.split("-"))
    times = {"cpu_seconds": time.process_time() - cpu, "seconds": time.perf_counter() - wall}
    result = test()
    earned = trial.earned(result.bars["target"].to_numpy())
    return {"truth": trial.truth, "earned": earned, "trades": result["trades"], **times}


def show(runs: list[dict[str, Any]]) -> None:
    groups = defaultdict(list)
    for run in runs:
        groups[run["market"], run["learner"]].append(run)
    print(f"{'':24}seeds   share  trades   CPU s  wall s  by seed; with no edge, returns")
    for (kind, learner), own in groups.items():
        truth, earned, *rest = (
            fmean(run[key] for run in own)
            for key in ("truth", "earned", "trades", "cpu_seconds", "seconds")
        )
        row = f"{kind:10}{learner:14}{len(own):5}{earned / (truth or 1):8.1%}"
        each = (f"{run['earned'] / (run['truth'] or 1):.1%}" for run in own)
        print(row + "".join(f"{figure:8.1f}" for figure in rest), "", *each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    markets = ("drift", "switch", "revert", "noise")
    parser.add_argument("--markets", nargs="+", choices=KINDS, default=markets)
    parser.add_argument("--seeds", type=int, nargs="+", default=(1, 2, 3), help="tune on others")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="of ours")
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    options = parser.parse_args()
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)
    if set(options.learners) != {"ours"}:
        import_module(_PEERS)  # before any clock starts

    options.results.touch()
    runs = list(map(json.loads, options.results.read_text().splitlines()))
    for seed, kind in product(options.seeds, options.markets):
        done = {run["learner"] for run in runs if (run["market"], run["seed"]) == (kind, seed)}
        trial = Trial(kind, seed)
        for learner in (each for each in options.learners if each not in done):
            figures = measured(trial, learner, options.device)
            runs.append({"market": kind, "seed": seed, "learner": learner, **figures})
            with options.results.open("a") as results:
                print(json.dumps(runs[-1]), file=results)
    show(runs)


if __name__ == "__main__":
    main()
