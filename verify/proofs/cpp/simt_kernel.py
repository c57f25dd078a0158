"""An Ascend C kernel of SIMT threads: any one thread, whose accesses to GM must be in bounds."""

import re
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path as FilePath
from typing import Any, NamedTuple

from strideproof.models.address.domain import Bool, Int, both, either, maximum
from strideproof.models.ir.errors import InputError
from strideproof.verify.proofs.cpp import build
from strideproof.verify.proofs.cpp.externals import GoesWrong
from strideproof.verify.proofs.cpp.function import CppFunction, as_numbers, split_spec
from strideproof.verify.proofs.cpp.integers import MachineIntegers, require_number
from strideproof.verify.proofs.cpp.machine import CallStates, IrExecutor, Outcomes
from strideproof.verify.proofs.cpp.program import BasicBlock, Instruction, Module
from strideproof.verify.proofs.cpp.running import THREAD_CHECKS
from strideproof.verify.proofs.cpp.states import MemoryBlock, RunState, implied, is_same
from strideproof.verify.proofs.cpp.syntax import UNSET, NoModel, Pointer, Shape
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.symbolic.hints import atoms_of, hints_for
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.polynomial import Polynomial
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm

_HOME = FilePath(__file__).with_name("simt")
_GM = " addrspace(1)"
_ACCESS = re.compile(
    rf"^  ((?:%\S+ = load|store) (?:volatile )?(i\d+|half|bfloat|float|double)(?: [^,(]+)?, )"
    rf"((?:ptr{re.escape(_GM)}|\w+"
    rf"{re.escape(_GM)}\*)) (%[\w.]+)(.*?)(, !dbg !\d+)?(, ![\w.]+ !\d+)*$",
    re.MULTILINE,
)
_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
_PER_BUFFER = 4  # its bytes; the first value loaded from it; its least and greatest value
_MAX_BUFFER_BYTES = 1 << 55  # `replay.cpp` tells buffers apart by the bits above
_CELL = Shape(8, 8, 64)


class GmBuffer(NamedTuple):
    """`values` bound each integer that the kernel loads from it. Only an input may have them."""

    size_bytes: Int
    values: tuple[Int, Int] | None = None


