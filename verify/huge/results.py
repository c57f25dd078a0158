"""A grown call's inputs, and its results cut back to those of the small case."""

from collections.abc import Iterable
from math import prod

import numpy as np

from strideproof.models.ir.dtypes import INTEGERS, NAMES, Array, integer_range
from strideproof.models.ir.outcome import Finding
from strideproof.models.ir.tensor import reach
from strideproof.verify.huge.grown_call import GrownCall
from strideproof.verify.huge.growth import GrownTensor, Growth
from strideproof.verify.huge.numpy_calls import SparseArray
from strideproof.verify.huge.sparse import LARGE_ELEMS, flat_zeros, nonzero

VARIANT = "huge tensors"  # the site of a wrong value


def laid_out(block: GrownTensor, values: Array) -> Array:
    """Its `base` is its flat storage, as with any input."""
    step, flat = values.itemsize, flat_zeros(block.span, values.dtype)
    first = -reach(block.shape, block.strides)[0] * step
    kind = SparseArray if prod(block.shape) > LARGE_ELEMS else np.ndarray
    array: Array = kind(block.shape, values.dtype, flat, first, [s * step for s in block.strides])
    array.view(np.ndarray)[block.window] = values
    return array


def cut_back(name: str, made: object, small: Array, growth: Growth, call: GrownCall) -> Array:
    """The block of one result. Where a run in part says nothing, it has the `small` call's."""
    block = growth.blocks[name]
    whole = np.asarray(made)
    if (whole.shape, whole.dtype) != (block.shape, small.dtype):
        message = f"returned {whole.dtype} {list(whole.shape)} for {name}"
        raise Finding("mismatch", f"{message}, not {small.dtype} {list(block.shape)}", VARIANT)
    if not growth.comparable:
        return small
    if not call.partial:
        return np.array(whole[block.window])
    first = whole.ctypes.data
    inside = (
        one.first.min() >= first and one.stop.max() <= first + whole.nbytes for one in call.stored
    )
    if whole.size <= LARGE_ELEMS or not whole.flags.c_contiguous or not all(inside):
        return small  # it may rest on what was left out
    if growth.clean:
        _check_strays(name, whole, block, [small, *growth.values.values()])
    if not growth.moved or len(frozenset().union(*(one.sites for one in call.stored))) != 1:
        return small
    places = np.ix_(*(np.arange(part.start, part.stop) for part in block.window[:-1]))
    addresses = first + np.ravel_multi_index(places, whole.shape) * whole.itemsize
    starts = np.sort(np.concatenate([one.first for one in call.stored]))
    stops = np.sort(np.concatenate([one.stop for one in call.stored]))
    stored = np.searchsorted(starts, addresses, "right") > np.searchsorted(
        stops, addresses, "right"
    )
    return np.where(stored, whole[block.window], small)


def _check_strays(name: str, whole: Array, block: GrownTensor, sources: Iterable[Array]) -> None:
    """One of the case's values outside the block is wrong, however much was left out. Values that
    a kernel may store for a while, as a mark or a reduction's start, do not count."""
    places = nonzero(whole)
    outside = np.zeros(places[0].size, bool)
    for axis, part in zip(places, block.window, strict=False):
        outside |= (axis < part.start) | (axis >= part.stop)
    values, dtype = whole[places], NAMES[whole.dtype]
    own = [one.reshape(-1) for one in sources if one.dtype == whole.dtype]
    raw = f"V{whole.itemsize}"
    outside &= np.isin(values.view(raw), np.concatenate(own).view(raw))
    with np.errstate(all="ignore"):
        sizes = np.abs(values.astype(np.complex128))
    most = integer_range(dtype)[1] if dtype in INTEGERS else 6e4
    outside &= (sizes != 0) & (sizes != 1) & (sizes < most)
    if outside.any():
        at = int(outside.argmax())
        where = [int(axis[at]) for axis in places]
        message = f"{name}{where} is {values[at]} and should be 0; that value belongs elsewhere"
        raise Finding("mismatch", message, VARIANT)
