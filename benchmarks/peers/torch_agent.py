"""A rollout and an update in PyTorch. Neither waits for the device, so either can be a graph."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from foxhunt_rt import Config
from foxhunt_rt.layout import (
    AUX_DIR_PROB_INDEX,
    MASKED,
    NUM_AUX_HEADS,
    PLAN_ISV_START,
    PORTFOLIO_START,
    STATE_DIM,
    TRADE_OUTCOME_HEAD,
)
from foxhunt_rt.ops.constants import ADAM_BETA1, ADAM_BETA2, ADAM_EPS
from peers import spec
from peers.spec import Accounts, Batch, Market, Transitions
from peers.torch_network import Network, Tensors, factorised


class Agent:
    """`loss` and `step` hold the arithmetic and draw nothing: they are the parts to compile."""

    def __init__(self, config: Config, device: str, products: torch.dtype) -> None:
        def on_device(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=device)

        def trainable(shapes: spec.Shapes) -> Tensors:
            return {name: on_device(self._first[name]).requires_grad_() for name in shapes}

        self._config = config
        self._device = device
        self._network = Network(device, products)
        self._first = spec.first_weights(
            spec.POLICY_SHAPES | spec.AUX_SHAPES, config.noise_sigma, 0
        )
        self.policy, self.aux = trainable(spec.POLICY_SHAPES), trainable(spec.AUX_SHAPES)
        self.target = {name: weight.detach().clone() for name, weight in self.policy.items()}
        self._optimiser = torch.optim.Adam(
            [*self.policy.values(), *self.aux.values()],
            lr=config.learning_rate,
            betas=(ADAM_BETA1, ADAM_BETA2),
            eps=ADAM_EPS,
            fused=True,
            capturable=device == "cuda",
        )
        self._last_loss = torch.zeros((), device=device)

        self._market = Market(*map(on_device, spec.random_market(spec.BARS)))
        self._accounts = Accounts(*map(on_device, spec.flat_accounts(config.envs, spec.BARS, 0)))
        rows = (config.replay_rollouts * config.rollout_steps, config.envs)
        self._ring = Transitions(
            states=torch.zeros(*rows, STATE_DIM, device=device),
            actions=torch.zeros(rows, dtype=torch.int64, device=device),
            rewards=torch.zeros(rows, device=device),
            labels=torch.zeros(*rows, NUM_AUX_HEADS, dtype=torch.int32, device=device),
        )
        self._steps = torch.zeros((), dtype=torch.int64, device=device)  # rows stored so far

    @torch.no_grad()
    def collect(self) -> None:
        """One rollout, under one draw of the noise, into the ring."""
        config, device, steps = self._config, self._device, self._config.rollout_steps
        normal = torch.randn(spec.NOISE_SIZE, device=device)
        policy = self._network.policy_layers(self.policy, factorised(normal))
        aux = self._network.aux_layers(self.aux)
        greedy = torch.rand(steps, config.envs, device=device) >= config.epsilon
        forced = torch.randint(spec.ACTIONS, greedy.shape, device=device).masked_fill(greedy, -1)

        accounts, rollout = self._accounts, []
        for step in range(steps):
            accounts, transition = self.step(policy, aux, Accounts(*accounts), forced[step])
            rollout.append(transition)

        for kept, moved in zip(self._accounts, accounts, strict=True):
            kept.copy_(moved)
        rows = (self._steps + torch.arange(steps, device=device)) % len(self._ring.states)
        for column, pieces in zip(self._ring, zip(*rollout, strict=True), strict=True):
            column.index_copy_(0, rows, torch.stack(pieces))
        self._steps += steps

    def step(
        self, policy: Tensors, aux: Tensors, accounts: Accounts[Tensor], forced: Tensor
    ) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """The fields of the moved `Accounts`, and of a row of `Transitions`."""
        network, market, (bar, held, p_up) = self._network, self._market, accounts
        slots = torch.arange(PORTFOLIO_START, STATE_DIM, device=self._device)
        rest = torch.where((slots == PORTFOLIO_START) | (slots == PLAN_ISV_START), held[:, None], 0)
        rest = torch.where(slots == AUX_DIR_PROB_INDEX, p_up[:, None], rest)
        states = torch.cat([market.features[bar], rest], dim=1)

        z = network.encode(policy, states)
        best = network.q_values(policy, z).mean(dim=1).argmax(dim=1)
        actions = torch.where(forced < 0, best, forced)
        position = actions.float() - 1
        rewards = position * market.returns[bar] - spec.COST * (position - held).abs()

        outcome = torch.arange(NUM_AUX_HEADS, device=self._device) == TRADE_OUTCOME_HEAD
        labels = torch.where(outcome & (held[:, None] == 0), MASKED, market.labels[bar])
        moved = (bar + 1) % spec.BARS, position, network.p_up(aux, z)
        return moved, (states, actions, rewards, labels)

    def update(self) -> None:
        config = self._config
        draws = torch.randint(2**31, (2, config.batch_size), device=self._device)
        normals = torch.randn(2, spec.NOISE_SIZE, device=self._device)
        self._optimiser.zero_grad()
        loss = self.loss(draws, normals)
        loss.backward()
        with torch.no_grad():
            for group in (self.policy, self.aux):
                torch.nn.utils.clip_grad_norm_(group.values(), config.grad_clip, foreach=True)
            self._optimiser.step()
            torch._foreach_lerp_([*self.target.values()], [*self.policy.values()], config.tau)
            self._last_loss.copy_(loss)

    def loss(self, draws: Tensor, normals: Tensor) -> Tensor:
        """`normals` has a row for the online network's noise, and one for the target's."""
        config, network, batch = self._config, self._network, self._sample(draws)
        online = network.policy_layers(self.policy, factorised(normals[0]))
        with torch.no_grad():
            target = network.policy_layers(self.target, factorised(normals[1]))
            online_q = network.q_values(online, network.encode(online, batch.next_states))
            target_q = network.q_values(target, network.encode(target, batch.next_states))
            bootstrap = target_q.gather(2, online_q.argmax(dim=2, keepdim=True))[..., 0]
            targets = batch.returns[:, None] + config.gamma**config.n_step * bootstrap

        z = network.encode(online, batch.states)
        taken = batch.actions[:, None, None] == torch.arange(spec.ACTIONS, device=self._device)
        q = (network.q_values(online, z) * taken).sum(dim=2)
        aux = network.aux_loss(network.aux_layers(self.aux), z, batch.states, batch.labels)
        return F.huber_loss(q, targets, delta=config.huber_delta) + config.aux_weight * aux

    def _sample(self, draws: Tensor) -> Batch[Tensor]:
        config, ring, capacity = self._config, self._ring, len(self._ring.states)
        oldest = (self._steps - capacity).clamp(min=0)
        step = oldest + draws[0] % (self._steps - config.n_step - oldest)
        env = draws[1] % config.envs

        def read(column: Tensor, later: int = 0) -> Tensor:
            return column[(step + later) % capacity, env]

        return Batch(
            states=read(ring.states),
            next_states=read(ring.states, config.n_step),
            actions=read(ring.actions),
            returns=sum(config.gamma**k * read(ring.rewards, k) for k in range(config.n_step)),
            labels=read(ring.labels),
        )

    def check_learning(self) -> None:
        weights = {name: t.numpy(force=True) for name, t in (self.policy | self.aux).items()}
        spec.check_learning(self._first, weights, self._last_loss.item())

    def check_rollout(self) -> None:
        columns = self._ring.rewards, self._ring.actions, self._accounts.p_up
        spec.check_rollout(*(column.numpy(force=True) for column in columns))