def _checked(text: str) -> str:
    """The IR with each access to GM going to where `strideproof_gm_access` says."""

    def replaced(found: re.Match[str]) -> str:
        head, element, pointer, name, rest, place = (found[at] or "" for at in range(1, 7))
        own, size = f"%gm.{found.start()}", _BYTES.get(element) or max(int(element[1:]) // 8, 1)
        return (
            f"  {own}.a = ptrtoint {pointer} {name} to i64\n"
            f"  {own}.b = call i64 @strideproof_gm_access(i64 {own}.a, i64 {size}){place}\n"
            f"  {own}.c = inttoptr i64 {own}.b to {pointer}\n"
            f"  {head}{pointer} {own}.c{rest}{place}"
        )

    text = _ACCESS.sub(replaced, text).replace(_GM, "").replace("addrspacecast", "bitcast")
    return f"{text}\ndeclare i64 @strideproof_gm_access(i64, i64)\n"


class _GmPointer(NamedTuple):
    buffer: int
    offset_bytes: Int


class _Induction:
    """A loop whose test is symbolic. `steps` has what a round adds to each register."""

    def __init__(self, entry: RunState, atoms: int, entries: int) -> None:
        self.entry, self.atoms, self.entries = entry, atoms, entries
        self.is_symbolic = False
        self.steps: dict[str, Int] = {}
        self.forgotten: set[int | str] = set()  # the memory that a round changes
        self.ends: list[RunState] = []  # of its rounds
        self.counters: dict[str, list[tuple[int, int]]] = {}
        self.rounds: Int = None


class _HintedIntegers(MachineIntegers):
    """A thread's offsets are products of quotients, which the solver bounds only with hints."""

    def __init__(self, path: Path, own: Sequence[Int]) -> None:
        super().__init__(path)
        self._sizes = set(range(len(path.atoms))).difference(*(atoms_of(path.lift(n)) for n in own))
        self.counters: dict[Polynomial, list[tuple[int, int]]] = {}

    def wrapped(self, state: RunState, value: Any, bits: int, signed: bool) -> Int:
        """A loop's counter is taken not to have wrapped yet. `counters` gets the range that it is
        then in, which the loop must show of the next round."""
        if type(value) is not IntTerm or value.polynomial not in self.counters:
            return super().wrapped(state, value, bits, signed)
        low = -(1 << bits - 1) * signed
        self.counters[value.polynomial].append((low, low + (1 << bits) - 1))
        if type(fits := self.within(value, low, low + (1 << bits) - 1)) is Condition:
            state.guard += (fits,) * (fits.number not in state.known)
            state.known |= implied((fits,))
        return value

    def hints(self, guard: Sequence[Bool], goal: Bool) -> tuple[Bool, ...]:
        return hints_for(self.path, [*self.path.assumed, *guard], goal, self._sizes)

    def is_evident(self, condition: Bool, state: RunState | None = None) -> bool:
        if type(condition) is not Condition:
            return bool(condition)
        guard = state.guard if state else ()
        broken = (*guard, self.path.opposite(condition), *self.hints(guard, condition))
        return self.path.contradicts(broken)


class _ThreadExecutor(IrExecutor):
    """A loop over items runs twice: its first round, and then any later one."""

    def __init__(self, module: Module, path: Path, lists: Sequence[Sequence[Int]]) -> None:
        self._given, self._buffers, self._fields = lists
        own = [self._given[2], self._given[4], *self._buffers[1::_PER_BUFFER]]
        self._hinted = _HintedIntegers(path, own)
        super().__init__(module, path, self._hinted)
        self._loaded: set[int] = set()
        self._cells: dict[int | str, bool] = {}  # each stands for an element, which may have values
        self._divisions: dict[tuple[Polynomial, int], tuple[Int, Int, Int]] = {}
        self._loops: dict[tuple[CallStates, str], _Induction] = {}
        self._every_loop: list[tuple[_Induction, Instruction]] = []  # with its test

    def run(self, numbers: Sequence[Int]) -> list[tuple[Bool, tuple[Any, ...]]]:
        ended = super().run(numbers)
        for loop, test in self._every_loop:
            for state, (name, ranges) in product(loop.ends, loop.counters.items()):
                for ends in set(ranges):
                    wraps = self._path.opposite(self._hinted.within(state.registers[name], *ends))
                    beyond = replace(state, guard=(*state.guard, wraps))
                    self._fail(beyond, test, "cannot follow a loop whose counter may wrap")
        return ended

    def _call(self, state: RunState, function: Any, args: Sequence[Any]) -> Outcomes:
        match function.block if type(function) is Pointer else None:
            case "@strideproof_begin":
                return [(state, UNSET)]
            case "@strideproof_given":
                return [(state, self._given[args[0]])]
            case "@strideproof_tiling":
                fields = zip(*[iter(self._fields)] * 3, strict=True)
                cells = [field for field in fields if field[0] + field[1] <= args[1]]
                self._heap.write(state, args[0], args[1], cells)
                return [(state, UNSET)]
            case "@strideproof_magic" | "@strideproof_shift":
                return [(state, self._division(*args)[function.block.endswith("shift")])]
            case "@strideproof_divisor":
                return [(state, self._divisor(*args))]
            case "@strideproof_gm_start":
                return [(state, _GmPointer(args[0], 0))]
            case "@strideproof_gm_access":
                return [(state, self._access(state, *args))]
            case "@strideproof_inexact_division":
                raise GoesWrong(f"may have {THREAD_CHECKS['inexact_division']}")
        return super()._call(state, function, args)

    def _division(self, divisor: Int, bits: int) -> tuple[Int, Int, Int]:
        """A magic number and a shift, of which it is only known whose they are."""
        require_number(divisor)
        if (key := (self._path.lift(+divisor), bits)) not in self._divisions:
            magic, shift = (self._path.atom("magic", (0, (1 << bits) - 1))[0] for _ in range(2))
            self._divisions[key] = magic, shift, divisor
        return self._divisions[key]

    def _divisor(self, magic: Int, shift: Int, bits: int) -> Int:
        for (_, width), (*pair, divisor) in self._divisions.items():
            if width == bits and is_same(pair, [magic, shift]):
                return divisor
        raise NoModel("UintDiv by anything but one result of GetUintDivMagicAndShift")

    def _access(self, state: RunState, pointer: Any, size: int) -> Pointer:
        if type(pointer) is not _GmPointer:
            raise NoModel("a GM pointer that comes from no argument of the kernel")
        path, first = self._path, _PER_BUFFER * pointer.buffer
        size_bytes, value, low, high = self._buffers[first : first + _PER_BUFFER] or (0, 0, 1, 0)
        inside: Bool = both(pointer.offset_bytes >= 0, pointer.offset_bytes + size <= size_bytes)
        label = f"may have {THREAD_CHECKS['stray_access']}, that of argument {pointer.buffer}"
        place = self._place(self._stack[-1])
        hints = self._hinted.hints(state.guard, inside)
        path.owe_unreachable((*state.guard, path.opposite(inside), *hints), f"{place}: {label}")
        cell = self._heap.allocate(state, _CELL.size)
        if (low > high) is not True:
            if pointer.buffer in self._loaded:  # only the first is the theorem's own
                value, atom = path.atom("loaded", (path.interval(low)[0], path.interval(high)[1]))
                atom.facts.append(either(low > high, both(value >= low, value <= high)))
            self._loaded.add(pointer.buffer)
            self._heap.store(state, cell, Shape(size, size, 8 * size), value)
        self._cells[cell.block] = (low > high) is not True
        return cell

    def _result(self, call: CallStates, state: RunState, one: Instruction, args: list[Any]) -> Any:
        is_access = one.operation in ("load", "store")
        if is_access and type(args[-1]) is _GmPointer:
            raise NoModel("an access to GM of anything but one number")
        if one.operation == "getelementptr" and type(args[0]) is _GmPointer:
            shape, widths = one.detail
            index = self._integers.wrapped(state, args[1], widths[0], True)
            step = index * shape.size + shape.offset([0, *args[2:]])
            return _GmPointer(args[0].buffer, args[0].offset_bytes + step)
        found = super()._result(call, state, one, args)
        if is_access and args[-1].block in self._cells:
            if self._cells.pop(args[-1].block) and one.operation == "store":
                raise NoModel("a store to a buffer that has `values`")
            del state.memory[args[-1].block]
        return found

    def _fail(self, state: RunState, one: Instruction, what: str) -> None:
        goal = self._path.opposite(state.guard[-1]) if state.guard else False
        hints: Any = self._hinted.hints(state.guard[:-1], goal)
        state = replace(state, guard=(*state.guard, *hints))
        # A spurious model costs much here, as it may take a thread through 2^31 items.
        if not self._path.is_evident(self._path.opposite(self._path.conjoin(state.guard))):
            super()._fail(state, one, what)

    def _split(
        self, call: CallStates, state: RunState, one: Instruction, condition: Condition
    ) -> list[RunState]:
        for (owner, label), loop in self._loops.items():
            if owner is call and call.routine.blocks[label].instructions[-1] is one:
                loop.is_symbolic = True
        return super()._split(call, state, one, condition)

    def _jump(self, call: CallStates, state: RunState, block: BasicBlock, label: str) -> None:
        head, loop = call.routine.blocks[label], self._loops.get((call, label))
        if head.rank <= block.rank and loop and loop.is_symbolic:
            is_own = is_same(state.guard[: len(loop.entry.guard)], loop.entry.guard)
            if loop.entries > 1 or block.moves.get(label) or not is_own:
                raise NoModel("a loop over items that is entered in several ways")
            return self._end_round(call, state, label, loop)
        super()._jump(call, state, block, label)
        if head.last > head.rank:  # until its test is symbolic, each round is an entry
            state.token = object()  # so that the copy keeps its memory as it is
            entry = replace(state, registers=dict(state.registers), memory=dict(state.memory))
            entries = sum(len(states) for key, states in call.waiting.items() if key[2] == label)
            self._loops[call, label] = loop = _Induction(entry, len(self._path.atoms), entries)
            self._every_loop.append((loop, head.instructions[-1]))

    def _end_round(self, call: CallStates, state: RunState, label: str, loop: _Induction) -> None:
        """Each register that a round changes must rise by the same amount. Of any other, and of
        memory that it changes, nothing is known in later rounds."""
        path, entry, head = self._path, loop.entry, call.routine.blocks[label]
        changed = {
            number
            for number, block in entry.memory.items()
            if number not in state.memory
            or not is_same(sorted(state.memory[number].cells.items()), sorted(block.cells.items()))
        }
        if loop.rounds is None:
            loop.rounds = path.atom("rounds", (0, 1 << 64))[0]
            later = entry.where(loop.rounds > 0)
            loop.forgotten = changed
            for number in changed:
                later.memory[number] = MemoryBlock(entry.memory[number].size, {})
            for name in sorted(head.live):
                before, after = (one.registers.get(name, UNSET) for one in (entry, state))
                step = self._step(before, after, loop.atoms)
                later.registers[name] = (
                    UNSET if step is None else _moved(before, step * loop.rounds)
                )
                loop.steps |= {} if step is None else {name: step}
                if type(counter := later.registers[name]) is IntTerm and counter is not before:
                    loop.counters[name] = self._hinted.counters.setdefault(counter.polynomial, [])
            call.wait(later, head.last + 1 / (2 + head.rank), label, -1)
        if not changed <= loop.forgotten:
            raise NoModel("a loop over items that changes an array in some rounds only")
        done = loop.rounds + 1 if implied((loop.rounds > 0,)) <= state.known else 1
        for name, step in loop.steps.items():
            wanted = _moved(entry.registers.get(name, UNSET), step * done)
            if not is_same(state.registers.get(name, UNSET), wanted):
                raise NoModel("a loop over items whose variables do not rise evenly")
        loop.ends.append(state)

    def _step(self, before: Any, after: Any, atoms: int) -> Int | None:
        if is_same(before, after):
            return 0
        if type(before) is type(after) is _GmPointer and before.buffer == after.buffer:
            before, after = before.offset_bytes, after.offset_bytes
        if not {type(before), type(after)} <= {int, IntTerm}:
            return None
        terms = self._path.lift(after - before)
        return None if any(atom >= atoms for m, _ in terms for atom in m) else after - before


def _moved(value: Any, by: Int) -> Any:
    if type(value) is _GmPointer:
        return _GmPointer(value.buffer, value.offset_bytes + by)
    return value if type(by) is int and not by else value + by


class SimtThread(CppFunction):
    def follow(self, path: Path, *args: Any) -> None:
        """What goes wrong becomes a hazard of the path, and running it then refutes the theorem."""
        _ThreadExecutor(self._module, path, args).run(as_numbers(args))


def _places(packing: str) -> tuple[tuple[int, int], ...]:
    """The offset and the width of each field."""
    codes = re.sub(r"(\d+)(\D)", lambda found: found[2] * int(found[1]), packing.replace(" ", ""))
    order, codes = ("=", codes[1:]) if codes[:1] in ("<", "=") else ("", codes.removeprefix("@"))
    if codes.strip("xbBhHiIlLqQ"):
        raise InputError(f"packing is {packing!r}; give a format of integers, such as '2Iq'")
    widths = {at: struct.calcsize(order + code) for at, code in enumerate(codes) if code != "x"}
    return tuple((struct.calcsize(order + codes[: at + 1]) - n, n) for at, n in widths.items())


def simt_kernel(
    spec: str, *, defines: Mapping[str, str] | None = None, packing: str = ""
) -> Callable[..., None]:
    """The kernel `FILE.cpp:ENTRY`, for a theorem to launch. The path is relative to the caller.

    The result takes `p`, a `GmBuffer` for each argument before the tiling, the tiling's fields, and
    `cores`, `threads` and `key` by name. It claims that no thread leaves a buffer. If the fields
    are not all of 64 bits, `packing` is their format, as for `struct.pack`.
    """
    packed = _places(packing)
    caller = FilePath(sys._getframe(1).f_globals.get("__file__", "."))
    source, name = split_spec(spec, caller.parent)
    flags = [f"-I{_HOME}", *(f"-D{key}={value}" for key, value in (defines or {}).items())]
    call = f"strideproof_begin(in);\nstrideproof_simt::launch(&::{name});"
    extras = build.BuildExtras(flags, _checked, [_HOME / "replay.cpp"])
    thread = SimtThread(source, name, call, extras=extras)

    def launch(
        p: Proof, buffers: Any, tiling: Any, *, cores: Int, threads: int, key: Int = 0
    ) -> None:
        places = packed or [(8 * at, 8) for at in range(len(tiling))]
        if len(places) != len(tiling):
            raise ValueError(f"the packing has {len(places)} fields and the tiling {len(tiling)}")
        fields = [n for place, value in zip(places, tiling, strict=True) for n in (*place, value)]
        numbers = []
        for at, buffer in enumerate(buffers):
            low, high = buffer.values or (1, 0)
            p.claim(buffer.size_bytes <= _MAX_BUFFER_BYTES, "no buffer is over 2^55 bytes")
            value = 0
            if buffer.values:  # an empty buffer may have an empty range
                p.assume(either(low <= high, buffer.size_bytes == 0))
                value = p.integer(f"value in argument {at}", low, maximum(low, high))
            numbers += [buffer.size_bytes, value, low, high]
        given = [key, cores, p.below("core", cores), threads, p.below("thread", threads)]
        thread(given, numbers, fields)
        p.claim(True, "every access to GM is inside its buffer")

    return launch
