"""Calculated floors, in microseconds, at the rates that an H100 was measured to reach."""

from foxhunt_rt.layout import ParameterTable

FLOPS = 798e12  # of a large bf16 product
BYTES_PER_SECOND = 3.0e12  # of a large copy, reads and writes together
OPTIMISER_BYTES = 9 * 4  # reads five float32 vectors, and writes all but the gradient

_TABLE = ParameterTable(actions=3)


def _products(rows: int, *prefixes: str) -> float:
    """One pass through the layers of these names."""
    weights = sum(
        tensor.length
        for name, tensor in _TABLE.tensors.items()
        if name.startswith(prefixes) and len(tensor.shape) == 2 and not name.endswith("sigma")
    )
    return 1e6 * 2 * rows * weights / FLOPS


def update(batch_size: int) -> float:
    """A backward pass counts as two forward ones, and the optimiser must wait for it."""
    policy, aux = _products(batch_size, "encoder.", "q."), _products(batch_size, "aux.")
    return (3 + 2) * policy + (1 + 2) * aux + 1e6 * OPTIMISER_BYTES * _TABLE.size / BYTES_PER_SECOND


def rollout(envs: int) -> float:
    return _products(envs, "encoder.", "q.", "aux.trunk.", "aux.next_bar.")
