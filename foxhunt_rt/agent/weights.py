"""A new network's weights."""

import numpy as np

from foxhunt_rt.agent.job import Job
from foxhunt_rt.config import Config
from foxhunt_rt.layout import (
    COST_INDEX,
    FEATURE_DIM,
    FORECAST_DIM,
    FORECAST_START,
    POSITION_INDEX,
    ParameterTable,
)
from foxhunt_rt.ops._philox import fill_uniform
from foxhunt_rt.ops.constants import DRAW_WEIGHTS
from foxhunt_rt.ops.tensors import unflatten

# The first gate of a selected feature. The others start shut. Adam moves a gate by about
# `learning_rate` an update at most, so they can still earn their way in, but are slow to memorise.
_SELECTED_GATE = 2.0
# All that a forecast's reward depends on.
_DECISIVE = [POSITION_INDEX, COST_INDEX, *range(FORECAST_START, FORECAST_START + FORECAST_DIM)]


def initial_weights(table: ParameterTable, job: Job, config: Config) -> np.ndarray:
    """Layers start uniform in +-1/sqrt(fan-in); norms and gates pass all, but for selection."""
    weights = np.zeros(table.size, np.float32)
    tensors, drawn = unflatten(table, weights), []
    for index, (name, tensor) in enumerate(tensors.items()):
        layer, _, part = name.rpartition(".")
        if part == "gate" or layer.endswith("norm"):
            tensor[...] = part != "bias"
            continue
        matrix = f"{layer}.weight_mu" if layer in table.noisy_layers else f"{layer}.weight"
        bound = tensors[matrix].shape[1] ** -0.5
        if part.endswith("sigma"):
            tensor[...] = config.noise_sigma * bound
        else:
            drawn.append((index, table.tensors[name].offset, tensor.size, bound))
    fill_uniform(weights, job.seed, DRAW_WEIGHTS, job.fold, drawn)
    gate = tensors["encoder.gate"]
    if config.is_paid_by_forecast:
        gate[:], gate[_DECISIVE] = 0, _SELECTED_GATE
    elif job.selected is not None:
        gate[:FEATURE_DIM], gate[list(job.selected)] = 0, _SELECTED_GATE
    return weights
