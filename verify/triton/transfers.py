"""Loads, stores and atomics."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.huge.grown_call import GrownCall, Stored
from strideproof.verify.triton.access import Grid, LaneAccess
from strideproof.verify.triton.ir import IrOp
from strideproof.verify.triton.memory import CallMemory, KernelFault, TensorStorage, named
from strideproof.verify.triton.races import Conflicts, Touch
from strideproof.verify.triton.values import (
    TAINT,
    Tile,
    dtype_of,
    poison,
    unless_clean,
    unsigned,
    worst,
)

# By `atomic_rmw_op`. 8 and 9 are unsigned, and 10 is an exchange.
_COMBINES: dict[int, np.ufunc] = {
    1: np.bitwise_and,
    2: np.bitwise_or,
    3: np.bitwise_xor,
    4: np.add,
    5: np.add,
    6: np.maximum,
    7: np.minimum,
    8: np.maximum,
    9: np.minimum,
}
_EXCHANGE = 10
_RETRIED = (0, 1, 2, 6, 7, 8, 9)  # 0 is a compare-and-swap


class Transfers:
    """One launch's. With `collisions`, plain stores may meet. In a `grown` call it keeps no maps,
    which a huge tensor has no room for."""

    def __init__(
        self, heap: CallMemory, grid: Grid, collisions: bool, grown: GrownCall | None
    ) -> None:
        self._heap, self._grid, self._collisions = heap, grid, collisions
        self._conflicts = None if grown else Conflicts(grid)
        self._grown, self.huge = grown, grown is not None
        self.partial = False  # whether some programs, or rounds of a loop, are skipped
        self.changes = 0  # the stores and atomics so far

    def skip(self) -> None:
        assert self._grown is not None
        self.partial = self._grown.partial = True

    def undefined(self, op: IrOp, number: int, use: str) -> NoReturn:
        taint = self._heap.taints[number - 1]
        message = f"{named(op.line)}: {use} is undefined: {taint.reason}{taint.stored}"
        raise KernelFault(taint.kind, message, taint.line, taint.conflict)

    def _accesses(
        self,
        op: IrOp,
        programs: Array,
        shape: tuple[int, ...],
        pointer: Tile,
        mask: Tile | None,
        dtype: np.dtype[Any],
    ) -> list[LaneAccess]:
        """A load may use an undefined address if the worst value is in bounds, as when clamped."""
        lanes = None if mask is None or mask.data.all() else np.broadcast_to(mask.data, shape)
        whole = LaneAccess(op, programs, self._grid, shape, lanes)
        if op.name != "tt.load":
            if mask is not None and mask.taint is not None:
                self._refuse(LaneAccess(op, programs, self._grid, shape, None), mask.taint, "mask")
            self._refuse(whole, pointer.taint, "address")
        try:
            return whole.split(self._heap, pointer.data, dtype)
        except KernelFault:
            self._refuse(whole, pointer.taint, "address")
            self._refuse(whole, None if mask is None else mask.taint, "mask")
            raise

    def _refuse(self, access: LaneAccess, taint: Array | None, what: str) -> None:
        if taint is not None and (taints := access.active(taint)).any():
            at = int((taints != 0).argmax())
            self.undefined(access.op, int(taints[at]), f"in {access.who(at)} the {what}")

    def load(self, op: IrOp, programs: Array, args: list[Tile]) -> Tile:
        pointer, mask, other = (*args, None, None)[:3]
        assert pointer is not None
        dtype, volatile = dtype_of(op.types[0].element), op.attrs.get("isVolatile") == "true"
        shape = np.broadcast_shapes(*(one.data.shape for one in args))
        accesses = self._accesses(op, programs, shape, pointer, mask, dtype)
        if shape[0] < len(programs) and any(one.allocation.writable for one in accesses):
            shape = (len(programs), *shape[1:])  # each of them is a reader
            accesses = self._accesses(op, programs, shape, pointer, mask, dtype)
        loaded = []
        for access in accesses:
            if self._conflicts and volatile:
                self._conflicts.signal(programs, informed=True)
            elif self._conflicts:
                self._conflicts.touch(access, "load")
            loaded.append(self._read(access, dtype))
        made = self._assembled(op, shape, dtype, mask, other, accesses, loaded)
        if pointer.taint is not None or (mask is not None and mask.taint is not None):
            doubt = pointer.taint
            if doubt is not None and mask is not None:
                doubt = doubt * mask.data
            made.taint = unless_clean(worst([made.taint, doubt, mask.taint if mask else None]))
        if op.types[0].element.startswith("!tt.ptr"):
            made.data = self._heap.pointers(made.data)
        return made

    def _read(self, access: LaneAccess, dtype: np.dtype[Any]) -> Tile:
        one, taint = access.allocation, None
        if one.partial and access.op.used and not self._may_be_result(one):
            raise CannotCheck("a kernel reads what the skipped programs would have stored")
        if one.taint is not None and (entries := one.taint[access.cells()]).any():
            taint = access.per_lane(entries)
            for number in np.unique(taint[taint != 0]).tolist():
                if (found := self._heap.taints[number - 1]).kind == "unwritten":
                    lanes, line = taint == number, access.op.line
                    what = access.what(int(lanes.argmax()))
                    reason = f"at {named(line)}, {what}, {found.reason} and not yet written"
                    taint[lanes] = self._heap.taint("uninitialized", reason, line, number)
        return Tile(one.elements(dtype).take(access.places), taint)

    def _may_be_result(self, one: TensorStorage) -> bool:
        """Its values steer nothing, so a kernel may update them though some are missing."""
        return self._grown is not None and (one.size_bytes, one.unit) in self._grown.results

    def _assembled(
        self,
        op: IrOp,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        mask: Tile | None,
        other: Tile | None,
        accesses: list[LaneAccess],
        loaded: list[Tile],
    ) -> Tile:
        """The lanes that were read, among those that are masked off."""
        if accesses and accesses[0].mask is None:
            data, taint = loaded[0].data, loaded[0].taint
            return Tile(data.reshape(shape), None if taint is None else taint.reshape(shape))
        data, taint = np.empty(shape, dtype), None
        data[...] = poison(dtype) if other is None else other.data
        if mask is not None and other is None and self._conflicts:
            lacks = " and has no `other`" * (op.name == "tt.load")
            reason = f"it comes from a lane that is masked off at {named(op.line)}{lacks}"
            taint = ~mask.data * TAINT(self._heap.taint("uninitialized", reason, op.line))
        elif mask is not None and other is not None and other.taint is not None:
            taint = ~mask.data * other.taint
        for access, tile in zip(accesses, loaded, strict=True):
            data[access.mask] = tile.data
            if tile.taint is not None:
                found = np.zeros(shape, TAINT)
                found[access.mask] = tile.taint
                taint = worst([taint, found])
        return Tile(data, taint)

    def store(self, op: IrOp, programs: Array, args: list[Tile]) -> None:
        pointer, value, mask = args[0], args[1], args[2] if len(args) > 2 else None
        shape, data = (len(programs), *op.arg_types[0].shape), value.data
        if op.arg_types[1].element.startswith("!tt.ptr"):
            data = self._heap.addresses(data)
        for access in self._accesses(op, programs, shape, pointer, mask, data.dtype):
            new, one = access.active(unsigned(data)), access.allocation
            memory = one.elements(new.dtype)
            changes = memory.take(access.places) != new
            self._begin_change(access, changes)
            rivals = self._conflicts.touch(access, "store", changes) if self._conflicts else None
            memory[access.places] = new
            if self._conflicts is None:
                continue
            taint = None if value.taint is None else unless_clean(access.active(value.taint))
            taint = self._noted(access, taint)
            if rivals is not None and one.taint is not None:  # their store may yet be the last
                taint = worst([taint, access.per_lane(one.taint[access.cells()]) * (rivals != 0)])
            if not self._collisions:
                lost = memory.take(access.places) != new
                taint = worst([taint, self._contested(access, lost, rivals, changes)])
            if one.taint is not None:
                one.taint[access.cells()] = 0
            self._taint(access, taint)

    def _contested(
        self, access: LaneAccess, lost: Array, rivals: Array | None, changes: Array
    ) -> Array | None:
        """Different values in one place do no harm until something needs that place."""
        assert self._conflicts is not None
        contested = lost if rivals is None else lost | ((rivals != 0) & changes)
        if not contested.any():
            return None
        at, line = int(contested.argmax()), access.op.line
        if rivals is None or lost[at]:
            last = int(np.flatnonzero(access.places == access.places[at])[-1])
            rival, side = f"{access.who(last)} stores it too", access.touch(last)
        else:
            rival = self._conflicts.describe(int(rivals[at]))
            side = self._conflicts.side(int(rivals[at]))
        reason = f"at {named(line)}, {access.what(at)}, and {rival}, with another value"
        number = self._heap.taint("race", reason, line, conflict=access.conflict(at, side))
        return contested * TAINT(number)

    def _begin_change(self, access: LaneAccess, changes: Array) -> None:
        one = access.allocation
        if not one.writable and changes.any():
            access.fail("input_modified", f"{access.what(int(changes.argmax()))}, an input")
        one.last_store, one.partial = access.op.line, one.partial or self.partial
        if self._grown is not None and self._grown.partial:
            first = one.address + access.places * access.size
            self._grown.stored.append(
                Stored(first, first + access.size, frozenset([id(access.op)]))
            )
        self.changes += bool(changes.any())

    def _noted(self, access: LaneAccess, taint: Array | None) -> Array | None:
        if taint is not None:
            at = int(taint.argmax())
            found = self._heap.taints[int(taint[at]) - 1]
            found.stored = found.stored or f"; at {named(access.op.line)}, {access.what(at)}"
        return taint

    def _taint(self, access: LaneAccess, taint: Array | None) -> None:
        if taint is not None and taint.any():
            entries = access.per_cell(taint)
            some = entries != 0
            access.allocation.taints()[access.cells()[some]] = entries[some]

    def atomic(self, op: IrOp, programs: Array, args: list[Tile], tick: Callable[[], None]) -> Tile:
        """Lanes take their turns in ascending order."""
        code = op.number("atomic_rmw_op")
        pointer, *operands = args
        mask = operands.pop() if code and len(operands) > 1 else None
        shape, dtype = (len(programs), *op.types[0].shape), dtype_of(op.types[0].element)
        how: Touch = "retry" if code in _RETRIED else "atomic"
        accesses, olds = self._accesses(op, programs, shape, pointer, mask, dtype), []
        for access in accesses:
            if self._conflicts:
                self._conflicts.signal(np.unique(access.programs), op.used)
                self._conflicts.touch(access, how)
            before = self._read(access, dtype)
            memory, values = (
                access.allocation.elements(dtype),
                [access.active(t.data) for t in operands],
            )
            if code in (0, 8, 9):
                memory, values = unsigned(memory), [unsigned(one) for one in values]
            old = _update(code, memory, access.places, values, op.used, tick)
            self._begin_change(access, unsigned(memory)[access.places] != unsigned(before.data))
            taint = worst(tile.taint for tile in operands)
            taint = None if taint is None else unless_clean(access.active(taint))
            if code == _EXCHANGE and access.allocation.taint is not None:
                access.allocation.taint[access.cells()] = 0
            kept = None if code == _EXCHANGE else before.taint
            self._taint(access, worst([self._noted(access, taint), kept]))
            olds.append(Tile(before.data if old is None else old.view(dtype), before.taint))
        return self._assembled(op, shape, dtype, mask, None, accesses, olds)


def _update(
    code: int,
    memory: Array,
    places: Array,
    values: list[Array],
    used: bool,
    tick: Callable[[], None],
) -> Array | None:
    """What each lane found there, if that is `used`."""
    if code > _EXCHANGE:
        raise CannotCheck(f"the Triton executor lacks atomic operation {code}")
    if code in _COMBINES and not used:
        _COMBINES[code].at(memory, places, values[0])
        return None
    old, waiting = np.empty(len(places), memory.dtype), np.arange(len(places))
    while waiting.size:  # each round serves, in each place, the lanes up to one that changes it
        tick()
        at = places[waiting]
        old[waiting] = now = memory[at]
        new = values[-1][waiting]
        if code == 0:
            new = np.where(now == values[0][waiting], new, now)
        elif code != _EXCHANGE:
            new = _COMBINES[code](now, new)
        changing = np.flatnonzero(unsigned(new) != unsigned(now))
        if not changing.size:
            break
        changed, first = np.unique(at[changing], return_index=True)
        memory[changed] = new[changing[first]]
        slot = np.searchsorted(changed, at).clip(max=len(changed) - 1)
        waiting = waiting[(changed[slot] == at) & (np.arange(len(at)) > changing[first][slot])]
    return old
