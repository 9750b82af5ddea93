"""The reference operations behind the `Ops` interface, each on its whole batch at once."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from foxhunt_rt.layout import ParameterTable
from foxhunt_rt.ops import stepwise
from foxhunt_rt.ops.buffers import Noisy, Parameters
from foxhunt_rt.ops.host import free_host_bytes
from foxhunt_rt.ops.interface import Work
from foxhunt_rt.ops.memory import Memory, Shape
from foxhunt_rt.ops.records import ADAM_ENTRY
from foxhunt_rt.ops.reference.act_and_step import act_and_step
from foxhunt_rt.ops.reference.adam import adam
from foxhunt_rt.ops.reference.aux_backward import aux_backward
from foxhunt_rt.ops.reference.aux_forward import aux_forward
from foxhunt_rt.ops.reference.backtest_step import backtest_step
from foxhunt_rt.ops.reference.blend import blend
from foxhunt_rt.ops.reference.bridge_copy import bridge_copy
from foxhunt_rt.ops.reference.draw_noise import draw_noise
from foxhunt_rt.ops.reference.forward import forward
from foxhunt_rt.ops.reference.gather import backtest_state_gather, experience_state_gather
from foxhunt_rt.ops.reference.layers import Arithmetic, Network, Tape
from foxhunt_rt.ops.reference.look_up import look_up
from foxhunt_rt.ops.reference.pack import pack, packed_shapes
from foxhunt_rt.ops.reference.q_backward import q_backward
from foxhunt_rt.ops.reference.reduce import reduce
from foxhunt_rt.ops.reference.sample import sample
from foxhunt_rt.ops.reference.store import store
from foxhunt_rt.ops.reference.td_loss import td_loss
from foxhunt_rt.runtime import FoldResetRegistry


class ReferenceOps:
    name = "cpu"
    useful_queues = 1  # one job already keeps several cores busy

    def __init__(self, real: DTypeLike = np.float32, arithmetic: Arithmetic | None = None) -> None:
        self.real = np.dtype(real)
        self._arithmetic = arithmetic or Arithmetic()

    def share(self, sharers: int) -> Self:
        return self

    def free_bytes(self) -> int:
        return free_host_bytes()

    def empty(self, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        return np.zeros(shape, dtype)

    def constant(self, array: np.ndarray) -> np.ndarray:
        view = array.view()
        view.flags.writeable = False
        return view

    def fill(self, buffer: np.ndarray, value: float) -> None:
        buffer[...] = value

    def upload(self, buffer: np.ndarray, array: np.ndarray) -> None:
        buffer[...] = array

    def download(self, buffer: np.ndarray) -> np.ndarray:
        return buffer.copy()

    def copy(self, to: np.ndarray, source: np.ndarray) -> None:
        to[...] = source

    def reset(self, registry: FoldResetRegistry) -> None:
        registry.reset()

    def synchronize(self) -> None:
        """Every operation has finished by the time it returns."""

    def capture(self, work: Work) -> Work:
        return work

    def overlap(self, *branches: Work) -> None:
        for branch in branches:
            branch()

    def network(
        self,
        memory: Memory,
        name: str,
        table: ParameterTable,
        rows: int = 1,
        trainable: bool = False,
    ) -> Network:
        tensors = {
            tensor: memory.filled(f"{name}.{tensor}", shape, self.real)
            for tensor, shape in packed_shapes(table).items()
        }
        return Network(table, self._arithmetic, tensors)

    def for_rows(self, network: Network, rows: int) -> Network:
        return network

    def tape(self, memory: Memory, table: ParameterTable, rows: int) -> Tape:
        return Tape(table)

    def optimiser(self, memory: Memory, entries: Callable[[], np.ndarray]) -> np.ndarray:
        table: np.ndarray = memory.initialised("adam.table", entries().shape, ADAM_ENTRY, entries)
        return table

    def reduce(
        self, tape: Tape, noise: np.ndarray, gradient: np.ndarray, optimiser: np.ndarray
    ) -> None:
        reduce(tape, noise, gradient)

    def adam_and_pack(
        self,
        optimiser: np.ndarray,
        parameters: Parameters,
        job: np.ndarray,
        online: Noisy,
        target: Noisy,
    ) -> None:
        adam(optimiser, parameters, job)
        self.overlap(*(partial(stepwise.redraw, self, each, job) for each in (online, target)))

    draw_noise = staticmethod(draw_noise)
    pack = staticmethod(pack)
    forward = staticmethod(forward)
    experience_state_gather = staticmethod(experience_state_gather)
    backtest_state_gather = staticmethod(backtest_state_gather)
    look_up = staticmethod(look_up)
    bridge_copy = staticmethod(bridge_copy)
    act_and_step = staticmethod(act_and_step)
    backtest_step = staticmethod(backtest_step)
    collect = stepwise.collect
    backtest = stepwise.backtest
    store = staticmethod(store)
    sample = staticmethod(sample)
    td_loss = staticmethod(td_loss)
    q_backward = staticmethod(q_backward)
    aux_forward = staticmethod(aux_forward)
    aux_backward = staticmethod(aux_backward)
    blend = staticmethod(blend)
