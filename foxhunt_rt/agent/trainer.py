"""The training algorithm, in its own order, for either device."""

import weakref
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from foxhunt_rt.agent.collector import Collector
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.replay import Replay
from foxhunt_rt.agent.shape import shape_of
from foxhunt_rt.agent.weights import initial_weights
from foxhunt_rt.config import Config
from foxhunt_rt.layout import (
    AUX_GROUP,
    AUX_HEADS,
    NUM_AUX_HEADS,
    NUM_MEMBERS,
    ParameterTable,
)
from foxhunt_rt.ops.buffers import AuxOutputs, Buffer, Noisy, Parameters
from foxhunt_rt.ops.constants import DRAW_ONLINE_NOISE, DRAW_TARGET_NOISE, MAX_CLASSES
from foxhunt_rt.ops.interface import Ops
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ADAM_ENTRY, JOB
from foxhunt_rt.ops.stepwise import redraw

# The most that are queued before their losses are read. After each read the device is idle until
# this thread has the GIL again.
_CYCLES_AHEAD = 8


class Trainer:
    """Owns all that training touches. `reset` gives it a job, and `cycle` trains on it.

    A cycle is captured once with the bridge and once without, and serves every job.
    """

    _assigned: Job
    _first_weights: np.ndarray

    def __init__(self, ops: Ops, market: DeviceMarket, config: Config) -> None:
        self.ops = ops
        self.config = config
        self.memory = memory = Memory(ops)
        self.table = table = ParameterTable(len(config.positions))
        rows, flat = config.batch_size, (table.size,)
        # Callbacks that held the trainer would keep its buffers until a garbage collection.
        me: Trainer = weakref.proxy(self)

        def zeros(name: str, *shape: int) -> Buffer:
            return memory.filled(name, shape, ops.real)

        def fresh_weights(name: str) -> Buffer:
            return memory.initialised(name, flat, ops.real, lambda: me._first_weights)

        self.job = memory.initialised("job", (1,), JOB, lambda: me._assigned.record(me.config))
        self.collector = Collector(
            ops, memory, market, self.job, lambda: me._assigned, lambda: me.config
        )
        self.replay = Replay(ops, memory, config, self.job)

        self.parameters = Parameters(
            weights=fresh_weights("weights"),
            target=fresh_weights("target"),
            gradient=zeros("gradient", *flat),
            first_moment=zeros("first_moment", *flat),
            second_moment=zeros("second_moment", *flat),
        )
        self.average = fresh_weights("average")  # what is evaluated and saved
        self.optimiser = ops.optimiser(memory, lambda: adam_table(table, me.config.aux_weight))

        # An update's three forward passes run side by side.
        self.online = Noisy(
            ops.network(memory, "online", table, 3 * rows, trainable=True),
            *(self.parameters.weights, zeros("online.noise", table.noise_size), DRAW_ONLINE_NOISE),
        )
        self.target = Noisy(
            ops.network(memory, "target", table, 3 * rows),
            *(self.parameters.target, zeros("target.noise", table.noise_size), DRAW_TARGET_NOISE),
        )
        self.tape = ops.tape(memory, table, rows)
        self.q, self.next_q, self.target_q, self.d_q = (
            zeros(name, rows, NUM_MEMBERS, table.actions)
            for name in ("q", "next_q", "target_q", "d_q")
        )
        self._losses = losses = zeros("losses", rows * NUM_MEMBERS + NUM_AUX_HEADS)
        self._losses_by_cycle = zeros("losses_by_cycle", _CYCLES_AHEAD, len(losses))
        self.td_losses = memory.registry.keep(
            "td_losses", losses[:-NUM_AUX_HEADS].reshape(rows, NUM_MEMBERS)
        )
        self.aux = AuxOutputs(
            softmax=zeros("aux.softmax", NUM_AUX_HEADS, rows, MAX_CLASSES),
            loss=memory.registry.keep("aux.loss", losses[-NUM_AUX_HEADS:]),
            valid_count=memory.filled("aux.valid_count", (NUM_AUX_HEADS,), np.int32),
        )
        self._graph_for = cache(lambda bridge: ops.capture(lambda: me._cycle()))

    def reset(self, job: Job, config: Config | None = None) -> None:
        """Start `job`, as a new trainer would, under any new `config` of the same shape."""
        assert config is None or shape_of(config) == shape_of(self.config)
        self._assigned, self.config = job, config or self.config
        self._first_weights = initial_weights(self.table, job, self.config)
        self.memory.reset()
        self.redraw()
        self._graph_for(self.config.bridge)  # now, and not during its turn at the device

    def redraw(self) -> None:
        """Ready both networks for an update. Each update does that for the one after it."""
        for noisy in (self.online, self.target):
            redraw(self.ops, noisy, self.job)

    def cycle(self) -> None:
        self._graph_for(self.config.bridge)()

    def _cycle(self) -> None:
        self.collect()
        self.learn()

    def collect(self) -> None:
        is_bridged = self.config.bridge != "off"
        self.collector.collect(self.parameters.weights, self.replay.ring, is_bridged)

    def learn(self) -> None:
        self.replay.sample()
        for _ in range(self.config.updates_per_cycle):
            self.update()
        self.ops.blend(self.average, self.parameters.weights, self.job)

    def update(self) -> None:
        """It also draws the next one's batch, once the tape holds all that is needed of its own."""
        self._fill_tape()
        self.ops.overlap(self._reduce_and_step, self.replay.sample)

    def differentiate(self) -> None:
        """From the batch to the losses and the gradient."""
        self._fill_tape()
        self._reduce()

    def step(self) -> None:
        self.ops.adam_and_pack(self.optimiser, self.parameters, self.job, self.online, self.target)

    def _fill_tape(self) -> None:
        ops, batch, online = self.ops, self.replay.batch, self.online
        ops.overlap(
            partial(ops.forward, online.network, batch.states, self.q, tape=self.tape),
            partial(ops.forward, online.network, batch.next_states, self.next_q),
            partial(ops.forward, self.target.network, batch.next_states, self.target_q),
        )
        ops.overlap(self._differentiate_policy, self._differentiate_aux)

    def _differentiate_policy(self) -> None:
        batch, job = self.replay.batch, self.job
        self.ops.td_loss(batch, self.q, self.next_q, self.target_q, self.td_losses, self.d_q, job)
        self.ops.q_backward(self.online.network, self.tape, batch.states, self.d_q)

    def _differentiate_aux(self) -> None:
        self.ops.aux_forward(self.online.network, self.tape, self.replay.batch, self.aux)
        self.ops.aux_backward(self.online.network, self.tape, self.replay.batch, self.aux)

    def _reduce(self) -> None:
        self.ops.reduce(self.tape, self.online.noise, self.parameters.gradient, self.optimiser)

    def _reduce_and_step(self) -> None:
        self._reduce()
        self.step()

    # These wait for the device.

    def cycles(self, count: int, tick: Callable[[], None]) -> Iterator[dict[str, float]]:
        """The `losses` after each of that many cycles. It calls `tick` as each one is queued."""
        for done in range(0, count, _CYCLES_AHEAD):
            noted = self._losses_by_cycle[: min(_CYCLES_AHEAD, count - done)]
            for row in range(len(noted)):
                self.cycle()
                self.ops.copy(noted[row], self._losses)
                tick()
            yield from self._named(self.ops.download(noted))

    def losses(self) -> dict[str, float]:
        """The latest batch's losses: `td`, and each aux head's under its name."""
        return self._named(self.ops.download(self._losses)[None])[0]

    def _named(self, rows: np.ndarray) -> list[dict[str, float]]:
        names = "td", *(head.name for head in AUX_HEADS)
        td, aux = rows[:, :-NUM_AUX_HEADS].mean(axis=1), rows[:, -NUM_AUX_HEADS:]
        return [dict(zip(names, row, strict=True)) for row in np.column_stack([td, aux]).tolist()]

    def average_weights(self) -> np.ndarray:
        return self.ops.download(self.average)

    def progress(self) -> tuple[int, int]:
        """The updates and the environment steps that this job has made."""
        job = self.ops.download(self.job)[0]
        rows = int(job["steps"])
        resets = rows // (self.config.episode_steps + 1)
        return int(job["updates"]), (rows - resets) * self.config.envs


def adam_table(table: ParameterTable, aux_weight: float) -> np.ndarray:
    """A row for each of the 167 tensors. This is the one place where `aux_weight` acts."""
    rows = [
        (t.offset, t.length, t.group, aux_weight if t.group == AUX_GROUP else 1.0)
        for t in table.tensors.values()
    ]
    return np.array(rows, ADAM_ENTRY)
