"""gather_elements and scatter_elements under SIMT: offsets, axis fusing and the host's rules.

Thresholds are parameters, since a small machine shrinks them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from strideproof.models.address.domain import (
    Bool,
    Int,
    both,
    cdiv,
    div,
    either,
    maximum,
    select,
    wrap_signed,
    wrap_unsigned,
)
from strideproof.models.address.indexing import Divide, peel, product, replaced
from strideproof.models.address.layout import offset, span
from strideproof.models.address.tiling import chunk_split, grid_cores

INT32_MAX = (1 << 31) - 1


def bits_for(counts: Sequence[Int], limit: int = INT32_MAX) -> Int:
    """The offset width: 32 if no count is above the limit, else 64."""
    return select(both(*(count <= limit for count in counts)), 32, 64)


class ItemAxis(NamedTuple):
    """An axis of the items, with its stride in each tensor that they address."""

    size: Int
    strides: tuple[Int, ...]


def can_fuse(outer: ItemAxis, inner: ItemAxis) -> Bool:
    pairs = zip(outer.strides, inner.strides, strict=True)
    return both(*(above == inner.size * below for above, below in pairs))


def fuse(outer: ItemAxis, inner: ItemAxis, in_int32: bool = False) -> ItemAxis:
    size = outer.size * inner.size
    return ItemAxis(wrap_signed(size, 32) if in_int32 else size, inner.strides)


def element_offset(
    coordinates: Sequence[Int], axis: int, value: Int, strides: Sequence[Int], bits: int
) -> Int:
    """Where an item lands in the indexed tensor: at its own coordinates, but `value` on `axis`."""
    return wrap_unsigned(offset(replaced(coordinates, axis, value), strides), bits)


def swapped_coordinates(item: Int, shape: Sequence[Int], divide: Divide = div) -> list[Int]:
    """Rank 3 with axis 1 outermost, so that neighbouring items reuse a broadcast index row."""
    second, first, last = peel(item, (shape[1], shape[0], shape[2]), divide)
    return [first, second, last]


def dense_gather_bits(
    x_shape: Sequence[Int], index_shape: Sequence[Int], from_x_alone: bool = False
) -> Int:
    return bits_for([product(x_shape)] + ([] if from_x_alone else [product(index_shape)]))


View = tuple[Sequence[Int], Sequence[Int]]  # shape and strides


def strided_gather_bits(views: Sequence[View], from_largest_term: bool = False) -> Int:
    """`views` are x, the index and the result."""
    if from_largest_term:
        return bits_for([n * step for view in views for n, step in zip(*view, strict=True)])
    return bits_for([span(*view) for view in views])


def gather_split(items: Int, cores: Int, share: Int, half_share: Int) -> tuple[Int, Int]:
    """Items per core and cores used. Little work stays on one core."""
    sparse = both(items < half_share, cdiv(items, share) < div(cores, 2))
    return chunk_split(items, select(either(items < share, sparse), 1, cores))


def gather_threads(rank: int) -> int:
    """More axes need more registers, which leaves room for fewer threads."""
    return 2048 if rank <= 3 else 1024 if rank <= 5 else 512


def scatter_bits(x_elems: Int, index_elems: Int, update_elems: Int) -> Int:
    return bits_for([x_elems, index_elems, update_elems])


def scatter_cores(items: Int, x_elems: Int, cores: Int, threads: Int, least_copy: Int) -> Int:
    """Enough for the scatter and for the copy, of which a core takes at least `least_copy`."""
    copying = cdiv(x_elems, maximum(cdiv(x_elems, cores), least_copy))
    return maximum(grid_cores(items, threads, cores), copying)


def narrowed(total: Int, bits: int, signed: bool) -> Int:
    """What a small integer keeps of a sum that was made in a wider one."""
    return wrap_signed(total, bits) if signed else wrap_unsigned(total, bits)
