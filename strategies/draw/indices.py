"""Index values, in range by construction, in the patterns that kernels treat specially.

Kernels take short cuts for sorted, consecutive, constant and unique indices, and merge runs of
equal ones. So each pattern comes pure, and also with one element that breaks it.
"""

from collections.abc import Iterable, Sequence
from math import gcd, prod

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, SIGNED, Array, integer_range
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Shape, Tensor, row_major
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import layouts
from strideproof.strategies.draw.values import noise
from strideproof.strategies.traits import Layout

# A larger index is a plain `fill`, which keeps its case file small.
MAX_LISTED_ELEMS = 1 << 21

_DTYPE_WEIGHTS = {
    "int64": 6.0,
    "int32": 6.0,
    "int16": 1.2,
    "int8": 1.0,
    "uint8": 1.0,
    "uint32": 0.8,
    "uint16": 0.6,
    "uint64": 0.6,
}
_PATTERNS = (
    ("random", 5),
    ("unique", 4),
    ("ramp", 3),
    ("sorted", 2),
    ("few", 2),
    ("constant", 1.5),
    ("runs", 1.5),
    ("ends", 1.5),
)
_SIGNS = (("none", 9), ("half", 7), ("all", 2), ("one", 2))


def dtype(choose: Choose, domain: Domain, among: Iterable[str] | None = None) -> str:
    allowed = domain.index_dtypes if among is None else domain.index_dtypes_among(among)
    return choose.weighted([pair for pair in _DTYPE_WEIGHTS.items() if pair[0] in allowed])


def reachable(dtype: str, limit: int) -> int:
    """How many of an axis's first places this dtype can name."""
    return min(int(limit), integer_range(dtype)[1] + 1)


def index(
    choose: Choose,
    domain: Domain,
    dtype: str,
    shape: Sequence[int] | Layout,
    limit: int,
    axis: int | None = None,
    wraps: bool = True,
) -> Tensor:
    """An index into an axis of size `limit`. With `wraps`, its values may be negative.

    Patterns run along `axis`, or without one through the whole index. A plain shape gets a drawn
    layout. A domain without duplicates is honoured if the axis has enough places.
    """
    if not isinstance(shape, Layout):
        shape = layouts.layout(choose, domain, shape, shares=domain.duplicate_indices)
    reach = reachable(dtype, limit)
    # A fill is cheaper to make, to hash and to save than the same indices listed.
    stored = shape.storage_elems
    filled = stored > MAX_LISTED_ELEMS or choose.chance(0.5 if stored > 1 << 15 else 0.2)
    if not stored or (filled and domain.duplicate_indices):
        signs = wraps and domain.negative_indices and dtype in SIGNED
        low = -reach if signs and choose.chance(0.6) else 0
        return Tensor(dtype, *shape, Fill(choose.seed(), low, max(reach, 1)))
    chosen = places(choose, shape.shape, reach, axis, unique=not domain.duplicate_indices)
    # A kernel that looks for consecutive indices sees them before it wraps them.
    counts_up = chosen.size > 2 and chosen.flat[-1] - chosen.flat[0] == chosen.size - 1
    if wraps and not (counts_up and choose.chance(0.7)):
        chosen = signed(choose, domain, dtype, chosen, reach)
    return laid_out(choose, dtype, shape, chosen, reach)


def places(
    choose: Choose, shape: Shape, limit: int, axis: int | None = None, *, unique: bool = False
) -> Array:
    """int64 values in `[0, limit)`, for a shape that is not empty."""
    total = prod(shape)
    axis = None if not unique and choose.chance(0.1) else axis
    count = total if axis is None else int(shape[axis])
    pattern = "unique" if unique else choose.weighted(_PATTERNS)
    rows = total // count
    if rows > 1 and choose.chance(0.12):  # every lane alike, as if expanded and then copied
        grid = np.repeat(_pattern(choose, pattern, 1, count, limit), rows, 0)
    else:
        grid = _pattern(choose, pattern, rows, count, limit)
    if not unique and choose.chance(0.3):
        at = choose.pick((total - 1, 0, choose.integer(0, total - 1)))
        grid.flat[at] = choose.pick((limit - 1, 0, choose.integer(0, limit - 1)))
    if axis is None:
        return grid.reshape(shape)
    swapped = list(shape)
    swapped[axis], swapped[-1] = shape[-1], shape[axis]
    return grid.reshape(swapped).swapaxes(axis, -1)


