"""Inputs laid against unreadable pages, with poison around them and a check after the call."""

import ctypes
import mmap
import zlib
from math import prod
from typing import Literal

import numpy as np
from msgspec import Struct

from strideproof.models.ir.dtypes import DTYPES, INEXACT, Array
from strideproof.models.ir.outcome import Finding

# Which end of each storage touches its guard. A buffer can only touch one.
Side = Literal["end", "start"]

GUARD_BYTES = 1 << 20
_PAGE_BYTES = mmap.PAGESIZE
_LARGEST_KEPT_BYTES = 1 << 23
# NaN in every float dtype, a far-off index in every integer one, and a valid bool.
POISON = dict.fromkeys(DTYPES, b"\x5a") | dict.fromkeys(INEXACT, b"\xff") | {"bool": b"\x01"}

_libc = ctypes.CDLL(None, use_errno=True)


class InputLayout(Struct, frozen=True, gc=False):
    """One input. `role` names it in a finding's site, where its name would be too particular."""

    name: str
    role: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    start_bytes: int  # of its storage, in the mailbox
    size_bytes: int
    result: str | None = None  # the output that is left in it
    written: bool = False  # whether the op would let it be


def _arena(size_bytes: int, poison: bytes) -> memoryview:
    """Whole pages of poison between two guards."""
    pages = mmap.mmap(-1, size_bytes + 2 * GUARD_BYTES, flags=mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    for guard in (address, address + GUARD_BYTES + size_bytes):
        if _libc.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(GUARD_BYTES), 0):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
    ctypes.memset(address + GUARD_BYTES, poison[0], size_bytes)
    return memoryview(pages)[GUARD_BYTES : GUARD_BYTES + size_bytes]


class Placed:
    """One input in its arena. `array.base` is exactly its flat storage."""

    __slots__ = ("_before", "_layout", "_side", "_source", "_start_bytes", "_window", "array")

    def __init__(
        self, layout: InputLayout, source: memoryview, arena: memoryview, side: Side
    ) -> None:
        dtype, shape, size_bytes = DTYPES[layout.dtype], layout.shape, layout.size_bytes
        step = dtype.itemsize
        watched_bytes = min(len(arena), size_bytes + _PAGE_BYTES)
        window = arena[-watched_bytes:] if side == "end" else arena[:watched_bytes]
        start = watched_bytes - size_bytes if side == "end" else 0
        storage = window[start : start + size_bytes]
        geometry = (layout.offset * step, [stride * step for stride in layout.strides])
        self.array: Array = np.ndarray(shape, dtype, np.frombuffer(storage, dtype), *geometry)
        # One side keeps the storage as the case spells it. The other leaves poison wherever the
        # view does not reach, which shows a stray load even when it is multiplied by zero.
        if side == "start" and 0 < prod(shape) * step < size_bytes:
            self.array[...] = np.ndarray(shape, dtype, np.frombuffer(source, dtype), *geometry)
        else:
            storage[:] = source
        self._layout, self._window, self._start_bytes = layout, window, start
        # A large input is not copied again: its checksum tells a change, and then it is laid anew.
        self._source, self._side = source, side
        self._before = zlib.crc32(window) if size_bytes > _LARGEST_KEPT_BYTES else bytes(window)

    def damage(self) -> Finding | None:
        """What the call did to this input or to the memory beside it."""
        layout, before = self._layout, self._before
        if isinstance(before, int):
            if before == zlib.crc32(self._window):
                return None
            fresh = _arena(len(self._window), POISON[layout.dtype])
            before = Placed(layout, self._source, fresh, self._side)._window.tobytes()
        elif before.startswith(self._window):  # memcmp, where == would go byte by byte
            return None
        step = DTYPES[layout.dtype].itemsize
        changed = np.frombuffer(self._window, np.uint8) != np.frombuffer(before, np.uint8)
        positions = (np.flatnonzero(changed) - self._start_bytes) // step
        length = layout.size_bytes // step
        if layout.result is not None:
            own, inside = np.zeros(length + 1, bool), positions.clip(-1, length)
            np.ndarray(layout.shape, bool, own, layout.offset, layout.strides)[...] = True
            if not (positions := positions[~own[inside]]).size:
                return None
        outside = positions[(positions < 0) | (positions >= length)]
        if outside.size:
            message = f"wrote position {outside[0]} of {layout.name}, which stores {length}"
            return Finding("out_of_bounds", message, f"write beside {layout.role}")
        if layout.result is not None:
            message = f"wrote storage position {positions[0]} of {layout.name}, outside its view"
            return Finding("out_of_bounds", message, f"write outside the view of {layout.role}")
        message = f"changed its input {layout.name} at storage position {positions[0]}"
        message += "; if it is meant to, add --in-place" * layout.written
        return Finding("input_modified", message, layout.role)

    def wipe(self) -> None:
        if self._layout.size_bytes <= _LARGEST_KEPT_BYTES:
            self._window[:] = POISON[self._layout.dtype] * len(self._window)


class Arenas:
    """Guarded memory, kept between cases because mapping it costs more than a small case does.

    An arena is all poison between cases and its size follows from the input alone, so what lies
    around an input does not depend on which cases ran before.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int, bytes], memoryview] = {}

    def place(self, position: int, layout: InputLayout, source: memoryview, side: Side) -> Placed:
        poison = POISON[layout.dtype]
        pages = layout.size_bytes // _PAGE_BYTES + 1
        if layout.size_bytes > _LARGEST_KEPT_BYTES:
            return Placed(layout, source, _arena(pages * _PAGE_BYTES, poison), side)
        key = (position, _PAGE_BYTES << (pages - 1).bit_length(), poison)
        arena = self._kept.get(key)
        if arena is None:
            arena = self._kept[key] = _arena(key[1], poison)
        return Placed(layout, source, arena, side)
