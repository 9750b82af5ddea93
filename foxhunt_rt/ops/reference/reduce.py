"""From the tape's partial gradients, here one a tensor, to the flat gradient."""

import numpy as np

from foxhunt_rt.layout import aux_param_specs
from foxhunt_rt.ops.reference.layers import Tape
from foxhunt_rt.ops.reference.pack import factors, stacked_blocks
from foxhunt_rt.ops.tensors import unflatten


def reduce(tape: Tape, noise: np.ndarray, gradient: np.ndarray) -> None:
    tensors = unflatten(tape.table, gradient)
    for name, tensor in tensors.items():
        if name.startswith(("encoder.", "aux.trunk.")):
            tensor[...] = tape.partials[name]

    for layer, stacked, rows, columns in stacked_blocks(tape.table):
        d_weight = tape.partials[f"{stacked}.weight"][rows, columns]
        d_bias = tape.partials[f"{stacked}.bias"][rows]
        parts = zip(("weight", "bias"), (d_weight, d_bias), factors(layer, noise), strict=True)
        for part, d_part, factor in parts:
            tensors[f"{layer.name}.{part}_mu"][...] = d_part
            tensors[f"{layer.name}.{part}_sigma"][...] = d_part * factor

    for spec in aux_param_specs:
        tensors[spec.name][...] = tape.partials[spec.name]

    tape.clear()
