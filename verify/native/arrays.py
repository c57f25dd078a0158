"""Arrays that tell a launch what they are for. They are ordinary NumPy arrays otherwise."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.grown_call import GROWN_CALL
from strideproof.verify.huge.numpy_calls import SparseArray
from strideproof.verify.huge.sparse import LARGE_ELEMS, Storage, sparse_storage
from strideproof.verify.native.memory_limits import explain_refusal
from strideproof.verify.native.sources import dtype_name

# Above this a buffer is not copied, and only the elements that the kernel touches exist.
HUGE_ELEMS = 1 << 25
POISON = 0xA5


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
    storage = _allocate(count, item.itemsize, huge=count > huge_elems())
    storage.undefined, storage.complete = True, complete
    if not storage.huge:
        storage.fill(POISON)
    return (SparseArray if storage.huge and GROWN_CALL.get() else np.ndarray)(sizes, item, storage)


def huge_elems() -> int:
    return LARGE_ELEMS if GROWN_CALL.get() else HUGE_ELEMS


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
        return sparse_storage(count * itemsize)
    except (OSError, OverflowError):
        reason = explain_refusal(count * itemsize)
        raise CannotCheck(f"a tensor is too large to map: {reason}") from None
