"""Which programs of a launch touched each element. Programs run in no order, so two that touch
one element conflict, whichever came first here."""

from typing import Literal

import numpy as np

from strideproof.models.ir import outcome
from strideproof.models.ir.dtypes import Array
from strideproof.verify.triton.access import Grid, LaneAccess, program_name, verb
from strideproof.verify.triton.ir import IrOp
from strideproof.verify.triton.memory import TensorStorage, named

# A `retry` is an atomic that a plain load may look ahead of: compare-and-swap, min, max, and, or.
Touch = Literal["load", "store", "atomic", "retry"]

_CONFLICTS: dict[Touch, tuple[Touch, ...]] = {
    "load": ("store", "atomic"),
    "store": ("load", "atomic", "retry"),
    "atomic": ("load", "store"),
    "retry": ("store",),
}
_OP_BITS = 16  # a stamp is a program's number plus one, above an op's
_MOST_WAITING = 1 << 22


class _Stamps:
    """For each cell, one program that touched it, and another if there is one."""

    def __init__(self, cells: int) -> None:
        self.first = np.zeros(cells, np.int64)
        self.second: Array | None = None

    def add(self, cells: Array, stamps: Array) -> None:
        old = self.first[cells]
        self.first[cells] = np.where(old, old, stamps) if old.any() else stamps
        other = (self.first[cells] ^ stamps) >= 1 << _OP_BITS
        if other.any():
            self.second = np.zeros_like(self.first) if self.second is None else self.second
            self.second[cells[other]] = stamps[other]

    def others(self, cells: Array, stamps: Array) -> Array | None:
        """The stamp of another program than each lane's own, or 0. None if there are none."""
        first = self.first[cells]
        if not first.any():
            return None
        second = 0 if self.second is None else self.second[cells]
        found = np.where((first ^ stamps) >= 1 << _OP_BITS, first, second)
        return found if found.any() else None


class _Ledger:
    """Most storages are only read, so loads wait in a list until there is a store."""

    def __init__(self, unit: int) -> None:
        self.unit = unit
        self.stamps: dict[Touch, _Stamps] = {}
        self.waiting: list[LaneAccess] = []
        self.waiting_lanes = 0


class Conflicts:
    """A program that has used an atomic's result counts as after any that has made an atomic.
    That is how a lock or a counter orders them."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._ledgers: dict[TensorStorage, _Ledger] = {}
        self._ops: dict[IrOp, int] = {}
        self._signalled: set[int] = set()
        self._informed: set[int] = set()

    def signal(self, programs: Array, informed: bool) -> None:
        numbers = programs.tolist()
        self._signalled.update(numbers)
        self._informed.update(numbers if informed else ())

    def touch(self, access: LaneAccess, how: Touch, changes: Array | None = None) -> Array | None:
        """Raises on a conflict, but for one of two stores: of those, it gives each lane's rival.

        `changes` marks the lanes of a store that change their element.
        """
        one = access.allocation
        if not one.writable:
            return None
        ledger = self._ledgers.get(one) or self._ledgers.setdefault(one, _Ledger(one.unit))
        if how == "load" and not ledger.stamps and ledger.waiting_lanes < _MOST_WAITING:
            ledger.waiting.append(access)
            ledger.waiting_lanes += access.places.size + 256
            return None
        if ledger.unit != one.unit:
            for kept in ledger.stamps.values():
                kept.first = kept.first.repeat(ledger.unit // one.unit)
                if kept.second is not None:
                    kept.second = kept.second.repeat(ledger.unit // one.unit)
            ledger.unit = one.unit
        while ledger.waiting:
            early = ledger.waiting.pop()
            self._of(ledger, "load", one).add(early.cells(), self._stamps(early))
        cells, stamps = access.cells(), self._stamps(access)
        stores = ledger.stamps.get("store")
        rivals = None
        if how == "store" and stores is not None:
            rivals = self._unordered(stores.others(cells, stamps), stamps)
        for kind in _CONFLICTS[how]:
            found = ledger.stamps[kind].others(cells, stamps) if kind in ledger.stamps else None
            if found is None:
                continue
            # Programs may each store a value and then load it: if they differ, it is tainted.
            if (
                stores is not None
                and stores.second is not None
                and (how, kind) == ("load", "store")
            ):
                found = found * (stores.second[cells] == 0)
            if rivals is not None and changes is not None and kind == "load":
                found = found * ((rivals == 0) | access.per_cell(changes))
            if (found := self._unordered(found, stamps)) is not None:
                at = int(found.argmax())
                text = f"{access.what(at // access.units)}, and {self.describe(int(found[at]))}"
                conflict = access.conflict(at // access.units, self.side(int(found[at])))
                access.fail("race", f"{text}, in no order", conflict)
        self._of(ledger, how, one).add(cells, stamps)
        return None if rivals is None else access.per_lane(rivals)

    def side(self, stamp: int) -> outcome.Touch:
        op = list(self._ops)[stamp % (1 << _OP_BITS)]
        program = program_name((stamp >> _OP_BITS) - 1, self._grid)
        return outcome.Touch(program, verb(op), named(op.line))

    def describe(self, stamp: int) -> str:
        who, does, line = self.side(stamp)
        return f"{who} {does} it at {line}"

    def _of(self, ledger: _Ledger, how: Touch, one: TensorStorage) -> _Stamps:
        if how not in ledger.stamps:
            ledger.stamps[how] = _Stamps(one.size_bytes // one.unit)
        return ledger.stamps[how]

    def _stamps(self, access: LaneAccess) -> Array:
        op = self._ops.setdefault(access.op, len(self._ops))
        return access.per_cell((access.programs << _OP_BITS) + ((1 << _OP_BITS) + op))

    def _unordered(self, others: Array | None, stamps: Array) -> Array | None:
        if others is not None and self._informed:
            pairs = zip(((stamps >> _OP_BITS) - 1).tolist(), others.tolist(), strict=True)
            others = others * [
                not (own in self._informed and (other >> _OP_BITS) - 1 in self._signalled)
                for own, other in pairs
            ]
        return others if others is not None and others.any() else None
