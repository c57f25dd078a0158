"""Machine integers as terms.

A value stands for its remainder modulo 2^bits, so sums and products need no wrap. It is wrapped
only where its sign matters, and only if it may be out of range. Truth values count as 0 and 1.
"""

import operator
from collections import Counter
from math import inf, prod
from typing import Any, NamedTuple

from strideproof.models.address.domain import Bool, Int, wrap_signed
from strideproof.verify.proofs.cpp.states import RunState
from strideproof.verify.proofs.cpp.syntax import NONZERO, UNSET, NoModel, Pointer
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.polynomial import Monomial, Polynomial
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm

MAX_CHOICES = 130  # values that a term may take where a constant is needed
_MAX_MAJORANT_TERMS = 200
_NO_NUMBER = "an address, or the order that memcmp gives, used as a number"
_MAX_MISSES = 3  # states in which a value may wrap, before it is taken to in all
_RING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_NUMBERS = (int, bool, IntTerm, Condition)
_ORDERS = ("lt", "le", "gt", "ge")
_TRUTHS = (bool, Condition)


class Undetermined(Exception):
    """The state must be split on a condition, and the instruction tried again on each part."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition


class _SomeBits(NamedTuple):
    """A word of which only the `known` bits were set, as in a `std::vector<bool>`."""

    value: int
    known: int


def require_number(value: Any) -> None:
    if value is UNSET or type(value) is _SomeBits:
        raise NoModel("a use of a value that was never set")
    if type(value) not in _NUMBERS:
        raise NoModel(_NO_NUMBER)


class _Magnitudes:
    """Bounds that intervals miss: a product of some sizes is below an assumed bound on the product
    of all. A *majorant* is a polynomial, in the inputs' absolute values, that bounds a term's."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._majorants: dict[int, Polynomial] = {}
        self._caps: list[tuple[Monomial, int]] = []
        pending = [one for one in path.assumed if isinstance(one, Condition)]
        while pending:
            one = pending.pop()
            pending += one.parts if one.operator == "and" else ()
            if one.operator == "<=" and len(one.polynomial) == 2:
                (constant, limit), (monomial, factor) = one.polynomial
                if not constant and factor > 0 and all(self._low(x) >= 0 for x in monomial):
                    self._caps.append((monomial, -limit // factor))

    def _low(self, atom: int) -> float:
        return self._path.intervals[atom][0]

    def _majorant(self, value: Int) -> Polynomial:
        total = polynomial.ZERO
        for monomial, coefficient in self._path.lift(value):
            part = polynomial.constant(abs(coefficient))
            for atom in monomial:
                factor = self._majorants.get(atom, ())
                if not 0 < len(factor) * len(part) <= _MAX_MAJORANT_TERMS:
                    factor = polynomial.single((atom,))
                part = polynomial.multiply(part, factor)
            total = polynomial.add(total, part)
        return total

    def note(self, result: Int, *bounds: Int) -> None:
        """The result, if it is an atom of its own, is no larger than the largest of these."""
        if type(result) is IntTerm and len(result.polynomial) == 1:
            ((atoms, factor),) = result.polynomial
            if len(atoms) == factor == 1 and self._path.atoms[atoms[0]].facts:
                largest: dict[Monomial, int] = {}
                for monomial, size in (pair for one in bounds for pair in self._majorant(one)):
                    largest[monomial] = max(size, largest.get(monomial, 0))
                self._majorants.setdefault(atoms[0], tuple(sorted(largest.items())))

    def _of_monomial(self, monomial: Monomial) -> Any:
        bounds = polynomial.interval(polynomial.single(monomial), self._path.intervals)
        least = max(-bounds[0], bounds[1])
        if len(monomial) > 1 and inf not in (
            factors := [self._of_monomial((x,)) for x in monomial]
        ):
            least = min(least, prod(factors))
        for capped, cap in self._caps:
            rest = polynomial.cofactor(capped, monomial)
            if rest is not None and all(self._low(atom) >= 1 for atom in rest):
                least = min(least, cap)
        return least

    def interval(self, value: Int) -> tuple[Any, Any]:
        low, high = self._path.interval(value)
        sizes = [(self._of_monomial(m), factor) for m, factor in self._majorant(value)]
        most = inf if any(size == inf for size, _ in sizes) else sum(map(prod, sizes))
        return max(low, -most), min(high, most)


class MachineIntegers:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._magnitudes = _Magnitudes(path)
        self._order: dict[tuple[int | str, int | str], Bool] = {}
        self._evident: dict[int, bool] = {}
        self._misses: Counter[tuple[Polynomial, int, int]] = Counter()
        self._intervals: dict[Polynomial, tuple[Any, Any]] = {}

    def decide(self, state: RunState, condition: Any) -> bool:
        if type(condition) is not Condition:
            require_number(condition)
            return bool(condition)
        if condition.number in state.known or self.path.opposite(condition).number in state.known:
            return condition.number in state.known
        raise Undetermined(condition)

    def is_evident(self, condition: Bool, state: RunState | None = None) -> bool:
        """Whether a quick query proves it: for all inputs, or failing that for a state's."""
        if type(condition) is not Condition:
            return bool(condition)
        if condition.number not in self._evident:
            self._evident[condition.number] = self.path.is_evident(condition)
        if self._evident[condition.number] or not state or not state.guard:
            return self._evident[condition.number]
        broken = self.path.conjoin((*state.guard, self.path.opposite(condition)))
        return condition.number in state.known or self.is_evident(self.path.opposite(broken))

    def interval(self, value: Int) -> tuple[Any, Any]:
        if type(value) is not IntTerm:
            return (0, 1) if type(value) is Condition else (value, value)
        if value.polynomial not in self._intervals:
            self._intervals[value.polynomial] = self._magnitudes.interval(value)
        return self._intervals[value.polynomial]

    def within(self, value: Int, low: int, high: int) -> Bool:
        least, most = self.interval(value)
        return (least >= low or value >= low) & (most <= high or value <= high)

    def choose(self, condition: Bool, then: Any, otherwise: Any) -> Any:
        chosen = self.path.choose(condition, then, otherwise)
        self._magnitudes.note(chosen, then, otherwise)
        return chosen

    def wrapped(self, state: RunState, value: Any, bits: int, signed: bool) -> Int:
        low = -(1 << bits - 1) if signed else 0
        if type(value) is int:
            return (value - low) % (1 << bits) + low
        require_number(value)
        if type(value) in _TRUTHS:
            return -value if signed and bits == 1 else value
        fits = self.within(value, low, low + (1 << bits) - 1)
        misses = self._misses[key := (value.polynomial, low, bits)]
        if self.is_evident(fits, state if misses < _MAX_MISSES else None):
            return value
        self._misses[key] += 1
        return self.path.divide(value - low, 1 << bits)[1] + low

    def constant(self, state: RunState, value: Any, choices: range, what: str) -> int:
        """A state for each of the choices that the value may be. Any other cannot be followed."""
        if type(value) is not IntTerm:
            return value if type(value) is int else int(self.decide(state, value))
        low, high = self.interval(value)
        choices = range(max(choices.start, low), min(choices.stop, high + 1))
        for choice in choices if len(choices[: MAX_CHOICES + 1]) <= MAX_CHOICES else ():
            if self.decide(state, value == choice):
                return choice
        raise NoModel(what)

    def cast(self, state: RunState, name: str, value: Any, before: int, after: int) -> Any:
        if value is UNSET or (name == "trunc" and type(value) in _TRUTHS):
            return value
        if name != "trunc":
            value = self.wrapped(state, value, before, name == "sext")
        require_number(value)
        if after == 1:
            return value % 2 == 1
        return wrap_signed(value, after) if type(value) is int else value

    def binary(self, state: RunState, name: str, a: Any, b: Any, bits: int) -> Any:
        if type(a) is type(b) is Pointer and a.block != b.block and name[1:] in _ORDERS:
            return self.decide(state, self._lies_before(a.block, b.block)) == (name[1] == "l")
        if type(a) not in _NUMBERS or type(b) not in _NUMBERS:
            return _on_others(name, a, b)
        if name in _RING:
            result = _RING[name](a, b)
        elif name in _BITWISE:
            result = self._bitwise(state, name, a, b)
        elif name in ("shl", "lshr", "ashr"):
            count = self.wrapped(state, b, bits, False)
            scale = 1 << self.constant(state, count, range(bits), "a shift by so much") % bits
            if name == "shl":
                result = a * scale
            else:
                result = self._divide(self.wrapped(state, a, bits, name == "ashr"), scale)[0]
        elif name.endswith(("div", "rem")):
            a, b = (self.wrapped(state, x, bits, name[0] == "s") for x in (a, b))
            result = self._truncating(state, a, b, name[0] == "s")[name.endswith("rem")]
        else:
            return self._compare(state, name, a, b, bits)
        if bits == 1:
            return self.cast(state, "trunc", result, 8, 1)
        return wrap_signed(result, bits) if type(result) is int else result

    def _lies_before(self, a: int | str, b: int | str) -> Bool:
        """Either allocation may come first, so the claim must hold for both."""
        if (a, b) not in self._order:
            self._order[a, b] = self.path.unspecified("two allocations")
            self._order[b, a] = self.path.opposite(self._order[a, b])
        return self._order[a, b]

    def overflows(self, state: RunState, name: str, a: Any, b: Any, bits: int) -> list[Any]:
        """The result of `smul.with.overflow` and its kin, and whether it wrapped."""
        signed = name[0] == "s"
        exact = _RING[name[1:]](*(self.wrapped(state, x, bits, signed) for x in (a, b)))
        low = -(1 << bits - 1) if signed else 0
        fits = self.within(exact, low, low + (1 << bits) - 1)
        result = wrap_signed(exact, bits) if type(exact) is int else exact
        return [result, False if self.is_evident(fits) else self.path.opposite(fits)]

    def _compare(self, state: RunState, name: str, a: Any, b: Any, bits: int) -> Bool:
        if name in ("eq", "ne"):
            if type(a) is Condition and type(b) is int and b == 0:
                return a if name == "ne" else self.path.opposite(a)
            low, high = self.interval(a - b)
            if not -(1 << bits) < low <= high < 1 << bits:
                a, b = (self.wrapped(state, x, bits, True) for x in (a, b))
            return getattr(operator, name)(a, b)
        a, b = (self.wrapped(state, x, bits, name[0] == "s") for x in (a, b))
        return getattr(operator, name[1:])(a, b)

    def _bitwise(self, state: RunState, name: str, a: Any, b: Any) -> Any:
        if Condition in (type(a), type(b)):
            a, b = (bool(x) if type(x) is int and x in (0, 1) else x for x in (a, b))
        for flag, other in ((a, b), (b, a)):
            if type(flag) is Condition and type(other) is IntTerm:
                return _BITWISE[name](self.decide(state, flag), other)
        result = _BITWISE[name](a, b)
        if type(result) is IntTerm:
            self._magnitudes.note(result, 2 * a, 2 * b)
        return result

    def _divide(self, a: Int, d: Int) -> tuple[Int, Int]:
        """clang has put a test for 0 before each division."""
        quotient, remainder = self.path.divide_by_nonzero(a, d)
        if type(d) is int and d > 0:
            self._magnitudes.note(quotient, a)
        return quotient, remainder

    def _truncating(self, state: RunState, a: Int, d: Int, signed: bool) -> tuple[Int, Int]:
        """C++ rounds towards zero."""
        if type(d) in (int, bool) and not d:
            raise NoModel("a division by zero")
        up, positive = (not signed or self.is_evident(x >= 0, state) or x >= 0 for x in (a, d))
        quotient, rest = self._divide(self.choose(up, +a, -a), self.choose(positive, +d, -d))
        return self.choose(up == positive, quotient, -quotient), self.choose(up, rest, -rest)


def _on_others(name: str, a: Any, b: Any) -> Any:
    """Addresses are compared and subtracted only within one allocation, or tested for equality."""
    if name in ("and", "or") and type(b) is int and (a is UNSET or type(a) is _SomeBits):
        value, known = a if type(a) is _SomeBits else (0, 0)
        value, known = (value & b, known | ~b) if name == "and" else (value | b, known | b)
        return value if known == -1 else _SomeBits(value, known)
    if a is UNSET or b is UNSET:
        return UNSET
    if type(a) is type(b) is Pointer and a.block == b.block:
        if name == "sub":
            return a.offset - b.offset
        if name[-2:] in ("eq", "ne", "lt", "le", "gt", "ge"):
            return getattr(operator, name[-2:])(a.offset, b.offset)
    elif name in ("eq", "ne"):
        kinds = {
            "zero" if type(x) is int and not x else x if x is NONZERO else type(x) for x in (a, b)
        }
        if kinds <= {Pointer, "zero"} or kinds == {NONZERO, "zero"}:
            return name == "ne"
    raise NoModel(_NO_NUMBER)
