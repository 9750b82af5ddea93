"""What the peers share, in NumPy: their tensors, their first weights, a market and their checks.

The parameters are those of `foxhunt_rt.layout`, stacked so that few products serve them all. The
first layers of the sixteen noisy streams are one matrix, and so are those of the three aux heads.
Their second layers are block-diagonal matrices, of which only the blocks are parameters.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from foxhunt_rt.layout import (
    AUX_HEADS,
    FEATURE_DIM,
    HEAD_DIM,
    HIDDEN_DIM,
    NUM_AUX_HEADS,
    NUM_BLOCKS,
    NUM_MEMBERS,
    PLAN_ISV_START,
    PLAN_PARAMS_DIM,
    STATE_DIM,
)

Array = TypeVar("Array")
Shapes = dict[str, tuple[int, ...]]

PARAMETERS = 1_142_410
BARS = 200_000
ACTIONS = 3  # action a holds a position of a - 1
COST = 0.1  # of a unit traded, in sigmas of a bar's return

STREAMS = 2 * NUM_MEMBERS  # each member's value, then its advantage
Q_OUTPUTS = NUM_MEMBERS * (1 + ACTIONS)
CLASSES = [head.classes for head in AUX_HEADS]

# Tensor cores want multiples of eight, so two of the aux heads' widths are padded with zeros.
LOGITS = 16
PLAN_WIDTH = 8
PLAN_SLOTS = slice(PLAN_ISV_START, PLAN_ISV_START + PLAN_WIDTH)

# [output, block]: whether an output of a block-diagonal layer reads that block of hidden units.
Q_WIRING = np.repeat(np.eye(STREAMS, dtype=bool), [1, ACTIONS] * NUM_MEMBERS, axis=0)
AUX_WIRING = np.zeros((LOGITS, NUM_AUX_HEADS), bool)
AUX_WIRING[: sum(CLASSES)] = np.repeat(np.eye(NUM_AUX_HEADS, dtype=bool), CLASSES, axis=0)
LOGIT_CLASS = np.cumsum(AUX_WIRING, axis=0, dtype=np.int32).T - 1  # [head, logit], where wired


def _layer(name: str, *shape: int, kinds: Iterable[str] = ("",)) -> Shapes:
    """A weight and a bias. A norm has only one dimension, which they share."""
    parts = {"weight": shape, "bias": shape[:-1] or shape}
    return {f"{name}.{part}{kind}": parts[part] for part in parts for kind in kinds}


POLICY_SHAPES: Shapes = {
    "gate": (STATE_DIM,),
    **_layer("input", HIDDEN_DIM, STATE_DIM),
    **{
        name: shape
        for block in range(NUM_BLOCKS)
        for name, shape in (
            _layer(f"{block}.norm", HIDDEN_DIM)
            | _layer(f"{block}.fc1", HIDDEN_DIM, HIDDEN_DIM)
            | _layer(f"{block}.fc2", HIDDEN_DIM, HIDDEN_DIM)
        ).items()
    },
    **_layer("norm", HIDDEN_DIM),
    **_layer("q.fc1", STREAMS, HEAD_DIM, HIDDEN_DIM, kinds=("_mu", "_sigma")),
    **_layer("q.fc2", Q_OUTPUTS, HEAD_DIM, kinds=("_mu", "_sigma")),
}
AUX_SHAPES: Shapes = {
    **_layer("trunk.fc1", HIDDEN_DIM, HIDDEN_DIM),
    **_layer("trunk.fc2", HIDDEN_DIM, HIDDEN_DIM),
    **_layer("heads.fc1", NUM_AUX_HEADS * HEAD_DIM, HIDDEN_DIM),
    "heads.fc1.plan": (HEAD_DIM, PLAN_PARAMS_DIM),  # only the last head reads the plan
    **_layer("heads.fc2", sum(CLASSES), HEAD_DIM),
}
NOISE_SHAPES: Shapes = {
    "fc1.in": (STREAMS, HIDDEN_DIM),
    "fc1.out": (STREAMS, HEAD_DIM),
    "fc2.in": (STREAMS, HEAD_DIM),
    "fc2.out": (Q_OUTPUTS,),
}
NOISE_SIZE = sum(map(math.prod, NOISE_SHAPES.values()))


def unflatten(
    shapes: Shapes, flat: Array, split: Callable[[Array, list[int]], Sequence[Array]]
) -> dict[str, Array]:
    """`split` is the framework's own, which cuts a vector at the given indices."""
    *cuts, _ = accumulate(map(math.prod, shapes.values()))
    pieces = zip(shapes, split(flat, cuts), strict=True)
    return {name: piece.reshape(shapes[name]) for name, piece in pieces}


