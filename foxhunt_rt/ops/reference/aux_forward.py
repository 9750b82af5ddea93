"""The aux trunk and its heads, with each head's cross-entropy."""

import numpy as np

from foxhunt_rt.layout import AUX_HEADS, MASKED, PLAN_ISV_START, PLAN_PARAMS_DIM
from foxhunt_rt.ops.buffers import AuxOutputs, Batch
from foxhunt_rt.ops.reference.layers import Network, Tape, log_softmax


def aux_trunk_forward(network: Network, z: np.ndarray, tape: Tape | None) -> np.ndarray:
    return network.arithmetic.relu("aux.trunk.fc2", network.mlp("aux.trunk", z, tape))


def aux_heads_forward(
    network: Network, tape: Tape, h_s2_aux: np.ndarray, batch: Batch, aux: AuxOutputs
) -> None:
    plan_params = batch.states[:, PLAN_ISV_START : PLAN_ISV_START + PLAN_PARAMS_DIM]
    inputs = np.concatenate([h_s2_aux, plan_params], axis=1)
    tape.inputs["h_s2_aux"] = h_s2_aux
    for index, head in enumerate(AUX_HEADS):
        log_p = log_softmax(network.mlp(f"aux.{head.name}", inputs[:, : head.inputs], tape))
        (valid,) = np.nonzero(batch.labels[index] != MASKED)
        aux.softmax[index] = 0
        aux.softmax[index, :, : head.classes] = np.exp(log_p)
        aux.loss[index] = -log_p[valid, batch.labels[index, valid]].sum() / max(len(valid), 1)
        aux.valid_count[index] = len(valid)


def aux_forward(network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> None:
    z = tape.inputs["q.fc1"]
    aux_heads_forward(network, tape, aux_trunk_forward(network, z, tape), batch, aux)
