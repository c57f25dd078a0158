"""Arrays that tell a launch what they are for. They are ordinary NumPy arrays otherwise."""

import mmap
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.native.memory_limits import explain_refusal
from strideproof.verify.native.sources import dtype_name

# Above this a buffer is not copied, and only the elements that the kernel touches exist.
HUGE_ELEMS = 1 << 25
POISON = 0xA5
_MAP_NORESERVE = 0x4000


class Storage(np.ndarray[Any, np.dtype[np.uint8]]):
    """The bytes behind such an array. Every view of it leads here through `base`."""

    undefined = False
    complete = False
    huge = False
    fill_with: tuple[Fill, str] | None = None


@dataclass(frozen=True, slots=True)
class WorkspaceArgument:
    """Scratch memory for one launch. It starts undefined.

    The size of a `planned` one comes from a tiling, which has to count the system's part in.
    """

    bytes: int
    planned: bool = False


@dataclass(frozen=True, slots=True)
class ViewArgument:
    array: Array


def empty(shape: int | Sequence[int], dtype: DTypeLike, *, complete: bool = True) -> Array:
    """An output. Reading it first is `uninitialized`, and leaving a gap is `unwritten`.

    With `complete=False` a launch may leave gaps, for a later one to fill.
    """
    sizes, item = _sizes(shape), np.dtype(dtype)
    count = prod(sizes)
    storage = _allocate(count, item.itemsize, huge=count > HUGE_ELEMS)
    storage.undefined, storage.complete = True, complete
    if not storage.huge:
        storage.fill(POISON)
    return np.ndarray(sizes, item, storage)


def sparse(shape: int | Sequence[int], dtype: DTypeLike, fill: Fill | None = None) -> Array:
    """Zeros that take memory only where they are written, so 2^31 elements cost nothing.

    With `fill` the array is read-only, and kernels see that fill's values. Python still sees zeros.
    """
    sizes, item = _sizes(shape), np.dtype(dtype)
    storage = _allocate(prod(sizes), item.itemsize, huge=True)
    array: Array = np.ndarray(sizes, item, storage)
    if fill is not None:
        if fill.unique is not None:
            raise InputError("a fill of unique indices cannot be sparse; use a plain fill")
        fill.validate(dtype_name(item))
        storage.fill_with = fill, dtype_name(item)
        array.flags.writeable = False
    return array


def workspace(nbytes: int) -> WorkspaceArgument:
    """Scratch memory for one launch. Reading it before writing it is `uninitialized`."""
    return WorkspaceArgument(_sizes(nbytes)[0])


def view(array: Array) -> ViewArgument:
    """Hands the kernel a strided array as it is: a pointer to its first element, and no copy."""
    return ViewArgument(array)


def storage_of(array: Array) -> Storage | None:
    base: object = array.base
    while base is not None and not isinstance(base, Storage):
        base = getattr(base, "base", None)
    return base


def _sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    given = shape if isinstance(shape, (tuple, np.ndarray, Sequence)) else (shape,)
    sizes = tuple(map(operator.index, given))
    if sizes and min(sizes) < 0:
        raise InputError(f"{list(sizes)} has a negative size; use sizes from 0")
    return sizes


def _allocate(count: int, itemsize: int, *, huge: bool) -> Storage:
    if not huge or not count:
        return Storage(count * itemsize, np.uint8)
    try:
        pages = mmap.mmap(-1, count * itemsize, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    except (OSError, OverflowError):
        reason = explain_refusal(count * itemsize)
        raise CannotCheck(f"a tensor is too large to map: {reason}") from None
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    storage = Storage(count * itemsize, np.uint8, pages)
    storage.huge = True
    return storage
