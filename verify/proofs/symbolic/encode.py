"""Turns conditions into SMT-LIB, with every product replaced by a variable of its own.

Solvers stall on products of unknowns, so the query is linear: it holds only instances of
"multiplying by g >= 0 keeps order", one level deep. Every real solution satisfies them, so
`unsat` is a proof. A model may be spurious until the true products are added.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.algebra import Algebra
from strideproof.verify.proofs.symbolic.polynomial import ZERO, Monomial, Polynomial
from strideproof.verify.proofs.symbolic.terms import Condition


def numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Query:
    """Whether some conditions can hold together.

    At `depth` 0 nothing is said of products but their bounds. At 1 their order is. At 2 the
    definition of each factor is also multiplied by the rest of its product, which sees through
    selections and quotients at the price of more products.
    """

    def __init__(self, algebra: Algebra, conditions: Sequence[Bool], depth: int = 1) -> None:
        self._algebra = algebra
        self._conditions: dict[int, Condition] = {}
        self._asserted = list(conditions)
        self.atoms: set[int] = set()
        self.monomials: set[Monomial] = set()  # of degree 2 or more
        self._declared: set[Monomial] = set()
        self._gather(conditions)
        self._lemmas = list(self._multiplied_definitions()) if depth > 1 else []
        for factor, cofactors in self._groups().items() if depth else ():
            self._lemmas += self._order_lemmas(factor, list(cofactors))
        self._lemmas += self._multiplied_equations() if depth else ()
        self.linear = self._script()

    def _gather(self, conditions: Iterable[Bool]) -> None:
        pending = list(conditions)
        while pending:
            condition = pending.pop()
            if not isinstance(condition, Condition) or condition.number in self._conditions:
                continue
            self._conditions[condition.number] = condition
            pending += condition.parts
            for monomial, _ in condition.polynomial:
                if len(monomial) > 1:
                    self.monomials.add(monomial)
                for atom in monomial:
                    if atom not in self.atoms:
                        self.atoms.add(atom)
                        pending += self._algebra.atoms[atom].facts
                        self._asserted += self._algebra.atoms[atom].facts

    def _multiplied_definitions(self) -> Iterator[str]:
        for monomial in sorted(self.monomials):
            for atom in sorted(set(monomial)):
                rest = polynomial.single(polynomial.cofactor(monomial, (atom,)) or ())
                for limit in self._algebra.atoms[atom].limits:  # for `_groups` to compare with
                    product = polynomial.multiply(limit, rest)
                    self.monomials.update(m for m, _ in product if len(m) > 1)
                for condition, zero in self._algebra.atoms[atom].equations:
                    product = polynomial.multiply(zero, rest)
                    self.monomials.update(m for m, _ in product if len(m) > 1)
                    self._gather([condition])
                    yield f"(=> {self._truth(condition)} (= {self._sum(product)} 0))"

    def _multiplied_equations(self) -> Iterator[str]:
        """`stride == a + b`, times an atom, where that brings in no new product."""
        factors: dict[Monomial, set[int]] = defaultdict(set)
        for monomial in self.monomials:
            for atom in monomial:
                factors[polynomial.cofactor(monomial, (atom,)) or ()].add(atom)
        for _, condition in sorted(self._conditions.items()):
            parts = [factors[monomial] for monomial, _ in condition.polynomial if monomial]
            if condition.operator == "=" and len(condition.polynomial) > 2:
                for atom in sorted(set.intersection(*parts)):
                    product = polynomial.multiply(condition.polynomial, polynomial.single((atom,)))
                    yield f"(=> {self._truth(condition)} (= {self._sum(product)} 0))"

    def _groups(self) -> dict[Polynomial, dict[Polynomial, None]]:
        """For each factor, what the query multiplies it by."""
        groups: dict[Polynomial, dict[Polynomial, None]] = defaultdict(dict)
        # Sums that were multiplied as a whole: expanding them lost what is known of the sum. The
        # latest come first, since their factors may be the products of earlier ones.
        for pair, product in reversed(self._algebra.products.items()):
            parts = [monomial for side in pair for monomial, _ in side]
            occurs = all(len(m) < 2 or m in self.monomials for m, _ in product)
            if occurs and all(self.atoms.issuperset(monomial) for monomial in parts):
                self.monomials.update(monomial for monomial in parts if len(monomial) > 1)
                for factor, cofactor in (pair, pair[::-1]):
                    groups[factor][tuple(part for part in cofactor if part[0])] = None
        known = sorted(self.monomials)
        for monomial in known:
            for part in [(atom,) for atom in monomial] + known:
                rest = polynomial.cofactor(monomial, part) if len(part) < len(monomial) else None
                if rest:
                    groups[polynomial.single(rest)][polynomial.single(part)] = None
        return groups

    def _order_lemmas(self, factor: Polynomial, cofactors: list[Polynomial]) -> Iterator[str]:
        g = self._sum(factor)
        low = polynomial.interval(factor, self._algebra.intervals)[0]
        pairs = list(combinations(cofactors, 2))
        for u in cofactors:
            ends = polynomial.interval(u, self._algebra.intervals)
            marks = {0, 1, *(end for end in ends if isinstance(end, int))}
            pairs += [(u, polynomial.constant(k)) for k in sorted(marks) if ends[0] <= k <= ends[1]]
        for u, v in pairs:
            difference = polynomial.add(u, v, -1)
            d, dg = self._sum(difference), self._sum(polynomial.multiply(difference, factor))
            yield f"(=> (= {d} 0) (= {dg} 0))"
            for guard, above, below in ((f"(>= {g} 0)", ">=", "<="), (f"(<= {g} 0)", "<=", ">=")):
                up, down = f"(> {d} 0)", f"(< {d} 0)"
                if low < 0:
                    up, down = f"(and {guard} {up})", f"(and {guard} {down})"
                yield f"(=> {up} ({above} {dg} {g}))"
                yield f"(=> {down} ({below} {dg} (- {g})))"
                if low >= 0:
                    break

    def name(self, monomial: Monomial) -> str:
        """An atom's number keeps its name apart from others; a product joins those of its atoms."""
        return "|" + "*".join(f"{self._algebra.atoms[atom].name}#{atom}" for atom in monomial) + "|"

    def _sum(self, value: Polynomial) -> str:
        parts = []
        for monomial, coefficient in value:
            if not monomial:
                parts.append(numeral(coefficient))
                continue
            self._declared.add(monomial)
            name = self.name(monomial)
            parts.append(name if coefficient == 1 else f"(* {numeral(coefficient)} {name})")
        return "0" if value == ZERO else parts[0] if len(parts) == 1 else f"(+ {' '.join(parts)})"

    def _truth(self, condition: Bool) -> str:
        if isinstance(condition, Condition):
            return f"c{condition.number}"
        return "true" if condition else "false"

    def _script(self) -> str:
        body = []
        for number, condition in sorted(self._conditions.items()):
            operands = " ".join(map(self._truth, condition.parts))
            operands = operands or f"{self._sum(condition.polynomial)} 0"
            body.append(f"(define-fun c{number} () Bool ({condition.operator} {operands}))")
        asserted = dict.fromkeys([*map(self._truth, self._asserted), *self._lemmas])
        self._declared.update((atom,) for atom in self.atoms)
        head = []
        for monomial in sorted(self._declared):
            name = self.name(monomial)
            head.append(f"(declare-const {name} Int)")
            ends = polynomial.interval(polynomial.single(monomial), self._algebra.intervals)
            for relation, end in zip((">=", "<="), ends, strict=True):
                if isinstance(end, int):
                    head.append(f"(assert ({relation} {name} {numeral(end)}))")
        return "\n".join([*head, *body, *(f"(assert {text})" for text in asserted), ""])

    @property
    def exact(self) -> str:
        """The linear query and the true products, whose models are real."""
        return self.linear + "".join(
            f"(assert (= {self.name(m)} (* {' '.join(self.name((atom,)) for atom in m)})))\n"
            for m in sorted(self._declared)
            if len(m) > 1
        )

    def enumerated(self, count: int, guess: Mapping[int, int]) -> str:
        """The query where each product has a factor that takes one of its `count` least values, or
        its value in `guess`. That is linear and exact, and leaves the other factor free to be huge.
        """
        declared, pending = set(self._declared), sorted(m for m in self._declared if len(m) > 1)
        head, lines = [], []
        while pending:
            monomial = pending.pop()
            ways = []
            for atom, rest in {monomial[0]: monomial[1:], monomial[-1]: monomial[:-1]}.items():
                if rest not in declared:
                    declared.add(rest)
                    pending.append(rest)
                    head.append(f"(declare-const {self.name(rest)} Int)")
                low = self._algebra.intervals[atom][0]
                first = int(low) if low >= 0 else -1
                factor, whole, part = self.name((atom,)), self.name(monomial), self.name(rest)
                for k in map(numeral, {*range(first, first + count), guess.get(atom, first)}):
                    ways.append(f"(= {factor} {k})")
                    lines.append(f"(assert (=> {ways[-1]} (= {whole} (* {k} {part}))))")
            lines.append(f"(assert (or {' '.join(ways)}))")
        return self.linear + "\n".join([*head, *lines, ""])
