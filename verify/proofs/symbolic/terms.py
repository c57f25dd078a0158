"""Integers and truth values that stand for all their values at once, with Python's meaning.

An operation whose result is known gives a plain `int` or `bool`. One that has no exact model
raises `Unfollowable`; nothing is ever silently false.
"""

from dataclasses import dataclass
from math import ceil, floor, inf, isfinite
from typing import TYPE_CHECKING, Any, NoReturn

from strideproof.models.address.domain import Bool, Int, Symbolic
from strideproof.verify.proofs.symbolic import polynomial
from strideproof.verify.proofs.symbolic.polynomial import Polynomial

if TYPE_CHECKING:
    from strideproof.verify.proofs.symbolic.algebra import Algebra

MAX_ENUMERATED = 130  # values that a term may take where Python needs a plain integer
MAX_EXPONENT = 16


class Unfollowable(BaseException):
    """The prover has no model of an operation. `except Exception` in a rule cannot hide it."""


class SymbolicValue(Symbolic):
    """Arithmetic common to terms and conditions; as in Python, a condition counts as 0 or 1."""

    __slots__ = ("algebra",)
    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators
    algebra: "Algebra"

    def _sum(self, a: Any, b: Any, sign: int) -> Int:
        lift = self.algebra.lift
        return self.algebra.term(polynomial.add(lift(a), lift(b), sign))

    def __add__(self, other: Any) -> Int:
        return self._sum(self, other, 1)

    def __sub__(self, other: Any) -> Int:
        return self._sum(self, other, -1)

    def __rsub__(self, other: Any) -> Int:
        return self._sum(other, self, -1)

    def __neg__(self) -> Int:
        return 0 - self

    def __pos__(self) -> Int:
        return 0 + self

    def __invert__(self) -> Int:
        return -1 - self

    def __abs__(self) -> Int:
        return self.algebra.choose(self >= 0, +self, -self)

    def __mul__(self, other: Any) -> Int:
        if isinstance(other, list | tuple | str):
            return other * self.__index__()
        return self.algebra.multiply(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __divmod__(self, other: Any) -> tuple[Int, Int]:
        return self.algebra.divide(self, other)

    def __rdivmod__(self, other: Any) -> tuple[Int, Int]:
        return self.algebra.divide(other, self)

    def __floordiv__(self, other: Any) -> Int:
        return self.algebra.divide(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Int:
        return self.algebra.divide(other, self)[0]

    def __mod__(self, other: Any) -> Int:
        return self.algebra.divide(self, other)[1]

    def __rmod__(self, other: Any) -> Int:
        return self.algebra.divide(other, self)[1]

    def __truediv__(self, other: Any) -> "Double":
        return _double_quotient(self.algebra, self, other)

    def __rtruediv__(self, other: Any) -> "Double":
        return _double_quotient(self.algebra, other, self)

    def __pow__(self, exponent: Any) -> Int:
        if type(exponent) is not int or not 0 <= exponent <= MAX_EXPONENT:
            self.algebra.refuse(f"a power other than a constant from 0 to {MAX_EXPONENT}")
        result = 1
        for _ in range(exponent):
            result = result * self
        return result

    def __rpow__(self, base: Any) -> Int:
        if type(base) is not int or base != 2:
            self.algebra.refuse("a symbolic power of anything but 2")
        if not self >= 0:
            self.algebra.refuse("a power whose exponent may be negative")
        return self.algebra.power_of_two(self)

    def __lshift__(self, bits: Any) -> Int:
        return self * self.algebra.power_of_two(bits)

    def __rlshift__(self, other: Any) -> Int:
        return other * self.algebra.power_of_two(self)

    def __rshift__(self, bits: Any) -> Int:
        return self // self.algebra.power_of_two(bits)

    def __rrshift__(self, other: Any) -> Int:
        return other // self.algebra.power_of_two(self)

    def __and__(self, other: Any) -> Any:
        if isinstance(self, Condition) and isinstance(other, Condition | bool):
            return self.algebra.conjoin((self, other))
        return self.algebra.bitwise_and(+self, other)

    def __or__(self, other: Any) -> Any:
        if isinstance(self, Condition) and isinstance(other, Condition | bool):
            return self.algebra.disjoin((self, other))
        return self + other - (self & other)

    def __xor__(self, other: Any) -> Any:
        if isinstance(self, Condition) and isinstance(other, Condition | bool):
            return self != other
        return self + other - 2 * (self & other)

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def __le__(self, other: Any) -> Bool:
        other = floor(other) if _is_finite(other) else other
        return other > 0 if _is_infinite(other) else self.algebra.at_most_zero(self - other)

    def __ge__(self, other: Any) -> Bool:
        other = ceil(other) if _is_finite(other) else other
        return other < 0 if _is_infinite(other) else self.algebra.at_most_zero(-self + other)

    def __lt__(self, other: Any) -> Bool:
        return self.algebra.opposite(self >= other)

    def __gt__(self, other: Any) -> Bool:
        return self.algebra.opposite(self <= other)

    def __eq__(self, other: Any) -> Bool:
        if other is None or type(other) in (str, tuple, list) or _is_infinite(other):
            return False
        if _is_finite(other):
            return other.is_integer() and self == int(other)
        if isinstance(self, Condition) and isinstance(other, Condition | bool):
            return self.algebra.choose(self, other, self.algebra.opposite(other))
        return self.algebra.is_zero(self - other)

    def __ne__(self, other: Any) -> Bool:
        return self.algebra.opposite(self == other)

    def __bool__(self) -> bool:
        return self.algebra.decide(self.algebra.truth(self))

    def __index__(self) -> int:
        low, high = self.algebra.interval(self)
        if isinstance(low, float) or isinstance(high, float) or high - low > MAX_ENUMERATED:
            self.algebra.refuse("a symbolic size used as a count, a position or a float")
        return next((value for value in range(low, high) if self == value), high)

    def bit_length(self) -> int:
        size = abs(self)
        low, high = self.algebra.interval(size)
        if isinstance(high, float):
            self.algebra.refuse("bit_length of an unbounded value")
        most = high.bit_length()
        first = int(max(low, 0)).bit_length()
        return next((bits for bits in range(first, most) if size < 1 << bits), most)

    def __hash__(self) -> NoReturn:
        self.algebra.refuse("a symbolic value in a set or as a key")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self.algebra.refuse("a symbolic value in a NumPy array")

    def __str__(self) -> NoReturn:
        self.algebra.refuse("a symbolic value turned into text")

    def select(self, then: Any, otherwise: Any) -> Any:
        return self.algebra.choose(self.algebra.truth(self), then, otherwise)

    def negate(self) -> Bool:
        return self.algebra.opposite(self.algebra.truth(self))


class IntTerm(SymbolicValue):
    """An integer: a polynomial, not constant, in the atoms of its algebra."""

    __slots__ = ("polynomial",)

    def __init__(self, algebra: "Algebra", value: Polynomial) -> None:
        self.algebra = algebra
        self.polynomial = value


class Condition(SymbolicValue):
    """A truth value. Equal conditions are one object, numbered after their parts.

    `<=` and `=` compare `polynomial` with 0; `not` and `and` combine `parts`.
    """

    __slots__ = ("number", "operator", "parts", "polynomial")

    def __init__(
        self,
        algebra: "Algebra",
        number: int,
        operator: str,
        value: Polynomial,
        parts: tuple["Condition", ...],
    ) -> None:
        self.algebra = algebra
        self.number = number
        self.operator = operator
        self.polynomial = value
        self.parts = parts


def _is_finite(value: Any) -> bool:
    return type(value) is float and isfinite(value)


def _is_infinite(value: Any) -> bool:
    return type(value) is float and abs(value) == inf


@dataclass(frozen=True, slots=True, eq=False)
class Double:
    """An IEEE double, `mantissa * 2^exponent`. All that it supports is rounding to an integer."""

    algebra: "Algebra"
    mantissa: Int
    exponent: int

    def __floor__(self) -> Int:
        if self.exponent >= 0:
            return self.mantissa << self.exponent
        return self.mantissa >> -self.exponent

    def __ceil__(self) -> Int:
        return -Double(self.algebra, -self.mantissa, self.exponent).__floor__()

    def _refuse(self, *_: Any) -> NoReturn:
        self.algebra.refuse("floating-point arithmetic; use // or math.ceil(a / b)")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __str__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __int__ = __float__ = _refuse


def _double_quotient(algebra: "Algebra", a: Any, b: Any) -> Double:
    """`a / b` rounded to 53 bits, ties to even. One path is followed for each exponent."""
    a, b = (int(x) if type(x) is float and isfinite(x) and x % 1 == 0 else x for x in (a, b))
    for operand in (a, b):
        low, high = algebra.interval(operand)
        exact = high <= 1 << 53 or (low == high < 1 << 512 and float(high) == high)
        if low < 1 or not exact:
            algebra.refuse("true division of values that may be outside 1 to 2^53; use //")
    (a_low, a_high), (b_low, b_high) = algebra.interval(a), algebra.interval(b)
    top = int(a_high).bit_length() - int(b_low).bit_length()
    bottom = int(a_low).bit_length() - int(b_high).bit_length() - 1
    binade = next((e for e in range(top, bottom, -1) if a << max(-e, 0) >= b << max(e, 0)), bottom)
    exponent = binade - 52
    scaled = b << max(exponent, 0)
    whole, rest = divmod(a << max(-exponent, 0), scaled)
    up = (2 * rest > scaled) | ((2 * rest == scaled) & (whole % 2 == 1))
    return Double(algebra, algebra.choose(up, whole + 1, whole), exponent)
