"""A new network's weights."""

import numpy as np

from foxhunt_rt.layout import ParameterTable
from foxhunt_rt.ops.constants import DRAW_WEIGHTS
from foxhunt_rt.ops.reference.random import draw, uniform
from foxhunt_rt.ops.tensors import unflatten


def initial_weights(table: ParameterTable, job: np.ndarray, noise_sigma: float) -> np.ndarray:
    """Layers start uniform in +-1/sqrt(fan-in); the gate and the norms start as the identity."""
    weights = np.zeros(table.size, np.float32)
    tensors = unflatten(table, weights)
    for index, (name, tensor) in enumerate(tensors.items()):
        layer, _, part = name.rpartition(".")
        if part == "gate" or layer.endswith("norm"):
            tensor[...] = part != "bias"
            continue
        matrix = f"{layer}.weight_mu" if layer in table.noisy_layers else f"{layer}.weight"
        bound = tensors[matrix].shape[1] ** -0.5
        if part.endswith("sigma"):
            tensor[...] = noise_sigma * bound
        else:
            words = np.concatenate(draw(job, DRAW_WEIGHTS, index, -(-tensor.size // 4)))
            tensor[...] = bound * (2 * uniform(words[: tensor.size]) - 1).reshape(tensor.shape)
    return weights
