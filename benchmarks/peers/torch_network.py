"""The network and its losses in PyTorch: float32 masters, and products in a given type."""

import torch
import torch.nn.functional as F
from torch import Tensor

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

Tensors = dict[str, Tensor]


class Network:
    """Holds constants only. Weights are arguments, so it serves the online and the target side."""

    def __init__(self, device: str, products: torch.dtype) -> None:
        self._products = products
        self._q_wiring, self._aux_wiring, self._logit_class = (
            torch.tensor(constant, device=device)
            for constant in (spec.Q_WIRING, spec.AUX_WIRING, spec.LOGIT_CLASS)
        )

    def policy_layers(self, w: Tensors, noise: Tensors) -> Tensors:
        """Plain layers, under factorised noise."""
        fc1_noise = noise["fc1.out"][:, :, None] * noise["fc1.in"][:, None, :]
        fc2_noise = noise["fc2.out"][:, None, None] * noise["fc2.in"]
        fc1 = w["q.fc1.weight_mu"] + w["q.fc1.weight_sigma"] * fc1_noise
        fc2 = w["q.fc2.weight_mu"][:, None] + w["q.fc2.weight_sigma"][:, None] * fc2_noise
        noisy = {
            "q.fc1.weight": fc1.flatten(0, 1),
            "q.fc1.bias": (w["q.fc1.bias_mu"] + w["q.fc1.bias_sigma"] * noise["fc1.out"]).flatten(),
            "q.fc2.weight": (fc2 * self._q_wiring[:, :, None]).flatten(1),
            "q.fc2.bias": w["q.fc2.bias_mu"] + w["q.fc2.bias_sigma"] * noise["fc2.out"],
        }
        plain = {name: tensor for name, tensor in w.items() if not name.startswith("q.")}
        return self._for_products({**plain, **noisy})

    def aux_layers(self, w: Tensors) -> Tensors:
        """The trunk, all heads as one pair of layers, and the next-bar head by itself."""
        fc1, spare_logits = w["heads.fc1.weight"], spec.LOGITS - sum(spec.CLASSES)
        spare_slots = spec.PLAN_WIDTH - PLAN_PARAMS_DIM
        plan = F.pad(w["heads.fc1.plan"], (0, spare_slots, len(fc1) - HEAD_DIM, 0))
        fc2 = F.pad(w["heads.fc2.weight"], (0, 0, 0, spare_logits))
        heads = {
            "heads.fc1.weight": torch.cat([fc1, plan], dim=1),
            "heads.fc2.weight": (fc2[:, None] * self._aux_wiring[:, :, None]).flatten(1),
            "heads.fc2.bias": F.pad(w["heads.fc2.bias"], (0, spare_logits)),
            "next_bar.fc1.weight": fc1[:HEAD_DIM],
            "next_bar.fc1.bias": w["heads.fc1.bias"][:HEAD_DIM],
            "next_bar.fc2.weight": w["heads.fc2.weight"][:NEXT_BAR_CLASSES],
            "next_bar.fc2.bias": w["heads.fc2.bias"][:NEXT_BAR_CLASSES],
        }
        return self._for_products({**w, **heads})

    def encode(self, policy: Tensors, states: Tensor) -> Tensor:
        h = _linear(policy, "input", (states * policy["gate"]).to(self._products))
        for block in range(NUM_BLOCKS):
            h = h + _mlp(policy, str(block), _norm(policy, f"{block}.norm", h))
        return _norm(policy, "norm", h)

    def q_values(self, policy: Tensors, z: Tensor) -> Tensor:
        """[row, member, action]"""
        streams = _mlp(policy, "q", z).float().unflatten(1, (NUM_MEMBERS, -1))
        value, advantage = streams[..., :1], streams[..., 1:]
        return value + advantage - advantage.mean(dim=2, keepdim=True)

    def p_up(self, aux: Tensors, z: Tensor) -> Tensor:
        logits = _mlp(aux, "next_bar", _mlp(aux, "trunk", z).relu()).float()
        return torch.sigmoid(logits[:, 1] - logits[:, 0])  # the softmax of two

    def aux_loss(self, aux: Tensors, z: Tensor, states: Tensor, labels: Tensor) -> Tensor:
        """The sum of each head's mean cross-entropy over its valid labels."""
        trunk = _mlp(aux, "trunk", z.detach()).relu()
        inputs = torch.cat([trunk, states[:, spec.PLAN_SLOTS].to(self._products)], dim=1)
        logits, owned = _mlp(aux, "heads", inputs).float(), self._aux_wiring.T
        log_p = torch.where(owned, logits[:, None], -torch.inf).log_softmax(dim=2)
        true = owned & (labels[:, :, None] == self._logit_class)  # [row, head, logit]
        valid = (labels != MASKED).sum(dim=0).clamp(min=1)
        return -(torch.where(true, log_p, 0) / valid[:, None]).sum()

    def _for_products(self, tensors: Tensors) -> Tensors:
        return {name: t if "norm" in name else t.to(self._products) for name, t in tensors.items()}


def factorised(normal: Tensor) -> Tensors:
    """The noisy layers' factors, from a standard normal vector."""
    return spec.unflatten(
        spec.NOISE_SHAPES, normal.sign() * normal.abs().sqrt(), torch.tensor_split
    )


def _linear(w: Tensors, name: str, x: Tensor) -> Tensor:
    return F.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])


def _mlp(w: Tensors, name: str, x: Tensor) -> Tensor:
    return _linear(w, f"{name}.fc2", _linear(w, f"{name}.fc1", x).relu_())


def _norm(w: Tensors, name: str, x: Tensor) -> Tensor:
    weight, bias = w[f"{name}.weight"], w[f"{name}.bias"]
    return F.layer_norm(x.float(), (HIDDEN_DIM,), weight, bias, NORM_EPS).to(x.dtype)
