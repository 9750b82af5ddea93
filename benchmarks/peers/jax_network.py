"""The network and its losses in JAX: float32 masters, bf16 products and activations.

Each group's masters are one flat vector, so that its clip and Adam are a few kernels in all.
"""

import jax
import jax.numpy as jnp
from jax import Array

from foxhunt_rt import Config
from foxhunt_rt.layout import (
    HEAD_DIM,
    HIDDEN_DIM,
    MASKED,
    NEXT_BAR_CLASSES,
    NORM_EPS,
    NUM_BLOCKS,
    NUM_MEMBERS,
    PLAN_PARAMS_DIM,
)
from peers import spec

Tensors = dict[str, Array]

PRODUCTS = jnp.bfloat16


def _for_products(tensors: Tensors) -> Tensors:
    return {name: t if "norm" in name else t.astype(PRODUCTS) for name, t in tensors.items()}


def policy_layers(flat: Array, normal: Array) -> Tensors:
    """Plain layers, under the factorised noise that a standard normal vector gives."""
    w = spec.unflatten(spec.POLICY_SHAPES, flat, jnp.split)
    noise = spec.unflatten(spec.NOISE_SHAPES, jnp.sign(normal) * jnp.sqrt(abs(normal)), jnp.split)
    fc1_noise = noise["fc1.out"][:, :, None] * noise["fc1.in"][:, None, :]
    fc2_noise = noise["fc2.out"][:, None, None] * noise["fc2.in"]
    fc1 = w["q.fc1.weight_mu"] + w["q.fc1.weight_sigma"] * fc1_noise
    fc2 = w["q.fc2.weight_mu"][:, None] + w["q.fc2.weight_sigma"][:, None] * fc2_noise
    noisy = {
        "q.fc1.weight": fc1.reshape(-1, HIDDEN_DIM),
        "q.fc1.bias": (w["q.fc1.bias_mu"] + w["q.fc1.bias_sigma"] * noise["fc1.out"]).ravel(),
        "q.fc2.weight": (fc2 * spec.Q_WIRING[:, :, None]).reshape(spec.Q_OUTPUTS, -1),
        "q.fc2.bias": w["q.fc2.bias_mu"] + w["q.fc2.bias_sigma"] * noise["fc2.out"],
    }
    return _for_products({name: t for name, t in w.items() if not name.startswith("q.")} | noisy)


def aux_layers(flat: Array) -> Tensors:
    """The trunk, all heads as one pair of layers, and the next-bar head by itself."""
    w = spec.unflatten(spec.AUX_SHAPES, flat, jnp.split)
    fc1, spare_logits = w["heads.fc1.weight"], spec.LOGITS - sum(spec.CLASSES)
    plan = jnp.pad(
        w.pop("heads.fc1.plan"), ((len(fc1) - HEAD_DIM, 0), (0, spec.PLAN_WIDTH - PLAN_PARAMS_DIM))
    )
    fc2 = jnp.pad(w["heads.fc2.weight"], ((0, spare_logits), (0, 0)))
    heads = {
        "heads.fc1.weight": jnp.concatenate([fc1, plan], axis=1),
        "heads.fc2.weight": (fc2[:, None] * spec.AUX_WIRING[:, :, None]).reshape(spec.LOGITS, -1),
        "heads.fc2.bias": jnp.pad(w["heads.fc2.bias"], (0, spare_logits)),
        "next_bar.fc1.weight": fc1[:HEAD_DIM],
        "next_bar.fc1.bias": w["heads.fc1.bias"][:HEAD_DIM],
        "next_bar.fc2.weight": w["heads.fc2.weight"][:NEXT_BAR_CLASSES],
        "next_bar.fc2.bias": w["heads.fc2.bias"][:NEXT_BAR_CLASSES],
    }
    return _for_products(w | heads)


@jax.custom_vjp
def _affine(x: Array, weight: Array, bias: Array) -> Array:
    return jnp.einsum("ri,oi->ro", x, weight) + bias


