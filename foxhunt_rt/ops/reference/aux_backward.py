"""From the aux losses back through the heads and the trunk, and no further."""

import numpy as np

from foxhunt_rt.layout import AUX_HEADS, HIDDEN_DIM, MASKED
from foxhunt_rt.ops._passes import relu_backward
from foxhunt_rt.ops.buffers import AuxOutputs, Batch
from foxhunt_rt.ops.reference.layers import Network, Tape


def aux_heads_backward(network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> np.ndarray:
    dh_s2_aux_accum = np.zeros_like(tape.inputs["h_s2_aux"])
    for index, head in enumerate(AUX_HEADS):
        labels = batch.labels[index, :, None]
        error = aux.softmax[index, :, : head.classes] - (labels == np.arange(head.classes))
        d_logits = error * (labels != MASKED) / max(int(aux.valid_count[index]), 1)
        dh_s2_aux = network.mlp_backward(f"aux.{head.name}", d_logits, tape)[:, :HIDDEN_DIM]
        dh_s2_aux_accum += dh_s2_aux
    return dh_s2_aux_accum


def aux_trunk_backward(network: Network, tape: Tape, dh_s2_aux_accum: np.ndarray) -> None:
    """There is no gradient for z: the encoder belongs to the policy alone."""
    relu_backward(dh_s2_aux_accum, tape.inputs["h_s2_aux"])
    d_hidden = network.hidden_backward("aux.trunk", dh_s2_aux_accum, tape)
    network.linear_gradients("aux.trunk.fc1", d_hidden, tape)


def aux_backward(network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> None:
    aux_trunk_backward(network, tape, aux_heads_backward(network, tape, batch, aux))
