"""Cut the 167 tensors into the patches, strips, products and pieces that the kernels walk."""

from dataclasses import dataclass
from functools import cache
from operator import itemgetter

import numpy as np

from foxhunt_rt.layout import (
    HIDDEN_DIM,
    NUM_AUX_HEADS,
    NUM_BLOCKS,
    NUM_MEMBERS,
    STREAMS,
    ParameterTable,
    Tensor,
    aux_param_specs,
)
from foxhunt_rt.ops.cuda import geometry as g
from foxhunt_rt.ops.cuda.geometry import ABSENT, BAND, WARPS

_Row = dict[str, int]  # by field


@dataclass(frozen=True)
class Placement:
    patches: np.ndarray  # PATCH
    strips: np.ndarray  # STRIP; those of the gate and the norms come first
    products: np.ndarray  # PRODUCT
    pieces: np.ndarray  # PIECE


@dataclass(frozen=True)
class _Outputs:
    """Up to a band of one layer's outputs."""

    first: int  # among the layer's outputs
    forward: list[int]  # a packed patch for each band of inputs
    backward: list[int]  # likewise, as far as a gradient flows back
    bias: int
    dy_column: int  # on the tape
    x_band: int
    narrow_row: int = ABSENT


@cache
def placement(actions: int) -> Placement:
    placer = _Placer(ParameterTable(actions))
    _place_encoder(placer)
    _place_members(placer)
    _place_aux(placer)
    # A noisy patch is twice the work for Adam, so those must not be left to the end.
    placer.patches.sort(key=lambda patch: patch["sigma"] == ABSENT or patch["rows"] < BAND)
    products: list[_Row] = []
    pieces: list[_Row] = []
    for bands, own in placer.products:
        if own:  # not every head reads the plan
            products.append(bands | {"first_piece": len(pieces), "pieces": len(own)})
            pieces += own
    return Placement(
        _records(placer.patches, g.PATCH),
        _records(placer.strips, g.STRIP),
        _records(products, g.PRODUCT),
        _records(pieces, g.PIECE),
    )


def _records(rows: list[_Row], dtype: np.dtype[np.void]) -> np.ndarray:
    return np.array([*map(itemgetter(*dtype.names or ()), rows)], dtype)


def _source(mu: Tensor, sigma: int, first: int) -> _Row:
    """Where some elements lie in the flat vectors, from the tensor's `first`."""
    own_sigma = ABSENT if sigma == ABSENT else sigma + first
    return {"tensor": mu.index, "mu": mu.offset + first, "sigma": own_sigma}


@cache
def _hopper_order() -> dict[int, int]:
    """Where forward_hopper wants each forward patch."""

    def slabs(first: int, count: int) -> list[int]:
        return list(range(first * WARPS, (first + count) * WARPS))

    def columns(*bands: tuple[int, int]) -> list[int]:
        """All patches of these bands of outputs, each given by its first slab and its warp."""
        return [(slab + k) * WARPS + warp for k in range(WARPS) for slab, warp in bands]

    def mlp(fc1: int) -> list[int]:
        return [
            patch
            for band in range(WARPS)
            for patch in columns((fc1, band)) + slabs(fc1 + WARPS + band, 1)
        ]

    order = slabs(g.FORWARD_INPUT, g.STATE_BANDS)
    for block in range(NUM_BLOCKS):
        order += mlp(g.FORWARD_BLOCKS + 2 * block * WARPS)
    for member, stream in np.ndindex(NUM_MEMBERS, len(STREAMS)):
        first = g.FORWARD_Q_HIDDEN + stream * g.HEAD_BANDS * WARPS
        order += columns((first, member), (first + WARPS, member))
    order += mlp(g.FORWARD_AUX_TRUNK) + columns(
        (g.FORWARD_AUX_HIDDEN, 0), (g.FORWARD_AUX_HIDDEN, 1)
    )
    return {patch: g.HOPPER_START * WARPS + place for place, patch in enumerate(order)}


def _wide(
    first: int, warp: int, forward: int, backward: int, bias: int, dy_band: int, x_band: int
) -> _Outputs:
    """A band that `warp` computes from the slabs at `forward`; `backward` is its transpose's."""
    return _Outputs(
        first,
        forward=[(forward + k) * WARPS + warp for k in range(WARPS + 1)],  # the last is the plan's
        backward=[] if backward == ABSENT else [backward * WARPS + k for k in range(WARPS)],
        bias=bias,
        dy_column=dy_band * BAND,
        x_band=x_band,
    )


