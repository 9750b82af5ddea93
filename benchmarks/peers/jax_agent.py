"""A rollout and a cycle's updates in JAX, each one pure function around a `scan`.

Whatever does not depend on the weights, such as random draws and batches, is made for the whole
loop before it starts.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from foxhunt_rt import Config
from foxhunt_rt.layout import (
    AUX_DIR_PROB_INDEX,
    MASKED,
    NUM_AUX_HEADS,
    PLAN_ISV_START,
    PORTFOLIO_START,
    STATE_DIM,
    TRADE_OUTCOME_HEAD,
)
from foxhunt_rt.ops.constants import ADAM_BETA1, ADAM_BETA2, ADAM_EPS
from peers import jax_network as network
from peers import spec
from peers.spec import Accounts, Batch, Market, Transitions


class Group(NamedTuple):
    """Flat weights that are clipped together, with Adam's moments."""

    weights: Array
    first_moment: Array
    second_moment: Array


class Learner(NamedTuple):
    policy: Group
    aux: Group
    target: Array
    updates: Array
    loss: Array


class Agent(NamedTuple):
    learner: Learner
    accounts: Accounts[Array]
    ring: Transitions[Array]
    steps: Array  # rows stored so far
    key: Array


def new_agent(config: Config, bars: int, seed: int) -> Agent:
    def group(shapes: spec.Shapes) -> Group:
        tensors = spec.first_weights(shapes, config.noise_sigma, seed).values()
        flat = np.concatenate([tensor.ravel() for tensor in tensors])
        return Group(flat, np.zeros_like(flat), np.zeros_like(flat))

    policy, aux = group(spec.POLICY_SHAPES), group(spec.AUX_SHAPES)
    learner = Learner(policy, aux, policy.weights.copy(), np.int32(0), np.float32(0))
    rows = (config.replay_rollouts * config.rollout_steps, config.envs)
    ring = Transitions(
        states=jnp.zeros((*rows, STATE_DIM), jnp.float32),
        actions=np.zeros(rows, np.int32),
        rewards=np.zeros(rows, np.float32),
        labels=np.zeros((*rows, NUM_AUX_HEADS), np.int32),
    )
    accounts = spec.flat_accounts(config.envs, bars, seed)
    return jax.device_put(Agent(learner, accounts, ring, np.int32(0), jax.random.key(seed)))


def _gather(market: Market[Array], accounts: Accounts[Array]) -> Array:
    """The position is all that there is of a portfolio, and of a plan."""
    slots = jnp.arange(PORTFOLIO_START, STATE_DIM)
    sides = (slots == PORTFOLIO_START) | (slots == PLAN_ISV_START)
    rest = jnp.where(sides, accounts.position[:, None], 0)
    rest = jnp.where(slots == AUX_DIR_PROB_INDEX, accounts.p_up[:, None], rest)
    return jnp.concatenate([market.features[accounts.bar], rest], axis=1)


def collect(agent: Agent, market: Market[Array], config: Config, unroll: int = 1) -> Agent:
    """One rollout, under one draw of the noise, into the ring."""
    key, noise_key, explore_key, choice_key = jax.random.split(agent.key, 4)
    normal = jax.random.normal(noise_key, (spec.NOISE_SIZE,))
    policy = network.policy_layers(agent.learner.policy.weights, normal)
    aux = network.aux_layers(agent.learner.aux.weights)
    shape, bars = (config.rollout_steps, config.envs), len(market.returns)
    explore = jax.random.bernoulli(explore_key, config.epsilon, shape)
    forced = jnp.where(explore, jax.random.randint(choice_key, shape, 0, spec.ACTIONS), -1)

    def step(accounts: Accounts[Array], forced: Array) -> tuple[Accounts[Array], tuple[Array, ...]]:
        states = _gather(market, accounts)
        z = network.encode(policy, states)
        best = network.q_values(policy, z).mean(axis=1).argmax(axis=1)
        actions = jnp.where(forced < 0, best, forced)
        position = actions.astype(jnp.float32) - 1
        cost = spec.COST * jnp.abs(position - accounts.position)
        rewards = position * market.returns[accounts.bar] - cost
        moved = Accounts((accounts.bar + 1) % bars, position, network.p_up(aux, z))
        return moved, (states, actions, rewards)

    accounts, (states, actions, rewards) = jax.lax.scan(step, agent.accounts, forced, unroll=unroll)

    labels = market.labels[(agent.accounts.bar + jnp.arange(config.rollout_steps)[:, None]) % bars]
    flat = states[:, :, PORTFOLIO_START, None] == 0
    labels = jnp.where(flat & (jnp.arange(NUM_AUX_HEADS) == TRADE_OUTCOME_HEAD), MASKED, labels)
    row = agent.steps % len(agent.ring.states)
    ring = jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, row, axis=0),
        agent.ring,
        Transitions(states, actions, rewards, labels),
    )
    return Agent(agent.learner, accounts, ring, agent.steps + config.rollout_steps, key)


