"""One set of inputs on its way through the code: its conditions, registers and memory.

States that meet again are merged, unless they differ in what later code may branch or index on.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations, count
from typing import Any

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.cpp.syntax import UNSET, Pointer
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm

_TRUTHS = {bool, Condition}
_NUMBERS = {int, IntTerm, *_TRUTHS}


@dataclass(slots=True, eq=False)
class MemoryBlock:
    """`cells` has a width and a value for each offset that was written. States share an allocation
    until one that is not its `owner` writes to it."""

    size: int
    cells: dict[int, tuple[int, Any]]
    owner: object = None


@dataclass(slots=True, eq=False)
class RunState:
    """`known` has the numbers of the conditions that the guard plainly implies. States of different
    `family`, such as two orders after a sort, stay apart to the end, and get a query each."""

    guard: tuple[Condition, ...] = ()
    known: frozenset[int] = frozenset()
    registers: dict[str, Any] = field(default_factory=dict)
    memory: dict[int | str, MemoryBlock] = field(default_factory=dict)
    results: tuple[Any, ...] = ()
    family: int = 0
    forks: int = 0
    token: object = field(default_factory=object)

    def where(self, condition: Condition) -> "RunState":
        """The part that meets a condition. The whole must not be used again."""
        return RunState(
            (*self.guard, condition),
            self.known | implied((condition,)),
            dict(self.registers),
            dict(self.memory),
            self.results,
            self.family,
            self.forks + 1,
        )


def implied(conditions: Iterable[Bool]) -> frozenset[int]:
    numbers, pending = set(), [one for one in conditions if isinstance(one, Condition)]
    while pending:
        numbers.add((one := pending.pop()).number)
        pending += one.parts if one.operator == "and" else ()
    return frozenset(numbers)


def is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b or ({type(a), type(b)} == {int, bool} and a == b)
    if type(a) is IntTerm:
        return bool(a.polynomial == b.polynomial)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return type(a) is not Condition and bool(a == b)


def _shared(a: RunState, b: RunState) -> int:
    pairs = enumerate(zip(a.guard, b.guard, strict=False))
    return next((at for at, (x, y) in pairs if x is not y), min(len(a.guard), len(b.guard)))


class Merger:
    def __init__(self, path: Path, choose: Callable[[Bool, Any, Any], Any]) -> None:
        self._path, self._choose = path, choose
        self._families = count(1)

    def _is_input(self, value: Any) -> bool:
        if type(value) is not IntTerm or len(value.polynomial) > 1:
            return False
        ((atoms, _),) = value.polynomial
        return len(atoms) == 1 and not self._path.atoms[atoms[0]].facts

    def _can_merge(self, a: Any, b: Any) -> bool:
        """Not two constants, which may be positions, nor two inputs, which a sort has moved."""
        kinds = {type(a), type(b)}
        if kinds <= _TRUTHS:
            return True
        both_inputs = self._is_input(a) and self._is_input(b)
        return kinds <= _NUMBERS and not kinds <= {int, bool} and not both_inputs

    def _cells(self, a: RunState, b: RunState) -> Iterable[tuple[Any, int, Any, Any]]:
        """Those that differ, in the allocations that both have."""
        for block, first in a.memory.items():
            second = b.memory.get(block, first)
            if first is not second:
                for offset in first.cells.keys() | second.cells.keys():
                    x, y = (one.cells.get(offset, (0, UNSET)) for one in (first, second))
                    if not is_same(x, y):
                        yield block, offset, x, y

    def _are_rivals(self, a: RunState, b: RunState) -> bool:
        """A single byte is a flag, or the result of `<=>`, and soon forgotten. So is a lone
        pointer, such as the iterator of a loop that `break` has left."""
        return any(
            min(x[0], y[0]) > 1
            and not self._can_merge(x[1], y[1])
            and not (type(x[1]) is type(y[1]) is Pointer and a.memory[block].size == x[0])
            for block, _, x, y in self._cells(a, b)
        )

    def _merged(self, a: RunState, b: RunState, live: frozenset[str]) -> RunState | None:
        pairs = {
            name: (a.registers.get(name, UNSET), b.registers.get(name, UNSET)) for name in live
        }
        if a.memory.keys() != b.memory.keys() or len(a.results) != len(b.results):
            return None
        values = (*pairs.values(), *zip(a.results, b.results, strict=True))
        if not all(is_same(x, y) or self._can_merge(x, y) for x, y in values):
            return None
        cells = list(self._cells(a, b))
        if not all(x[0] == y[0] and self._can_merge(x[1], y[1]) for _, _, x, y in cells):
            return None
        path, shared = self._path, _shared(a, b)
        first, second = (path.conjoin(one.guard[shared:]) for one in (a, b))

        def pick(x: Any, y: Any) -> Any:  # no input is in both states
            return x if is_same(x, y) else self._choose(first, x, y)

        memory = dict(a.memory)
        for block in {block for block, *_ in cells}:
            memory[block] = MemoryBlock(memory[block].size, dict(memory[block].cells))
        for block, offset, x, y in cells:
            memory[block].cells[offset] = x[0], pick(x[1], y[1])
        either = path.disjoin((first, second))
        return replace(
            a,
            guard=a.guard[:shared] + (() if either is True else (either,)),
            known=a.known & b.known | implied((either,)),
            registers={name: pick(*pairs[name]) for name in sorted(pairs)},
            memory=memory,
            results=tuple(map(pick, a.results, b.results)),
            forks=max(a.forks, b.forks),
            token=object(),
        )

    def merge(self, states: list[RunState], live: frozenset[str]) -> list[RunState]:
        families: dict[int, list[RunState]] = {}
        for state in states:
            families.setdefault(state.family, []).append(state)
        return [one for kin in families.values() for one in self._merge_family(kin, live)]

    def _merge_family(self, states: list[RunState], live: frozenset[str]) -> list[RunState]:
        clans: list[list[RunState]] = []
        for state in states:
            clan = next((clan for clan in clans if not self._are_rivals(clan[0], state)), None)
            if clan is None:
                clans.append(clan := [])
            clan.append(state)
        for clan in clans:
            while self._merge_nearest(clan, live):
                pass
            if len(clans) > 1:
                family = next(self._families)
                clan[:] = [state for state in clan if not self._path.contradicts(state.guard)]
                for state in clan:
                    state.family = family
        return [state for clan in clans for state in clan]

    def _merge_nearest(self, states: list[RunState], live: frozenset[str]) -> bool:
        """Those that parted last go first, since their conditions then cancel."""
        for a, b in sorted(combinations(states, 2), key=lambda pair: -_shared(*pair)):
            if merged := self._merged(a, b, live):
                states[states.index(a)] = merged
                states.remove(b)
                return True
        return False
