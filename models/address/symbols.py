"""Sizes and strides as a planner sees them: formulas whose comparisons may stay undecided.

A product of sums has too many terms to expand. So a formula is known by two values: where each
symbol is 0, and where each is a 256-bit hash of its name. If those agree it is a constant, but for
a chance of its degree in 2^256 (the Schwartz-Zippel lemma).
"""

import hashlib
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from strideproof.models.ir import dynamic

Relation = Callable[[Any, Any], Any]
MAX_EXPANDED_TERMS = 200  # a larger formula is printed with its brackets


@lru_cache(maxsize=4096)
def _parse(text: str) -> "Formula":
    tree = dynamic.parse(text)
    symbols = {}
    for name in dynamic.names(tree):
        point = int.from_bytes(hashlib.sha256(name.encode()).digest(), "big")
        symbols[name] = Formula._of(0, point, 1, name)
    return Formula(dynamic.evaluate(tree, symbols))


def decide(left: "Formula | int", relation: Relation, right: "Formula | int") -> bool | None:
    """Yes, no, or None for unknown. Only a constant difference decides: symbols have no sign."""
    difference = Formula(left) - right
    return bool(relation(difference.constant, 0)) if difference.is_constant else None


class Formula:
    """A polynomial in the symbolic sizes. `constant` is its value where they are all 0.

    A comparison is true only if it holds for every value of the symbols. So `a < b` and `a >= b`
    may both be false, and so may `a == b` and `a != b`; `decide` tells "no" from "unknown".
    """

    __slots__ = ("_sample", "_terms", "_tree", "constant")
    constant: int
    _sample: int
    _terms: int  # at most, once expanded
    _tree: Any  # a name, an integer, or an operator with its operands' trees

    def __new__(cls, value: "Formula | int") -> "Formula":
        if isinstance(value, Formula):
            return value
        if isinstance(value, dynamic.Dynamic):
            return _parse(value.text)
        return cls._of(int(value), int(value), 1, int(value))

    @classmethod
    def _of(cls, constant: int, sample: int, terms: int, tree: Any) -> "Formula":
        self = object.__new__(cls)
        self.constant, self._sample = constant, sample
        self._terms, self._tree = (1, constant) if constant == sample else (terms, tree)
        return self

    @property
    def is_constant(self) -> bool:
        return self.constant == self._sample

    def __str__(self) -> str:
        """In the notation of case files, which has no powers."""
        import sympy  # which is slow to load

        def build(tree: Any) -> Any:
            if isinstance(tree, tuple):
                return tree[0](build(tree[1]), build(tree[2]))
            return sympy.Symbol(tree) if isinstance(tree, str) else sympy.Integer(tree)

        def repeated(base: Any, times: Any) -> Any:
            return sympy.Symbol("*".join([str(base) if base.is_Atom else f"({base})"] * int(times)))

        built = build(self._tree)
        built = sympy.expand(built) if self._terms <= MAX_EXPANDED_TERMS else built
        return str(built.replace(sympy.Pow, repeated))

    def __repr__(self) -> str:
        return f"Formula({self})"

    def _combine(self, apply: Callable[[int, int], int], other: "Formula | int") -> "Formula":
        a, b = self, Formula(other)
        terms = a._terms * b._terms if apply is operator.mul else a._terms + b._terms
        values = apply(a.constant, b.constant), apply(a._sample, b._sample)
        return Formula._of(*values, terms, (apply, a._tree, b._tree))

    def __add__(self, other: "Formula | int") -> "Formula":
        return self._combine(operator.add, other)

    def __sub__(self, other: "Formula | int") -> "Formula":
        return self._combine(operator.sub, other)

    def __rsub__(self, other: int) -> "Formula":
        return Formula(other) - self

    def __neg__(self) -> "Formula":
        return 0 - self

    def __mul__(self, other: "Formula | int") -> "Formula":
        return self._combine(operator.mul, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __eq__(self, other: Any) -> bool:
        return decide(self, operator.eq, other) is True

    def __ne__(self, other: Any) -> bool:
        return decide(self, operator.ne, other) is True

    def __lt__(self, other: "Formula | int") -> bool:
        return decide(self, operator.lt, other) is True

    def __le__(self, other: "Formula | int") -> bool:
        return decide(self, operator.le, other) is True

    def __gt__(self, other: "Formula | int") -> bool:
        return decide(self, operator.gt, other) is True

    def __ge__(self, other: "Formula | int") -> bool:
        return decide(self, operator.ge, other) is True

    def __hash__(self) -> int:
        return hash(self._sample)
