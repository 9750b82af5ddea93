"""From states to each member's Q-values, and to the next-bar softmax."""

import numpy as np

from foxhunt_rt.layout import NUM_BLOCKS, NUM_MEMBERS
from foxhunt_rt.ops.reference.aux_forward import aux_trunk_forward
from foxhunt_rt.ops.reference.layers import Network, Tape, log_softmax, row_mean


def encode(network: Network, states: np.ndarray, tape: Tape | None) -> np.ndarray:
    h = network.linear("encoder.input", states * network.tensors["encoder.gate"], tape)
    for block in range(NUM_BLOCKS):
        name = f"encoder.blocks.{block}"
        h += network.mlp(name, network.norm(f"{name}.norm", h, tape), tape)
    return network.norm("encoder.norm", h, tape)


def forward(
    network: Network,
    states: np.ndarray,
    q: np.ndarray,
    next_bar_softmax: np.ndarray | None = None,
    tape: Tape | None = None,
) -> None:
    z = encode(network, states, tape)
    streams = network.mlp("q", z, tape).reshape(len(states), NUM_MEMBERS, -1)
    value, advantage = streams[..., :1], streams[..., 1:]
    q[:] = value + advantage - row_mean(advantage)
    if next_bar_softmax is not None:
        logits = network.mlp("aux.next_bar", aux_trunk_forward(network, z, None), None)
        next_bar_softmax[:] = np.exp(log_softmax(logits))
