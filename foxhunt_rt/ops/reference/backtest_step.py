"""One step of every backtest lane: decide greedily, write it down, and trade on or close out."""

import numpy as np

from foxhunt_rt.ops.buffers import Ledger, World
from foxhunt_rt.ops.reference.simulator import Simulator, greedy, size_of


def backtest_step(
    world: World, q: np.ndarray, p_up: np.ndarray, accounts: np.ndarray, ledger: Ledger
) -> None:
    decisions = ledger.decisions
    actions, mean_q = greedy(q)
    targets = world.rules["positions"][accounts["instrument"], actions]
    (live,) = np.nonzero(accounts["bars_left"])
    bars = accounts["bar"][live]
    decisions["target"][bars] = targets[live]
    decisions["p_up"][bars] = p_up[live]
    decisions["q"][bars, : q.shape[2]] = mean_q[live]
    accounts["bars_left"][live] -= 1

    ending = accounts["bars_left"][live] == 0
    for lanes, ends in ((live[~ending], False), (live[ending], True)):
        if not len(lanes):
            continue
        moved = accounts[lanes]
        simulator = Simulator(world, moved, ledger.trades)
        if ends:
            simulator.finish()
        else:
            simulator.step(targets[lanes])
        accounts[lanes] = moved

        bars = moved["bar"]
        decisions["position"][bars] = moved["position"]
        decisions["pnl"][bars] += simulator.pnl
        previous = world.bars[np.maximum(bars - 1, 0)]
        decisions["net_return"][bars] = decisions["pnl"][bars] / size_of(
            previous["close"], previous
        )
