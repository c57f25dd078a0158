"""Zeros that take memory only where they are written, and copies that keep them so."""

import ctypes
import mmap
import weakref
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.grown_call import GROWN_CALL

LARGE_ELEMS = 1 << 20  # in a grown call, a tensor above this is sparse
_MAP_NORESERVE = 0x4000
_MOST_SCANNED_BYTES = 1 << 29
_MOST_VALUES = 1 << 17

_libc = ctypes.CDLL(None, use_errno=True)


class Storage(np.ndarray[Any, np.dtype[np.uint8]]):
    """The bytes behind an array that a launch must know more of. Its views lead here by `base`."""

    undefined = False
    complete = False
    huge = False
    fill_with: tuple[Fill, str] | None = None


def storage_of(array: Array) -> Storage | None:
    base: object = array.base
    while base is not None and not isinstance(base, Storage):
        base = getattr(base, "base", None)
    return base


def sparse_storage(size_bytes: int) -> Storage:
    """Raises `OSError` or `OverflowError` if there is no address space for it."""
    _allow(size_bytes)
    pages = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    storage = Storage(size_bytes, np.uint8, pages)
    storage.huge = True
    weakref.finalize(pages, _allow, -size_bytes)  # else its room would pass to real memory
    return storage


def _allow(size_bytes: int) -> None:
    if call := GROWN_CALL.get():
        call.allow(size_bytes)


def flat_zeros(count: int, dtype: DTypeLike) -> Array:
    """Sparse if they are many."""
    if count <= LARGE_ELEMS:
        return np.ndarray(count, dtype, bytearray(max(1, count) * np.dtype(dtype).itemsize))
    return np.ndarray(count, dtype, sparse_storage(count * np.dtype(dtype).itemsize))


def nonzero(array: Array) -> tuple[Array, ...]:
    """The coordinates of the elements with any bit set. Only pages that exist are read."""
    step = array.itemsize
    axes = sorted((d for d, n in enumerate(array.shape) if n > 1), key=array.strides.__getitem__)
    span = step
    for d in axes:
        if array.strides[d] < span or array.strides[d] % step:
            raise CannotCheck("the wrapper copies a huge view that repeats or runs backwards")
        span += (array.shape[d] - 1) * array.strides[d]
    rest = _set_bytes(array.ctypes.data, span) // step * step
    rest, inside = np.unique(rest), np.True_
    places = [np.zeros_like(rest)] * array.ndim
    for d in reversed(axes):
        places[d], rest = np.divmod(rest, array.strides[d])
        inside = inside & (places[d] < array.shape[d])
    return tuple(axis[inside & (rest == 0)] for axis in places)


def _set_bytes(address: int, size_bytes: int) -> Array:
    """The distance from `address` of each byte that is not zero."""
    before = address % mmap.PAGESIZE
    present = np.frombuffer(bytearray(-(-(before + size_bytes) // mmap.PAGESIZE)), np.uint8)
    start, length = ctypes.c_void_p(address - before), ctypes.c_size_t(before + size_bytes)
    if _libc.mincore(start, length, ctypes.c_void_p(present.ctypes.data)):
        raise OSError(ctypes.get_errno(), "cannot tell which pages exist")
    pages = np.flatnonzero((present & 1).view(bool))
    if pages.size * mmap.PAGESIZE > _MOST_SCANNED_BYTES:
        raise CannotCheck("the wrapper or its kernel has touched too much of a huge tensor")
    raw = (ctypes.c_char * (present.size * mmap.PAGESIZE)).from_address(address - before)
    memory = np.frombuffer(memoryview(raw), np.uint8).reshape(present.size, -1)
    found, count = [np.zeros(0, np.int64)], 0
    for first in range(0, pages.size, 256):
        some = pages[first : first + 256]
        some = some[memory[some].view(np.uint64).any(1)]
        page, byte = np.nonzero(memory[some])
        found.append(some[page] * mmap.PAGESIZE + byte - before)
        if (count := count + byte.size) > 8 * _MOST_VALUES:
            raise CannotCheck("a huge tensor holds too many values")
    every = np.concatenate(found)
    return np.asarray(every[(every >= 0) & (every < size_bytes)])


def assign(target: Array, source: Any) -> None:
    """`target[...] = source` for a large target. The source is as large, or all zeros."""
    target, source = target.view(np.ndarray), np.asarray(source).view(np.ndarray)
    if source.size <= LARGE_ELEMS and not source.any():
        target[nonzero(target)] = 0
    elif source.shape == target.shape:
        places = nonzero(source)
        values = source[places]
        target[nonzero(target)] = 0
        target[places] = values
    else:
        raise CannotCheck("the wrapper fills a huge tensor")
    if (storage := storage_of(target)) is not None:
        storage.undefined = False


def is_large(shape: int | Sequence[int]) -> bool:
    return prod(map(int, np.atleast_1d(shape))) > LARGE_ELEMS
