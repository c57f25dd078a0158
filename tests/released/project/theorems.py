"""A user's theorems."""

from strideproof.proofs import cdiv, offset, select, span, theorem, wrap_signed


def wrapped(index, size):
    if index < 0:
        return index + size
    return index


@theorem(over={"rank": range(1, 3)})
def stays_inside(p, rank):
    """Any layout with strides from 0."""
    shape, strides = p.integers("shape", rank, low=1), p.integers("strides", rank)
    p.in_bounds(offset(p.coordinates("at", shape), strides), span(shape, strides))


@theorem
def wrapping_agrees(p):
    """Indices from -size."""
    size, index = p.integer("size", low=1), p.integer("index", low=-100, high=100)
    p.assume(-size <= index, index < size)
    p.equal(p.call(wrapped, index, size), select(index < 0, index + size, index))
    p.in_bounds(wrapped(index, size), size)
    p.claim(cdiv(size, 8) * 8 >= size, "tiles cover the axis")


@theorem
def int32_is_enough(p):
    """Fewer than 2^31 elements, in rows that are padded to 8."""
    rows, columns = shape = p.integers("shape", 2, low=1)
    p.assume(rows * columns < 2**31)
    row, column = p.coordinates("at", shape)
    address = p.show("address", row * cdiv(columns, 8) * 8 + column)
    p.equal(wrap_signed(address, 32), address)
