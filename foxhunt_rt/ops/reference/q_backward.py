"""From the gradient of the Q-values back through the members and the encoder."""

import numpy as np

from foxhunt_rt.layout import NUM_BLOCKS
from foxhunt_rt.ops.reference.layers import Network, Tape


def q_backward(network: Network, tape: Tape, states: np.ndarray, d_q: np.ndarray) -> None:
    tape.partials["encoder.gate"] = (gated_gradient(network, tape, d_q) * states).sum(axis=0)


def gated_gradient(network: Network, tape: Tape, d_q: np.ndarray) -> np.ndarray:
    """Back as far as each state times the gate."""
    d_value = d_q.sum(axis=2, keepdims=True)
    d_streams = np.concatenate([d_value, d_q - d_value / d_q.shape[2]], axis=2)
    dz = network.mlp_backward("q", d_streams.reshape(len(d_q), -1), tape)
    dh = network.norm_backward("encoder.norm", dz, tape)
    for block in reversed(range(NUM_BLOCKS)):
        name = f"encoder.blocks.{block}"
        dh += network.norm_backward(f"{name}.norm", network.mlp_backward(name, dh, tape), tape)
    return network.linear_backward("encoder.input", dh, tape)
