"""Makes the terms and conditions of one run, and remembers what each atom stands for.

An atom is an input, or the name of something that is no polynomial: a selection, a quotient, a
remainder. Its `facts` are satisfiable whatever the other atoms are, so a query may leave out the
atoms that it does not mention.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, NoReturn

from strideproof.models.address.domain import Bool, Int, both, either, implies
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.polynomial import Interval, Polynomial
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm, SymbolicValue

MAX_EXPANDED_MONOMIALS = 48  # a larger product multiplies names for its factors instead
_TABULATED_BITS = 64


@dataclass(slots=True, eq=False)
class Atom:
    """Each of `equations` is a condition and a polynomial that is 0 under it. They repeat the
    facts in a form that can be multiplied through. `limits` are terms that bound the atom."""

    name: str
    facts: list[Bool] = field(default_factory=list)
    equations: list[tuple[Bool, Polynomial]] = field(default_factory=list)
    limits: list[Polynomial] = field(default_factory=list)


class Algebra(ABC):
    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.intervals: list[Interval] = []
        self.products: dict[tuple[Polynomial, Polynomial], Polynomial] = {}
        self.quotients: dict[int, tuple[Int, Int]] = {}  # the operands, by the quotient's atom
        self._conditions: dict[tuple[Any, ...], Condition] = {}
        self._made: dict[tuple[Any, ...], Any] = {}
        self._remainders: dict[Polynomial, Int] = {}
        self._powers: set[Polynomial] = set()

    @abstractmethod
    def decide(self, condition: Bool) -> bool:
        """Follow one side of a branch; the other is left to a later run."""

    @abstractmethod
    def require(self, condition: Bool, error: type[Exception], message: str) -> None:
        """Note that Python raises here unless the condition holds."""

    @abstractmethod
    def is_evident(self, condition: Bool) -> bool:
        """Whether a quick query proves the condition, for the rest of this run."""

    @abstractmethod
    def refuse(self, what: str) -> NoReturn:
        """Give up on an operation that has no model."""

    def lift(self, value: Any) -> Polynomial:
        if isinstance(value, SymbolicValue):
            if value.algebra is not self:
                self.refuse("a symbolic value kept from another run")
            if isinstance(value, IntTerm):
                return value.polynomial
            return self.lift(self.choose(value, 1, 0))
        if isinstance(value, int):  # not NumPy's integers, which wrap
            return polynomial.constant(int(value))
        self.refuse(f"arithmetic between a symbolic integer and a {type(value).__name__}")

    def term(self, value: Polynomial) -> Int:
        number = polynomial.value_of(value)
        if number is not None:
            return number
        # `a - a // d * d` becomes the atom `a % d`, whose products are easier to bound.
        return self._remainders[value] if value in self._remainders else IntTerm(self, value)

    def interval(self, value: Any) -> Interval:
        return polynomial.interval(self.lift(value), self.intervals)

    def atom(self, name: str, bounds: Interval = (-inf, inf)) -> tuple[IntTerm, Atom]:
        self.atoms.append(Atom(name))
        self.intervals.append(bounds)
        return IntTerm(self, polynomial.single((len(self.atoms) - 1,))), self.atoms[-1]

    def _equate(self, atom: Atom, condition: Bool, left: Int, right: Int) -> None:
        difference = polynomial.add(self.lift(left), self.lift(right), -1)
        atom.equations.append((condition, difference))
        atom.facts.append(implies(condition, self._condition("=", difference)))

    def named(self, value: Int) -> Int:
        """One atom that equals the value."""
        expanded = self.lift(value)
        if len(expanded) <= 1:
            return value
        if ("named", expanded) not in self._made:
            result, atom = self.atom("sum", self.interval(value))
            self._equate(atom, True, result, value)
            self._made["named", expanded] = result
        return self._made["named", expanded]

    def multiply(self, a: Any, b: Any) -> Int:
        left, right = self.lift(a), self.lift(b)
        if len(left) * len(right) > MAX_EXPANDED_MONOMIALS and min(len(left), len(right)) > 1:
            left, right = self.lift(self.named(a)), self.lift(self.named(b))
        product = polynomial.multiply(left, right)
        if polynomial.value_of(left) is None and polynomial.value_of(right) is None:
            self.products[left, right] = product
        return self.term(product)

    def _condition(
        self, operator: str, value: Polynomial = (), parts: tuple[Condition, ...] = ()
    ) -> Condition:
        key = (operator, value, *(part.number for part in parts))
        if key not in self._conditions:
            self._conditions[key] = Condition(self, len(self._conditions), operator, value, parts)
        return self._conditions[key]

    def at_most_zero(self, value: Int) -> Bool:
        low, high = self.interval(value)
        if high <= 0 or low > 0:
            return high <= 0
        expanded = self.lift(value)
        if expanded[-1][1] < 0:  # one spelling for a comparison and its opposite
            return self.opposite(
                self._condition("<=", polynomial.add(polynomial.ONE, expanded, -1))
            )
        return self._condition("<=", expanded)

    def is_zero(self, value: Int) -> Bool:
        low, high = self.interval(value)
        if low > 0 or high < 0 or low == high:
            return low == high == 0
        expanded = self.lift(value)
        return self._condition("=", polynomial.add((), expanded, 1 if expanded[-1][1] > 0 else -1))

    def truth(self, value: Any) -> Bool:
        if isinstance(value, SymbolicValue):
            if value.algebra is not self:
                self.refuse("a symbolic value kept from another run")
            return value if isinstance(value, Condition) else value != 0
        return bool(value)

    def opposite(self, condition: Bool) -> Bool:
        if not isinstance(condition, Condition):
            return not condition
        if condition.operator == "not":
            return condition.parts[0]
        return self._condition("not", parts=(condition,))

    def conjoin(self, conditions: Iterable[Bool]) -> Bool:
        parts: dict[int, Condition] = {}
        for condition in map(self.truth, conditions):
            if condition is False:
                return False
            if condition is not True:
                parts[condition.number] = condition
        if any(p.operator == "not" and p.parts[0].number in parts for p in parts.values()):
            return False
        if len(parts) <= 1:
            return next(iter(parts.values()), True)
        return self._condition("and", parts=tuple(parts[number] for number in sorted(parts)))

    def disjoin(self, conditions: Iterable[Bool]) -> Bool:
        return self.opposite(self.conjoin(map(self.opposite, conditions)))

    def choose(self, condition: Bool, then: Any, otherwise: Any) -> Any:
        """`then if condition else otherwise`, of two truth values or two integers."""
        if not isinstance(condition, Condition):
            return then if condition else otherwise
        if then is otherwise:
            return then
        if isinstance(then, Condition | bool) and isinstance(otherwise, Condition | bool):
            return (condition & then) | (self.opposite(condition) & otherwise)
        if condition.operator == "not":
            return self.choose(condition.parts[0], otherwise, then)
        first, second = self.lift(then), self.lift(otherwise)
        if first == second:
            return self.term(first)
        key = ("choice", condition.number, first, second)
        if key not in self._made:
            bounds = (*self.interval(then), *self.interval(otherwise))
            self._made[key], atom = self.atom("if", (min(bounds), max(bounds)))
            self._equate(atom, condition, self._made[key], then)
            self._equate(atom, self.opposite(condition), self._made[key], otherwise)
        return self._made[key]

    def divide(self, a: Any, d: Any) -> tuple[Int, Int]:
        """Python's `divmod`."""
        self.require(self.term(self.lift(d)) != 0, ZeroDivisionError, "division by zero")
        return self.divide_by_nonzero(a, d)

    def divide_by_nonzero(self, a: Any, d: Any) -> tuple[Int, Int]:
        """Where `d` is 0 the results mean nothing."""
        top, bottom = self.lift(a), self.lift(d)
        a, d = self.term(top), self.term(bottom)
        number = polynomial.value_of(bottom)
        if number == 0:
            return 0, 0
        if number is not None and all(c % number == 0 for monomial, c in top if monomial):
            rest = dict(top).get((), 0) % number
            exact = polynomial.add(top, polynomial.constant(rest), -1)
            return self.term(tuple((monomial, c // number) for monomial, c in exact)), rest
        if (a >= 0) is True and (a < d) is True:
            return 0, a
        if ("divide", top, bottom) not in self._made:
            self._made["divide", top, bottom] = self._quotient(a, d)
        pair: tuple[Int, Int] = self._made["divide", top, bottom]
        return pair

    def _quotient(self, a: Int, d: Int) -> tuple[Int, Int]:
        (a_low, a_high), (d_low, d_high) = self.interval(a), self.interval(d)
        quotients, remainders = (-inf, inf), (-inf, inf)
        if d_low >= 0:  # where `d` is 0 the facts are void, and any value in these bounds will do
            least = int(max(d_low, 1))
            quotients = (
                0 if a_low >= 0 else a_low if a_low == -inf else a_low // least,
                0 if a_high < 0 else a_high if a_high == inf else a_high // least,
            )
            remainders = (0, max(0, min(d_high - 1, a_high if a_low >= 0 else inf)))
        self.quotients[len(self.atoms)] = a, d
        quotient, first = self.atom("quotient", quotients)
        remainder, second = self.atom("remainder", remainders)
        whole = polynomial.multiply(self.lift(quotient), self.lift(d))
        if len(self.lift(d)) > 2:
            d = self.named(d)
        self._equate(first, d != 0, a, quotient * d + remainder)
        first.facts.append(implies(d > 0, both(remainder >= 0, remainder < d)))
        first.facts.append(implies(d < 0, both(remainder <= 0, remainder > d)))
        second.facts, second.equations = first.facts, first.equations
        second.limits.append(self.lift(d))
        if d_low > 0:
            self._remainders[polynomial.add(self.lift(a), whole, -1)] = remainder
        return quotient, remainder

    def power_of_two(self, bits: Any) -> Int:
        """Exact up to 2^64; of larger powers only that they are larger is known."""
        bits = self.term(self.lift(bits))
        self.require(bits >= 0, ValueError, "negative shift count")
        if isinstance(bits, int):
            return 1 << max(bits, 0)
        if ("power", bits.polynomial) not in self._made:
            high = self.interval(bits)[1]
            most = 1 << int(max(high, 0)) if high <= _TABULATED_BITS else inf
            power, atom = self.atom("power", (1, most))
            atom.facts += [implies(bits == k, power == 1 << k) for k in range(_TABULATED_BITS + 1)]
            atom.facts.append(implies(bits > _TABULATED_BITS, power > 1 << _TABULATED_BITS))
            self._made["power", bits.polynomial] = power
            self._powers.add(self.lift(power - 1))
        return self._made["power", bits.polynomial]

    def bitwise_and(self, a: Int, b: Any) -> Int:
        b = self.term(self.lift(b))
        if isinstance(b, int):
            return self._masked(a, b)
        for value, mask in ((a, b), (b, a)):
            if self.lift(mask) in self._powers:
                return value % (mask + 1)
        for value, below in ((a, b), (b, a)):
            if self.lift(value - below) == polynomial.ONE:
                return self._without_lowest_bit(value)
        self.refuse("bitwise operations between two symbolic values")

    def _masked(self, value: Int, mask: int) -> Int:
        if mask < 0:
            return value - self._masked(value, ~mask)
        if mask == 0:
            return 0
        if mask & (mask + 1) == 0:  # a wrap: proofs are far easier where it plainly does nothing
            fits = both(value >= 0, value <= mask)
            return value if self.is_evident(fits) else value % (mask + 1)
        lowest = mask & -mask
        rest = mask & (mask + lowest)  # without its lowest run of ones
        return value % (mask - rest + lowest) - value % lowest + self._masked(value, rest)

    def _without_lowest_bit(self, value: Int) -> Int:
        """`n & (n - 1)`. All that is known is whether it is 0, and that only up to 2^64."""
        key = ("cleared", self.lift(value))
        if key not in self._made:
            self._made[key], atom = self.atom("cleared")
            is_zero, powers = self._made[key] == 0, [1 << k for k in range(_TABULATED_BITS + 1)]
            between = either(value < 0, *(both(value > p, value < 2 * p) for p in powers[1:-1]))
            atom.facts.append(implies(value <= powers[-1], is_zero != between))
        return self._made[key]
