"""Draw a batch of n-step transitions from the replay ring.

Episodes run in step across environments, so arithmetic alone tells where each ends: every
(episode_steps + 1)th row is a closing state and no transition.
"""

import numpy as np

from foxhunt_rt.ops.buffers import Batch, Transitions
from foxhunt_rt.ops.constants import DRAW_SAMPLE
from foxhunt_rt.ops.reference.random import below, draw


def sample(ring: Transitions, job: np.ndarray, batch: Batch, episode_steps: int) -> None:
    def transitions_before(step: int) -> int:
        return step - step // (episode_steps + 1)

    n_step, gamma = job[["n_step", "gamma"]].item()
    capacity, envs = ring.actions.shape
    stored = int(job["steps"][0])
    first = transitions_before(max(stored - capacity, 0))
    count = transitions_before(stored - n_step) - first  # the newest still lack their successors

    when, where, _, _ = draw(job, DRAW_SAMPLE, job["updates"][0], len(batch.states))
    transition, env = first + below(when, count), below(where, envs)
    step = transition + transition // episode_steps
    span = np.minimum(n_step, episode_steps - transition % episode_steps)

    batch.states[:] = ring.states[step % capacity, env]
    batch.next_states[:] = ring.states[(step + span) % capacity, env]
    batch.actions[:] = ring.actions[step % capacity, env]
    batch.labels[:] = ring.labels[:, step % capacity, env]
    batch.returns[:] = sum(
        np.where(k < span, gamma**k * ring.rewards[(step + k) % capacity, env], 0)
        for k in range(n_step)
    )
    batch.discounts[:] = gamma**span
