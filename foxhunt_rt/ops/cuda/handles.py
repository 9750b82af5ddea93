"""The CUDA side's private memory: packed networks, the tape, and Adam's scratch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foxhunt_rt.layout import (
    NUM_AUX_HEADS,
    NUM_BLOCKS,
    NUM_GROUPS,
    NUM_WEIGHT_TENSORS,
    ParameterTable,
)
from foxhunt_rt.ops.cuda import geometry as g
from foxhunt_rt.ops.cuda.placement import placement
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.ops.cuda.tiles import FORWARD_TILES, LEARNING_TILES, block_rows
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ADAM_ENTRY
from foxhunt_rt.runtime import DeviceSlice, bfloat16

_ROWS_PER_SPLIT = 1024


@dataclass(frozen=True)
class Network:
    matrices: DeviceSlice  # [slabs, WARPS, 32 x 32] bf16; what no patch covers stays zero
    vectors: DeviceSlice  # [VECTOR_FLOATS]
    patches: DeviceSlice
    strips: DeviceSlice
    trainable: bool  # whether `matrices` holds the transposes too
    hopper: bool  # whether it is packed for forward_hopper, and not for the portable forward


@dataclass(frozen=True)
class Tape:
    block_rows: int
    activations: DeviceSlice  # [row tiles, TAPE_BANDS, 16, 32] bf16
    inverse_stds: DeviceSlice  # [rows, norms]
    aux_losses: DeviceSlice  # [NUM_AUX_HEADS, B]
    partials: DeviceSlice  # [products, splits, PRODUCT_FLOATS]
    arrivals: DeviceSlice  # [products] uint32
    elementwise_partials: DeviceSlice  # [row tiles, ELEMENTWISE_FLOATS]
    strips: DeviceSlice  # of those
    products: DeviceSlice
    pieces: DeviceSlice


@dataclass(frozen=True)
class Optimiser:
    table: DeviceSlice  # [NUM_WEIGHT_TENSORS] ADAM_ENTRY
    squares: DeviceSlice  # [NUM_GROUPS, NORM_PARTS]: the parts of each group's squared norm


def network(
    queue: Queue,
    memory: Memory,
    name: str,
    table: ParameterTable,
    rows: int = 1,
    trainable: bool = False,
) -> Network:
    places = placement(table.actions)
    slabs = g.ALL_SLABS if trainable else g.FORWARD_SLABS
    return Network(
        matrices=memory.filled(f"{name}.matrices", (slabs, g.WARPS, g.BAND * g.BAND), bfloat16),
        vectors=memory.filled(f"{name}.vectors", (g.VECTOR_FLOATS,), np.float32),
        patches=memory.constant(f"{name}.patches", places.patches),
        strips=memory.constant(f"{name}.strips", places.strips),
        trainable=trainable,
        hopper=_suits_hopper(queue, rows),
    )


def for_rows(queue: Queue, network: Network, rows: int) -> Network:
    return replace(network, hopper=_suits_hopper(queue, rows))


def _suits_hopper(queue: Queue, rows: int) -> bool:
    is_many = block_rows(queue, rows, FORWARD_TILES) == FORWARD_TILES[-1]
    return is_many and "forward_hopper" in queue.kernels


def tape(queue: Queue, memory: Memory, table: ParameterTable, rows: int) -> Tape:
    places = placement(table.actions)
    padded = blocks(rows, g.TAPE_ROW_MULTIPLE) * g.TAPE_ROW_MULTIPLE
    splits = min(blocks(rows, _ROWS_PER_SPLIT), g.MAX_SPLITS)
    bands = (padded // g.TILE_ROWS, g.TAPE_BANDS, g.TILE_ROWS, g.BAND)
    products = len(places.products)

    def floats(name: str, *shape: int) -> DeviceSlice:
        buffer: DeviceSlice = memory.filled(f"tape.{name}", shape, np.float32)
        return buffer

    return Tape(
        block_rows=block_rows(queue, rows, LEARNING_TILES),
        activations=memory.filled("tape.activations", bands, bfloat16),
        inverse_stds=floats("inverse_stds", padded, NUM_BLOCKS + 1),
        aux_losses=floats("aux_losses", NUM_AUX_HEADS, rows),
        partials=floats("partials", products, splits, g.PRODUCT_FLOATS),
        arrivals=memory.filled("tape.arrivals", (products,), np.uint32),
        elementwise_partials=floats("elementwise", padded // g.TILE_ROWS, g.ELEMENTWISE_FLOATS),
        strips=memory.constant("tape.strips", places.strips[: g.ELEMENTWISE_STRIPS]),
        products=memory.constant("tape.products", places.products),
        pieces=memory.constant("tape.pieces", places.pieces),
    )


def optimiser(queue: Queue, memory: Memory, entries: Callable[[], np.ndarray]) -> Optimiser:
    return Optimiser(
        table=memory.initialised("adam.table", (NUM_WEIGHT_TENSORS,), ADAM_ENTRY, entries),
        squares=memory.filled("adam.squares", (NUM_GROUPS, g.NORM_PARTS), np.float32),
    )