def _place_encoder(placer: "_Placer") -> None:
    placer.elementwise("encoder.gate", g.VECTOR_GATE)
    norms = [*(f"encoder.blocks.{block}.norm" for block in range(NUM_BLOCKS)), "encoder.norm"]
    for index, name in enumerate(f"{norm}.{part}" for norm in norms for part in ("weight", "bias")):
        placer.elementwise(name, g.VECTOR_NORMS + index * HIDDEN_DIM)

    placer.dense(
        "encoder.input",
        g.FORWARD_INPUT,
        g.BACKWARD_INPUT,
        g.VECTOR_INPUT,
        g.TAPE_D_INPUT,
        g.TAPE_GATED,
    )
    tapes = ((g.TAPE_D_HIDDEN, g.TAPE_NORMED), (g.TAPE_D_BLOCK, g.TAPE_HIDDEN))
    for layer in range(2 * NUM_BLOCKS):
        block, fc = divmod(layer, 2)
        dy, x = tapes[fc]
        placer.dense(
            f"encoder.blocks.{block}.fc{fc + 1}",
            g.FORWARD_BLOCKS + layer * WARPS,
            g.BACKWARD_BLOCKS + (2 * NUM_BLOCKS - 1 - layer) * WARPS,
            g.VECTOR_BLOCKS + layer * HIDDEN_DIM,
            dy + block * WARPS,
            x + block * WARPS,
        )


