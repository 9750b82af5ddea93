"""Launches cuda/act_and_step.cu."""

from foxhunt_rt.ops.buffers import Labels, Transitions, World
from foxhunt_rt.ops.cuda.geometry import SIMULATOR_THREADS
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice


def act_and_step(
    queue: Queue,
    world: World,
    labels: Labels,
    job: DeviceSlice,
    q: DeviceSlice,
    accounts: DeviceSlice,
    prev_aux_dir_prob: DeviceSlice,
    rollout: Transitions,
    step: int,
    episode_steps: int,
) -> None:
    queue.launch(
        "act_and_step",
        blocks(len(accounts), SIMULATOR_THREADS),
        SIMULATOR_THREADS,
        *(accounts, prev_aux_dir_prob, *environments(labels, job, rollout, episode_steps)),
        *(q, world.bars, world.rules, step),
    )


def environments(
    labels: Labels, job: DeviceSlice, rollout: Transitions, episode_steps: int
) -> tuple[object, ...]:
    """The arguments for ENVIRONMENTS_PARAMETERS, after its first two."""
    steps, envs = rollout.actions.shape
    return (
        *(rollout.actions, rollout.rewards, rollout.labels, job),
        *(labels.spans, labels.next_bar, labels.regime, labels.outcome, labels.outcome_bar),
        *(labels.expected, len(labels.spans), envs, steps, episode_steps),
    )
