"""Between a flat vector on the host and its 167 named tensors."""

import numpy as np

from foxhunt_rt.layout import ParameterTable


def unflatten(table: ParameterTable, flat: np.ndarray) -> dict[str, np.ndarray]:
    """Views of `flat`, in the table's order."""
    return {
        name: flat[tensor.offset : tensor.offset + tensor.length].reshape(tensor.shape)
        for name, tensor in table.tensors.items()
    }


def flatten(table: ParameterTable, tensors: dict[str, np.ndarray]) -> np.ndarray:
    flat = np.zeros(table.size, np.float32)
    for name, view in unflatten(table, flat).items():
        view[...] = tensors[name]
    return flat
