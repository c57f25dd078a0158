"""Runs IR on symbolic integers. All the states of a call advance together, block by block, so that
those which parted at a branch can be merged where it ends.

What goes wrong, or has no model, ends its state and becomes a hazard of the path.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from strideproof.models.address.domain import Bool, Int
from strideproof.verify.proofs.cpp.externals import Externals, GoesWrong
from strideproof.verify.proofs.cpp.integers import MachineIntegers, Undetermined
from strideproof.verify.proofs.cpp.memory import Heap
from strideproof.verify.proofs.cpp.program import BasicBlock, Instruction, Module, Routine
from strideproof.verify.proofs.cpp.running import NUMBER_BYTES
from strideproof.verify.proofs.cpp.states import Merger, RunState, implied
from strideproof.verify.proofs.cpp.syntax import UNSET, NoModel, Pointer, Shape
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import Condition, Unfollowable

MAX_CALL_DEPTH = 100
MAX_FORKS = 300  # of one state; past this a loop is taken not to end
MAX_TURNS = 100_000  # jumps back in one call
_FREE_TURNS = 8  # how often a branch forks a family before the solver is asked whether it can
_FREE_FORKS = 80
_ENTRY = -1  # the place before a block's first instruction, where states merge
_OURS = ("entry.h", "call.cpp", "kernel_operator.h")
Outcomes = list[tuple[RunState, Any]]


class CallStates:
    """The states within one call, by where each goes on."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.returned: Outcomes = []
        self.variables: list[int | str] = []
        self.forks: Counter[tuple[int, int]] = Counter()
        self.turns = 0
        self.queue: list[tuple[float, int, str]] = []
        self.waiting: dict[tuple[float, int, str], list[RunState]] = {}

    def wait(self, state: RunState, order: float, label: str, at: int) -> None:
        key = (order, at, label)
        if key not in self.waiting:
            heapq.heappush(self.queue, key)
        self.waiting.setdefault(key, []).append(state)


