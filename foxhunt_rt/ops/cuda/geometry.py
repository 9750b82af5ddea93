"""Where the kernels keep packed weights, activations and partial gradients.

The build copies these numbers and records to C++. `cuda/fragments.cuh` explains the terms: a
*band* is 32 columns of activations, a *patch* is 32 x 32 weights, and a *slab* is the eight patches
that the eight warps of a block multiply by one band.
"""

from collections.abc import Callable

import numpy as np

from foxhunt_rt.layout import (
    HEAD_DIM,
    HIDDEN_DIM,
    MAX_ACTIONS,
    NUM_AUX_HEADS,
    NUM_BLOCKS,
    NUM_MEMBERS,
    STATE_DIM,
    STREAMS,
)
from foxhunt_rt.ops.records import record

BAND = 32
WARPS = HIDDEN_DIM // BAND
LANES = 32
THREADS = LANES * WARPS
TILE_ROWS = 16  # of one tensor-core product
STATE_BANDS = STATE_DIM // BAND
HEAD_BANDS = HEAD_DIM // BAND
MEMBER_BANDS = len(STREAMS) * HEAD_BANDS
NARROW = 8  # outputs of a last layer: a head's classes, or a member's advantages and then its value
VALUE_OUTPUT = MAX_ACTIONS

assert NUM_MEMBERS == WARPS, "a warp runs a member"
assert NUM_AUX_HEADS * HEAD_BANDS <= WARPS, "the heads' hidden layers share one product"


def _allocator() -> Callable[[int], int]:
    """Hands out consecutive ranges, by their starts."""
    end = 0

    def take(count: int) -> int:
        nonlocal end
        end += count
        return end - count

    return take


# Packed matrices, in slabs, in the order that a kernel multiplies by them. The narrow layers are
# read out of turn, and come last: a warp that reads ahead of its final slab lands on them.
_slabs = _allocator()
FORWARD_INPUT = _slabs(STATE_BANDS)
FORWARD_BLOCKS = _slabs(NUM_BLOCKS * 2 * WARPS)
FORWARD_Q_HIDDEN = _slabs(MEMBER_BANDS * WARPS)
FORWARD_AUX_TRUNK = _slabs(2 * WARPS)
FORWARD_AUX_HIDDEN = _slabs(WARPS)
FORWARD_PLAN = _slabs(1)
FORWARD_Q_OUT = _slabs(MEMBER_BANDS)
FORWARD_AUX_OUT = _slabs(1)
HOPPER_SLABS = FORWARD_AUX_HIDDEN + HEAD_BANDS  # forward_hopper's copy, up to the next-bar head
HOPPER_START = _slabs(HOPPER_SLABS)
FORWARD_SLABS = _slabs(0)
BACKWARD_Q_HIDDEN = _slabs(MEMBER_BANDS * WARPS)
BACKWARD_BLOCKS = _slabs(NUM_BLOCKS * 2 * WARPS)  # last layer first
BACKWARD_INPUT = _slabs(WARPS)
BACKWARD_AUX_HIDDEN = _slabs(WARPS)
BACKWARD_AUX_TRUNK = _slabs(WARPS)  # fc2 alone: no gradient passes through fc1
BACKWARD_Q_OUT = _slabs(MEMBER_BANDS)
BACKWARD_AUX_OUT = _slabs(1)
ALL_SLABS = _slabs(0)

# Packed vectors, in floats. The last norm counts as one more of the blocks' norms.
_floats = _allocator()
VECTOR_GATE = _floats(STATE_DIM)
VECTOR_NORMS = _floats((NUM_BLOCKS + 1) * 2 * HIDDEN_DIM)  # weight, then bias
ELEMENTWISE_FLOATS = _floats(0)  # q_backward sums the gradients of those itself, a tile at a time
ELEMENTWISE_STRIPS = ELEMENTWISE_FLOATS // BAND
VECTOR_BLOCKS = _floats(NUM_BLOCKS * 2 * HIDDEN_DIM)
VECTOR_Q_HIDDEN = _floats(NUM_MEMBERS * MEMBER_BANDS * BAND)
VECTOR_Q_OUT = _floats(NUM_MEMBERS * NARROW)
VECTOR_INPUT = _floats(HIDDEN_DIM)
VECTOR_AUX_TRUNK = _floats(2 * HIDDEN_DIM)
VECTOR_AUX_HIDDEN = _floats(HIDDEN_DIM)
VECTOR_AUX_OUT = _floats(BAND)
VECTOR_FLOATS = _floats(0)

