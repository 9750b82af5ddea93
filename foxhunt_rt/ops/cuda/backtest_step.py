"""Launches cuda/backtest_step.cu."""

from foxhunt_rt.ops.buffers import Ledger, World
from foxhunt_rt.ops.cuda.geometry import SIMULATOR_THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def backtest_step(
    queue: Queue,
    world: World,
    q: DeviceSlice,
    p_up: DeviceSlice,
    accounts: DeviceSlice,
    ledger: Ledger,
) -> None:
    queue.launch(
        "backtest_step",
        blocks(len(accounts), SIMULATOR_THREADS),
        SIMULATOR_THREADS,
        *(accounts, ledger.decisions, ledger.trades),
        *(q, p_up, world.bars, world.rules, len(accounts)),
    )
