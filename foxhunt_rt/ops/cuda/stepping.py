"""Launches cuda/collect.cu and cuda/backtest.cu, or their twins for Hopper.

Controls, whose p_up comes from a table, are rare enough to take a launch for each operation.
"""

from typing import cast

from foxhunt_rt.ops import stepwise
from foxhunt_rt.ops.buffers import Labels, Ledger, Traders, Transitions
from foxhunt_rt.ops.cuda.act_and_step import environments
from foxhunt_rt.ops.cuda.forward import tiling
from foxhunt_rt.ops.cuda.geometry import STATE_PARTS_BYTES, STEPPING_THREADS, THREADS, WARPS
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.ops.cuda.store import store_rest
from foxhunt_rt.ops.cuda.tiles import STEPPING_TILES
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.runtime import DeviceSlice


def collect(
    queue: Queue,
    traders: Traders,
    labels: Labels,
    job: DeviceSlice,
    rollout: Transitions,
    ring: Transitions,
    episode_steps: int,
) -> None:
    if traders.stand_in is not None:
        return stepwise.collect(
            cast(Ops, queue), traders, labels, job, rollout, ring, episode_steps
        )
    rest = *environments(labels, job, rollout, episode_steps), len(ring.states)
    _launch(queue, "collect", traders, ring.states, *rest)
    return store_rest(queue, rollout, ring, job)


def backtest(
    queue: Queue, traders: Traders, states: DeviceSlice, ledger: Ledger, steps: int
) -> None:
    if traders.stand_in is not None:
        return stepwise.backtest(cast(Ops, queue), traders, states, ledger, steps)
    rest = ledger.decisions, ledger.trades, len(traders.accounts), steps
    return _launch(queue, "backtest", traders, states, *rest)


def _launch(queue: Queue, name: str, traders: Traders, states: DeviceSlice, *rest: object) -> None:
    world, network = traders.world, traders.network
    suffix, grid, shared = tiling(queue, network, len(traders.accounts), STEPPING_TILES)
    no_tape = [None] if network.hopper else []
    queue.launch(
        f"{name}_{suffix}",
        grid,
        THREADS if network.hopper else STEPPING_THREADS,
        *(states, traders.q, traders.softmax, network.matrices, network.vectors),
        *(world.bars, world.features, world.scaler, world.rules, world.forecast),
        *(traders.is_bridged, traders.accounts, traders.p_up, *rest, *no_tape),
        shared=shared + WARPS * STATE_PARTS_BYTES * network.hopper,
    )
