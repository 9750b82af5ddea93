"""How NumPy dtypes stand for the element types of C++ pointers."""

import numbers
from typing import Any

import numpy as np

# NumPy has no such type. A named struct keeps it from passing for uint16.
bfloat16: np.dtype[np.void] = np.dtype([("bits", np.uint16)], metadata={"name": "__nv_bfloat16"})


def element_name(dtype: np.dtype[Any]) -> str:
    """Return the name by which a manifest knows `dtype`, or refuse one that no kernel can take."""
    if dtype.isnative and dtype.kind in "biuf" and dtype.itemsize <= 8:
        return dtype.name
    if dtype.isnative and dtype.names and not dtype.hasobject:
        name = dtype.metadata.get("name") if dtype.metadata else None
        return struct_name(name or "<unnamed>", dtype.itemsize)
    raise TypeError(f"a slice holds numbers or structs in native byte order, not {dtype}")


def struct_name(name: str, itemsize: int) -> str:
    """The size is part of the name, so that one comparison checks both."""
    return f"{name} ({itemsize} bytes)"


def encode(value: Any, dtype: np.dtype[Any]) -> bytes:
    """Return the bytes of one element that holds `value`. Only a float is ever rounded."""
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"a fill value must be a number, not {type(value).__name__}")
    if dtype == bfloat16:
        return _encode_bfloat16(value)
    if dtype.names:
        if value:
            raise ValueError(f"structs can only be filled with 0, not {value}")
        return bytes(dtype.itemsize)
    try:
        with np.errstate(over="raise", invalid="raise"):
            element = np.array(value, dtype)
        if dtype.kind == "f" or element.item() == value:
            return element.tobytes()
    except (ArithmeticError, ValueError):
        pass
    raise ValueError(f"{dtype} cannot hold {value}")


def _encode_bfloat16(value: Any) -> bytes:
    """Keep the upper half of a float32, rounding to nearest even as __float2bfloat16 does."""
    bits = int.from_bytes(encode(value, np.dtype(np.float32)), "little")
    upper = 0x7FFF if np.isnan(value) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return upper.to_bytes(2, "little")
