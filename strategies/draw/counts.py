"""Offsets, lengths and masks, in the patterns that ragged kernels get wrong.

Those are empty runs at either end or side by side, one run that holds everything, runs of one
length, and lengths on or beside a page's edge.
"""

from math import prod

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.draw.values import noise
from strideproof.strategies.traits import Layout

_CUTS = (("random", 5), ("even", 3), ("few", 2), ("ends", 1.5), ("ones", 1))
_LENGTHS = (("random", 5), ("same", 2), ("small", 2), ("one_long", 2), ("edges", 3), ("full", 1))
_MASKS = (("even", 5), ("sparse", 2), ("dense", 2), ("all", 1), ("none", 1), ("run", 2), ("one", 1))


def offsets(choose: Choose, shape: Shape, total: int) -> Array:
    """Along the last axis they ascend from 0 to `total`."""
    kind, count, runs = choose.weighted(_CUTS), prod(shape), max(1, shape[-1] - 1)
    if kind in ("even", "ones"):
        step = 1 if kind == "ones" else choose.pick((total // runs, -(-total // runs)))
        cuts = np.minimum(np.arange(count) % shape[-1] * step, total)
    elif kind == "random":
        cuts = noise(choose, count, total + 1)
    else:
        pool = (
            np.array((0, total))
            if kind == "ends"
            else noise(choose, choose.integer(2, 4), total + 1)
        )
        cuts = pool[noise(choose, count, len(pool))]
    cuts = np.sort(cuts.reshape(shape))
    cuts[..., 0], cuts[..., -1] = 0, total
    return cuts


def lengths(choose: Choose, dtype: str, layout: Layout, most: int, room: int, page: int) -> Tensor:
    """Each is `most` at most, and together they are `room` at most."""
    kind, count, size = choose.weighted(_LENGTHS), layout.storage_elems, prod(layout.shape)
    each = min(most, max(1, choose.pick((1, 2)) * room // size))
    if kind == "same":
        values = np.full(count, choose.pick((1, 2, choose.integer(0, each))))
    elif kind == "full":
        values = np.full(count, each)
    elif kind == "edges":
        unit = page or 1 << choose.integer(0, each.bit_length())
        values = noise(choose, count, each // unit + 2) * unit + noise(choose, count, 3) - 1
    else:
        values = noise(choose, count, 1 + (each if kind == "random" else min(each, 2))).copy()
    tensor = Tensor(dtype, *layout, storage := values.clip(0, most).astype(DTYPES[dtype]))
    view = tensor.view_of(storage)
    if kind == "one_long":
        at = choose.pick((0, size - 1, choose.integer(0, size - 1)))
        view[np.unravel_index(at, layout.shape)] = choose.integer(0, min(most, room))
    while view.sum(dtype=np.int64) > max(room, min(size, 2 * room)):
        storage //= 2
    return tensor


def mask(choose: Choose, layout: Layout, most: int | None) -> Tensor:
    """With `most`, so many are true at most, unless the layout repeats elements."""
    kind, size = choose.weighted(_MASKS), prod(layout.shape)
    if kind in ("even", "sparse", "dense"):
        chosen = (noise(choose, size, 2 if kind == "even" else 8) == 0) ^ (kind == "dense")
    elif kind in ("all", "none"):
        chosen = np.full(size, kind == "all")
    else:
        first = choose.pick((0, size - 1, choose.integer(0, size - 1)))
        stop = first + 1 if kind == "one" else choose.pick((size, choose.integer(first + 1, size)))
        chosen = np.zeros(size, bool)
        chosen[first:stop] = True
    (true,) = chosen.nonzero()
    if most is not None and len(true) > most:
        chosen[true[np.argsort(noise(choose, len(true), 1 << 62))[most:]]] = False
    tensor = Tensor("bool", *layout, storage := noise(choose, layout.storage_elems, 2) == 0)
    tensor.view_of(storage)[...] = chosen.reshape(layout.shape)
    return tensor
