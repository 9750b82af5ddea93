"""PyTorch's side of each workload: `torch.compile`, inside one CUDA graph for the whole step."""

from collections.abc import Callable

import torch

from foxhunt_rt import Config
from foxhunt_rt.ops.host import keep_freed_memory
from peers.torch_agent import Agent
from timing import Measure, median_microseconds

WARM_UPS = 3


def _graphed(work: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """The warm-ups compile, tune and make the optimiser's state, which a capture may not."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(WARM_UPS):
            work()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph


def update(batch_size: int) -> Measure:
    config = Config(batch_size=batch_size)
    agent = Agent(config, "cuda", torch.bfloat16)
    for _ in range(config.replay_rollouts):
        agent.collect()
    agent.loss = torch.compile(agent.loss, fullgraph=True, dynamic=False)
    graph = _graphed(agent.update)

    def measure() -> float:
        calls = 4 * config.updates_per_cycle
        microseconds = median_microseconds(graph.replay, torch.cuda.synchronize, calls=calls)
        agent.check_learning()
        return microseconds

    return measure


def rollout(envs: int) -> Measure:
    config = Config(envs=envs)
    agent = Agent(config, "cuda", torch.bfloat16)
    agent.step = torch.compile(agent.step, fullgraph=True, dynamic=False)
    graph = _graphed(agent.collect)

    def measure() -> float:
        microseconds = median_microseconds(graph.replay, torch.cuda.synchronize)
        agent.check_rollout()
        return microseconds / config.rollout_steps

    return measure


def cpu_update() -> Measure:
    """Eager, and in float32."""
    keep_freed_memory()  # as our side does
    agent = Agent(Config(), "cpu", torch.float32)
    agent.collect()

    def measure() -> float:
        microseconds = median_microseconds(agent.update, torch.cpu.synchronize)
        agent.check_learning()
        return microseconds

    return measure
