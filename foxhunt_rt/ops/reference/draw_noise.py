"""Factorised Gaussian noise for the NoisyLinear layers (Fortunato et al., 2018)."""

import numpy as np

from foxhunt_rt.ops.constants import DRAW_ACTING_NOISE
from foxhunt_rt.ops.reference.random import draw, uniform


def draw_noise(noise: np.ndarray, job: np.ndarray, purpose: int) -> None:
    step = job["steps" if purpose == DRAW_ACTING_NOISE else "updates"][0]
    radius, angle, _, _ = draw(job, purpose, step, len(noise))
    normal = np.sqrt(-2 * np.log(uniform(radius))) * np.cos(2 * np.pi * uniform(angle))
    noise[:] = np.copysign(np.sqrt(np.abs(normal)), normal)
