"""Reads kernel signatures: types from what EXPORT_KERNEL left in the PTX, names from the source."""

import re
import struct

import numpy as np

from foxhunt_rt.runtime.dtypes import struct_name
from foxhunt_rt.runtime.errors import BuildError
from foxhunt_rt.runtime.manifest import Parameter, Passing

RECORD = struct.Struct("<Ic?c121s")  # signature::Parameter in signature.cuh
PASSING: dict[bytes, Passing] = {b"v": "value", b"p": "pointer", b"n": "nullable"}
QUALIFIERS = {"const", "volatile", "__restrict__", "__attribute__"}


def read_signatures(ptx: str, preprocessed: str) -> dict[str, list[Parameter]]:
    """Return the parameters of every kernel in one translation unit."""
    source = re.sub(r"(?m)^#.*$", "", preprocessed)
    signatures = {}
    for kernel in re.findall(r"\.entry (\w+)", ptx):
        records = _records(kernel, ptx)
        names = _parameter_names(kernel, source)
        if len(names) < len(records):
            raise BuildError(f"the parameter names of kernel {kernel} could not be read")
        signatures[kernel] = [_decode(*pair) for pair in zip(names, records, strict=False)]
    return signatures


def _records(kernel: str, ptx: str) -> list[bytes]:
    match = re.search(rf"\.b8 signature_of_{kernel}\[(\d+)\](?: = \{{([^}}]*)\}})?;", ptx)
    if match is None:
        raise BuildError(
            f'kernel {kernel} has no signature: declare it extern "C" '
            "and follow it with EXPORT_KERNEL(its_name);"
        )
    # PTX leaves out an initialiser's trailing zeros.
    data = bytes(map(int, re.findall(r"\d+", match[2] or ""))).ljust(int(match[1]), b"\0")
    return [data[at : at + RECORD.size] for at in range(0, len(data) - RECORD.size, RECORD.size)]


def _decode(name: str, record: bytes) -> Parameter:
    itemsize, passing, const, kind, type_name = RECORD.unpack(record)
    if kind == b"V":
        element = struct_name(type_name.rstrip(b"\0").removesuffix(b"]").decode(), itemsize)
    else:
        element = np.dtype(f"{kind.decode()}{itemsize}").name
    return Parameter(name, PASSING[passing], element, const)


def _parameter_names(kernel: str, source: str) -> list[str]:
    head = rf"__attribute__\(\(global\)\)[^;{{}}]*?\b{kernel}\s*"
    definition = re.search(head + r"\(([^;{}]*)\)\s*\{", source)
    if definition is None:
        return []
    # Drop what is in brackets, innermost first, so that every comma left ends a parameter.
    text, dropped = definition[1], 1
    while dropped:
        text, dropped = re.subn(r"\([^()]*\)|\[[^][]*\]|<[^<>]*>", " ", text)
    return [_declared_name(declaration) for declaration in text.split(",")]


def _declared_name(declaration: str) -> str:
    words = [word for word in re.findall(r"\w+", declaration) if word not in QUALIFIERS]
    return words[-1] if len(words) > 1 else "<unnamed>"
