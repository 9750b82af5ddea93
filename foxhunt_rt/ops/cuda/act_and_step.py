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
    epsilon: float,
    episode_steps: int,
) -> None:
    steps, envs = rollout.actions.shape
    queue.launch(
        "act_and_step",
        blocks(envs, SIMULATOR_THREADS),
        SIMULATOR_THREADS,
        *(accounts, prev_aux_dir_prob, rollout.actions, rollout.rewards, rollout.labels),
        *(q, world.bars, world.rules, job),
        *(labels.spans, labels.next_bar, labels.regime, labels.outcome, labels.outcome_bar),
        labels.expected,
        *(len(labels.spans), envs, step, steps, epsilon, episode_steps),
        early_after=("forward", "aux_softmax_to_per_env_kernel"),
    )