# The tape, in bands: each layer's input, and (D_) the gradient of its output.
_bands = _allocator()
TAPE_GATED = _bands(STATE_BANDS)
TAPE_D_INPUT = _bands(WARPS)
TAPE_UNIT = _bands((NUM_BLOCKS + 1) * WARPS)  # a norm's output before its weight and bias
TAPE_NORMED = _bands(NUM_BLOCKS * WARPS)
TAPE_Z = _bands(WARPS)
TAPE_HIDDEN = _bands(NUM_BLOCKS * WARPS)
TAPE_D_HIDDEN = _bands(NUM_BLOCKS * WARPS)
TAPE_D_BLOCK = _bands(NUM_BLOCKS * WARPS)
TAPE_Q_HIDDEN = _bands(NUM_MEMBERS * MEMBER_BANDS)
TAPE_D_Q_HIDDEN = _bands(NUM_MEMBERS * MEMBER_BANDS)
TAPE_D_Q_OUT = _bands(NUM_MEMBERS * NARROW // BAND)
TAPE_TRUNK_HIDDEN = _bands(WARPS)
TAPE_D_TRUNK_HIDDEN = _bands(WARPS)
TAPE_H_S2_AUX = _bands(WARPS)
TAPE_PLAN = _bands(1)
TAPE_D_H_S2_AUX = _bands(WARPS)
TAPE_AUX_HIDDEN = _bands(WARPS)
TAPE_D_AUX_HIDDEN = _bands(WARPS)
TAPE_D_AUX_OUT = _bands(1)
TAPE_BANDS = _bands(0)
TAPE_ROW_MULTIPLE = 64  # the tape has whole tiles of every size; spare rows carry zero gradient

# A block of weight_gradients sums a square of dY^T X over its split of the batch. A further row
# holds the column sums of dY: the bias's gradient.
PRODUCT_BANDS = 4
PRODUCT_WIDTH = PRODUCT_BANDS * BAND
PRODUCT_PITCH = PRODUCT_WIDTH + 8  # of its rows, so that shared memory has no bank conflicts
PRODUCT_FLOATS = (PRODUCT_WIDTH + 1) * PRODUCT_PITCH
MOST_PIECES = 3 * WARPS  # sixteen of weights and four of biases, rounded up
MAX_SPLITS = 3  # more fill more processors, and leave more to be added up
PRODUCT_STAGES = 4
PRODUCT_STAGE_ROWS = 32

RING_STAGE_BYTES = 16384
RING_SLOT_BYTES = RING_STAGE_BYTES + 16  # with its two barriers
PRODUCT_RING_STAGES = 5  # so that two blocks fit a processor
WEIGHT_RING_STAGES = 7
NARROW_PATCHES = MEMBER_BANDS * WARPS + HEAD_BANDS  # the members', and the next-bar head's
HOPPER_ROWS = WARPS * TILE_ROWS
HOPPER_BYTES = (
    WEIGHT_RING_STAGES * RING_SLOT_BYTES + 4 * VECTOR_FLOATS + NARROW_PATCHES * 16 * LANES
)
STATE_PARTS_BYTES = 4 * TILE_ROWS * STATE_DIM  # a warp's, in stepping_hopper.cuh

TRADING_WARPS = 4  # beside the network's, in a block of collect or backtest
STEPPING_THREADS = THREADS + TRADING_WARPS * LANES
GATHER_ROWS = 32  # states that a block assembles
SIMULATOR_THREADS = LANES  # small blocks spread the few, long threads over more processors
MAX_TEAMS = 4  # of THREADS each, in a block of adam_and_pack, which then fills a processor
NORM_PARTS = 5 * LANES  # room for those of a group's squared norm
ABSENT = -1

PRODUCT = record(
    "Product",
    dy_band=np.int32,
    dy_bands=np.int32,
    x_band=np.int32,
    x_bands=np.int32,
    first_piece=np.int32,
    pieces=np.int32,
)

# Up to 32 x 32 elements of a product's square, and where they go in the flat gradient.
PIECE = record(
    "Piece",
    corner=np.int32,  # in the square
    tensor=np.int32,  # all the rest are as in a PATCH
    mu=np.int32,
    sigma=np.int32,
    stride=np.int32,
    rows=np.int32,
    columns=np.int32,
    noise_of_rows=np.int32,  # ABSENT for a bias too, which is one row
    noise_of_columns=np.int32,
)

# Up to 32 x 32 elements of a matrix, and where they are packed.
PATCH = record(
    "Patch",
    tensor=np.int32,  # its row in the parameter table; a sigma has the next
    mu=np.int32,  # its first element in the flat weights
    sigma=np.int32,  # or ABSENT
    stride=np.int32,
    rows=np.int32,
    columns=np.int32,
    noise_of_rows=np.int32,
    noise_of_columns=np.int32,
    narrow_row=np.int32,  # its first row among a narrow layer's outputs, or ABSENT
    forward=np.int32,  # its index among the packed patches
    backward=np.int32,  # that of its transpose, or ABSENT
    hopper=np.int32,  # that of forward_hopper's copy, or ABSENT
)

# The same for up to 32 elements of a vector.
STRIP = record(
    "Strip",
    tensor=np.int32,
    mu=np.int32,
    sigma=np.int32,
    length=np.int32,
    noise=np.int32,
    packed=np.int32,
)
