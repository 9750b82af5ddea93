"""Where a job that diverged first went wrong.

By the end of a cycle one NaN has spread to every tensor. But a job repeats bit for bit, so it is
run again, one update at a time, and a healthy job pays nothing for that.
"""

from collections.abc import Callable, Iterator

import numpy as np

from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.ops.buffers import Buffer
from foxhunt_rt.ops.tensors import unflatten

_REMEDY = (
    "Check the costs and the data for absurd values, or lower learning_rate, and start again in "
    "another --out."
)


def diagnose(trainer: Trainer, job: Job, suspect: range, tick: Callable[[], None]) -> str:
    """The first bad tensor in the `suspect` cycles, which count from 0, and a remedy, in words.

    It calls `tick` often, so that the caller can stop it. The trainer needs a reset afterwards.
    """
    latest = _bad_weights(trainer) or _bad_step(trainer)
    trainer.reset(job)
    for _ in range(suspect.start):
        trainer.cycle()
        trainer.ops.synchronize()
        tick()
    for _ in suspect:
        trainer.collect()
        for _ in range(trainer.config.updates_per_cycle):
            if not (first := _bad_weights(trainer)):
                trainer.replay.sample()
                trainer.differentiate()
                trainer.step()
                first = _bad_step(trainer) or _bad_weights(trainer)
            if first:
                updates, _ = trainer.progress()
                return f"The first bad tensor is {first}, at update {updates:,}. {_REMEDY}"
            tick()
    if latest is None:
        return f"The trained weights and that epoch's batches are finite. {_REMEDY}"
    return (
        f"The first bad tensor is {latest}, but the job did not diverge when it was repeated, so "
        "suspect the machine. --resume tries it again."
    )


def _bad_step(trainer: Trainer) -> str | None:
    """In the order in which an update computes them."""
    batch = trainer.replay.batch
    computed = {
        "batch.states": batch.states,
        "batch.next_states": batch.next_states,
        "batch.returns": batch.returns,
        "q": trainer.q,
        "next_q": trainer.next_q,
        "target_q": trainer.target_q,
        "td_losses": trainer.td_losses,
        "aux.softmax": trainer.aux.softmax,
        "aux.loss": trainer.aux.loss,
    }
    for name, buffer in computed.items():
        if not np.isfinite(trainer.ops.download(buffer)).all():
            return name
    # Gradients flow from the last layer to the first.
    names = list(_bad_names(trainer, trainer.parameters.gradient))
    return f"the gradient of {names[-1]}" if names else None


def _bad_weights(trainer: Trainer) -> str | None:
    return next(_bad_names(trainer, trainer.parameters.weights), None)


def _bad_names(trainer: Trainer, flat: Buffer) -> Iterator[str]:
    tensors = unflatten(trainer.table, trainer.ops.download(flat))
    return (name for name, tensor in tensors.items() if not np.isfinite(tensor).all())