def _affine_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array, Array]:
    """The bias's gradient is a product with ones: XLA's fused column sums are far slower."""
    x, weight = saved
    return dy @ weight, dy.T @ x, (jnp.ones((8, len(dy)), PRODUCTS) @ dy)[0]


_affine.defvjp(lambda x, weight, bias: (_affine(x, weight, bias), (x, weight)), _affine_backward)


def _linear(w: Tensors, name: str, x: Array) -> Array:
    return _affine(x, w[f"{name}.weight"], w[f"{name}.bias"])


def _mlp(w: Tensors, name: str, x: Array) -> Array:
    return _linear(w, f"{name}.fc2", jax.nn.relu(_linear(w, f"{name}.fc1", x)))


def _norm(w: Tensors, name: str, x: Array) -> Array:
    unit = jax.nn.standardize(x.astype(jnp.float32), epsilon=NORM_EPS)
    return (unit * w[f"{name}.weight"] + w[f"{name}.bias"]).astype(PRODUCTS)


def encode(policy: Tensors, states: Array) -> Array:
    h = _linear(policy, "input", (states * policy["gate"]).astype(PRODUCTS))
    for block in range(NUM_BLOCKS):
        h += _mlp(policy, str(block), _norm(policy, f"{block}.norm", h))
    return _norm(policy, "norm", h)


def q_values(policy: Tensors, z: Array) -> Array:
    """[row, member, action]"""
    streams = _mlp(policy, "q", z).astype(jnp.float32).reshape(len(z), NUM_MEMBERS, -1)
    value, advantage = streams[..., :1], streams[..., 1:]
    return value + advantage - advantage.mean(axis=2, keepdims=True)


def p_up(aux: Tensors, z: Array) -> Array:
    logits = _mlp(aux, "next_bar", jax.nn.relu(_mlp(aux, "trunk", z))).astype(jnp.float32)
    return jax.nn.sigmoid(logits[:, 1] - logits[:, 0])  # the softmax of two


def td_targets(
    online: Array,
    target: Array,
    normals: Array,
    batch: spec.Batch[Array],
    config: Config,
    paired: bool,
) -> Array:
    """Each member's Double DQN target. If `paired`, the two passes run as one."""

    def next_q(flat: Array, normal: Array) -> Array:
        policy = policy_layers(flat, normal)
        return q_values(policy, encode(policy, batch.next_states))

    if paired:
        both = jax.lax.optimization_barrier(jnp.stack([online, target]))
        online_q, target_q = jax.vmap(next_q)(both, normals)
    else:
        online_q, target_q = next_q(online, normals[0]), next_q(target, normals[1])
    best = jax.nn.one_hot(online_q.argmax(axis=2), spec.ACTIONS)
    return batch.returns[:, None] + config.gamma**config.n_step * (best * target_q).sum(axis=2)


def td_loss(q: Array, actions: Array, targets: Array, delta: float) -> Array:
    error = (q * jax.nn.one_hot(actions, spec.ACTIONS)[:, None]).sum(axis=2) - targets
    near = jnp.minimum(jnp.abs(error), delta)
    return (near * (jnp.abs(error) - near / 2)).mean()


def aux_loss(aux: Tensors, z: Array, batch: spec.Batch[Array]) -> Array:
    """The sum of each head's mean cross-entropy over its valid labels."""
    trunk = jax.nn.relu(_mlp(aux, "trunk", jax.lax.stop_gradient(z)))
    inputs = jnp.concatenate([trunk, batch.states[:, spec.PLAN_SLOTS].astype(PRODUCTS)], axis=1)
    logits, owned = _mlp(aux, "heads", inputs).astype(jnp.float32), spec.AUX_WIRING.T
    log_p = jax.nn.log_softmax(jnp.where(owned, logits[:, None], -jnp.inf))  # [row, head, logit]
    true = owned & (batch.labels[:, :, None] == spec.LOGIT_CLASS)
    valid = jnp.maximum((batch.labels != MASKED).sum(axis=0), 1)
    return -(jnp.where(true, log_p, 0) / valid[:, None]).sum()
