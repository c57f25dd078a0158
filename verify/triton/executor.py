"""Runs one launch: many programs at a time, each group that takes one path in step."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count as counting
from math import prod
from time import process_time
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.decisions import LOG
from strideproof.verify.triton import arithmetic, blocks, watch
from strideproof.verify.triton.access import Grid, program_name
from strideproof.verify.triton.ir import ENTRY, IrBlock, IrKernel, IrOp, IrRegion
from strideproof.verify.triton.memory import CallMemory, KernelFault, named
from strideproof.verify.triton.transfers import Transfers
from strideproof.verify.triton.values import TAINT, Tile, dtype_of, merged, unless_clean, worst

LANES_AT_ONCE = 1 << 16  # their arrays stay in the processor's cache
TOO_SLOW = "the launches take longer than --timeout on a CPU"
_ENDLESS_ROUNDS = 1 << 14
_MOST_HUGE_ROUNDS = 256  # with huge tensors, a longer loop runs only at its ends
_IGNORED = ("gpu.barrier", "ttg.barrier", "tt.print", "llvm.intr.assume")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
_DECIDES = {"arith.andi": 0, "arith.muli": 0, "arith.ori": -1}  # whatever the other operand is


class ProgramScope(dict[str, Tile]):
    """The values of some programs. Those of the `rows` of an outer scope are fetched when used."""

    def __init__(
        self, programs: Array, outer: "ProgramScope | None" = None, rows: Any = None
    ) -> None:
        self.programs, self._outer, self._rows = programs, outer, rows

    def __missing__(self, name: str) -> Tile:
        assert self._outer is not None
        found = self[name] = self._outer[name].rows(self._rows)
        return found

    def part(self, rows: Array) -> "ProgramScope":
        return ProgramScope(self.programs[rows], self, rows)


Step = Callable[["Execution", ProgramScope, IrOp, list[Tile]], Sequence[Tile]]


class Execution:
    """`deadline` is in seconds of processor time."""

    def __init__(
        self, kernel: IrKernel, grid: Grid, heap: CallMemory, transfers: Transfers, deadline: float
    ) -> None:
        self.kernel, self.grid, self.heap, self.transfers = kernel, grid, heap, transfers
        self._deadline, self._log = deadline, LOG.get()
        self._watched = {} if self._log is None else watch.places(kernel)

    def run(self, args: list[Tile], only: Array | None = None) -> None:
        """A program that may wait for a lock runs alone, or its holder would wait for it."""
        at_once = 1 if self.kernel.waits else max(1, LANES_AT_ONCE // self.kernel.lanes)
        total = prod(self.grid) if only is None else len(only)
        with np.errstate(all="ignore"):
            for start in range(0, total, at_once):
                self.tick()
                programs = np.arange(start, min(start + at_once, total))
                scope = ProgramScope(programs if only is None else only[programs])
                self.region(self.kernel.body, scope, args)

    def tick(self) -> None:
        if process_time() > self._deadline:
            raise CannotCheck(TOO_SLOW)

    def region(
        self, region: IrRegion, scope: ProgramScope, args: Sequence[Tile], label: str = ENTRY
    ) -> list[Tile]:
        """The operands of the terminator that leaves it."""
        block = region[label]
        if not block.ops:  # an `if` with no `else`
            return []
        values, last = self._block(block, scope, args), block.ops[-1]
        if last.name == "cf.br":
            return self.region(region, scope, values, last.successors[0])
        if last.name != "cf.cond_br":
            return values
        stop = 1 + last.numbers("operandSegmentSizes")[1]

        def way(at: int, names: list[str]) -> Callable[[ProgramScope], list[Tile]]:
            return lambda s: self.region(region, s, [s[n] for n in names], last.successors[at])

        ways = way(0, last.args[1:stop]), way(1, last.args[stop:])
        return self._either(last, scope, values[0], *ways)

    def _block(self, block: IrBlock, scope: ProgramScope, args: Sequence[Tile]) -> list[Tile]:
        scope.update(zip(block.params, args, strict=True))
        for op in block.ops:
            if op in self._watched and self._log is not None:
                watch.note(self._log, self._watched[op], op, [scope[name] for name in op.args])
            if op is block.ops[-1]:
                break
            if op.prepared is None:
                op.prepared = _step(op)
            made = op.prepared(self, scope, op, [scope[name] for name in op.args])
            if len(made) == 1:
                scope[op.results[0]] = made[0]
            else:
                scope.update(zip(op.results, made, strict=True))
        return [scope[name] for name in block.ops[-1].args]

    def _defined(self, op: IrOp, scope: ProgramScope, tile: Tile, what: str) -> Array:
        if tile.taint is not None and tile.taint.any():
            row = int(tile.taint.argmax())
            use = f"in {program_name(scope.programs[row], self.grid)}, {what}"
            self.transfers.undefined(op, int(tile.taint[row]), use)
        return tile.data

    def _either(
        self, op: IrOp, scope: ProgramScope, test: Tile, *ways: Callable[[ProgramScope], list[Tile]]
    ) -> list[Tile]:
        taken = self._defined(op, scope, test, "a condition")
        if (every := taken.all()) or not taken.any():
            return ways[not every](scope)
        groups = np.flatnonzero(taken), np.flatnonzero(~taken)
        parts = [(rows, way(scope.part(rows))) for rows, way in zip(groups, ways, strict=True)]
        return merged(len(taken), parts)

    def branch(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        ways = (partial(self.region, region, args=()) for region in op.regions)
        return self._either(op, scope, args[0], *ways)

    def call(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        return self.region(
            self.kernel.functions[op.text("callee")], ProgramScope(scope.programs), args
        )

    def _loop(
        self,
        scope: ProgramScope,
        state: list[Tile],
        test: Callable[[ProgramScope, list[Tile]], tuple[Array, list[Tile]]],
        body: Callable[[ProgramScope, list[Tile]], list[Tile]],
    ) -> list[Tile]:
        """A program that leaves the loop waits for the others."""
        inner, rows = scope, np.arange(len(scope.programs))
        done: list[tuple[Array, list[Tile]]] = []
        while True:
            going, state = test(inner, state)
            if not going.any():
                return merged(len(scope.programs), [*done, (rows, state)]) if done else state
            if not going.all():
                done.append((rows[~going], [one.rows(~going) for one in state]))
                rows, state = rows[going], [one.rows(going) for one in state]
                inner = scope.part(rows)
            state = body(inner, state)

    def for_loop(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        for bound in args[:3]:
            self._defined(op, scope, bound, "a loop's bound")
        if not args[2].data.all() and ((args[2].data == 0) & (args[0].data < args[1].data)).any():
            raise KernelFault("hang", f"{named(op.line)}: the loop's step is 0", op.line)
        rounds = counting(1)

        def body(inner: ProgramScope, state: list[Tile]) -> list[Tile]:
            self.tick()
            at, stop, step, *carried = state
            carried = self.region(op.regions[0], inner, [at, *carried])
            after = at.data + step.data
            if self.transfers.huge and next(rounds) == 2:
                after = self._near_the_end(after, stop.data, step.data, bool(carried))
            return [Tile(after), stop, step, *carried]

        return self._loop(scope, args, lambda _, s: (s[0].data < s[1].data, s), body)[3:]

    def _near_the_end(self, at: Array, stop: Array, step: Array, carries: bool) -> Array:
        left = (stop.astype(np.int64) - at) // np.maximum(step, 1)
        if left.max() <= _MOST_HUGE_ROUNDS:
            return at
        if carries:
            raise CannotCheck("a loop carries values through too many rounds")
        self.transfers.skip()
        return np.asarray(at + (left - 1).clip(0) * step).astype(at.dtype)

    def while_loop(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        rounds, seen = counting(1), list[object]()

        def test(inner: ProgramScope, state: list[Tile]) -> tuple[Array, list[Tile]]:
            going, *state = self.region(op.regions[0], inner, state)
            return self._defined(op, inner, going, "a condition"), state

        def body(inner: ProgramScope, state: list[Tile]) -> list[Tile]:
            done = next(rounds)
            if done % 64 < 2:  # two rounds in a row that change nothing never end
                now = [self.transfers.changes, *(one.data.tobytes() for one in state)]
                if now == seen:
                    self._endless(op, inner, "goes round with nothing changing")
                seen[:] = now
            if process_time() > self._deadline and done > self._most_rounds():
                self._endless(op, inner, f"is still in the loop after {done} rounds")
            self.tick()
            return self.region(op.regions[1], inner, state)

        return self._loop(scope, args, test, body)

    def _most_rounds(self) -> int:
        return _ENDLESS_ROUNDS + 4 * sum(
            one.size_bytes // one.unit for one in self.heap.allocations
        )

    def _endless(self, op: IrOp, scope: ProgramScope, what: str) -> None:
        if self.kernel.waits and scope.programs[0] < prod(self.grid) - 1:
            raise CannotCheck("a program waits for a later one, and here they run in turn")
        program = program_name(scope.programs[0], self.grid)
        raise KernelFault("hang", f"{named(op.line)}: {program} {what}", op.line)

    def _lines(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        """The operands of a reduction or a scan, whole, with its axis last."""
        shape, axis = op.arg_types[0].shape, op.number("axis") + 1
        arrays = [one for tile in args for one in (tile.data, tile.taint) if one is not None]
        count = len(scope.programs) if _reaches_out(op) else max(map(len, arrays))
        return _each(args, lambda a: np.moveaxis(blocks.whole(a, shape, count), axis, -1))

    def _combine(
        self, scope: ProgramScope, op: IrOp, left: list[Tile], right: list[Tile]
    ) -> list[Tile]:
        """The op's region, with each pair of lanes as a program of its own."""
        shape = left[0].data.shape
        inner = scope.part(np.arange(shape[0]).repeat(prod(shape[1:])))
        made = self.region(op.regions[0], inner, _each([*left, *right], np.ravel))
        return _each(made, lambda a: np.broadcast_to(a, prod(shape)).reshape(shape))

    def reduce(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        tiles = self._lines(scope, op, args)
        while tiles[0].data.shape[-1] > 1:  # a block's sizes are powers of two
            evens, odds = _each(tiles, lambda a: a[..., ::2]), _each(tiles, lambda a: a[..., 1::2])
            tiles = self._combine(scope, op, evens, odds)
        return _each(tiles, lambda a: a[..., 0])

    def scan(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        way = -1 if op.attrs["reverse"] == "true" else 1
        tiles = _each(self._lines(scope, op, args), lambda a: a[..., ::way])
        for level in range((tiles[0].data.shape[-1] - 1).bit_length()):
            head, early, late = (
                _each(tiles, partial(_part, part))
                for part in (slice(1 << level), slice(-1 << level), slice(1 << level, None))
            )
            pairs = zip(head, self._combine(scope, op, early, late), strict=True)
            tiles = [_joined(*pair) for pair in pairs]
        return _each(tiles, lambda a: np.moveaxis(a[..., ::way], -1, op.number("axis") + 1))

    def pick(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        """Lanes of a block, chosen along an axis. One that is not there is undefined."""
        source, index = args
        shape, axis = op.arg_types[0].shape, op.number("axis")
        places = blocks.whole(index.data, op.types[0].shape)
        inside = places.clip(0, min(shape[axis] - 1, np.iinfo(places.dtype).max))
        count = len(scope.programs)
        key = [*np.indices((count, *places.shape[1:]), sparse=True)]
        key[axis + 1] = inside
        (made,) = _each([source], lambda a: blocks.whole(a, shape, count)[tuple(key)])
        stray = self.undefined_where(op, places != inside, "it is picked from outside a block")
        return [Tile(made.data, worst([made.taint, index.taint, stray]))]

    def undefined_where(self, op: IrOp, lanes: Array, why: str) -> Array | None:
        if not lanes.any():
            return None
        return lanes * TAINT(
            self.heap.taint("uninitialized", f"{why} at {named(op.line)}", op.line)
        )

    def check(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        failed = ~args[0].data if args[0].taint is None else ~args[0].data & (args[0].taint == 0)
        if failed.any():
            program = program_name(scope.programs[np.argwhere(failed)[0][0]], self.grid)
            message = f"{named(op.line)}: {program} fails the assertion {op.text('message')!r}"
            raise KernelFault("crash", message, op.line)
        return []

    def position(self, scope: ProgramScope, op: IrOp, args: list[Tile]) -> list[Tile]:
        axis = op.number("axis")
        if op.name == "tt.get_num_programs" or self.grid[axis] == 1:
            return [
                Tile(np.array([self.grid[axis] - (op.name != "tt.get_num_programs")], np.int32))
            ]
        return [Tile((scope.programs // prod(self.grid[:axis]) % self.grid[axis]).astype(np.int32))]


def _each(tiles: Sequence[Tile], change: Callable[[Array], Array]) -> list[Tile]:
    return [Tile(change(t.data), None if t.taint is None else change(t.taint)) for t in tiles]


def _part(part: slice, data: Array) -> Array:
    return data[..., part]


def _joined(*tiles: Tile) -> Tile:
    data = np.concatenate([one.data for one in tiles], -1)
    if all(one.taint is None for one in tiles):
        return Tile(data)
    taints = [np.zeros(t.data.shape, TAINT) if t.taint is None else t.taint for t in tiles]
    return Tile(data, np.concatenate(taints, -1))


def _reaches_out(op: IrOp) -> bool:
    """Whether its region uses a value from outside, which may differ between programs."""
    block = op.regions[0][ENTRY]
    own = {*block.params, *(name for inner in block.ops for name in inner.results)}
    return any(inner.regions or not own.issuperset(inner.args) for inner in block.ops)


def _lanewise(
    formula: arithmetic.Formula, run: Execution, scope: ProgramScope, op: IrOp, args: list[Tile]
) -> list[Tile]:
    data = formula(*[one.data for one in args])
    taint = None
    if args[0].taint is not None or args[-1].taint is not None or len(args) > 2:
        taint = worst(one.taint for one in args)
    if taint is not None and op.name in _DECIDES:
        for one in args:
            decides = one.data == np.array(_DECIDES[op.name]).astype(one.data.dtype)
            taint = taint * ~(decides if one.taint is None else decides & (one.taint == 0))
        taint = unless_clean(taint)
    if op.name in _DIVISIONS:
        taint = worst([taint, run.undefined_where(op, args[1].data == 0, "it is divided by 0")])
    return [Tile(data, taint)]


def _nothing(_: object) -> list[Tile]:
    return []


def _halves(tiles: list[Tile]) -> Iterator[Tile]:
    for at in (0, -1):
        yield from _each(tiles, partial(np.take, indices=at, axis=-1))


_STEPS: dict[str, Step] = {
    "scf.if": Execution.branch,
    "scf.for": Execution.for_loop,
    "scf.while": Execution.while_loop,
    "tt.call": Execution.call,
    "tt.reduce": Execution.reduce,
    "tt.scan": Execution.scan,
    "tt.gather": Execution.pick,
    "tt.assert": Execution.check,
    "tt.get_program_id": Execution.position,
    "tt.get_num_programs": Execution.position,
    "tt.load": lambda run, s, op, args: [run.transfers.load(op, s.programs, args)],
    "tt.store": lambda run, s, op, args: _nothing(run.transfers.store(op, s.programs, args)),  # type: ignore[func-returns-value]
    "tt.atomic_rmw": lambda run, s, op, args: [
        run.transfers.atomic(op, s.programs, args, run.tick)
    ],
    "tt.atomic_cas": lambda run, s, op, args: [
        run.transfers.atomic(op, s.programs, args, run.tick)
    ],
    "tt.ptr_to_int": lambda run, s, op, a: [Tile(run.heap.addresses(a[0].data), a[0].taint)],
    "tt.int_to_ptr": lambda run, s, op, a: [Tile(run.heap.pointers(a[0].data), a[0].taint)],
    "tt.split": lambda run, s, op, args: list(_halves(args)),
    "tt.dot": lambda run, s, op, args: [blocks.dot(op, *args)],
    "tt.histogram": lambda run, s, op, args: [blocks.histogram(op, *args)],
    "arith.select": lambda run, s, op, args: [blocks.select(*args)],
    **dict.fromkeys(_IGNORED, lambda run, s, op, args: []),
}


def _step(op: IrOp) -> Step:
    if op.name in _STEPS:
        return _STEPS[op.name]
    if op.name in ("arith.constant", "ub.poison"):
        made = [Tile(arithmetic.constant(op))]
        return lambda *_: made
    if op.name == "tt.make_range":
        lanes = np.arange(op.number("start"), op.number("end"), dtype=dtype_of(op.types[0].element))
        made = [Tile(lanes[None])]
        return lambda *_: made
    if how := blocks.move(op):
        return lambda run, scope, op, args: [blocks.moved(how, args)]
    if formula := arithmetic.formula(op):
        return partial(_lanewise, formula)
    raise CannotCheck(f"the Triton executor lacks the op {op.name}")
