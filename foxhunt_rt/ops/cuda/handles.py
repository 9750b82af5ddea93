"""The CUDA side's private memory: packed networks, and the tape with its partial gradients."""

from dataclasses import dataclass

import numpy as np

from foxhunt_rt.layout import NUM_AUX_HEADS, NUM_BLOCKS, ParameterTable
from foxhunt_rt.ops.cuda import geometry as g
from foxhunt_rt.ops.cuda.placement import placement
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.ops.cuda.tiles import FORWARD_TILES, LEARNING_TILES, block_rows
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.runtime import DeviceSlice, bfloat16

# More splits of the batch fill more processors, and give the reduce more to read.
_ROWS_PER_SPLIT = 1024
_MAX_SPLITS = 3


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
    partials: DeviceSlice  # [splits, products, PRODUCT_FLOATS]
    elementwise_partials: DeviceSlice  # [row tiles, ELEMENTWISE_FLOATS]
    patches: DeviceSlice
    strips: DeviceSlice
    policy_products: DeviceSlice
    aux_products: DeviceSlice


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
        hopper="forward_hopper" in queue.kernels
        and block_rows(queue, rows, FORWARD_TILES) == FORWARD_TILES[-1],
    )


def tape(queue: Queue, memory: Memory, table: ParameterTable, rows: int) -> Tape:
    places = placement(table.actions)
    padded = blocks(rows, g.TAPE_ROW_MULTIPLE) * g.TAPE_ROW_MULTIPLE
    splits = min(blocks(rows, _ROWS_PER_SPLIT), _MAX_SPLITS)
    bands = (padded // g.TILE_ROWS, g.TAPE_BANDS, g.TILE_ROWS, g.BAND)
    products = memory.constant("tape.products", places.products)

    def floats(name: str, *shape: int) -> DeviceSlice:
        buffer: DeviceSlice = memory.filled(f"tape.{name}", shape, np.float32)
        return buffer

    return Tape(
        block_rows=block_rows(queue, rows, LEARNING_TILES),
        activations=memory.filled("tape.activations", bands, bfloat16),
        inverse_stds=floats("inverse_stds", padded, NUM_BLOCKS + 1),
        aux_losses=floats("aux_losses", NUM_AUX_HEADS, rows),
        partials=floats("partials", splits, len(products), g.PRODUCT_FLOATS),
        elementwise_partials=floats("elementwise", padded // g.TILE_ROWS, g.ELEMENTWISE_FLOATS),
        patches=memory.constant("tape.patches", places.patches),
        strips=memory.constant("tape.strips", places.strips),
        policy_products=products[: places.policy_products],
        aux_products=products[places.policy_products :],
    )
