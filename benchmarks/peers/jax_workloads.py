"""JAX's side of each workload: whole loops under `jit`, on donated buffers."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from foxhunt_rt import Config
from peers import spec
from peers.jax_agent import Agent, Learner, collect, learn, new_agent
from timing import Measure, median_microseconds

UNROLLS = (1, 8)  # of a rollout's scan; the faster counts


class Loop:
    """Compiles a function from an agent to an agent, and applies it again and again."""

    def __init__(self, function: Callable[..., Agent], agent: Agent, *constants: object) -> None:
        self.agent = agent
        self._constants = constants
        self._compiled = jax.jit(function, donate_argnums=0).lower(agent, *constants).compile()

    def advance(self) -> None:
        self.agent = self._compiled(self.agent, *self._constants)

    def wait(self) -> None:
        jax.block_until_ready(self.agent)

    def microseconds(self) -> float:
        return median_microseconds(self.advance, self.wait)


def _check(learner: Learner, config: Config, seed: int) -> float:
    before, after = {}, {}
    for shapes, group in ((spec.POLICY_SHAPES, learner.policy), (spec.AUX_SHAPES, learner.aux)):
        before |= spec.first_weights(shapes, config.noise_sigma, seed)
        after |= spec.unflatten(shapes, np.asarray(group.weights), np.split)
    spec.check_learning(before, after, float(learner.loss))
    return float(learner.loss)


def _with_full_rings(config: Config, count: int) -> list[Agent]:
    market = jax.device_put(spec.random_market(spec.BARS))
    rollout = jax.jit(partial(collect, config=config), donate_argnums=0)
    agents = [new_agent(config, spec.BARS, seed) for seed in range(count)]
    for _ in range(config.replay_rollouts):
        agents = [rollout(agent, market) for agent in agents]
    return jax.block_until_ready(agents)


def update(batch_size: int, paired: bool, unroll: int) -> Measure:
    config = Config(batch_size=batch_size)
    loop = Loop(
        partial(learn, config=config, paired=paired, unroll=unroll), *_with_full_rings(config, 1)
    )

    def measure() -> float:
        microseconds = loop.microseconds()
        _check(loop.agent.learner, config, seed=0)
        return microseconds / config.updates_per_cycle

    return measure


def population(agents: int, batch_size: int, paired: bool) -> Measure:
    config = Config(batch_size=batch_size)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *_with_full_rings(config, agents))
    loop = Loop(jax.vmap(partial(learn, config=config, paired=paired)), stacked)

    def measure() -> float:
        microseconds = loop.microseconds()
        learners = jax.device_get(loop.agent.learner)
        for seed in range(agents):
            _check(jax.tree.map(partial(np.take, indices=seed, axis=0), learners), config, seed)
        return microseconds / config.updates_per_cycle

    return measure


def rollout(envs: int) -> Measure:
    config = Config(envs=envs)
    market = jax.device_put(spec.random_market(spec.BARS))
    loops = [
        Loop(partial(collect, config=config, unroll=n), new_agent(config, spec.BARS, 0), market)
        for n in UNROLLS
    ]

    def measure() -> float:
        microseconds = min(loop.microseconds() for loop in loops)
        for loop in loops:
            ring, accounts = loop.agent.ring, loop.agent.accounts
            spec.check_rollout(*jax.device_get((ring.rewards, ring.actions, accounts.p_up)))
        return microseconds / config.rollout_steps

    return measure


def train(bars: int, cycles: int) -> Measure:
    """The body of a cold run: one program to compile, and no features to compute."""
    config = Config()
    loop = Loop(
        lambda agent, market: learn(collect(agent, market, config), config),
        new_agent(config, bars, seed=0),
        jax.device_put(spec.random_market(bars)),
    )
    for _ in range(cycles):
        loop.advance()
    loop.wait()
    return lambda: _check(loop.agent.learner, config, seed=0)