class IrExecutor:
    def __init__(self, module: Module, path: Path, integers: MachineIntegers | None = None) -> None:
        self._module, self._path = module, path
        self._integers = integers or MachineIntegers(path)
        self._heap = Heap(module, self._integers)
        self._externals = Externals(self._integers, self._heap)
        self._merger = Merger(path, self._integers.choose)
        self._stack: list[Instruction] = []

    def run(self, numbers: Sequence[Int]) -> list[tuple[Bool, tuple[Any, ...]]]:
        """What `strideproof_entry` gives, under each of some disjoint conditions."""
        path = self._path
        state = RunState(path.guard, implied((*path.assumed, *path.guard)))
        constructors = self._module.initial_value("@llvm.global_ctors")[1]
        for _, function, _ in (
            [] if constructors is UNSET else sorted(constructors, key=itemgetter(0))
        ):
            if not (ended := self._call(state, function, ())):
                return []
            ((state, _),) = ended
        self._heap.seal(state)
        size = NUMBER_BYTES * len(numbers)
        start = self._heap.allocate(state, size)
        cells = [(NUMBER_BYTES * at, NUMBER_BYTES, +number) for at, number in enumerate(numbers)]
        self._heap.write(state, start, size, cells)
        ended = self._call(
            state, Pointer("@strideproof_entry", 0), (start, Pointer(start[0], size))
        )
        return [(path.conjoin(state.guard), state.results) for state, _ in ended]

    def _place(self, last: Instruction) -> str:
        """The innermost line of the user's own code."""
        for one in (last, *reversed(self._stack)):
            file, line = self._module.place(one.location) or (None, 0)
            if file and file.name not in _OURS and "c++" not in file.parts:
                return f"{file.name}, line {line}"
        return self._path.where or "the call"

    def _fail(self, state: RunState, one: Instruction, what: str) -> None:
        self._path.owe_unreachable(state.guard, f"{self._place(one)}: {what}")

    def _call(self, state: RunState, function: Any, args: Sequence[Any]) -> Outcomes:
        if type(function) is not Pointer or type(function.block) is not str:
            raise NoModel("a call through a pointer that is null or was never set")
        name = function.block
        if model := self._externals.model_of(name, self._module.defines(name)):
            return [(state, model(state, *args))]
        routine = self._module.routine(name)
        if routine is None:
            raise NoModel(f"a call of {name[1:]}, whose source is not in the file")
        if len(self._stack) > MAX_CALL_DEPTH:
            raise NoModel(f"calls nested over {MAX_CALL_DEPTH} deep; a recursion may not end")
        call, registers = CallStates(routine), dict(zip(routine.parameters, args, strict=False))
        for parameter, size in routine.copied.items():
            cells = self._heap.read(state, registers[parameter], size)
            registers[parameter] = self._heap.allocate(state, size)
            call.variables.append(registers[parameter].block)
            self._heap.write(state, registers[parameter], size, cells)
        state.registers = registers
        self._advance(call, state, routine.entry, 0)
        while call.queue:
            self._path.solver.check_time()
            _, at, label = key = heapq.heappop(call.queue)
            states = call.waiting.pop(key)
            if len(states) > 1 and at == _ENTRY:
                states = self._merger.merge(states, routine.blocks[label].live)
            for state in states:
                self._advance(call, state, label, max(at, 0))
        for state, _ in call.returned:
            for block in call.variables:
                state.memory.pop(block, None)
        return call.returned

    def _advance(self, call: CallStates, state: RunState, label: str, at: int) -> None:
        """To the end of the block."""
        block, registers = call.routine.blocks[label], state.registers
        while True:
            one = block.instructions[at]
            args = [registers.get(x, UNSET) if type(x) is str else x for x in one.operands]
            try:
                if one.operation == "copy":
                    result = args[0]
                elif one.operation == "call":
                    ended = self._within(one, state, args)
                    for state, result in ended:
                        state.registers = dict(registers) if len(ended) > 1 else registers
                        state.registers[one.result or ""] = result
                    if len(ended) != 1:
                        for state, _ in ended:
                            call.wait(state, block.rank, label, at + 1)
                        return
                elif one.operation == "ret":
                    call.returned.append((state, args[0] if args else None))
                    return
                elif one.operation in ("jump", "branch", "switch"):
                    self._jump(call, state, block, self._target(state, one, args))
                    return
                else:
                    result = self._result(call, state, one, args)
            except Undetermined as split:
                for part in self._split(call, state, one, split.condition):
                    call.wait(part, block.rank, label, at)
                return
            except (NoModel, GoesWrong) as stop:
                self._fail(
                    state, one, f"cannot follow {stop}" if type(stop) is NoModel else str(stop)
                )
                return
            except Unfollowable as refusal:
                self._fail(state, one, str(refusal).partition(": ")[2])
                return
            registers[one.result or ""] = result
            at += 1

    def _within(self, one: Instruction, state: RunState, args: list[Any]) -> Outcomes:
        self._stack.append(one)
        try:
            return self._call(state, args[0], args[1:])
        finally:
            self._stack.pop()

    def _split(
        self, call: CallStates, state: RunState, one: Instruction, condition: Condition
    ) -> list[RunState]:
        """A part that no input reaches only costs time, so the solver is asked only in a loop,
        and in a long one only now and then."""
        opposite = self._path.opposite(condition)
        call.forks[key := (id(one), state.family)] += 1
        is_due = call.forks[key] <= 2 * _FREE_TURNS or not call.forks[key] % _FREE_TURNS
        if is_due and (call.forks[key] > _FREE_TURNS or state.forks > _FREE_FORKS):
            for side in (condition, opposite):
                if self._integers.is_evident(side, state):
                    state.known |= implied((side,))
                    return [state]
        if state.forks >= MAX_FORKS:
            self._fail(state, one, f"cannot follow over {MAX_FORKS} branches; a loop may not end")
            return []
        return [state.where(condition), state.where(opposite)]

    def _target(self, state: RunState, one: Instruction, args: list[Any]) -> str:
        integers, targets = self._integers, one.detail
        if one.operation == "switch":
            value, bits, *cases = args
            value = self._heap.number(state, value, bits)
            tests = (integers.binary(state, "eq", value, case, bits) for case in cases)
            hit = next((at for at, test in enumerate(tests, 1) if integers.decide(state, test)), 0)
            return str(targets[hit])
        return str(targets[bool(args) and not integers.decide(state, args[0])])

    def _jump(self, call: CallStates, state: RunState, block: BasicBlock, label: str) -> None:
        registers, target = state.registers, call.routine.blocks[label]
        if moves := block.moves.get(label):
            registers |= {r: registers.get(x, UNSET) if type(x) is str else x for r, x in moves}
        if target.rank > block.rank:
            return call.wait(state, target.rank, label, _ENTRY)
        call.turns += 1
        if call.turns > MAX_TURNS:
            raise NoModel(f"over {MAX_TURNS:,} turns; a loop may not end")
        call.wait(state, target.last + 1 / (2 + target.rank), label, _ENTRY)  # inner loops first

    def _result(self, call: CallStates, state: RunState, one: Instruction, args: list[Any]) -> Any:
        integers, heap, detail = self._integers, self._heap, one.detail
        match one.operation:
            case "load":
                return heap.load(state, args[0], detail)
            case "store":
                return heap.store(state, args[1], detail, args[0])
            case "getelementptr":
                return self._address(state, args[0], args[1:], *detail)
            case "binary":
                a, b = (self._heap.number(state, x, detail[1]) for x in args)
                return integers.binary(state, detail[0], a, b, detail[1])
            case "cast":
                name, before, after = detail
                value = self._heap.number(state, args[0], min(before, after))
                return integers.cast(state, name, value, before, after)
            case "alloca":
                what = "a size used as the length of an array"
                count = integers.constant(state, args[0], range(0), what) if args else 1
                pointer = heap.allocate(state, count * detail.size)
                call.variables.append(pointer.block)
                return pointer
            case "select":
                return args[1] if integers.decide(state, args[0]) else args[2]
            case "extractvalue":
                return args[0][detail[1]] if type(args[0]) is list else UNSET
            case "insertvalue":
                parts = list(args[0]) if type(args[0]) is list else [UNSET] * len(detail[0].parts())
                parts[detail[1]] = args[1]
                return parts
        raise NoModel(detail)

    def _address(
        self, state: RunState, base: Any, indices: list[Any], shape: Shape, widths: list[int]
    ) -> Any:
        for at, index in enumerate(indices):
            if type(index) is not int:
                index = self._heap.number(state, index, widths[at])
                index = self._integers.wrapped(state, index, widths[at], True)
                step = shape.offset([*indices[:at], 1]) - shape.offset([*indices[:at], 0])
                size = self._heap.allocation(state, base, 0).size
                first = -(base.offset + shape.offset(indices[:at])) // max(step, 1)
                choices = range(first, first + size // max(step, 1) + 1)
                what = "an index that may be outside its array"
                indices[at] = self._integers.constant(state, index, choices, what)
        offset = shape.offset(indices)
        if type(base) is Pointer:
            return Pointer(base.block, base.offset + offset)
        return UNSET if offset else base
