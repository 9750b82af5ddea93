"""Append a rollout to the replay ring."""

import numpy as np

from foxhunt_rt.ops.buffers import Transitions


def store(rollout: Transitions, ring: Transitions, job: np.ndarray) -> None:
    rows = (job["steps"][0] + np.arange(len(rollout.states))) % len(ring.states)
    ring.states[rows] = rollout.states
    ring.actions[rows] = rollout.actions
    ring.rewards[rows] = rollout.rewards
    ring.labels[:, rows] = rollout.labels
    job["steps"] += len(rows)
