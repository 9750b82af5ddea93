"""Launches cuda/gather.cu."""

from collections.abc import Callable

from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.cuda.geometry import GATHER_ROWS, THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def _launcher(
    kernel: str,
) -> Callable[[Queue, World, DeviceSlice, DeviceSlice | None, DeviceSlice], None]:
    def gather(
        queue: Queue,
        world: World,
        accounts: DeviceSlice,
        aux_dir_prob_per_env: DeviceSlice | None,
        states: DeviceSlice,
    ) -> None:
        queue.launch(
            kernel,
            blocks(len(accounts), GATHER_ROWS),
            THREADS,
            *(states, accounts, aux_dir_prob_per_env),
            *(world.bars, world.features, world.scaler, world.rules, world.forecast, len(accounts)),
        )

    return gather


experience_state_gather = _launcher("experience_state_gather")
backtest_state_gather = _launcher("backtest_state_gather")
