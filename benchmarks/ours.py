"""Our side of each workload, through the code that `train` runs.

Rewards are realised, as the peers' are, and other settings are the defaults but for the size under
test. But for `population`, one agent has the card to itself, as with `--folds 1`.

An update's time is a cycle's worth of them,
as one graph, over their number. A step's is a whole rollout's, with its noise, packing and store to
replay, over its steps.
"""

import math
from dataclasses import replace

from foxhunt_rt import Config
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import Market
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.config import defaulting
from foxhunt_rt.market.features import WARMUP_BARS
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.devices import open_device, wake_device
from foxhunt_rt.ops.interface import Ops, Work
from timing import Measure, median_microseconds

BARS = 200_000
CPU_BARS = 20_000


def planted(device: str, count: int) -> tuple[Ops, DeviceMarket, Job]:
    """A market of `count` bars, and a job that trains on all of it."""
    wake_device(device)  # as the commands do
    market = Market(Universe.of(planted_market("drift", count, seed=0).bars))
    steps = range(WARMUP_BARS, count)
    job = Job(
        0, 0, steps, Config().hurdle / math.sqrt(len(steps)), market.scaler(market.universe.whole)
    )
    ops = open_device(device).ops
    return ops, DeviceMarket(ops, market), job


def trained(config: Config, bars: int, cycles: int, device: str = "cuda") -> Trainer:
    ops, market, job = planted(device, bars)
    trainer = Trainer(ops, market, defaulting(config, reward="per_bar"))
    trainer.reset(job)
    for _ in range(cycles):
        trainer.cycle()
    ops.synchronize()
    return trainer


def _checked_loss(trainer: Trainer) -> float:
    losses = trainer.losses()
    assert all(map(math.isfinite, losses.values())), f"the losses are {losses}"
    return losses["td"]


def _timed(trainer: Trainer, work: Work, items: int) -> Measure:
    graph = trainer.ops.capture(work)

    def measure() -> float:
        microseconds = median_microseconds(graph, trainer.ops.synchronize)
        _checked_loss(trainer)
        return microseconds / items

    return measure


def update(batch_size: int) -> Measure:
    config = Config(batch_size=batch_size)
    trainer = trained(config, BARS, cycles=config.replay_rollouts)
    return _timed(trainer, trainer.learn, config.updates_per_cycle)


def rollout(envs: int) -> Measure:
    config = Config(envs=envs)
    trainer = trained(config, BARS, cycles=config.replay_rollouts)
    return _timed(trainer, trainer.collect, config.rollout_steps)


def crowd(agents: int, batch_size: int) -> list[Trainer]:
    """Each agent has its own seed and its share of the card, as a worker of the pool does."""
    config = Config(batch_size=batch_size, reward="per_bar")
    ops, market, job = planted("cuda", BARS)
    trainers = [Trainer(ops.share(agents), market, config) for _ in range(agents)]
    for seed, trainer in enumerate(trainers):
        trainer.reset(replace(job, seed=seed))
        for _ in range(config.replay_rollouts):
            trainer.cycle()
    for trainer in trainers:
        trainer.ops.synchronize()
    return trainers


def population(agents: int, batch_size: int) -> Measure:
    trainers = crowd(agents, batch_size)
    graphs = [trainer.ops.capture(trainer.learn) for trainer in trainers]

    def wait() -> None:
        for trainer in trainers:
            trainer.ops.synchronize()

    def measure() -> float:
        microseconds = median_microseconds(lambda: [graph() for graph in graphs], wait)
        assert len({_checked_loss(trainer) for trainer in trainers}) > 1, "the agents are all alike"
        return microseconds / trainers[0].config.updates_per_cycle

    return measure


def train(bars: int, cycles: int) -> Measure:
    """The body of a cold run."""
    trainer = trained(Config(), bars, cycles)
    return lambda: _checked_loss(trainer)


def cpu_update() -> Measure:
    trainer = trained(Config(), CPU_BARS, cycles=0, device="cpu")
    trainer.collect()
    trainer.replay.sample()

    def measure() -> float:
        microseconds = median_microseconds(trainer.update, trainer.ops.synchronize)
        _checked_loss(trainer)
        return microseconds

    return measure
