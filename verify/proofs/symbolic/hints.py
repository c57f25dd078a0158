"""Facts about products that let a linear solver bound an offset.

An offset is bounded by replacing its atoms, newest first, with what bounds them. Each step gives a
hint such as `x <= u and c >= 0 implies x * c <= u * c`. A hint is true of all integers, so a poor
choice of steps costs time and never soundness.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from strideproof.models.address.domain import Bool, Int, both, implies
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.algebra import Algebra
from strideproof.verify.proofs.symbolic.polynomial import ONE, Polynomial
from strideproof.verify.proofs.symbolic.terms import Condition

_MOST_STEPS = 60  # for one polynomial
_MOST_TERMS = 24


def negated(p: Polynomial) -> Polynomial:
    return polynomial.add((), p, -1)


def atoms_of(p: Polynomial) -> set[int]:
    return {atom for monomial, _ in p for atom in monomial}


def divided(p: Polynomial, by: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`p = whole * by + rest`, where `whole` takes each term that `by`, one term, divides."""
    if len(by) != 1:
        return (ONE, ()) if p == by and p else ((), p)
    ((factor, times),), whole, rest = by, [], []
    for monomial, coefficient in p:
        left = polynomial.cofactor(monomial, factor)
        if left is None or coefficient % times:
            rest.append((monomial, coefficient))
        else:
            whole.append((left, coefficient // times))
    return tuple(sorted(whole)), tuple(rest)


def literals(conditions: Iterable[Bool], holds: bool = True) -> Iterator[Polynomial]:
    """Polynomials that are at most 0 in some of the ways that these can hold, or fail."""
    pending, seen = [(one, holds) for one in conditions], set()
    while pending:
        one, positive = pending.pop()
        if not isinstance(one, Condition) or (one.number, positive) in seen:
            continue
        seen.add((one.number, positive))
        pending += [(part, positive != (one.operator == "not")) for part in one.parts]
        if one.operator == "<=":
            yield one.polynomial if positive else polynomial.add(ONE, one.polynomial, -1)
        elif one.operator == "=" and positive:
            yield from (one.polynomial, negated(one.polynomial))


def hints_for(
    algebra: Algebra, known: Iterable[Bool], goal: Bool, inputs: set[int]
) -> tuple[Bool, ...]:
    """`known` are the conditions in force, and `inputs` the atoms of sizes and strides."""
    hints = _Hints(algebra, known, inputs)
    for literal in literals([goal]):
        if polynomial.interval(literal, algebra.intervals)[1] > 0:
            hints.uppers(literal)
    return tuple(hints.found.values())


class _Hints:
    def __init__(self, algebra: Algebra, known: Iterable[Bool], inputs: set[int]) -> None:
        self._algebra, self._quotients, self._inputs = algebra, algebra.quotients, inputs
        self._limits: dict[int, dict[Polynomial, None]] = defaultdict(dict)
        self._opened: set[int] = set()
        self._uppers: dict[Polynomial, list[Polynomial]] = {}
        self.found: dict[int, Condition] = {}
        for literal in literals(known):
            self._file(literal)

    def _file(self, literal: Polynomial) -> None:
        """Under the atom that it bounds: its newest, or either of two sizes."""
        atoms = atoms_of(literal)
        if not atoms <= self._inputs:
            self._limits[max(atoms - self._inputs)][literal] = None
        elif len(atoms) <= 2 and all(len(m) < 2 and abs(c) < 1 << 16 for m, c in literal):
            for atom in atoms:
                self._limits[atom][literal] = None

    def _note(self, hint: Bool) -> None:
        if isinstance(hint, Condition):
            self.found[hint.number] = hint

    def _open(self, atom: int) -> None:
        """File what the atom's own definition says of it."""
        algebra, me = self._algebra, polynomial.single((atom,))
        self._opened.add(atom)
        if atom in self._quotients:
            self._open_quotient(algebra.term(me), *self._quotients[atom])
        elif atom not in self._inputs:
            is_remainder = atom - 1 in self._quotients
            for literal in literals(algebra.atoms[atom].facts):
                atoms = atoms_of(literal)
                is_table = len(atoms) == 1 and abs(dict(literal).get((), 0)) > 1
                if not is_table and not (is_remainder and atom - 1 in atoms):
                    self._file(literal)
        low, high = algebra.intervals[atom]
        self._limits[atom][polynomial.add(polynomial.constant(int(max(low, 0))), me, -1)] = None
        if high <= 1 << 20 and atom not in self._inputs:
            self._limits[atom][polynomial.add(me, polynomial.constant(int(high)), -1)] = None

    def _open_quotient(self, q: Int, a: Int, d: Int) -> None:
        lift = self._algebra.lift
        for upper in self.uppers(lift(a)):
            whole, rest = divided(polynomial.add(upper, ONE), lift(d))
            if whole and not rest:
                count = self._algebra.term(whole)
                self._note(implies(both(d > 0, a < count * d), q < count))
                self._file(lift(q - count + 1))
        self.uppers(lift(-a))
        self._note(implies(both(d > 0, a >= 0), both(q >= 0, q <= a, q * d >= 0)))
        for literal in (q * d - a, a - q * d - d + 1):
            self._file(lift(literal))

    def uppers(self, start: Polynomial) -> list[Polynomial]:
        """Polynomials that may bound this one from above."""
        if start not in self._uppers:
            found = self._uppers[start] = [start]
            pending = [(start, frozenset[tuple[int, bool]]())]
            while pending and len(found) < _MOST_STEPS:
                p, done = pending.pop()
                steps = [step for step in self._steps(p, done) if step[0] not in found]
                found += [upper for upper, _ in steps]
                pending += reversed(steps)
        return self._uppers[start]

    def _steps(
        self, p: Polynomial, done: frozenset[tuple[int, bool]]
    ) -> list[tuple[Polynomial, frozenset[tuple[int, bool]]]]:
        """`p` with its newest atom replaced, in the terms of one sign, in each way there is."""
        if len(p) > _MOST_TERMS:
            return []
        for atom in sorted(atoms_of(p), key=lambda one: (one in self._inputs, -one)):
            if atom in self._inputs and all(len(m) < 2 for m, _ in p):
                break
            if atom not in self._opened:
                self._open(atom)
            me = polynomial.single((atom,))
            for rising in (True, False):
                part = tuple((m, c) for m, c in divided(p, me)[0] if (c > 0) == rising)
                if not part or (atom, rising) in done:
                    continue
                done |= {(atom, rising)}
                steps = []
                for literal in list(self._limits[atom]):
                    times, rest = divided(part, divided(literal, me)[0])
                    if times and not rest and all(c > 0 for _, c in times):
                        steps.append((self._scaled(p, literal, times), done))
                if steps:
                    return steps
        return []

    def _scaled(self, p: Polynomial, literal: Polynomial, times: Polynomial) -> Polynomial:
        term, product = self._algebra.term, polynomial.multiply(literal, times)
        if polynomial.value_of(times) is None:
            self._note(implies(both(term(literal) <= 0, term(times) >= 0), term(product) <= 0))
        return polynomial.add(p, product, -1)