def _place_members(placer: "_Placer") -> None:
    """Warp m runs member m, whose hidden units come a band at a time, in four rounds."""
    placer.multiply(g.TAPE_D_Q_HIDDEN, NUM_MEMBERS * g.MEMBER_BANDS, g.TAPE_Z, WARPS)
    for member in range(NUM_MEMBERS):
        first_band = member * g.MEMBER_BANDS
        dy_column = g.TAPE_D_Q_OUT * BAND + member * g.NARROW
        placer.multiply(dy_column // BAND, 1, g.TAPE_Q_HIDDEN + first_band, g.MEMBER_BANDS)
        for index, stream in enumerate(STREAMS):
            rounds = range(index * g.HEAD_BANDS, (index + 1) * g.HEAD_BANDS)
            hidden = [
                _wide(
                    (r - rounds.start) * BAND,
                    member,
                    g.FORWARD_Q_HIDDEN + r * WARPS,
                    g.BACKWARD_Q_HIDDEN + r * WARPS + member,
                    g.VECTOR_Q_HIDDEN + (first_band + r) * BAND,
                    g.TAPE_D_Q_HIDDEN + first_band + r,
                    g.TAPE_Z,
                )
                for r in rounds
            ]
            row = g.VALUE_OUTPUT if stream == "value" else 0
            out = _Outputs(
                0,
                forward=[(g.FORWARD_Q_OUT + r) * WARPS + member for r in rounds],
                backward=[(g.BACKWARD_Q_OUT + r) * WARPS + member for r in rounds],
                bias=g.VECTOR_Q_OUT + member * g.NARROW + row,
                dy_column=dy_column + row,
                x_band=g.TAPE_Q_HIDDEN + first_band + rounds.start,
                narrow_row=row,
            )
            placer.layer(f"q.{member}.{stream}.fc1", hidden)
            placer.layer(f"q.{member}.{stream}.fc2", [out])


def _place_aux(placer: "_Placer") -> None:
    placer.dense(
        "aux.trunk.fc1",
        g.FORWARD_AUX_TRUNK,
        ABSENT,
        g.VECTOR_AUX_TRUNK,
        g.TAPE_D_TRUNK_HIDDEN,
        g.TAPE_Z,
    )
    placer.dense(
        "aux.trunk.fc2",
        g.FORWARD_AUX_TRUNK + WARPS,
        g.BACKWARD_AUX_TRUNK,
        g.VECTOR_AUX_TRUNK + HIDDEN_DIM,
        g.TAPE_D_H_S2_AUX,
        g.TAPE_TRUNK_HIDDEN,
    )

    hidden_bands = NUM_AUX_HEADS * g.HEAD_BANDS
    placer.multiply(g.TAPE_D_AUX_HIDDEN, hidden_bands, g.TAPE_H_S2_AUX, WARPS + 1)
    placer.multiply(g.TAPE_D_AUX_OUT, 1, g.TAPE_AUX_HIDDEN, hidden_bands)
    for spec in aux_param_specs:
        place = placer.weight if spec.part == "weight" else placer.bias
        for outputs in _head_outputs(spec.head)[spec.layer]:
            place(spec.name.rpartition(".")[0], outputs)


def _head_outputs(head: int) -> dict[str, list[_Outputs]]:
    warps = range(head * g.HEAD_BANDS, (head + 1) * g.HEAD_BANDS)
    hidden = [
        _wide(
            (warp - warps.start) * BAND,
            warp,
            g.FORWARD_AUX_HIDDEN,
            g.BACKWARD_AUX_HIDDEN + warp,
            g.VECTOR_AUX_HIDDEN + warp * BAND,
            g.TAPE_D_AUX_HIDDEN + warp,
            g.TAPE_H_S2_AUX,
        )
        for warp in warps
    ]
    out = _Outputs(
        0,
        forward=[g.FORWARD_AUX_OUT * WARPS + warp for warp in warps],
        backward=[g.BACKWARD_AUX_OUT * WARPS + warp for warp in warps],
        bias=g.VECTOR_AUX_OUT + head * g.NARROW,
        dy_column=g.TAPE_D_AUX_OUT * BAND + head * g.NARROW,
        x_band=g.TAPE_AUX_HIDDEN + warps.start,
        narrow_row=0,
    )
    return {"fc1": hidden, "fc2": [out]}


class _Placer:
    """Collects rows of the tables."""

    def __init__(self, table: ParameterTable) -> None:
        self._table = table
        self._squares: dict[tuple[int, int], tuple[list[_Row], int, int]] = {}
        self.patches: list[_Row] = []
        self.strips: list[_Row] = []
        self.products: list[tuple[_Row, list[_Row]]] = []  # each one's bands, and its pieces

    def multiply(self, dy_band: int, dy_bands: int, x_band: int, x_bands: int) -> None:
        """Have weight_gradients work out dY^T X for these bands of the tape."""
        side = g.PRODUCT_BANDS
        for top, left in np.ndindex(-(-dy_bands // side), -(-x_bands // side)):
            dy, height = dy_band + top * side, min(side, dy_bands - top * side)
            x, width = x_band + left * side, min(side, x_bands - left * side)
            pieces: list[_Row] = []
            bands = {"dy_band": dy, "dy_bands": height, "x_band": x, "x_bands": width}
            self.products.append((bands, pieces))
            for row, column in np.ndindex(height, width):
                self._squares[dy + row, x + column] = pieces, row * BAND, column * BAND

    def dense(self, name: str, forward: int, backward: int, bias: int, dy: int, x: int) -> None:
        """A layer of HIDDEN_DIM outputs, a band to a warp."""
        self.multiply(dy, WARPS, x, self._table.tensors[f"{name}.weight"].shape[1] // BAND)
        transposes = [ABSENT if backward == ABSENT else backward + w for w in range(WARPS)]
        bands = [
            _wide(w * BAND, w, forward, transposes[w], bias + w * BAND, dy + w, x)
            for w in range(WARPS)
        ]
        self.layer(name, bands)

    def layer(self, name: str, bands: list[_Outputs]) -> None:
        for outputs in bands:
            self.weight(name, outputs)
            self.bias(name, outputs)

    def weight(self, layer: str, outputs: _Outputs) -> None:
        mu, sigma = self._tensors(layer, "weight")
        (height, stride), noisy = mu.shape, self._table.noisy_layers.get(layer)
        for k, left in enumerate(range(0, stride, BAND)):
            first = outputs.first * stride + left
            source = _source(mu, sigma, first) | {
                "stride": stride,
                "rows": min(BAND, height - outputs.first),
                "columns": min(BAND, stride - left),
                "noise_of_rows": noisy.noise_out + outputs.first if noisy else ABSENT,
                "noise_of_columns": noisy.noise_in + left if noisy else ABSENT,
            }
            packed = {
                "narrow_row": outputs.narrow_row,
                "forward": outputs.forward[k],
                "backward": outputs.backward[k] if k < len(outputs.backward) else ABSENT,
                "hopper": _hopper_order().get(outputs.forward[k], ABSENT),
            }
            self.patches.append(source | packed)
            pieces, row, column = self._square(outputs, k)
            pieces.append(source | {"corner": row * g.PRODUCT_PITCH + column})

    def bias(self, layer: str, outputs: _Outputs) -> None:
        mu, sigma = self._tensors(layer, "bias")
        noisy, first = self._table.noisy_layers.get(layer), outputs.first
        source = _source(mu, sigma, first)
        length, noise = min(BAND, mu.length - first), noisy.noise_out + first if noisy else ABSENT
        self.strips.append(source | {"length": length, "noise": noise, "packed": outputs.bias})
        pieces, row, _ = self._square(outputs, 0)
        corner = g.PRODUCT_WIDTH * g.PRODUCT_PITCH + row
        one_row = {"stride": 0, "rows": 1, "columns": length, "corner": corner}
        pieces.append(source | one_row | {"noise_of_rows": ABSENT, "noise_of_columns": noise})

    def elementwise(self, name: str, packed: int) -> None:
        tensor = self._table.tensors[name]
        for first in range(0, tensor.length, BAND):
            strip = {"length": BAND, "noise": ABSENT, "packed": packed + first}
            self.strips.append(_source(tensor, ABSENT, first) | strip)

    def _square(self, outputs: _Outputs, k: int) -> tuple[list[_Row], int, int]:
        """The pieces of the square with the gradient for input band k, and its row and column."""
        band, within = divmod(outputs.dy_column, BAND)
        pieces, row, column = self._squares[band, outputs.x_band + k]
        return pieces, row + within, column

    def _tensors(self, layer: str, part: str) -> tuple[Tensor, int]:
        """The mu, and the offset of its sigma."""
        tensors, name = self._table.tensors, f"{layer}.{part}"
        if name in tensors:
            return tensors[name], ABSENT
        mu, sigma = tensors[f"{name}_mu"], tensors[f"{name}_sigma"]
        assert sigma.index == mu.index + 1
        return mu, sigma.offset
