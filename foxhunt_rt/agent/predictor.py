"""A network that only answers: its mu weights on a device, with no noise and no gradients."""

import numpy as np

from foxhunt_rt.layout import NEXT_BAR_CLASSES, NUM_MEMBERS, STATE_DIM, ParameterTable
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory


class Predictor:
    """Write up to `rows` of `states`, call `forward`, and read `q` and `softmax`."""

    def __init__(self, ops: Ops, memory: Memory, actions: int, rows: int) -> None:
        self._ops, table = ops, ParameterTable(actions)
        self._weights = memory.filled("weights", (table.size,), ops.real)
        self._no_noise = memory.filled("no_noise", (table.noise_size,), ops.real)
        self.network = ops.network(memory, "network", table)
        self.states = memory.filled("states", (rows, STATE_DIM), ops.real)
        self.q = memory.filled("q", (rows, NUM_MEMBERS, actions), ops.real)
        self.softmax = memory.filled("softmax", (rows, NEXT_BAR_CLASSES), ops.real)

    def load(self, weights: np.ndarray, rows: int = 1) -> None:
        """`rows` is about how many will be run at once."""
        self.network = self._ops.for_rows(self.network, rows)
        self._ops.upload(self._weights, weights.astype(self._ops.real, copy=False))
        self._ops.pack(self.network, self._weights, self._no_noise)

    def forward(self, rows: int) -> None:
        self._ops.forward(self.network, self.states[:rows], self.q[:rows], self.softmax[:rows])
