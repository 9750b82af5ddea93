"""What collector, trainer and evaluator may ask of a device."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from foxhunt_rt.layout import ParameterTable
from foxhunt_rt.ops.buffers import (
    AuxOutputs,
    Batch,
    Buffer,
    Labels,
    Ledger,
    Noisy,
    Parameters,
    Traders,
    Transitions,
    World,
)
from foxhunt_rt.ops.memory import Allocator, Memory

Work: TypeAlias = Callable[[], None]

# Handles that only the device that made them looks into.
Network: TypeAlias = Any  # weights with their noise applied, in the form that `forward` reads
Tape: TypeAlias = Any  # a batch's activations and partial gradients
Optimiser: TypeAlias = Any  # Adam's table, with any scratch


class Ops(Allocator, Protocol):
    """One ordered queue of work on one device. Only `download` and `synchronize` wait for it.

    An operation writes into buffers that it is given, and allocates nothing on the GPU.
    """

    name: str  # "cpu" or "cuda:N"
    real: np.dtype[Any]  # of states, weights and losses
    useful_queues: int  # how many can work side by side before more stop helping

    def share(self, sharers: int) -> "Ops":
        """A new queue on the same device, for one of that many threads that use it at once."""

    # Memory and order.

    def free_bytes(self) -> int: ...

    def upload(self, buffer: Buffer, array: np.ndarray) -> None: ...

    def download(self, buffer: Buffer) -> np.ndarray: ...

    def copy(self, to: Buffer, source: Buffer) -> None: ...

    def synchronize(self) -> None: ...

    def capture(self, work: Work) -> Work:
        """Something that does what `work` does, each time it is called: on the GPU, a graph."""

    def overlap(self, *branches: Work) -> None:
        """Run branches that do not depend on one another, side by side where the device can."""

    # Handles.

    def network(
        self,
        memory: Memory,
        name: str,
        table: ParameterTable,
        rows: int = 1,
        trainable: bool = False,
    ) -> Network:
        """`rows` is a hint: how many the device will run at once, whenever it runs this network."""

    def for_rows(self, network: Network, rows: int) -> Network:
        """The same buffers under another such hint. They must be packed anew."""

    def tape(self, memory: Memory, table: ParameterTable, rows: int) -> Tape: ...

    def optimiser(self, memory: Memory, entries: Callable[[], np.ndarray]) -> Optimiser:
        """Each reset asks for the entries anew. Only their scales may change."""

    # The network.

    def draw_noise(self, noise: Buffer, job: Buffer, purpose: int) -> None:
        """Draw the factors of every NoisyLinear layer, anew for each rollout or update."""

    def pack(self, network: Network, weights: Buffer, noise: Buffer) -> None:
        """Make `network` compute with mu + sigma x noise. Zero noise gives the mu weights."""

    def forward(
        self,
        network: Network,
        states: Buffer,
        q: Buffer,
        next_bar_softmax: Buffer | None = None,
        tape: Tape | None = None,
    ) -> None:
        """Write `q` [rows, NUM_MEMBERS, A] and, if asked, the softmax [rows, 2] and the tape."""

    # A rollout step and a backtest step.

    def experience_state_gather(
        self, world: World, accounts: Buffer, aux_dir_prob_per_env: Buffer | None, states: Buffer
    ) -> None:
        """Assemble each environment's state. None puts 0.5 in slot 121."""

    def backtest_state_gather(
        self, world: World, accounts: Buffer, aux_dir_prob_per_env: Buffer | None, states: Buffer
    ) -> None:
        """The same for each lane of a backtest, but a lane that has ended gets zeros."""

    def look_up(self, p_up: Buffer, accounts: Buffer, next_bar_softmax: Buffer) -> None:
        """Put the `p_up` [n] of each account's bar in the softmax, in place of the head's."""

    def bridge_copy(self, next_bar_softmax: Buffer, prev_aux_dir_prob: Buffer) -> None:
        """Keep each row's p_up for its next state."""

    def act_and_step(
        self,
        world: World,
        labels: Labels,
        job: Buffer,
        q: Buffer,
        accounts: Buffer,
        prev_aux_dir_prob: Buffer,
        rollout: Transitions,
        step: int,
        episode_steps: int,
    ) -> None:
        """Act, trade the next bar and fill row `step` of `rollout`; or start new episodes."""

    def backtest_step(
        self, world: World, q: Buffer, p_up: Buffer, accounts: Buffer, ledger: Ledger
    ) -> None:
        """Decide greedily, then trade the next bar or, at a lane's last, exit at the close."""

    # Many of those steps: `stepwise.py` has their order.

    def collect(
        self,
        traders: Traders,
        labels: Labels,
        job: Buffer,
        rollout: Transitions,
        ring: Transitions,
        episode_steps: int,
    ) -> None:
        """Fill every row of `rollout`, and store it. The ring has room for whole rollouts.

        The states may go straight to the ring.
        """

    def backtest(self, traders: Traders, states: Buffer, ledger: Ledger, steps: int) -> None:
        """Take the lanes that many steps on."""

    def store(self, rollout: Transitions, ring: Transitions, job: Buffer) -> None:
        """Append a rollout to the ring, and count its steps in `job`."""

    # An update.

    def sample(self, ring: Transitions, job: Buffer, batch: Batch, episode_steps: int) -> None:
        """Draw n-step transitions uniformly, none spanning two episodes."""

    def td_loss(
        self,
        batch: Batch,
        q: Buffer,
        next_q: Buffer,
        target_q: Buffer,
        losses: Buffer,
        d_q: Buffer,
        job: Buffer,
    ) -> None:
        """Double DQN for each member: `losses` [B, NUM_MEMBERS], and the gradient of their mean.

        It counts an update in `job`.
        """

    def q_backward(self, network: Network, tape: Tape, states: Buffer, d_q: Buffer) -> None:
        """Leave partial gradients of the encoder and the members on the tape."""

    def aux_forward(self, network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> None:
        """Run the aux trunk and every head on the tape's encoder output.

        The mean losses may not be in `aux` until after `aux_backward`.
        """

    def aux_backward(self, network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> None:
        """Leave partial gradients of the summed aux losses on the tape. None reaches z."""

    def reduce(self, tape: Tape, noise: Buffer, gradient: Buffer, optimiser: Optimiser) -> None:
        """Sum the tape's partial gradients, in a fixed order, into all 167 tensors.

        It may leave the groups' norms in `optimiser`.
        """

    def adam_and_pack(
        self,
        optimiser: Optimiser,
        parameters: Parameters,
        job: Buffer,
        online: Noisy,
        target: Noisy,
    ) -> None:
        """Scale and clip the gradient that `reduce` left, step, and move the target.

        Then draw both networks' noise for the next update, and pack them.
        """

    def blend(self, average: Buffer, weights: Buffer, job: Buffer) -> None:
        """Move `average` the job's share of the way to `weights`."""
