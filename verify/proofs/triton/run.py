"""One path through a wrapper: the core's `Path`, with what shapes and launches need besides."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from math import inf
from typing import Any, NoReturn, TypeVar

from strideproof.models.address.domain import Bool, Int, both, either, implies
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.encode import Query
from strideproof.verify.proofs.symbolic.hints import divided, hints_for
from strideproof.verify.proofs.symbolic.path import Infeasible, Path
from strideproof.verify.proofs.symbolic.polynomial import Interval, Polynomial
from strideproof.verify.proofs.symbolic.solver import QUICK_EFFORT, Answer, Solver
from strideproof.verify.proofs.symbolic.terms import (
    MAX_ENUMERATED,
    Condition,
    IntTerm,
    Unfollowable,
)

T = TypeVar("T")
_POWER_BITS = 62


class LeftOut(Exception):
    """Triton refuses a launch, which so makes no access. The argument says why."""


class RememberingSolver(Solver):
    """Paths are run from their start and calls resemble each other, so most queries come again."""

    def __init__(self, deadline: float) -> None:
        super().__init__(deadline)
        self._answers: dict[tuple[str, int, int], Answer] = {}

    def ask(self, script: str, effort: int, seed: int = 0) -> Answer:
        self.check_time()
        if (script, effort, seed) not in self._answers:
            self._answers[script, effort, seed] = super().ask(script, effort, seed)
        return self._answers[script, effort, seed]


class WrapperPath(Path):
    """`extents` limit the operands' spans and counts: few queries need them, and they slow all.

    `loose` says, of each atom that stands for a value which is not followed, what that value is.
    """

    def __init__(self, solver: Solver, script: Sequence[bool], line: Callable[[], str]) -> None:
        super().__init__(solver, script)
        self._line = line
        self._probe = self.atom("value")[0]  # atom 0, by which a model tells a term's value
        self.inputs: set[int] = set()
        self.extents: list[Bool] = []
        self.loose: dict[int, str] = {}
        self.looked_at: dict[Hashable, list[Any]] = defaultdict(list)  # entries, by their shape
        self.texts: list[str] = []  # the lines that have turned a size into text
        self.refusal: str | None = None
        self._exponents: dict[Polynomial, Int] = {}
        self._power_atoms: set[int] = set()

    @property
    def is_replaying(self) -> bool:
        """Whether an earlier run came this way too."""
        return len(self._taken) < len(self._script)

    def here(self) -> str:
        return self.where or self._line()

    def refuse(self, what: str) -> NoReturn:
        self.refusal = self.refusal or f"{self.here()}: cannot follow {what}"  # it may get caught
        raise Unfollowable(self.refusal)

    def require(self, condition: Bool, error: type[Exception], message: str) -> None:
        if not self.decide(condition):
            raise error(message)

    def is_impossible(self, *conditions: Bool, depths: Sequence[int] = ()) -> bool:
        if super().is_impossible(*conditions, depths=(0,)):
            return True
        return bool(self.extents) and super().is_impossible(*conditions, *self.extents, depths=(0,))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if ("once", key) not in self._made:
            self._made["once", key] = make()
        made: T = self._made["once", key]
        return made

    def input(self, name: str, bounds: Interval) -> Int:
        self.inputs.add(len(self.atoms))
        return self.atom(name, bounds)[0]

    def fresh(self, name: str, bounds: Interval, *facts: Callable[[Int], Bool]) -> Int:
        """An integer of which the facts are true. They must be able to hold, whatever the input."""
        value, atom = self.atom(name, bounds)
        atom.facts += [fact(value) for fact in facts]
        return value

    def any_value(
        self, what: str, bounds: Interval = (-inf, inf), *facts: Callable[[Int], Bool]
    ) -> Int:
        self.loose[len(self.atoms)] = what
        return self.fresh("any", bounds, *facts)

    def below(self, name: str, size: Int, most: float = inf) -> Int:
        """Any of `range(size)`, if that has any."""
        high = max(0, min(self.interval(size)[1] - 1, most))
        return self.fresh(name, (0, high), lambda at: implies(size > 0, at < size)) if high else 0

    def _recalled(self, find: Callable[[], Any]) -> Any:
        """What steers a run is part of its script, so that every run of a path goes alike."""
        return self._record(self._script[len(self._taken)] if self.is_replaying else find())

    def _factors(self, value: Int) -> list[Int]:
        """Those of a product of sizes, which is 0 only if one of them is."""
        terms = self.lift(value)
        if len(terms) != 1 or len(terms[0][0]) < 2 or terms[0][1] < 0:
            return []
        atoms = terms[0][0]
        if any(self.intervals[atom][0] < 0 for atom in atoms):
            return []
        return [self.term(polynomial.single((atom,))) for atom in atoms]

    def is_zero(self, value: Int) -> Bool:
        factors = self._factors(value)
        return either(*(one <= 0 for one in factors)) if factors else super().is_zero(value)

    def at_most_zero(self, value: Int) -> Bool:
        if factors := self._factors(value):
            return either(*(one <= 0 for one in factors))
        terms = self.lift(value)
        if len(terms) == 2 and terms[0] == ((), 1) and (factors := self._factors(1 - value)):
            return both(*(one >= 1 for one in factors))
        return super().at_most_zero(value)

    def among(self, options: Sequence[T]) -> T:
        """Each option gets a run of its own."""
        for option in options[:-1]:
            if self.is_replaying:
                skipped = self._script[len(self._taken)]
            else:
                skipped = False
                self.untaken.append([*self._taken, True])
            if not self._record(skipped):
                return option
        return options[-1]

    def divide_by_nonzero(self, a: Any, d: Any) -> tuple[Int, Int]:
        whole, rest = divided(self.lift(a), self.lift(d))
        return super().divide_by_nonzero(a, d) if rest else (self.term(whole), 0)

    def power_above(self, value: Int) -> Int:
        """The least power of two above a value that is not negative."""
        if isinstance(value, int):
            return 1 << value.bit_length()

        def make() -> Int:
            self._power_atoms.add(len(self.atoms))
            power = self.fresh(
                "power",
                (1, max(1, 2 * self.interval(value)[1])),
                lambda p: both(p > value, either(p == 1, p <= 2 * value)),
                lambda p: either(p > 1 << _POWER_BITS, *(p == 1 << k for k in range(63))),
            )
            self._powers.add(self.lift(power - 1))
            return power

        return self.once(("power", self.lift(value)), make)

    def is_low_bits(self, mask: Int) -> bool:
        """Whether it is plainly one less than a power of two."""
        if isinstance(mask, int):
            return mask >= 0 and not mask & (mask + 1)
        return self.lift(mask) in self._powers

    def bit_length(self, value: Int) -> Int:
        power = self.power_above(value)
        bits = self.fresh(
            "bits",
            (0, inf),
            lambda b: both(*((b == k) == (power == 1 << k) for k in range(_POWER_BITS + 1))),
        )
        self._exponents[self.lift(bits)] = power
        self._exponents[self.lift(bits - 1)] = power // 2
        return bits

    def power_of_two(self, bits: Any) -> Int:
        if self.lift(bits) not in self._exponents:
            return super().power_of_two(bits)
        self.require(bits >= 0, ValueError, "negative shift count")
        return self._exponents[self.lift(bits)]

    def has_few_values(self, value: Any) -> bool:
        if not isinstance(value, IntTerm):
            return False
        if not self._power_atoms.isdisjoint(self.depends_on([value == 2, value > 1])):
            return True
        return self.holds((), both(value >= -MAX_ENUMERATED, value <= MAX_ENUMERATED))

    def plain(self, value: Int, use: str) -> int:
        """The value as a number, with a run for each one that it can have."""
        if isinstance(value, int):
            return value
        if self.has_few_values(value):
            for _ in range(2 * MAX_ENUMERATED + 1):
                if (number := self._recalled(partial(self._some_value, value))) is None:
                    break
                if not self.decide(value != number, prune=False):
                    return int(number)
        self.refuse(f"a size without a small bound as {use}")

    def _some_value(self, value: Int) -> int | None:
        terms = self.lift(value)
        named = [self._condition("=", polynomial.add(terms, self.lift(self._probe), -1))]
        query = Query(self, [*self.assumed, *named], 0)
        answer = self.solver.ask(query.linear, QUICK_EFFORT)
        if answer.status == "unsat":
            raise Infeasible
        return answer.model.get(0)

    def depends_on(self, conditions: Iterable[Bool]) -> set[int]:
        return Query(self, list(conditions), 0).atoms

    def hints(self, guard: Sequence[Bool], goal: Bool) -> tuple[Bool, ...]:
        return hints_for(self, [*self.assumed, *guard], goal, self.inputs)

    def holds(self, guard: Sequence[Bool], goal: Bool) -> bool:
        """Whether a quick query proves the goal wherever the guard holds."""
        if goal is True or self.conjoin([*guard, self.opposite(goal)]) is False:
            return True
        key = ("holds", len(self.assumed), *map(id, (*guard, goal)))
        return bool(self.once(key, lambda: self._recalled(lambda: self.proves(guard, goal, 0))))

    def rules_out(self, condition: Bool) -> bool:
        """As `holds` of its opposite, with more effort where a tensor is empty."""
        sizes = (atom for atom in self.inputs if self.atoms[atom].name == "size")
        depths = (0, 1)[: 1 + any(self.intervals[atom][0] == 0 for atom in sizes)]
        goal = self.opposite(condition)
        return bool(self._recalled(lambda: any(self.proves((), goal, d) for d in depths)))

    def proves(self, guard: Sequence[Bool], goal: Bool, depth: int) -> bool:
        """As `holds`, once the wrapper has returned."""
        if goal is True or self.conjoin([*guard, self.opposite(goal)]) is False:
            return True
        conditions = [*self.assumed, *guard, self.opposite(goal), *self.hints(guard, goal)]
        for extents in ((), self.extents)[: 1 + bool(self.extents)]:
            query = Query(self, [*conditions, *extents], depth)
            answer = self.solver.ask(query.linear, QUICK_EFFORT * (1 + depth))
            if answer.status == "unsat":
                self.side_proofs.append(answer.script)
                return True
        return False


def conjuncts(condition: Bool) -> list[Bool]:
    if isinstance(condition, Condition) and condition.operator == "and":
        return [leaf for part in condition.parts for leaf in conjuncts(part)]
    return [] if condition is True else [condition]
