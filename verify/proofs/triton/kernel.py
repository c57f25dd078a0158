"""Runs a launch once, for any program, lane and round of a loop, and collects what it owes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from strideproof.models.address.domain import Bool, Int, both, implies, maximum, negate
from strideproof.verify.proofs.triton import kinds, lanes
from strideproof.verify.proofs.triton.blocks import (
    Lane,
    LazyBlock,
    PureOps,
    advanced,
    kind_of,
    loose,
    unfollowed,
)
from strideproof.verify.proofs.triton.kinds import Kinds
from strideproof.verify.proofs.triton.lanes import Address, LaneValue, Viewpoint
from strideproof.verify.proofs.triton.regions import Contents, Guard, Region
from strideproof.verify.proofs.triton.run import WrapperPath, conjuncts
from strideproof.verify.triton.ir import ENTRY, IrBlock, IrKernel, IrOp, IrRegion, walk
from strideproof.verify.triton.memory import named
from strideproof.verify.triton.values import dtype_of

Scope = dict[str, LazyBlock]
# The position of each access's mask among its operands.
_MASKS = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2, "tt.atomic_cas": 3}
_HARMLESS = ("gpu.barrier", "ttg.barrier", "tt.print", "tt.assert", "llvm.intr.assume")


class Owed(NamedTuple):
    """Wherever the guard holds, so must one of `ways`. `store` is the place of a plain store."""

    label: str
    guard: Guard
    ways: Callable[[], list[Bool]]
    is_wrap: bool = False
    store: tuple[Region, Int] | None = None


@dataclass
class LaunchProof:
    """`loaded` has the possible types of each region's elements."""

    path: WrapperPath
    kernel: IrKernel
    grid: Sequence[Int]
    args: Sequence[LaneValue]
    pure: PureOps
    loaded: dict[Region, Kinds | None]
    owed: list[Owed] = field(default_factory=list)
    stored: list[Contents] = field(default_factory=list)
    program: list[Int] = field(default_factory=list)
    views: dict[frozenset[int], Viewpoint] = field(default_factory=dict)

    def run(self) -> None:
        self.program = [self.path.below("program", size, 2**31 - 2) for size in self.grid]
        guard = tuple(conjuncts(both(*(size > 0 for size in self.grid))))
        self._region(self.kernel.body, {}, list(map(LazyBlock.uniform, self.args)), guard)

    def _view(self, guard: Guard) -> Viewpoint:
        return self.views.setdefault(frozenset(map(id, guard)), Viewpoint(self.path, guard))

    def _owe_exact(self, op: IrOp, guard: Guard, exact: Bool, what: str) -> None:
        if exact is not True:
            label = f"{named(op.line)}: nothing wraps in {what}"
            self.owed.append(Owed(label, guard, lambda: [exact], is_wrap=True))

    def _under(self, guard: Guard, test: LazyBlock, lane: Lane = (), holds: bool = True) -> Guard:
        """The guard with the test, also as the test reads once its own parts are known."""
        for _ in range(3):
            value = test.at(self._view(guard), lane).value
            more = conjuncts(value if holds else negate(value))
            more = [one for one in more if all(one is not known for known in guard)]
            if not more:
                break
            guard = (*guard, *more)
        return guard

    def _region(
        self,
        region: IrRegion,
        scope: Scope,
        args: Sequence[LazyBlock],
        guard: Guard,
        at: str = ENTRY,
    ) -> list[LazyBlock]:
        """The operands of the terminator that leaves it."""
        block = region[at]
        if not block.ops:
            return []
        self.path.solver.check_time()
        scope = scope | dict(zip(block.params, args, strict=True))
        for op in block.ops[:-1]:
            made = self._op(op, scope, [scope[name] for name in op.args], guard)
            scope.update(zip(op.results, made, strict=True))
        last = block.ops[-1]
        values = [scope[name] for name in last.args]
        if last.name == "cf.br":
            return self._region(region, scope, values, guard, last.successors[0])
        if last.name != "cf.cond_br":
            return values
        stop = 1 + last.numbers("operandSegmentSizes")[1]
        ways = (values[1:stop], last.successors[0]), (values[stop:], last.successors[1])
        return self._either(
            last,
            values[0],
            guard,
            lambda i, g: self._region(region, scope, ways[i][0], g, ways[i][1]),
        )

    def _either(
        self, op: IrOp, test: LazyBlock, guard: Guard, way: Callable[[int, Guard], list[LazyBlock]]
    ) -> list[LazyBlock]:
        seen = test.at(self._view(guard))
        self._owe_exact(op, guard, seen.exact, "the condition")
        if isinstance(seen.value, bool):
            return way(not seen.value, guard)
        results = [way(i, self._under(guard, test, holds=not i)) for i in (0, 1)]

        def merged(a: LazyBlock, b: LazyBlock) -> LazyBlock:
            return LazyBlock(
                lambda v, lane: lanes.chosen(v, test.at(v), a.at(v, lane), b.at(v, lane))
            )

        return list(map(merged, *results))

    def _op(self, op: IrOp, scope: Scope, args: list[LazyBlock], guard: Guard) -> list[LazyBlock]:
        name, path = op.name, self.path
        if name in _MASKS:
            return self._access(op, args, guard)
        if name == "scf.if":
            return self._either(
                op, args[0], guard, lambda i, g: self._region(op.regions[i], scope, (), g)
            )
        if name == "scf.for":
            return self._for(op, scope, args, guard)
        if name == "scf.while":
            return self._while(op, scope, args, guard)
        if name == "tt.call":
            return self._region(self.kernel.functions[op.text("callee")], {}, args, guard)
        if name in ("tt.get_program_id", "tt.get_num_programs"):
            values = self.grid if "num" in name else self.program
            return [LazyBlock.uniform(LaneValue(values[op.number("axis")], {"int32": True}))]
        inner = [one for r in op.regions for one in walk(r, self.kernel.functions)]
        touches = any(kind.element.startswith("!") for kind in op.arg_types) and not op.results
        if name not in _HARMLESS and (
            touches or "asm" in name or "descriptor" in name or any(o.name in _MASKS for o in inner)
        ):
            path.where = named(op.line)
            path.refuse(f"the op {name}")
        if len(op.results) == 1 and not op.regions:
            return [self.pure.block(op, args)]
        what = f"the result of {name.partition('.')[2]} at {named(op.line)}"
        return [unfollowed(path, kind, what) for kind in op.types]

    def _active(self, op: IrOp, args: list[LazyBlock], guard: Guard, lane: Lane) -> Guard:
        masks = args[_MASKS[op.name] :][:1]
        return self._under(guard, masks[0], lane) if masks else guard

    def _access(self, op: IrOp, args: list[LazyBlock], guard: Guard) -> list[LazyBlock]:
        lane = tuple((id(self), axis) for axis in range(len(op.arg_types[0].shape)))
        what = "load" if op.name == "tt.load" else "store" if op.name == "tt.store" else "atomic"
        for mask in args[_MASKS[op.name] :][:1]:
            self._owe_exact(op, guard, mask.at(self._view(guard), lane).exact, f"the {what}'s mask")
        active = self._active(op, args, guard, lane)
        pointer = args[0].at(self._view(active), lane)
        if pointer.value is None:
            self.path.where = named(op.line)
            self.path.refuse(f"where the {what}'s pointer comes from")
        size = dtype_of(op.arg_types[0].pointee).itemsize
        for one in pointer.value:
            label = f"{named(op.line)}: the {what} is inside {one.region.name}"
            where, offset = (*active, *conjuncts(one.when)), self._in_elements(one, size)
            store = (one.region, offset) if what == "store" else None
            self.owed.append(Owed(label, where, self._ways(one, size), store=store))
            self.stored += [one.region.contents] * (what != "load")
        self._owe_exact(op, active, pointer.exact, f"the {what}'s offset")
        if op.name == "tt.load":
            return [self._load(op, args, guard)]
        return [
            unfollowed(self.path, k, f"the atomic's result at {named(op.line)}") for k in op.types
        ]

    def _in_elements(self, at: Address, size: int) -> Int | None:
        offset = self.path.lift(at.offset_bytes)
        if size != at.item_bytes or any(coefficient % size for _, coefficient in offset):
            return None
        return self.path.term(tuple((monomial, c // size) for monomial, c in offset))

    def _ways(self, at: Address, size: int) -> Callable[[], list[Bool]]:
        if (offset := self._in_elements(at, size)) is not None:
            return lambda: [one.condition for one in at.region.explanations(offset)]
        end = at.item_bytes
        for length in at.region.shape:
            end *= length
        return lambda: [both(at.region.dense, at.offset_bytes >= 0, at.offset_bytes + size <= end)]

    def _load(self, op: IrOp, args: list[LazyBlock], guard: Guard) -> LazyBlock:
        path, kind, line = self.path, op.types[0], named(op.line)

        def element(lane: Lane) -> LaneValue:
            """What an active lane gets. It is worked out where the load is, whoever asks."""
            active = self._active(op, args, guard, lane)
            at, *others = args[0].at(self._view(active), lane).value
            offset = self._in_elements(at, dtype_of(kind.element).itemsize)
            types = self.loaded.get(at.region)
            is_known = not others and offset is not None
            if types and is_known and (value := at.region.read(offset, active)) is not None:
                return LaneValue(+value, types)
            return loose(path, kind, (made, lane), f"the data loaded at {line}")

        def compute(view: Viewpoint, lane: Lane) -> LaneValue:
            if kind_of(kind) is None:
                return LaneValue(None)
            found = path.once((made, lane), lambda: element(lane))
            if len(args) == 1 or found.is_loose:
                return found
            other = loose(path, kind, (made, lane, 0), f"a lane that is masked off at {line}")
            if len(args) > 2 and (given := args[2].at(view, lane)).value is not None:
                exact = both(given.exact, kinds.fits(+given.value, found.kinds))
                other = LaneValue(+given.value, exact=exact)
            mask = args[1].at(view, lane)
            return lanes.chosen(view, mask, found, other._replace(kinds=found.kinds))

        made = LazyBlock(compute)
        return made

    def _after_rounds(
        self, op: IrOp, body: IrBlock, scope: Scope, starts: Sequence[LazyBlock], rounds: Int
    ) -> list[LazyBlock]:
        """The carried values. Those that each round moves by the same amount are known."""
        inner = dict(scope)
        for one in body.ops[:-1]:  # what does not change from round to round
            is_pure = len(one.results) == 1 and not one.regions and one.name not in _MASKS
            is_steady = is_pure and all(name in inner for name in one.args)
            if starts and is_steady and (one.name != "tt.call" or not self._accesses(one)):
                made = self._op(one, inner, [inner[name] for name in one.args], ())
                inner[one.results[0]] = made[0]
        makers = {name: one for one in body.ops for name in one.results}
        found, count = [], len(starts)
        params = zip(body.params[-count:], body.types[-count:], strict=False)
        for start, name, (param, kind) in zip(starts, body.ops[-1].args, params, strict=False):
            steps = _steps(name, param, makers, inner)
            if steps is None:
                what = f"a value that the loop at {named(op.line)} carries"
                found.append(unfollowed(self.path, kind, what))
            else:
                size = dtype_of(kind.pointee).itemsize if kind.element.startswith("!") else 0
                found.append(self._stepped(start, steps, rounds, size))
        return found

    def _accesses(self, call: IrOp) -> bool:
        callee = self.kernel.functions[call.text("callee")]
        return any(op.name in _MASKS for op in walk(callee, self.kernel.functions))

    def _stepped(
        self, start: LazyBlock, steps: list[tuple[int, LazyBlock]], rounds: Int, item_bytes: int
    ) -> LazyBlock:
        """A value that fits at first and now did so in between, as it moves one way."""

        def compute(view: Viewpoint, lane: Lane) -> LaneValue:
            first, moves = start.at(view, lane), [(s, one.at(view, lane)) for s, one in steps]
            if first.value is None or not moves:
                return first
            total = rounds * sum(sign * move.value for sign, move in moves)
            exact = implies(rounds > 0, both(*(move.exact for _, move in moves)))
            if item_bytes:
                return advanced(first, LaneValue(total, exact=exact), item_bytes)
            value = first.value + total
            fit = kinds.fits(value, first.kinds, up_to_bits=32)
            return first._replace(value=value, exact=both(first.exact, exact, fit))

        return LazyBlock(compute)

    def _for(self, op: IrOp, scope: Scope, args: list[LazyBlock], guard: Guard) -> list[LazyBlock]:
        path, body = self.path, op.regions[0][ENTRY]
        bounds = [one.at(self._view(guard)) for one in args[:3]]
        bounds = [one._replace(kinds=kinds.as_tensor(one.value, one.kinds)) for one in bounds]
        start, stop, step = (+one.value for one in bounds)
        types = kinds.promoted(kinds.promoted(bounds[0].kinds, bounds[1].kinds), bounds[2].kinds)
        signed = kinds.gathered(*((kind.removeprefix("u"), when) for kind, when in types.items()))
        sound = [both(one.exact, kinds.fits(+one.value, signed)) for one in bounds]
        self._owe_exact(
            op, guard, both(*sound, implies(start < stop, step > 0)), "the loop's bounds"
        )
        rounds = path.fresh("round", (0, inf))
        low = path.interval(start)[0] if path.interval(step)[0] >= 0 else -inf
        counter = path.fresh("counter", (low, inf), lambda at: at == start + rounds * step)
        inside = (*guard, *conjuncts(both(counter >= start, counter < stop, step > 0)))
        self._owe_exact(op, inside, kinds.fits(counter + step, signed), "the loop's counter")
        carried = self._after_rounds(op, body, scope, args[3:], rounds)
        first = LazyBlock.uniform(LaneValue(counter, types))
        self._region(op.regions[0], scope, [first, *carried], inside)
        if not carried:
            return []
        total = path.divide_by_nonzero(maximum(stop - start + step - 1, 0), step)[0]
        return self._after_rounds(op, body, scope, args[3:], total)

    def _while(
        self, op: IrOp, scope: Scope, args: list[LazyBlock], guard: Guard
    ) -> list[LazyBlock]:
        """By induction: a round is the first, or follows one whose test held."""
        path, (head, body) = self.path, (region[ENTRY] for region in op.regions)
        if head.ops[-1].args[1:] != head.params:
            path.where = named(op.line)
            path.refuse("a loop whose test changes its variables")
        rounds = path.fresh("round", (0, inf))
        owed = len(self.owed)
        earlier = self._after_rounds(op, body, scope, args, rounds - 1)
        held = self._region(op.regions[0], scope, earlier, (*guard, rounds > 0))[0]
        del self.owed[owed:]
        seen = held.at(self._view(guard))
        guard = (*guard, *conjuncts(implies(rounds > 0, both(seen.value, seen.exact))))
        now = self._after_rounds(op, body, scope, args, rounds)
        test = self._region(op.regions[0], scope, now, guard)[0]
        self._owe_exact(op, guard, test.at(self._view(guard)).exact, "the loop's condition")
        self._region(op.regions[1], scope, now, self._under(guard, test))
        what = f"a value that the loop at {named(op.line)} leaves"
        return [unfollowed(path, kind, what) for kind in op.types]


def _steps(
    name: str, param: str, makers: dict[str, IrOp], steady: Scope
) -> list[tuple[int, LazyBlock]] | None:
    """What is added to `param` to give `name`, with signs, if nothing else is done to it."""
    if name == param:
        return []
    op: Any = makers.get(name)
    if op is None:
        return None
    if op.name == "tt.extern_elementwise" and op.text("symbol").split(":")[1:2] in _TRANSPARENT:
        return _steps(op.args[0], param, makers, steady)
    if op.name in ("arith.addi", "arith.subi", "tt.addptr") and op.types[0].element != "i1":
        for mine, other in (op.args, op.args[::-1])[: 1 + (op.name == "arith.addi")]:
            if other in steady and (rest := _steps(mine, param, makers, steady)) is not None:
                return [*rest, (-1 if op.name == "arith.subi" else 1, steady[other])]
    return None


_TRANSPARENT = (["operand"], ["tensor"])
