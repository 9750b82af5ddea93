"""Adam over one table of tensors, with a clipped norm for each group and the Polyak target."""

import math
from collections import defaultdict

import numpy as np

from foxhunt_rt.ops.buffers import Parameters
from foxhunt_rt.ops.constants import ADAM_BETA1, ADAM_BETA2, ADAM_EPS
from foxhunt_rt.ops.reference.blend import blend


def adam(
    optimiser: np.ndarray,
    parameters: Parameters,
    job: np.ndarray,
    learning_rate: float,
    clip: float,
    tau: float,
) -> None:
    job["updates"] += 1
    first_correction = 1 - ADAM_BETA1 ** int(job["updates"][0])
    second_correction = 1 - ADAM_BETA2 ** int(job["updates"][0])
    entries = [
        (slice(offset, offset + length), group, scale)
        for offset, length, group, scale in optimiser.tolist()
    ]

    squared_norms: dict[int, float] = defaultdict(float)
    for span, group, scale in entries:
        squared_norms[group] += scale**2 * float(np.square(parameters.gradient[span]).sum())

    for span, group, scale in entries:
        g = parameters.gradient[span] * (scale * clip / max(math.sqrt(squared_norms[group]), clip))
        m, v = parameters.first_moment[span], parameters.second_moment[span]
        blend(m, g, 1 - ADAM_BETA1)
        blend(v, g * g, 1 - ADAM_BETA2)
        step = m * (learning_rate / first_correction) / (np.sqrt(v / second_correction) + ADAM_EPS)
        parameters.weights[span] -= step
        blend(parameters.target[span], parameters.weights[span], tau)
