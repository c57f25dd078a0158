"""The variants of index and index_put, which differ only in how an item finds its addresses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from strideproof.models.address import simt_index
from strideproof.models.address.domain import Int, wrap_unsigned
from strideproof.models.address.indexing import packed_strides, peel, peel_axis
from strideproof.models.address.layout import offset
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import broadcast_shapes, normal_axes
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.host import (
    SimtHost,
    SimtOperand,
    axes_of,
    columns,
    fuse_axes,
    magic,
)
from strideproof.models.machine import Lanes


@dataclass(frozen=True, slots=True)
class Indexing:
    """The shapes of one use of advanced indexing. `picked` is the indices' common shape."""

    x_shape: Shape
    axes: Shape
    picked: Shape

    @classmethod
    def of(cls, x_shape: Shape, index_shapes: Sequence[Shape], axes: Sequence[int]) -> "Indexing":
        picked = tuple(map(int, broadcast_shapes(index_shapes)))
        return cls(tuple(map(int, x_shape)), normal_axes(axes, len(x_shape)), picked)

    @property
    def mask(self) -> list[bool]:
        return [d in self.axes for d in range(len(self.x_shape))]

    @property
    def adjacent(self) -> bool:
        return bool(simt_index.is_adjacent(self.mask))

    @property
    def leading(self) -> int:
        """How many axes of the result come before those of the indices."""
        return self.axes[0] if self.adjacent else 0

    @property
    def result_shape(self) -> Shape:
        return self.spliced(self.others(self.x_shape), self.picked)

    def indexed(self, per_axis: Sequence[int]) -> Shape:
        return tuple(per_axis[d] for d in self.axes)

    def others(self, per_axis: Sequence[int]) -> Shape:
        return tuple(one for d, one in enumerate(per_axis) if d not in self.axes)

    def spliced(self, others: Shape, picked: Shape) -> Shape:
        """Something for each axis of the result, from its two sources."""
        at = self.leading
        return others[:at] + picked + others[at:]


class ItemAddresses(NamedTuple):
    """An item's address in each index, its base in x, and its address in the result or values."""

    slots: Sequence[Int]
    base: Int
    own: Int


class PlacesPlan(NamedTuple):
    """`x_strides` are those that the index values multiply.

    Each `row_items` items use the same index values, and are neighbours in x and in `own`.
    """

    threads: int
    items_per_core: int
    x_strides: Shape
    place: Callable[[Array], ItemAddresses]
    row_items: int = 1


def stage_indices(host: SimtHost, first: int, picked: Shape, dense: bool) -> list[SimtOperand]:
    positions = range(first, len(host.node.args))
    operands = (host.operand(at, f"index {at - first}").stretched(picked) for at in positions)
    return [host.staged_index(operand, dense) for operand in operands]


def dense_plan(host: SimtHost, variant: str, indexing: Indexing, bits: int) -> PlacesPlan:
    """`indexing` counts in units, if the last axis is packed."""
    shape, count = indexing.x_shape, len(indexing.axes)
    strides, positions = packed_strides(shape), prod(indexing.picked)
    others, other_strides = indexing.others(shape), indexing.others(strides)
    divide = magic(bits)
    if variant == "pair":
        return PlacesPlan(
            512, 512, (shape[1], 1), lambda item: ItemAddresses([item, item], 0, item)
        )
    adjacent = simt_index.is_adjacent(_read_mask(host, indexing))
    if not adjacent and not simt_index.has_separated_build(count, len(others)):
        raise Declined("the separated kernel has no build for these counts of axes")
    first = indexing.axes[0]
    outer, slab, inner = prod(shape[:first]), prod(shape[first:]), prod(others[first:])

    def place(item: Array) -> ItemAddresses:
        if not adjacent:
            slot, base = simt_index.separated_place(item, others, other_strides, divide)
        elif slab == 1 and host.has(switches.INDEX_UNIT_SLAB):
            slot, base = peel_axis(item, outer * inner, divide)
        else:
            slot, base = simt_index.adjacent_place(item, outer, positions, inner, slab, divide)
        return ItemAddresses([slot] * count, base, item)

    threads = (512 if positions < 1024 else 1024) // (1 if count <= 4 else 2) if adjacent else 1024
    row_items = prod(shape[max(indexing.axes) + 1 :]) if adjacent == indexing.adjacent else 1
    return PlacesPlan(threads, 512, indexing.indexed(strides), place, row_items)


def _read_mask(host: SimtHost, indexing: Indexing) -> list[bool]:
    """The scalar unit reads it from GM. Only the put API pads it to the rank."""
    mask = indexing.mask
    length = len(mask) if host.node.op == "index_put" else indexing.axes[-1] + 1
    buffer = host.device.input("mask", Tensor.dense(np.array(mask[:length], np.int64)))
    entries = min(len(mask), length + host.has(switches.INDEX_MASK_OVERREAD))
    return [bool(entry) for entry in host.load_index(buffer, Lanes(0), np.arange(entries))]


def strided_plan(
    host: SimtHost,
    variant: str,
    indexing: Indexing,
    bits: int,
    x_strides: Shape,
    own_strides: Shape,
    indices: Sequence[SimtOperand],
) -> PlacesPlan:
    """Every tensor applies its own strides to the coordinates of the result."""
    other_strides = indexing.others(x_strides)
    no_others, no_picked = (0,) * len(other_strides), (0,) * len(indexing.picked)
    axes = axes_of(
        (1, *indexing.result_shape),  # one more axis gives a scalar result a coordinate
        (0, *indexing.spliced(other_strides, no_picked)),
        (0, *own_strides),
        *((0, *indexing.spliced(no_others, index.strides)) for index in indices),
    )
    axes = axes[1:] or axes
    alike = len({index.strides for index in indices}) == 1
    index_axes = range(indexing.leading, indexing.leading + len(indexing.picked))
    fused, _ = fuse_axes(axes, [alike and d in index_axes for d in range(len(axes))])
    shape, *strides = columns(fused)
    fusing = f"{host.node.op}.fused:{'yes' if len(fused) < len(axes) else 'no'}"
    host.note(f"items run over {list(shape)}", fusing)

    def place(item: Array) -> ItemAddresses:
        at = (peel if variant == "strided_all" else simt_index.span_coordinates)(item, shape)
        base, own, *slots = (wrap_unsigned(offset(at, one), bits) for one in strides)
        return ItemAddresses(slots, base, own)

    threads = 512 if variant == "strided_all" else 256
    in_rows = fused[-1].strides == (1, 1, *[0] * len(indices))
    per_core = 256 if len(indices) == 4 else 512
    return PlacesPlan(
        threads, per_core, indexing.indexed(x_strides), place, shape[-1] if in_rows else 1
    )
