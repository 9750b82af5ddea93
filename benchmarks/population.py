"""Time one update of many independent agents on one GPU, set up as the pool sets up its workers.

Each agent has its own seed, stream, trainer and graph of a cycle's updates, and all share a market.
"""

import argparse
import statistics
import sys

from foxhunt_rt import Config
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import DeviceMarket
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.market.features import WARMUP_BARS, compute_features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.ops.cuda.device import CudaOps
from foxhunt_rt.ops.interface import Work
from foxhunt_rt.runtime import Device, DeviceUnavailable

BARS = 200_000
REPEATS = 31


def update_microseconds(agents: int, batch_size: int) -> float:
    """The median time in which every one of the agents makes an update, by the device's clock."""
    ops, config = CudaOps(Device()), Config(batch_size=batch_size)
    bars = planted_market("drift", BARS, seed=0).bars
    market = DeviceMarket(ops, bars, compute_features(bars))
    scaler = Scaler.fit(market.features.values)

    def learner(queue: CudaOps, seed: int) -> Work:
        """The graph of an agent that has trained until its replay ring is full."""
        trainer = Trainer(queue, market, config)
        trainer.reset(Job(seed, 0, range(WARMUP_BARS, BARS), scaler))
        for _ in range(config.replay_rollouts):
            trainer.cycle()
        queue.synchronize()
        return queue.capture(trainer.learn)

    queues = [ops.share(agents) for _ in range(agents)]
    graphs = {queue: learner(queue, seed) for seed, queue in enumerate(queues)}
    _, *times = (_microseconds_together(ops, graphs) for _ in range(1 + REPEATS))
    return statistics.median(times) / config.updates_per_cycle


def _microseconds_together(ops: CudaOps, graphs: dict[CudaOps, Work]) -> float:
    """From before the first graph starts until the last has ended."""
    start, end = ops.device.event(timing=True), ops.device.event(timing=True)
    ended = ops.device.event()
    ops.stream.record(start)
    for queue, graph in graphs.items():
        queue.stream.wait(start)
        graph()
    for queue in graphs:
        queue.stream.record(ended)
        ops.stream.wait(ended)
    ops.stream.record(end)
    return 1000 * end.milliseconds_since(start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, nargs="+", default=[1, 2, 4, 8, 16, 32])
    parser.add_argument("--batch-size", type=int, default=1024)
    options = parser.parse_args()
    try:
        print(f"{Device().name}, batch {options.batch_size}, medians of {REPEATS}")
    except DeviceUnavailable as problem:
        sys.exit(f"This benchmark needs a GPU: {problem}")
    for agents in options.agents:
        us = update_microseconds(agents, options.batch_size)
        print(f"{agents:3} agents {us:9.1f} us, {us / agents:7.1f} us each")


if __name__ == "__main__":
    main()