class Market(NamedTuple, Generic[Array]):
    features: Array  # [bar, feature], already scaled
    returns: Array  # [bar], of the bar that follows, in sigmas
    labels: Array  # [bar, head]


class Accounts(NamedTuple, Generic[Array]):
    """Each is [env]. An account that reaches the last bar goes on at the first."""

    bar: Array
    position: Array
    p_up: Array


class Transitions(NamedTuple, Generic[Array]):
    states: Array  # [step, env, slot]
    actions: Array  # [step, env]
    rewards: Array  # [step, env]
    labels: Array  # [step, env, head]


class Batch(NamedTuple, Generic[Array]):
    states: Array
    next_states: Array  # n steps later
    actions: Array
    returns: Array  # over those steps, discounted
    labels: Array


def random_market(bars: int) -> Market[np.ndarray]:
    random = np.random.default_rng(0)
    return Market(
        features=random.standard_normal((bars, FEATURE_DIM), np.float32),
        returns=random.standard_normal(bars, np.float32),
        labels=random.integers(CLASSES, size=(bars, NUM_AUX_HEADS), dtype=np.int32),
    )


def flat_accounts(envs: int, bars: int, seed: int) -> Accounts[np.ndarray]:
    starts = np.random.default_rng(seed).integers(bars, size=envs, dtype=np.int32)
    return Accounts(starts, np.zeros(envs, np.float32), np.full(envs, 0.5, np.float32))


def first_weights(shapes: Shapes, noise_sigma: float, seed: int) -> dict[str, np.ndarray]:
    """Layers start uniform in +-1/sqrt(fan-in); the gate and the norms start as the identity."""
    random = np.random.default_rng([seed, len(shapes)])

    def first(name: str) -> np.ndarray:
        layer, _, part = name.rpartition(".")
        if part == "gate" or layer.endswith("norm"):
            return np.full(shapes[name], part != "bias")
        bound = (shapes.get(f"{layer}.weight") or shapes[f"{layer}.weight_mu"])[-1] ** -0.5
        if part.endswith("sigma"):
            return np.full(shapes[name], noise_sigma * bound)
        return random.uniform(-bound, bound, shapes[name])

    return {name: first(name).astype(np.float32) for name in shapes}


def check_learning(
    before: Mapping[str, np.ndarray], after: Mapping[str, np.ndarray], loss: float
) -> None:
    """Fail unless the whole network trained, so that no compiler can have dropped any of it."""
    count = sum(tensor.size for tensor in after.values())
    assert count == PARAMETERS, f"the network has {count} parameters"
    assert 0 < loss < math.inf, f"the loss is {loss}"
    for name, tensor in after.items():
        assert np.isfinite(tensor).all(), f"{name} is not finite"
        assert (tensor != before[name]).any(), f"{name} did not move"


def check_rollout(rewards: np.ndarray, actions: np.ndarray, p_up: np.ndarray) -> None:
    """Fail unless the agent traded, and the next-bar head fed the bridge."""
    assert np.isfinite(rewards).all() and rewards.any(), "there are no rewards"
    assert set(np.unique(actions)) == set(range(ACTIONS)), "an action was never taken"
    assert ((p_up > 0) & (p_up < 1)).all() and p_up.std() > 0, "p_up carries no signal"