def _sample(ring: Transitions[Array], steps: Array, key: Array, config: Config) -> Batch[Array]:
    """A batch for each update of a cycle."""
    capacity, shape = len(ring.states), (config.updates_per_cycle, config.batch_size)
    step_key, env_key = jax.random.split(key)
    oldest = jnp.maximum(steps - capacity, 0)
    step = jax.random.randint(step_key, shape, oldest, steps - config.n_step)
    env = jax.random.randint(env_key, shape, 0, config.envs)

    def read(column: Array, later: int = 0) -> Array:
        return column[(step + later) % capacity, env]

    return Batch(
        states=read(ring.states),
        next_states=read(ring.states, config.n_step),
        actions=read(ring.actions),
        returns=sum(config.gamma**k * read(ring.rewards, k) for k in range(config.n_step)),
        labels=read(ring.labels),
    )


def _adam(group: Group, gradient: Array, updates: Array, config: Config) -> Group:
    gradient *= config.grad_clip / jnp.maximum(jnp.linalg.norm(gradient), config.grad_clip)
    first = ADAM_BETA1 * group.first_moment + (1 - ADAM_BETA1) * gradient
    second = ADAM_BETA2 * group.second_moment + (1 - ADAM_BETA2) * gradient**2
    rate = config.learning_rate / (1 - ADAM_BETA1**updates)
    step = rate * first / (jnp.sqrt(second / (1 - ADAM_BETA2**updates)) + ADAM_EPS)
    return Group(group.weights - step, first, second)


def update(
    learner: Learner, batch: Batch[Array], normals: Array, config: Config, paired: bool
) -> Learner:
    """`normals` has a row for the online network's noise, and one for the target's."""
    targets = network.td_targets(
        learner.policy.weights, learner.target, normals, batch, config, paired
    )

    def loss(policy_weights: Array, aux_weights: Array) -> Array:
        policy = network.policy_layers(policy_weights, normals[0])
        z = network.encode(policy, batch.states)
        td = network.td_loss(
            network.q_values(policy, z), batch.actions, targets, config.huber_delta
        )
        return td + config.aux_weight * network.aux_loss(network.aux_layers(aux_weights), z, batch)

    value, gradients = jax.value_and_grad(loss, (0, 1))(learner.policy.weights, learner.aux.weights)
    # The barrier has each gradient assembled once, and not again in every kernel that reads it.
    d_policy, d_aux = jax.lax.optimization_barrier(gradients)
    updates = learner.updates + 1
    policy = _adam(learner.policy, d_policy, updates, config)
    aux = _adam(learner.aux, d_aux, updates, config)
    target = learner.target + config.tau * (policy.weights - learner.target)
    return Learner(policy, aux, target, updates, value)


def learn(agent: Agent, config: Config, paired: bool = True, unroll: int = 1) -> Agent:
    key, sample_key, noise_key = jax.random.split(agent.key, 3)
    batches = _sample(agent.ring, agent.steps, sample_key, config)
    normals = jax.random.normal(noise_key, (config.updates_per_cycle, 2, spec.NOISE_SIZE))
    learner, _ = jax.lax.scan(
        lambda learner, drawn: (update(learner, *drawn, config, paired), None),
        agent.learner,
        (batches, normals),
        unroll=unroll,
    )
    return agent._replace(learner=learner, key=key)
