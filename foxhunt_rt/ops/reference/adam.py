"""Adam over one table of tensors, with a clipped norm for each group and the Polyak target."""

import math
from collections import defaultdict

import numpy as np

from foxhunt_rt.ops._passes import adam_step
from foxhunt_rt.ops.buffers import Parameters
from foxhunt_rt.ops.constants import ADAM_BETA1, ADAM_BETA2, ADAM_EPS


def adam(optimiser: np.ndarray, parameters: Parameters, job: np.ndarray) -> None:
    learning_rate, clip, tau = job[["learning_rate", "grad_clip", "tau"]].item()
    job["updates"] += 1
    first_correction = 1 - ADAM_BETA1 ** int(job["updates"][0])
    second_correction = 1 - ADAM_BETA2 ** int(job["updates"][0])
    entries = [
        (slice(offset, offset + length), group, scale)
        for offset, length, group, scale in optimiser.tolist()
    ]

    gradient, moments = parameters.gradient, (parameters.first_moment, parameters.second_moment)
    squared_norms: dict[int, float] = defaultdict(float)
    for span, group, scale in entries:
        squared_norms[group] += scale**2 * float(np.square(gradient[span]).sum())

    for span, group, scale in entries:
        adam_step(
            *(array[span] for array in (gradient, *moments, parameters.weights, parameters.target)),
            scale=scale * clip / max(math.sqrt(squared_norms[group]), clip),
            first_rate=1 - ADAM_BETA1,
            second_rate=1 - ADAM_BETA2,
            second_correction=second_correction,
            step_size=learning_rate / first_correction,
            eps=ADAM_EPS,
            tau=tau,
        )
