"""How many workers a device has room for, and the refusal of a run when that is none."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.shape import shape_of
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.jobs.worker import Worker
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.dry_run import DryRun, phantom
from foxhunt_rt.ops.host import free_host_bytes
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.records import BAR

# What a worker takes beside its buffers: graphs and the rounding of allocations on a GPU, and
# NumPy's temporaries on the CPU.
OVERHEAD_BYTES = 64 << 20

# What the host holds outside any buffer, in bytes a bar. `benchmarks/memory.py` measures the sum.
_OF_A_WORKER = 150  # its labels, its job's forecasts and the figures of an epoch
_OF_A_FORECAST = 8  # each fold's, which is kept for every seed and arm that shares it
_OF_A_TEST = 200  # the tables and baselines, for the tested bars alone


@dataclass(frozen=True)
class Need:
    """In bytes."""

    shared: int  # the market, with the outcome table of every config
    worker: int  # of the largest config
    largest: Config

    @property
    def alone(self) -> int:
        return self.shared + self.worker


def memory_needed(ops: Ops, universe: Universe, configs: Collection[Config]) -> Need:
    """Build it all as a run would, but with no memory behind it."""
    dry_run = DryRun(ops)
    market = _phantom_market(dry_run, universe)
    for config in configs:
        market.outcomes(config)
    shared = dry_run.take()

    def one_worker(config: Config) -> int:
        Worker(dry_run.ops, market, config)
        return dry_run.take() + OVERHEAD_BYTES + _if_shared(ops, universe.rows * _OF_A_WORKER)

    shapes = {shape_of(config): config for config in reversed([*configs])}
    workers = {config: one_worker(config) for config in reversed(shapes.values())}
    largest = max(workers, key=workers.__getitem__)
    return Need(shared, workers[largest], largest)


def bytes_kept(universe: Universe, tasks: Collection[Task]) -> int:
    """What those tasks leave on the host, however few of them run at once."""
    forecasts = {(f, t.config.horizon) for t in tasks if t.config.has_forecast for f in t.passes}
    tests = [task.fold.test for task in tasks]
    steps = range(min(test.start for test in tests), max(test.stop for test in tests))
    tested = len(universe.window(steps))
    return len(forecasts) * universe.rows * _OF_A_FORECAST + tested * _OF_A_TEST


def pool_size(ops: Ops, universe: Universe, configs: Collection[Config], kept: int = 0) -> int:
    """As many workers as fit and can help. Ask before the market is on the device.

    `kept` is as `bytes_kept` gives it.

    Raises:
        InputError: Not even one fits.
    """
    need, free = memory_needed(ops, universe, configs), ops.free_bytes()
    need = replace(need, shared=need.shared + _if_shared(ops, kept))
    if need.alone > free:
        raise InputError(
            f"This run needs {_size(need.alone)} of memory on {ops.name}, and {_size(free)} is "
            f"free. {_remedy(ops, universe, need, free)}"
        )
    on_host = _room_on_host(universe.rows, kept, "Give fewer bars, or make them longer with --bar.")
    return min((free - need.shared) // need.worker, on_host, ops.useful_queues)


def check_backtest_fits(ops: Ops, universe: Universe, config: Config, tested: int) -> None:
    """Of a backtest of that many of the bars. Ask before the market is on the device."""
    dry_run, kept = DryRun(ops), tested * _OF_A_TEST
    Evaluator(dry_run.ops, _phantom_market(dry_run, universe), config)
    beside = OVERHEAD_BYTES + _if_shared(ops, universe.rows * _OF_A_WORKER + kept)
    need, free = dry_run.take() + beside, ops.free_bytes()
    if need > free:
        raise InputError(
            f"This backtest needs {_size(need)} of memory on {ops.name} for {universe.rows:,} "
            f"bars, and {_size(free)} is free. Give fewer bars or an earlier --end, or use another "
            "device."
        )
    _room_on_host(universe.rows, kept, "Give fewer bars or an earlier --end.")


def _if_shared(ops: Ops, host_bytes: int) -> int:
    """On the CPU, the buffers and the host's own arrays come out of the same memory."""
    return host_bytes if ops.name == "cpu" else 0


def _phantom_market(dry_run: DryRun, universe: Universe) -> DeviceMarket:
    count = universe.rows
    host = Market(universe)
    host.features = Features(phantom((count, FEATURE_DIM), np.float32), phantom((count,), float))
    host.records = phantom((count,), BAR)
    return DeviceMarket(dry_run.ops, host)


def _room_on_host(bars: int, kept: int, remedy: str) -> int:
    """Whatever the device, the host holds the market, and each worker's labels and results."""
    features, worker, free = (
        bars * (4 * FEATURE_DIM + 8 + BAR.itemsize) + kept,
        bars * _OF_A_WORKER,
        free_host_bytes(),
    )
    if features + worker > free:
        raise InputError(
            f"This run needs {_size(features + worker)} of the host's memory, and {_size(free)} is "
            f"free. {remedy}"
        )
    return (free - features) // worker


def _remedy(ops: Ops, universe: Universe, need: Need, free: int) -> str:
    config, room = need.largest, free - need.shared
    least = {"replay_rollouts": 1, "envs": 1, "batch_size": 1, "rollout_steps": config.n_step + 2}

    def worker_with(**settings: int) -> int:
        return memory_needed(ops, universe, [config.model_copy(update=settings)]).worker

    def cures(key: str) -> Iterator[str]:
        lower = range(least[key], getattr(config, key))
        if fitting := bisect_right(lower, room, key=lambda value: worker_with(**{key: value})):
            yield f"{key} to {lower[fitting - 1]}"

    if singly := [cure for key in least for cure in cures(key)]:
        return f"Lower {', or '.join(singly)}."
    if (smallest := worker_with(**least)) <= room:
        return f"Lower several of {', '.join(least)}."
    return (
        f"With {universe.rows:,} bars even the smallest settings need "
        f"{_size(need.shared + smallest)}, so give fewer bars, make them longer with --bar, or use "
        "another device."
    )


def _size(count: int) -> str:
    return f"{count / 2**30:,.2f} GiB" if count >= 2**30 else f"{count / 2**20:,.0f} MiB"
