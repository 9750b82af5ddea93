from dataclasses import replace

import numpy as np
import pytest

from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.layout import ParameterTable
from foxhunt_rt.ops.tensors import unflatten
from support.compare import assert_close, assert_equal
from support.training import small_config, small_job


def test_layers_start_uniform_by_fan_in_and_the_gate_and_norms_as_the_identity():
    table = ParameterTable(3)
    w = unflatten(table, initial_weights(table, small_job(), small_config()))
    for name, fan_in in {"encoder.input.weight": 128, "q.3.value.fc1.weight_mu": 256}.items():
        scaled = w[name] * np.sqrt(fan_in)
        assert_close([scaled.min(), scaled.mean(), scaled.max()], [-1, 0, 1], atol=0.02)
    assert_equal(w["q.3.value.fc1.weight_sigma"], 0.5 / 16)
    assert_equal(w["q.3.advantage.fc2.bias_sigma"], 0.5 / 8)
    assert_equal(w["encoder.gate"], 1)
    assert_equal(w["encoder.blocks.1.norm.weight"], 1)
    assert_equal(w["encoder.norm.bias"], 0)
    assert not np.array_equal(w["q.0.value.fc1.weight_mu"], w["q.1.value.fc1.weight_mu"])


@pytest.mark.parametrize("selected", [[], [0, 103]])
def test_a_selection_changes_the_gates_of_the_features_and_nothing_else(selected):
    table = ParameterTable(3)
    expected = initial_weights(table, small_job(), small_config())
    gate = unflatten(table, expected)["encoder.gate"]
    gate[:104] = [2 if slot in selected else 0 for slot in range(104)]
    assert_equal(
        initial_weights(table, replace(small_job(), selected=selected), small_config()), expected
    )
