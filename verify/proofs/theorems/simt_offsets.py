"""The SIMT kernels' offsets: in bounds, unchanged by fusing, and within the width that is chosen.

Each rule that upstream gets wrong is refuted beside the repaired one, by the same theorem body.
"""

from collections.abc import Sequence

from strideproof.models.address import indexing, magic, simt_elements, simt_index, simt_segment
from strideproof.models.address.domain import Int, both
from strideproof.models.address.layout import offset, span
from strideproof.models.address.simt_elements import INT32_MAX, ItemAxis
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.theorem import Mutation, theorem

_RANKS = {"rank": range(1, 9)}
_UNBOUNDED = (1 << 63) - 1


@theorem(
    "simt-offset-in-bounds-elements",
    # Offsets are sums, so the place of the axis does not matter: one place for each rank.
    over=[{"rank": r, "axis": r // 2, "bits": bits} for r in range(1, 9) for bits in (32, 64)],
    twins=[
        Mutation(indexing.wrap_index, "value < 0", "value <= 0"),
        Mutation(indexing.replaced, "value,", "coordinates[axis],"),
    ],
)
def elements_in_bounds(p: Proof, rank: int, axis: int, bits: int) -> None:
    """With an index in [-n, n), gather_elements and scatter_elements address the right element,
    within the span, in any width W that holds the span. Ranks 1 to 8 with a middle axis, any
    strides >= 0, W = 32 and 64."""
    shape, strides = p.integers("shape", rank, 1), p.integers("strides", rank)
    p.assume(span(shape, strides) <= 1 << bits)
    at = [p.integer(f"at{d}", 0, None if d == axis else n - 1) for d, n in enumerate(shape)]
    value = indexing.wrap_index(p.integer("value", -shape[axis], shape[axis] - 1), shape[axis])
    p.lemma(both(value >= 0, value < shape[axis]), "the wrapped index is within its axis")
    exact = offset([*at[:axis], value, *at[axis + 1 :]], strides)
    p.lemma(both(exact >= 0, exact < span(shape, strides)), "the offset is within the span")
    found = p.show("offset", simt_elements.element_offset(at, axis, value, strides, bits))
    p.equal(found, exact, "the offset is that of the element")


@theorem(
    "simt-offset-in-bounds-adjacent",
    over={"count": range(1, 5)},
    twins=[
        Mutation(simt_index.adjacent_place, "before * slab", "(before + 1) * slab"),
        Mutation(simt_index.picked_offset, "wrap_index(value, extent)", "value"),
    ],
)
def adjacent_in_bounds(p: Proof, count: int) -> None:
    """The adjacent index kernel stays within its indices and x. 1 to 4 indexed axes between any
    outer and inner ones, over the integers."""
    outer, positions, inner = (p.integer(name, 1) for name in ("outer", "positions", "inner"))
    extents = p.integers("extents", count, 1)
    slab = indexing.product(extents) * inner
    item = p.below("item", outer * positions * inner)
    slot, base = simt_index.adjacent_place(item, outer, positions, inner, slab)
    p.in_bounds(slot, positions, "the index is read in bounds")
    values = [p.integer(f"value{j}", -extent, extent - 1) for j, extent in enumerate(extents)]
    picked = simt_index.picked_offset(
        values, extents, indexing.packed_strides((*extents, inner))[:-1]
    )
    p.lemma(both(picked >= 0, picked <= slab - inner), "the indices pick within the slab")
    p.in_bounds(base + picked, outer * slab)


@theorem(
    "simt-offset-in-bounds-separated",
    over={"others": range(1, 7)},
    twins=[Mutation(simt_index.separated_place, "peel(rest, sizes)", "peel(item, sizes)")],
)
def separated_in_bounds(p: Proof, others: int) -> None:
    """The separated index kernel stays within its indices, and its base within the span of the 1
    to 6 axes that are not indexed; the indices add at most the rest of the span. Over the
    integers."""
    sizes, strides = p.integers("sizes", others, 1), p.integers("strides", others)
    positions = p.integer("positions", 1)
    item = p.below("item", positions * indexing.product(sizes))
    slot, base = simt_index.separated_place(item, sizes, strides)
    p.in_bounds(slot, positions, "the index is read in bounds")
    rest = item - slot * indexing.product(sizes)
    for coordinate, size in zip(indexing.peel(rest, sizes), sizes, strict=True):
        p.lemma(both(coordinate >= 0, coordinate < size), "a coordinate is within its axis")
    p.in_bounds(base, span(sizes, strides))


@theorem(
    "simt-offset-in-bounds-strided",
    over={"rank": range(1, 8)},
    twins=[Mutation(simt_index.span_coordinates, "shape[d + 1 :]", "shape[d + 2 :]")],
)
def strided_in_bounds(p: Proof, rank: int) -> None:
    """The strided index kernel stays within the span of each view that it applies to the result's
    coordinates. Results of rank 1 to 7, any strides >= 0, over the integers."""
    shape, strides = p.integers("shape", rank, 1), p.integers("strides", rank)
    at = simt_index.span_coordinates(p.integer("item"), shape)
    for coordinate, size in zip(at, shape, strict=True):
        p.lemma(both(coordinate >= 0, coordinate < size), "a coordinate is within its axis")
    p.in_bounds(offset(at, strides), span(shape, strides))


@theorem(
    "simt-scatter-distinct",
    twins=[
        Mutation(
            indexing.replaced, "*coordinates[axis + 1 :]", "*[0] * len(coordinates[axis + 1 :])"
        )
    ],
)
def scatter_distinct(p: Proof) -> None:
    """Two items of a scatter meet only if they agree off the axis and hold equal index values.
    Fewer than 2^63 elements. The solver takes one axis before and one after the scattered one;
    in a packed tensor each stands for any number, by simt-fuse-preserves."""
    shape, axis = p.integers("shape", 3, 1), 1
    strides = indexing.packed_strides(shape)
    p.assume(indexing.product(shape) <= _UNBOUNDED)

    def land(name: str) -> tuple[Int, Int, Int, Int]:
        outer, value, inner = p.coordinates(name, shape)
        row = outer * shape[1] + value
        p.scale(row + 1, shape[0] * shape[1], by=shape[2])
        p.lemma(row * shape[2] + inner < indexing.product(shape), "the offset is in bounds")
        at = (outer, p.integer(f"{name}_on_axis"), inner)
        return simt_elements.element_offset(at, axis, value, strides, 64), row, outer, inner

    (address, row, *rest), (other_address, other_row, *other_rest) = land("first"), land("second")
    p.assume(address == other_address)
    p.scale(row + 1, other_row, by=shape[2])
    p.scale(other_row + 1, row, by=shape[2])
    p.lemma(row == other_row, "they are in one row")
    p.equal(rest, other_rest, "they agree off the axis")
    p.equal(p.shown["first"][axis], p.shown["second"][axis], "their index values are equal")


def _fusing(p: Proof, in_int32: bool) -> None:
    outer = ItemAxis(p.integer("outer_size", 1), p.integers("outer_strides", 2))
    inner = ItemAxis(p.integer("inner_size", 1), p.integers("inner_strides", 2))
    p.assume(simt_elements.can_fuse(outer, inner))
    fused = simt_elements.fuse(outer, inner, in_int32)
    above, below = p.coordinates("at", (outer.size, inner.size))
    joined = above * inner.size + below
    p.equal(p.show("fused_size", fused.size), outer.size * inner.size, "no item is lost")
    for t in range(2):
        p.scale(outer.strides[t], inner.size * inner.strides[t], by=above)
        p.scale(inner.size * inner.strides[t], outer.strides[t], by=above)
        apart = above * outer.strides[t] + below * inner.strides[t]
        p.equal(joined * fused.strides[t], apart, "the offset is unchanged")


@theorem(
    "simt-fuse-preserves",
    twins=[
        Mutation(simt_elements.can_fuse, "above ==", "above >="),
        Mutation(simt_elements.fuse, "inner.strides", "outer.strides"),
    ],
)
def fuse_preserves(p: Proof) -> None:
    """Fusing two axes changes no offset in any tensor and loses no item, over the integers. More
    axes are fused by repeating this step."""
    _fusing(p, in_int32=False)


@theorem("simt-fuse-int32", expected="refuted")
def fuse_int32(p: Proof) -> None:
    """The same with the product held in an int32, as by upstream's dense gather (D10)."""
    _fusing(p, in_int32=True)


def _can_divide(p: Proof, items: Int) -> None:
    """No dividend exceeds the last item (simt-peel), and no divisor the item count."""
    p.claim(items <= INT32_MAX, "dividends and divisors are in the range where division is exact")


def _holds(p: Proof, shape: Sequence[Int], strides: Sequence[Int] | None = None) -> None:
    """What simt-offset-in-bounds-elements assumes, in order to show that no offset wraps."""
    last = span(shape, indexing.packed_strides(shape) if strides is None else strides) - 1
    p.fits(last, 32, signed=False, label="a tensor's last offset fits 32 bits")


def _dense_gather(p: Proof, rank: int, from_x_alone: bool) -> None:
    x, index = p.integers("x_shape", rank, 1), p.integers("index_shape", rank, 1)
    p.assume(*(index[d] <= x[d] for d in range(rank - 1)))
    p.assume(simt_elements.dense_gather_bits(x, index, from_x_alone) == 32)
    _can_divide(p, indexing.product(index))
    _holds(p, x)


@theorem(
    "simt-width-suffices-gather",
    over=_RANKS,
    twins=[Mutation(simt_elements.dense_gather_bits, "[product(x_shape)]", "[x_shape[0]]")],
)
def gather_width(p: Proof, rank: int) -> None:
    """Where the dense gather is given 32 bits, its divisions are exact and its last offset
    fits, so that none wraps (simt-offset-in-bounds-elements). Ranks 1 to 8."""
    _dense_gather(p, rank, from_x_alone=False)


@theorem("simt-width-from-x", expected="refuted", over={"rank": [2]})
def width_from_x(p: Proof, rank: int) -> None:
    """The same at rank 2 with upstream's rule, which looks at x alone (D8)."""
    _dense_gather(p, rank, from_x_alone=True)


def _strided_gather(p: Proof, rank: int, from_largest_term: bool) -> None:
    x = (p.integers("x_shape", rank, 1), p.integers("x_strides", rank))
    shape = p.integers("index_shape", rank, 1)
    index = (shape, p.integers("index_strides", rank))
    y = (shape, indexing.packed_strides(shape))
    p.assume(simt_elements.strided_gather_bits([x, index, y], from_largest_term) == 32)
    _can_divide(p, indexing.product(shape))
    _holds(p, *x)
    _holds(p, *index)


@theorem(
    "simt-width-suffices-strided",
    over=_RANKS,
    twins=[Mutation(simt_elements.strided_gather_bits, "span(*view)", "product(view[0])")],
)
def strided_width(p: Proof, rank: int) -> None:
    """The same for the strided gather and any strides >= 0. Ranks 1 to 8."""
    _strided_gather(p, rank, from_largest_term=False)


@theorem("simt-width-from-term", expected="refuted", over={"rank": [3]})
def width_from_term(p: Proof, rank: int) -> None:
    """The same at rank 3 with upstream's rule, which looks at each size times its stride (D9)."""
    _strided_gather(p, rank, from_largest_term=True)


@theorem(
    "simt-width-suffices-scatter",
    over=_RANKS,
    twins=[
        Mutation(simt_elements.scatter_bits, "[x_elems, index_elems, update_elems]", "[x_elems]")
    ],
)
def scatter_width(p: Proof, rank: int) -> None:
    """Where upstream's scatter is given 32 bits, its divisions are exact and the last offsets
    of the result and of the updates fit. Ranks 1 to 8."""
    x, index, updates = (p.integers(f"{name}_shape", rank, 1) for name in ("x", "index", "updates"))
    p.assume(simt_elements.scatter_bits(*map(indexing.product, (x, index, updates))) == 32)
    _can_divide(p, indexing.product(index))
    _holds(p, x)
    _holds(p, updates)


def _index_width(p: Proof, bits: int, full_range: bool = False, cut_to_32: bool = False) -> None:
    x_span, items = p.integer("x_span", 1, _UNBOUNDED), p.integer("items", 1, _UNBOUNDED)
    index_span = p.integer("index_span", 1, _UNBOUNDED)
    p.assume(simt_index.index_bits([x_span, index_span], items, full_range) == bits)
    p.claim(
        items < 1 << bits - 1, "dividends and divisors are in the range where division is exact"
    )
    p.claim(index_span <= 1 << bits, "no offset into an index wraps")
    base, picked = p.integer("base"), p.integer("picked")
    p.assume(base + picked < x_span)
    found = p.show("offset", simt_index.x_offset(base, picked, bits, cut_to_32))
    p.equal(found, base + picked, "no offset into x wraps")


@theorem(
    "simt-width-suffices-index",
    over={"bits": (32, 64)},
    twins=[Mutation(simt_index.index_bits, "[*spans, items]", "[items]")],
)
def index_width(p: Proof, bits: int) -> None:
    """In the width that index and index_put are given, divisions are exact and no offset that is
    in bounds wraps. Any rank; spans below 2^63."""
    _index_width(p, bits)


@theorem("simt-width-full-range", expected="refuted")
def width_full_range(p: Proof) -> None:
    """The same with upstream's rule, which keeps 32 bits up to 2^32 - 1 elements (D13)."""
    _index_width(p, 32, full_range=True)


@theorem("simt-put-offsets-32", expected="refuted")
def put_offsets_32(p: Proof) -> None:
    """The same for the 64-bit index_put while it cut its offsets to 32 bits (P1)."""
    _index_width(p, 64, cut_to_32=True)


def _segment_width(p: Proof, bits: int, from_input_alone: bool) -> None:
    rows, width, count = (p.integer(name, 1) for name in ("rows", "row_elems", "segments"))
    p.assume(count * width <= _UNBOUNDED)
    p.assume(simt_segment.segment_bits(rows * width, count * width, from_input_alone) == bits)
    if bits == 32:
        _can_divide(p, rows * width)
    segment, column = p.integer("id", None), p.below("column", width)
    p.assume(simt_segment.is_kept(segment, count))
    exact = segment * width + column
    p.lemma(both(exact >= 0, exact < count * width), "the offset is in bounds")
    found = p.show("offset", simt_segment.segment_offset(segment, width, column, bits))
    p.equal(found, exact, "the offset does not wrap")


@theorem(
    "simt-width-suffices-segment",
    over={"bits": (32, 64)},
    twins=[Mutation(simt_segment.is_kept, "segment < segments", "segment <= segments")],
)
def segment_width(p: Proof, bits: int) -> None:
    """Whatever its id, a row of segment_sum that is kept lands in bounds, and its offset does not
    wrap in the width that is chosen. Outputs below 2^63 elements."""
    _segment_width(p, bits, from_input_alone=False)


@theorem("simt-segment-offset-int32", expected="refuted")
def segment_offset_int32(p: Proof) -> None:
    """The same with upstream's rule, which does not look at the size of the output (D16)."""
    _segment_width(p, 32, from_input_alone=True)


@theorem("simt-magic-32-for-64", expected="refuted", over={"shift": range(1, 32)})
def magic_32_for_64(p: Proof, shift: int) -> None:
    """A multiplier made for 32 bits also serves the 64-bit division, for d, n < 2^31, as
    upstream's dense gather assumes at rank 2 (D7)."""
    d, n = p.integer("d", (1 << shift - 1) + 1, 1 << shift), p.integer("n", 0, INT32_MAX)
    quotient = magic.magic_divide(n, magic.magic_multiplier(d, shift, 32), shift, 64)
    p.equal(p.show("quotient", quotient), n // d, "the quotient is n // d")
