"""Time a learner update and a rollout step on the GPU, through the trainer's own code.

Settings are the defaults but for the size under test. An update's time is a cycle's worth of them,
as one graph, over their number. A step's is a whole rollout's, with its noise, packing and store to
replay, over its steps.
"""

import argparse
import json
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


def median_microseconds(ops: CudaOps, work: Work) -> float:
    """Of `work` as a graph, by the device's own clock."""
    graph = ops.capture(work)
    start, end = ops.device.event(timing=True), ops.device.event(timing=True)
    graph()
    times = []
    for _ in range(REPEATS):
        ops.stream.record(start)
        graph()
        ops.stream.record(end)
        end.synchronize()
        times.append(1000 * end.milliseconds_since(start))
    return statistics.median(times)


class Bench:
    def __init__(self) -> None:
        self.ops = CudaOps(Device())
        bars = planted_market("drift", BARS, seed=0).bars
        features = compute_features(bars)
        self._market = DeviceMarket(self.ops, bars, features)
        self._job = Job(0, 0, range(WARMUP_BARS, BARS), Scaler.fit(features.values))

    def trainer(self, config: Config) -> Trainer:
        """One that has trained until its replay ring is full."""
        trainer = Trainer(self.ops, self._market, config)
        trainer.reset(self._job)
        for _ in range(config.replay_rollouts):
            trainer.cycle()
        return trainer

    def update(self, batch_size: int) -> float:
        trainer = self.trainer(Config(batch_size=batch_size))
        return median_microseconds(self.ops, trainer.learn) / trainer.config.updates_per_cycle

    def rollout(self, envs: int) -> float:
        trainer = self.trainer(Config(envs=envs))
        return median_microseconds(self.ops, trainer.collect) / trainer.config.rollout_steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print only JSON")
    options = parser.parse_args()
    try:
        bench = Bench()
    except DeviceUnavailable as problem:
        sys.exit(f"The benchmarks need a GPU: {problem}")

    times = {f"update_{size}": bench.update(size) for size in (512, 4096)}
    times |= {f"rollout_{size}": bench.rollout(size) for size in (1024, 16384)}
    if options.json:
        print(json.dumps({name: {"foxhunt_rt": round(us, 1)} for name, us in times.items()}))
        return
    print(f"{bench.ops.device.name}, medians of {REPEATS}")
    for name, us in times.items():
        print(f"{name:<16}{us:8.1f} us")


if __name__ == "__main__":
    main()
