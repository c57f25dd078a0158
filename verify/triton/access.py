"""The lanes of one load, store or atomic, and the check that they lie in their tensor."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck, Conflict, Kind, Touch
from strideproof.verify.triton.ir import IrOp
from strideproof.verify.triton.memory import SPACING, CallMemory, KernelFault, TensorStorage, named

Grid = tuple[int, int, int]
_VERBS = {"tt.load": "loads", "tt.store": "stores"}


def verb(op: IrOp) -> str:
    return _VERBS.get(op.name, "atomically updates")


def program_name(program: int, grid: Grid) -> str:
    x, y, z = (int(at) for at in np.unravel_index(program, grid, order="F"))
    return f"program {x}" if grid[1:] == (1, 1) else f"program ({x}, {y}, {z})"


class LaneAccess:
    """The active lanes, of one op in many programs, that point into one storage.

    `mask` has `shape`, or is None if all are active. Other arrays have an entry per active lane.
    """

    def __init__(
        self, op: IrOp, programs: Array, grid: Grid, shape: tuple[int, ...], mask: Array | None
    ) -> None:
        self.op, self.shape, self.mask = op, shape, mask
        self._programs, self._grid = programs, grid
        self.allocation: TensorStorage
        self.places: Array  # in elements of `size` bytes
        self.size = 0

    def active(self, data: Array) -> Array:
        if data.shape != self.shape:
            data = np.broadcast_to(data, self.shape)
        return data.reshape(-1) if self.mask is None else data[self.mask]

    @cached_property
    def programs(self) -> Array:
        return self.active(self._programs[: self.shape[0]].reshape(-1, *[1] * len(self.shape[1:])))

    @property
    def units(self) -> int:
        return self.size // self.allocation.unit

    def cells(self) -> Array:
        """The entries of the storage's maps, `units` for each lane."""
        if self.units == 1:
            return self.places
        return np.ravel(self.places[:, None] * self.units + np.arange(self.units))

    def per_cell(self, values: Array) -> Array:
        return values if self.units == 1 else values.repeat(self.units)

    def per_lane(self, entries: Array) -> Array:
        return entries if self.units == 1 else entries.reshape(-1, self.units).max(1)

    def who(self, at: int) -> str:
        flat = at if self.mask is None else np.flatnonzero(self.mask)[at]
        row, *lane = (int(n) for n in np.unravel_index(flat, self.shape))
        program = program_name(self._programs[row], self._grid)
        return program + (f", lane {lane[0] if len(lane) == 1 else tuple(lane)}," if lane else "")

    def what(self, at: int) -> str:
        return f"{self.who(at)} {verb(self.op)} element {self.places[at]} of {self.allocation.name}"

    def touch(self, at: int) -> Touch:
        return Touch(self.who(at).rstrip(","), verb(self.op), named(self.op.line))

    def conflict(self, at: int, other: Touch) -> Conflict:
        place = f"element {self.places[at]} of {self.allocation.name}"
        return Conflict(place, other, self.touch(at), "order")

    def fail(self, kind: Kind, text: str, conflict: Conflict | None = None) -> NoReturn:
        raise KernelFault(kind, f"{named(self.op.line)}: {text}", self.op.line, conflict)

    def split(self, heap: CallMemory, pointers: Array, dtype: np.dtype[Any]) -> "list[LaneAccess]":
        """One access for each storage, or none if no lane is active. Raises on a stray lane."""
        flat = self.active(pointers)
        if not flat.size:
            return []
        least, most = int(flat.min()), int(flat.max())
        first, last = ((end + SPACING // 2) // SPACING for end in (least, most))
        if first < 1 or last > len(heap.allocations):
            at = int(flat.argmin() if first < 1 else flat.argmax())
            if first == 0 and least >= 1 << 32:
                raise CannotCheck("a kernel uses an address that is in no tensor of this call")
            self.fail("out_of_bounds", f"{self.who(at)} {verb(self.op)} far outside every tensor")
        if first != last:
            numbers = np.broadcast_to((pointers + SPACING // 2) // SPACING, self.shape)
            masks = (numbers == number for number in np.unique(self.active(numbers)))
            masks = (mask if self.mask is None else mask & self.mask for mask in masks)
            parts = (LaneAccess(self.op, self._programs, self._grid, self.shape, m) for m in masks)
            return [one for part in parts for one in part.split(heap, pointers, dtype)]
        one = self.allocation = heap.allocations[first - 1]
        size = self.size = dtype.itemsize
        start = first * SPACING
        self.places = (flat - start) >> (size.bit_length() - 1)
        if least < start or most - start + size > one.size_bytes:
            self._stray(one.size_bytes // size)
        if int(np.bitwise_or.reduce(flat)) % size:
            self.fail("crash", f"{self.what(int((flat % size).argmax()))} at a misaligned address")
        one.refine(size)
        if one.inside is not None and not (inside := one.inside[self.cells()]).all():
            at = int(inside.argmin()) // self.units
            self.fail("out_of_bounds", f"{self.what(at)}'s storage, which is not in its view")
        return [self]

    def _stray(self, count: int) -> NoReturn:
        at = int(((self.places < 0) | (self.places >= count)).argmax())
        wrapped = self.places[at] < 0 <= self.places[at] + (1 << 32) < count
        hint = "; an offset wrapped at 32 bits" * bool(wrapped)
        self.fail("out_of_bounds", f"{self.what(at)}, which stores {count}{hint}")