def _pattern(choose: Choose, pattern: str, rows: int, count: int, limit: int) -> Array:
    if pattern == "constant":
        return np.full((rows, count), choose.pick((0, limit - 1, choose.integer(0, limit - 1))))
    if pattern in ("unique", "ramp", "runs"):
        steps = np.arange(count)
        stride = choose.pick((1, 1, -1, 2))
        starts = noise(choose, rows, limit)[:, None]
        if pattern == "runs":
            steps //= choose.pick((2, 3, 4, 8, 32, max(1, count // 2), max(1, count // 3)))
        elif pattern == "unique":  # a step that shares no factor with the limit never repeats
            steps = np.argsort(noise(choose, count, 1 << 62))
            stride = choose.integer(1, limit)
            while gcd(stride, limit) != 1:
                stride += 1
        elif choose.chance(0.6):  # from the first place, or up to the last
            starts[:] = choose.pick((0, limit - count)) if stride > 0 else limit - 1
            if count > 3 and choose.chance(0.25):  # the same ends and the same sum, out of order
                at = choose.integer(1, count - 3)
                steps[[at, at + 1]] = at + 1, at
        return (starts + steps * stride) % limit
    if pattern in ("few", "ends"):
        ends = np.array((0, limit - 1, limit - 1, max(0, limit - 2)))
        pool = ends if pattern == "ends" else noise(choose, choose.integer(2, 4), limit)
        return pool[noise(choose, rows * count, len(pool))].reshape(rows, count)
    grid = noise(choose, rows * count, limit).reshape(rows, count)
    if pattern == "sorted":
        grid.sort()
        return grid[:, ::-1].copy() if choose.chance(0.25) else grid
    return grid


def signed(choose: Choose, domain: Domain, dtype: str, chosen: Array, reach: int) -> Array:
    """The places with none, one, half or all of them counted from the end."""
    if not domain.negative_indices or dtype not in SIGNED:
        return chosen
    kind = choose.weighted(_SIGNS)
    if kind == "half":
        return np.asarray(chosen - reach * noise(choose, chosen.size, 2).reshape(chosen.shape))
    if kind == "one":
        chosen = chosen.copy()
        chosen.flat[choose.pick((chosen.size - 1, choose.integer(0, chosen.size - 1)))] -= reach
    return np.asarray(chosen - reach) if kind == "all" else chosen


def laid_out(choose: Choose, dtype: str, layout: Layout, chosen: Array, reach: int) -> Tensor:
    """The values stored in this layout. Where elements share an address, one of them stays."""
    if not layout.offset and layout.strides == row_major(layout.shape):
        return Tensor(dtype, *layout, chosen.astype(DTYPES[dtype], order="C").reshape(-1))
    storage = noise(choose, layout.storage_elems, max(reach, 1)).astype(DTYPES[dtype])
    tensor = Tensor(dtype, *layout, storage)
    tensor.view_of(storage)[...] = chosen
    return tensor


def paddings(
    choose: Choose, domain: Domain, dtype: str, padding: int | str, limit: int
) -> tuple[int, ...]:
    """Values that name no place: just outside, or in range once wrapped or narrowed."""
    least, greatest = integer_range(dtype)
    if isinstance(padding, int):
        values = [padding]
    elif padding == "negative":
        values = [-1] if choose.chance(0.6) else [-1, -2, -limit, -limit - 1, least]
    else:
        values = [limit, -1, limit + 1, -limit]
        if choose.chance(0.5):
            inside = choose.integer(0, max(limit - 1, 0))
            values += [min(greatest, 2**63 - 1), least, *((1 << n) + inside for n in (8, 16, 32))]
    least = least if domain.negative_indices else 0
    allowed = (v for v in values if least <= v <= greatest and not 0 <= v < limit)
    return tuple(v for v in allowed if v < 0 or padding == "outside")


def mixed(choose: Choose, chosen: Array, extras: Sequence[int]) -> Array:
    """The places with some or all replaced by these values, or with a tail of them."""
    if not extras:
        return chosen
    one_in = choose.pick((3, 8, 3, 1, 0))
    picks = noise(choose, chosen.size, max(one_in, 1) * len(extras))
    if not one_in:
        picks[: choose.integer(0, chosen.size - 1)] = len(extras)
    picks = picks.reshape(chosen.shape)
    return np.where(picks < len(extras), np.array(extras)[picks % len(extras)], chosen)
