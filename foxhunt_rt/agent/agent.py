"""A trained agent, ready to answer for states."""

import os
import threading

import numpy as np
from numpy.typing import ArrayLike

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.predictor import Predictor
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.layout import STATE_DIM
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory

_ROWS_AT_ONCE = 4096


class Agent:
    """The mu weights of a checkpoint on a device. Any thread may use it; get one from `load`."""

    def __init__(self, checkpoint: Checkpoint, ops: Ops) -> None:
        self._checkpoint = checkpoint
        self._ops = ops
        self._lock = threading.Lock()
        self._predictor = Predictor(ops, Memory(ops), len(self.config.positions), _ROWS_AT_ONCE)
        self._predictor.load(checkpoint.weights)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> "Agent":
        """Open an `agent.safetensors` on `auto`, `cpu`, `cuda` or `cuda:N`."""
        return cls(Checkpoint.load(user_path(path, "The agent")), open_device(device).ops)

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            self._checkpoint.save(user_path(path, "The destination"))
        except OSError as problem:
            raise InputError(
                f"Cannot write {path}: {problem.strerror}. Name a file in a folder that exists "
                "and that you may write in."
            ) from None

    @property
    def config(self) -> Config:
        """The settings that it was trained with."""
        return self._checkpoint.config

    def q_values(self, states: ArrayLike) -> np.ndarray:
        """The members' mean Q-value of each position, (n, A), for (n, 128) scaled states."""
        return self._predict(states)[0]

    def p_up(self, states: ArrayLike) -> np.ndarray:
        """The chance that the close `horizon` bars ahead is higher, (n,)."""
        return self._predict(states)[1]

    def _predict(self, states: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        ops, predictor, rows = self._ops, self._predictor, np.ascontiguousarray(states, np.float32)
        if rows.ndim != 2 or rows.shape[1] != STATE_DIM:
            raise InputError(f"States must have shape (n, {STATE_DIM}), not {rows.shape}.")
        if not np.isfinite(rows).all():
            row, slot = np.argwhere(~np.isfinite(rows))[0]
            raise InputError(
                f"State {row} has {rows[row, slot]} in slot {slot}; it must be finite."
            )

        q = np.empty((len(rows), len(self.config.positions)), np.float32)
        p_up = np.empty(len(rows), np.float32)
        with self._lock:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                n = len(rows[part])
                ops.upload(predictor.states[:n], rows[part])
                predictor.forward(n)
                q[part] = ops.download(predictor.q[:n]).mean(axis=1)
                p_up[part] = ops.download(predictor.softmax[:n])[:, 1]
        return q, p_up


def unwrap(agent: Agent | str | os.PathLike[str]) -> tuple[Checkpoint, str]:
    """The checkpoint of an agent or a path, and its device. Not a method: those are public."""
    if isinstance(agent, Agent):
        return agent._checkpoint, agent._ops.name
    return Checkpoint.load(user_path(agent, "agent")), "auto"
