"""An agent as an ONNX model: its network as the graph, and the rest as metadata.

`docs/export.md` says how a decision is made of them.
"""

import json
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from foxhunt_rt.agent.bridge import bridged_in_tests
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.forecast.forecaster import Forecaster
from foxhunt_rt.layout import NORM_EPS, NUM_BLOCKS, NUM_MEMBERS, STATE_DIM, STREAMS, ParameterTable
from foxhunt_rt.market.features.slots import input_names
from foxhunt_rt.ops.tensors import unflatten

# The first opset with LayerNormalization, and the file format of its time.
_OPSET, _IR_VERSION = 17, 8
_METADATA_KEY = "foxhunt_rt"


def onnx_model(checkpoint: Checkpoint) -> ModelProto:
    actions = len(checkpoint.config.positions)
    graph = _Graph(unflatten(ParameterTable(actions), checkpoint.weights))
    z = _encoded(graph)
    graph.node("q", "Mean", *(_member(graph, f"q.{member}", z) for member in range(NUM_MEMBERS)))
    trunk = graph.node("aux.trunk", "Relu", graph.mlp("aux.trunk", z))
    chances = graph.node("aux.next_bar", "Softmax", graph.mlp("aux.next_bar", trunk), axis=1)
    graph.node("p_up", "Gather", chances, graph.constant("up", np.array(1, np.int64)), axis=1)

    def floats(name: str, *shape: str | int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    inputs = [floats("states", "n", STATE_DIM)]
    outputs = [floats("q", "n", actions), floats("p_up", "n")]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "agent", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="foxhunt_rt",
        producer_version=version("foxhunt-rt"),
    )
    helper.set_model_props(model, {_METADATA_KEY: json.dumps(_metadata(checkpoint))})
    return model


class _Graph:
    """Each method adds what it is named for, and returns the name of that value."""

    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        self._tensors = tensors
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def tensor(self, name: str) -> str:
        """A noisy layer answers with its mu weights."""
        return self.constant(name, self._tensors[name if name in self._tensors else f"{name}_mu"])

    def linear(self, layer: str, x: str) -> str:
        return self.node(layer, "Gemm", x, *self._parameters(layer), transB=1)

    def norm(self, layer: str, x: str) -> str:
        return self.node(layer, "LayerNormalization", x, *self._parameters(layer), epsilon=NORM_EPS)

    def mlp(self, name: str, x: str) -> str:
        hidden = self.node(f"{name}.relu", "Relu", self.linear(f"{name}.fc1", x))
        return self.linear(f"{name}.fc2", hidden)

    def _parameters(self, layer: str) -> tuple[str, str]:
        return self.tensor(f"{layer}.weight"), self.tensor(f"{layer}.bias")


def _encoded(graph: _Graph) -> str:
    gated = graph.node("encoder.gated", "Mul", "states", graph.tensor("encoder.gate"))
    h = graph.linear("encoder.input", gated)
    for block in range(NUM_BLOCKS):
        name = f"encoder.blocks.{block}"
        h = graph.node(name, "Add", h, graph.mlp(name, graph.norm(f"{name}.norm", h)))
    return graph.norm("encoder.norm", h)


def _member(graph: _Graph, name: str, z: str) -> str:
    value, advantage = (graph.mlp(f"{name}.{stream}", z) for stream in STREAMS)
    mean = graph.node(f"{name}.mean", "ReduceMean", advantage, axes=[1])
    return graph.node(name, "Sub", graph.node(f"{name}.sum", "Add", value, advantage), mean)


def _metadata(checkpoint: Checkpoint) -> dict[str, Any]:
    config, scaler, forecaster = checkpoint.config, checkpoint.scaler, checkpoint.forecaster
    bridge = "forecast" if config.bridge == "held_out" else "p_up"
    return {
        "positions": config.positions,
        "is_final": checkpoint.is_final,
        "tested": checkpoint.tested and asdict(checkpoint.tested),
        "features": input_names("quotes" in checkpoint.order_flow, checkpoint.signals),
        "signals": list(map(asdict, checkpoint.signals)),
        "scaler": {"mean": scaler.mean.tolist(), "scale": scaler.scale.tolist()},
        "forecast": forecaster and _forecast(forecaster, is_shown=config.is_paid_by_forecast),
        "bridge": bridge if bridged_in_tests(config) else None,
        "bar_seconds": checkpoint.bar_seconds,
        "order_flow": checkpoint.order_flow,
        "instruments": checkpoint.instruments,
        "seen": checkpoint.seen,
        "config": config.model_dump(mode="json"),
    }


def _forecast(forecaster: Forecaster, is_shown: bool) -> dict[str, Any]:
    parts = forecaster.terms.dtype.names or ()
    terms = [
        dict(zip(parts, term, strict=True), weight=weight)
        for term, weight in zip(forecaster.terms.tolist(), forecaster.weights.tolist(), strict=True)
    ]
    unit = forecaster.unit or 1.0  # as a state divides by it
    return {"terms": terms, "unit": unit, "odds": forecaster.odds, "is_shown": is_shown}
