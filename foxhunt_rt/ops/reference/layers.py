"""The layers that the network is made of, each with its backward pass."""

from dataclasses import dataclass, field

import numpy as np

from foxhunt_rt.layout import NORM_EPS, ParameterTable
from foxhunt_rt.ops import _passes


class Arithmetic:
    """The places where a device departs from plain arithmetic; here it does not.

    The CPU has a faster product. Tests follow a kernel's rounding and its ReLU masks.
    """

    def product(self, x: np.ndarray, matrix: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
        y: np.ndarray = x @ matrix
        if bias is not None:
            y += bias
        return y

    def stored(self, x: np.ndarray) -> np.ndarray:
        """`x` as a matrix product, or the tape, receives it."""
        return x

    def relu(self, layer: str, x: np.ndarray) -> np.ndarray:
        _passes.relu(x)
        return x


@dataclass
class Tape:
    """Filled in the course of an update, and emptied by its reduce."""

    table: ParameterTable
    inputs: dict[str, np.ndarray] = field(default_factory=dict)  # by layer
    partials: dict[str, np.ndarray] = field(default_factory=dict)  # by tensor; one part each

    def clear(self) -> None:
        self.inputs.clear()
        self.partials.clear()


@dataclass
class Network:
    """Plain layers. The sixteen noisy streams are stacked into two: `q.fc1` and `q.fc2`."""

    table: ParameterTable
    arithmetic: Arithmetic
    tensors: dict[str, np.ndarray]

    def linear(self, layer: str, x: np.ndarray, tape: Tape | None) -> np.ndarray:
        x = self.arithmetic.stored(x)
        if tape:
            tape.inputs[layer] = x
        weight, bias = self.tensors[f"{layer}.weight"], self.tensors[f"{layer}.bias"]
        return self.arithmetic.product(x, weight.T, bias)

    def linear_gradients(self, layer: str, dy: np.ndarray, tape: Tape) -> None:
        dy = self.arithmetic.stored(dy)
        tape.partials[f"{layer}.weight"] = dy.T @ tape.inputs[layer]
        tape.partials[f"{layer}.bias"] = dy.sum(axis=0)

    def linear_backward(self, layer: str, dy: np.ndarray, tape: Tape) -> np.ndarray:
        self.linear_gradients(layer, dy, tape)
        weight = self.tensors[f"{layer}.weight"]
        return self.arithmetic.product(self.arithmetic.stored(dy), weight, None)

    def mlp(self, name: str, x: np.ndarray, tape: Tape | None) -> np.ndarray:
        """fc2(relu(fc1(x)))"""
        hidden = self.arithmetic.relu(f"{name}.fc1", self.linear(f"{name}.fc1", x, tape))
        return self.linear(f"{name}.fc2", hidden, tape)

    def hidden_backward(self, name: str, dy: np.ndarray, tape: Tape) -> np.ndarray:
        """Back through an mlp's fc2 and ReLU, to the output of its fc1."""
        d_hidden = self.linear_backward(f"{name}.fc2", dy, tape)
        _passes.relu_backward(d_hidden, tape.inputs[f"{name}.fc2"])
        return d_hidden

    def mlp_backward(self, name: str, dy: np.ndarray, tape: Tape) -> np.ndarray:
        return self.linear_backward(f"{name}.fc1", self.hidden_backward(name, dy, tape), tape)

    def norm(self, layer: str, x: np.ndarray, tape: Tape | None) -> np.ndarray:
        weight, bias = self.tensors[f"{layer}.weight"], self.tensors[f"{layer}.bias"]
        unit, inverse_std, y = np.empty_like(x), np.empty(len(x), x.dtype), np.empty_like(x)
        _passes.norm(x, weight, bias, NORM_EPS, unit, inverse_std, y)
        if tape:
            tape.inputs[layer] = self.arithmetic.stored(unit)
            tape.inputs[f"{layer}.inverse_std"] = inverse_std
        return y

    def norm_backward(self, layer: str, dy: np.ndarray, tape: Tape) -> np.ndarray:
        weight, unit = self.tensors[f"{layer}.weight"], tape.inputs[layer]
        d_weight, dx = np.zeros_like(weight), np.empty_like(dy)
        _passes.norm_backward(dy, weight, unit, tape.inputs[f"{layer}.inverse_std"], d_weight, dx)
        tape.partials[f"{layer}.weight"] = d_weight
        tape.partials[f"{layer}.bias"] = dy.sum(axis=0)
        return dx


def row_mean(x: np.ndarray) -> np.ndarray:
    """Over the last axis. It has the bits of `x.mean`, whose overhead a backtest would feel."""
    mean: np.ndarray = np.add.reduce(x, axis=-1, keepdims=True)
    mean /= x.shape[-1]
    return mean


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted: np.ndarray = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted
