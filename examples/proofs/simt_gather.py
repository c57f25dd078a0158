"""The gather that `strideproof init` writes, under the tiling that its host makes."""

from importlib.resources import files
from math import prod

from strideproof.proofs import GmBuffer, simt_kernel, span, theorem

DEFINES = {"DTYPE_X": "uint32_t", "DTYPE_INDEX": "int64_t"}
SOURCE = files("strideproof.models") / "starters/gather_elements/gather.cpp"
gather = simt_kernel(f"{SOURCE}:gather", defines=DEFINES)


@theorem(over=[{"rank": rank, "axis": axis} for rank in (1, 2) for axis in range(rank)])
def gather_stays_in_bounds(p, rank, axis):
    """Ranks 1 and 2, any axis, any strides from 0, and tensors of 1 to 2^48 elements."""
    shape = p.integers("index shape", rank, 1, 2**48)
    x_shape, strides = p.integers("x shape", rank, 1, 2**48), p.integers("strides", rank, 0, 2**48)
    items, x_span, n = prod(shape), span(x_shape, strides), x_shape[axis]
    p.assume(items <= 2**48, x_span <= 2**48)
    p.assume(*[shape[d] <= x_shape[d] for d in range(rank) if d != axis])

    unused = [0] * (8 - rank)
    tiling = [rank, axis, n, items, *shape, *unused, *strides, *unused]
    buffers = [GmBuffer(4 * x_span), GmBuffer(8 * items, values=(-n, n - 1)), GmBuffer(4 * items)]
    key = 0 if items < 2**31 else 1
    gather(p, buffers, tiling, cores=p.integer("cores", 1, 56), threads=128, key=key)
