"""One step of every training environment: label the state, act, trade the next bar."""

import numpy as np

from foxhunt_rt.layout import (
    MASKED,
    NEUTRAL_PROB,
    NEXT_BAR_HEAD,
    REGIME_HEAD,
    TRADE_OUTCOME_HEAD,
)
from foxhunt_rt.ops.buffers import Labels, Transitions, World
from foxhunt_rt.ops.constants import DRAW_STEP
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.random import below, draw, uniform
from foxhunt_rt.ops.reference.simulator import Simulator, greedy, in_sigmas


def new_episodes(spans: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Flat accounts, at random bars from which a whole episode fits its instrument's span."""
    start = below(words, int(spans["starts"][-1]))
    accounts = np.zeros(len(words), ACCOUNT)
    accounts["instrument"] = spans["starts"].searchsorted(start, "right")
    span = spans[accounts["instrument"]]
    accounts["bar"] = span["last_start"] - (span["starts"] - 1 - start)
    return accounts


def outcome_labels(labels: Labels, accounts: np.ndarray) -> np.ndarray:
    """What will happen to the open trade's plan, if that is still ahead and inside the window."""
    last_bar = labels.spans["last_bar"][accounts["instrument"]]
    plan = accounts["entry_bar"], (accounts["position"] > 0).astype(np.intp)
    when = labels.outcome_bar[plan]
    known = (accounts["position"] != 0) & (accounts["bar"] < when) & (when <= last_bar)
    return np.where(known, labels.outcome[plan], MASKED)


def shortfall(rules: np.ndarray, order: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What the order is expected to earn, less what the best would."""
    gains = rules["positions"][:, : rules["actions"][0]] * expected[:, None]
    return np.asarray(order * expected - gains.max(axis=1))


def act_and_step(
    world: World,
    labels: Labels,
    job: np.ndarray,
    q: np.ndarray,
    accounts: np.ndarray,
    prev_aux_dir_prob: np.ndarray,
    rollout: Transitions,
    step: int,
    episode_steps: int,
) -> None:
    now = int(job["steps"][0]) + step
    explore, choice, start, _ = draw(job, DRAW_STEP, now, len(accounts))

    if now % (episode_steps + 1) == episode_steps:
        rollout.actions[step] = 0
        rollout.rewards[step] = 0
        rollout.labels[:, step] = MASKED
        accounts[:] = new_episodes(labels.spans, start)
        prev_aux_dir_prob[:] = NEUTRAL_PROB
        return

    rollout.labels[NEXT_BAR_HEAD, step] = labels.next_bar[accounts["bar"]]
    rollout.labels[REGIME_HEAD, step] = labels.regime[accounts["bar"]]
    rollout.labels[TRADE_OUTCOME_HEAD, step] = outcome_labels(labels, accounts)

    best, _ = greedy(q)
    explores = uniform(explore) < job["epsilon"].astype(np.float32)
    actions = np.where(explores, below(choice, q.shape[2]), best)
    rollout.actions[step] = actions

    bar = accounts["bar"].copy()
    rules, decided = world.rules[accounts["instrument"]], world.bars[bar]
    simulator = Simulator(world, accounts, None)
    by_bar = simulator.step(world.rules["positions"][accounts["instrument"], actions])
    order, by_trade = simulator.allowed, in_sigmas(simulator.realised, decided)
    earned = np.where(rules["per_trade"], by_trade, by_bar)
    if labels.expected is not None:
        costs = in_sigmas(simulator.costs, decided)
        earned = job["reward_scale"] * (shortfall(rules, order, labels.expected[bar]) - costs)
    rollout.rewards[step] = earned - job["hurdle"] * np.abs(order)
