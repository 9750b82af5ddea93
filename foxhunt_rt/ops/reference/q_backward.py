"""From the gradient of the Q-values back through the members and the encoder."""

import numpy as np

from foxhunt_rt.layout import NUM_BLOCKS
from foxhunt_rt.ops.reference.layers import Network, Tape


def q_backward(network: Network, tape: Tape, states: np.ndarray, d_q: np.ndarray) -> None:
    d_value = d_q.sum(axis=2, keepdims=True)
    d_streams = np.concatenate([d_value, d_q - d_value / d_q.shape[2]], axis=2)
    dz = network.mlp_backward("q", d_streams.reshape(len(states), -1), tape)
    dh = network.norm_backward("encoder.norm", dz, tape)
    for block in reversed(range(NUM_BLOCKS)):
        name = f"encoder.blocks.{block}"
        dh += network.norm_backward(f"{name}.norm", network.mlp_backward(name, dh, tape), tape)
    d_gated = network.linear_backward("encoder.input", dh, tape)
    tape.partials["encoder.gate"] = (d_gated * states).sum(axis=0)
