"""NumPy on shapes: int64 and bool scalars and vectors whose elements may be symbolic.

NumPy wraps where Python does not, so each result is a hazard unless it fits int64.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cmp_to_key, partial, reduce
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np

from strideproof.models.address.domain import Bool, Int, both
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm

OVERFLOW = "cannot follow a NumPy value that may not fit int64"
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod")
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_LOGIC = ("and_", "or_", "xor")
_INT64 = (np.int64, int, "int64", np.dtype(np.int64))
UFUNCS = {
    **dict(zip(("add", "subtract", "multiply", "floor_divide", "mod"), _ARITHMETIC, strict=True)),
    **{"equal": "eq", "not_equal": "ne", "less": "lt", "greater": "gt"},
    **{"less_equal": "le", "greater_equal": "ge"},
}
METHODS = (
    *("sum", "prod", "cumsum", "cumprod", "all", "any", "max", "min"),
    *("argsort", "argmax", "argmin", "nonzero"),
)


@dataclass(frozen=True, slots=True, eq=False)
class SymbolicArray:
    """It never changes, so views and copies are the same. A scalar has one item."""

    items: tuple[Any, ...]
    is_bool: bool = False
    is_scalar: bool = False

    def stand_in(self) -> Any:
        """A real value of the same type, dtype and shape."""
        array: Any = np.zeros(len(self.items), np.bool_ if self.is_bool else np.int64)
        return array[0] if self.is_scalar else array

    def elements(self) -> list["SymbolicArray"]:
        return [SymbolicArray((item,), self.is_bool, True) for item in self.items]


def is_numpy(value: Any) -> bool:
    return isinstance(value, SymbolicArray | np.ndarray | np.generic)


class Arrays:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.functions: dict[str, Callable[..., Any]] = {
            **dict.fromkeys(("array", "asarray"), self._array),
            **{name: partial(self.operate, op) for name, op in UFUNCS.items()},
            "sum": partial(self._total, operator.add, 0),
            "prod": partial(self._total, operator.mul, 1),
            "cumsum": partial(self._running, operator.add),
            "cumprod": partial(self._running, operator.mul),
            "all": lambda a: SymbolicArray((path.conjoin(self.of(a).items),), True, True),
            "any": lambda a: SymbolicArray((path.disjoin(self.of(a).items),), True, True),
            "max": partial(self._extreme, operator.ge),
            "min": partial(self._extreme, operator.le),
            "maximum": lambda a, b: self._where(self.operate("ge", a, b), a, b),
            "minimum": lambda a, b: self._where(self.operate("le", a, b), a, b),
            "abs": lambda a: self._where(self.operate("ge", a, 0), a, self.operate("sub", 0, a)),
            "dot": self._dot,
            "where": self._where,
            "logical_and": lambda a, b: self.operate("and_", self._truths(a), self._truths(b)),
            "logical_or": lambda a, b: self.operate("or_", self._truths(a), self._truths(b)),
            "logical_not": lambda a: self.operate("eq", a, 0),
            "count_nonzero": self._count,
            "nonzero": lambda a: (self._positions(a),),
            "flatnonzero": self._positions,
            "argmax": partial(self._best_position, operator.gt),
            "argmin": partial(self._best_position, operator.lt),
            "concatenate": self._concatenate,
            "append": lambda a, b: self._joined(self.of(a), self.of(b)),
            "insert": self._insert,
            "flip": lambda a: self.element(a, slice(None, None, -1)),
            "take": self.element,
            "roll": self._rolled,
            "hstack": self.stacked,
            "lexsort": self._lexsort,
            "ndim": lambda a: self.of(a).stand_in().ndim,
            "size": lambda a: len(self.of(a).items),
            "diff": lambda a: self._integers([y - x for x, y in pairwise(self._numbers(a))]),
            "array_equal": self._equal,
            "argsort": self._argsort,
            "sort": lambda a: self.element(a, self._argsort(a, kind="stable")),
        }

    def _integers(self, items: Sequence[Int], is_scalar: bool = False) -> SymbolicArray:
        fits = both(*((item >= -(1 << 63)) & (item < 1 << 63) for item in items))
        path = self.path
        if fits is not True:
            in_scope = path.int64_scope() if path.int64_scope else True
            path.hazard(in_scope & path.opposite(fits), f"{path.here()}: {OVERFLOW}")
            path.assume(path.opposite(path.conjoin((*path.guard, path.opposite(fits)))))
            path.is_narrowed |= in_scope is not True
        return SymbolicArray(tuple(+item for item in items), False, is_scalar)

    def of(self, value: Any) -> SymbolicArray:
        """What `np.asarray` makes of a value."""
        kind = type(value)
        if kind is SymbolicArray:
            return cast(SymbolicArray, value)
        if kind in (bool, Condition):
            return SymbolicArray((value,), True, True)
        if kind in (int, IntTerm):
            return self._integers([value], True)
        if kind in (np.ndarray, np.int64, np.bool_) and value.dtype in (np.int64, np.bool_):
            if value.ndim == (kind is np.ndarray):
                items = tuple(value.ravel().tolist())
                return SymbolicArray(items, value.dtype == np.bool_, not value.ndim)
        elif kind in (tuple, list, range) and len(value):
            parts = [self.of(item) for item in value]
            if all(part.is_scalar for part in parts):
                is_bool = all(part.is_bool for part in parts)
                items = tuple(part.items[0] if is_bool else +part.items[0] for part in parts)
                return SymbolicArray(items, is_bool)
        self.path.refuse("a symbolic value in NumPy, other than in a vector of int64 or bool")

    def _vector(self, value: Any) -> SymbolicArray:
        array = self.of(value)
        if array.is_scalar:
            self.path.refuse("a NumPy scalar in place of a vector")
        return array

    def _numbers(self, value: Any) -> tuple[Int, ...]:
        if self._vector(value).is_bool:
            self.path.refuse("arithmetic on NumPy's truth values")
        return self._vector(value).items

    def _array(self, value: Any, dtype: Any = None) -> SymbolicArray:
        if dtype is None:
            return self._vector(value)
        if not any(type(dtype) is type(name) and dtype == name for name in _INT64):
            self.path.refuse("a symbolic value in a NumPy array whose dtype is not int64")
        return self._integers(self._vector(value).items)

    def _rows(self, *values: Any) -> tuple[list[SymbolicArray], list[tuple[Any, ...]], bool]:
        """The operands, their broadcast elements, and whether all are scalars."""
        arrays = [self.of(value) for value in values]
        (length,) = np.broadcast_shapes(*((len(array.items),) for array in arrays))
        columns = (a.items * length if len(a.items) == 1 else a.items for a in arrays)
        return arrays, list(zip(*columns, strict=True)), all(a.is_scalar for a in arrays)

    def operate(self, name: str, left: Any, right: Any) -> SymbolicArray:
        """`name` is that of a function in `operator`."""
        if name == "matmul":
            return self._dot(left, right)
        if name in _RELATIONS:  # `np.prod(())` is the float 1
            left, right = (
                int(x) if type(x) is np.float64 and x.is_integer() and abs(x) < 2**53 else x
                for x in (left, right)
            )
        arrays, rows, is_scalar = self._rows(left, right)
        apply, bools = getattr(operator, name), all(array.is_bool for array in arrays)
        if name in _RELATIONS or (bools and name in _LOGIC):
            return SymbolicArray(tuple(apply(a, b) for a, b in rows), True, is_scalar)
        if bools or name not in _ARITHMETIC + _LOGIC:
            self.path.refuse(f"NumPy's {name.rstrip('_')} on these symbolic values")
        if name in ("floordiv", "mod"):
            label = f"{self.path.here()}: cannot follow a NumPy division by zero"
            self.path.hazard(self.path.disjoin(b == 0 for _, b in rows), label)
        return self._integers([apply(+a, +b) for a, b in rows], is_scalar)

    def unary(self, name: str, array: SymbolicArray) -> SymbolicArray:
        if not array.is_bool:
            return self._integers(list(map(getattr(operator, name), array.items)), array.is_scalar)
        if name != "invert":
            self.path.refuse("arithmetic on NumPy's truth values")
        return SymbolicArray(tuple(map(self.path.opposite, array.items)), True, array.is_scalar)

    def truth(self, array: SymbolicArray) -> Bool:
        if len(array.items) != 1:
            raise ValueError("the truth value of an array is ambiguous")
        return self.path.truth(array.items[0])

    def element(self, container: Any, key: Any) -> SymbolicArray:
        array = self._vector(container)
        if type(key) is slice:
            return SymbolicArray(array.items[key], array.is_bool)
        if type(key) is tuple or (self.of(key).is_bool and self.of(key).is_scalar):
            self.path.refuse("this index into a NumPy array")
        index = self.of(key)
        if index.is_bool:
            pairs = zip(array.items, index.items, strict=True)
            return SymbolicArray(tuple(x for x, kept in pairs if kept), array.is_bool)
        items = tuple(array.items[at] for at in index.items)
        return SymbolicArray(items, array.is_bool, index.is_scalar)

    def _total(self, combine: Callable[[Int, Int], Int], start: int, value: Any) -> SymbolicArray:
        return self._integers([reduce(combine, self.of(value).items, start)], True)

    def _running(self, combine: Callable[[Int, Int], Int], value: Any) -> SymbolicArray:
        return self._integers(list(accumulate(self.of(value).items, combine)))

    def _extreme(self, wins: Callable[[Int, Int], Bool], value: Any) -> SymbolicArray:
        best = reduce(lambda a, b: self.path.choose(wins(a, b), a, b), self._numbers(value))
        return SymbolicArray((best,), False, True)

    def _where(self, condition: Any, then: Any, otherwise: Any) -> SymbolicArray:
        arrays, rows, is_scalar = self._rows(condition, then, otherwise)
        if any(array.is_bool for array in arrays[1:]):
            self.path.refuse("arithmetic on NumPy's truth values")
        return SymbolicArray(tuple(self.path.choose(*row) for row in rows), False, is_scalar)

    def _truths(self, value: Any) -> SymbolicArray:
        return self.operate("ne", value, 0)

    def _count(self, value: Any) -> Any:
        """NumPy's releases differ in the type of the result."""
        count = sum(self._truths(value).items)
        return count if type(np.count_nonzero([1])).__name__ == "int" else self.of(count)

    def _positions(self, value: Any) -> Any:
        truths = self._truths(self._vector(value)).items
        return np.flatnonzero([self.path.decide(truth) for truth in truths])

    def _best_position(self, wins: Callable[[Int, Int], Bool], value: Any) -> Any:
        items = self._vector(value).items
        at = reduce(lambda a, b: b if wins(items[b], items[a]) else a, range(len(items)))
        return np.int64(at)

    def _joined(self, *parts: SymbolicArray) -> SymbolicArray:
        is_bool = all(part.is_bool for part in parts)
        return SymbolicArray(tuple(x if is_bool else +x for p in parts for x in p.items), is_bool)

    def _several(self, values: Any) -> list[SymbolicArray]:
        if type(values) not in (tuple, list) or not values:
            self.path.refuse("symbolic NumPy vectors that are not in a tuple or a list")
        return list(map(self._vector, values))

    def _concatenate(self, values: Any) -> SymbolicArray:
        return self._joined(*self._several(values))

    def stacked(self, values: Any) -> SymbolicArray:
        """`np.hstack` and `np.r_`, which take scalars too."""
        if type(values) not in (tuple, list) or not values:
            self.path.refuse("symbolic NumPy vectors that are not in a tuple or a list")
        return self._joined(*map(self.of, values))

    def _rolled(self, value: Any, shift: Any) -> SymbolicArray:
        if type(shift) is not int:
            self.path.refuse("np.roll other than by a constant")
        return self.element(value, np.roll(np.arange(len(self._vector(value).items)), shift))

    def changed(self, container: Any, key: Any, value: Any) -> SymbolicArray:
        """A copy, after `container[key] = value`."""
        array, new = self._vector(container), self.of(value)
        is_one = type(key) is int and new.is_scalar
        if not (is_one or type(key) is slice) or (array.is_bool and not new.is_bool):
            self.path.refuse("this assignment to a NumPy array")
        items = list(array.items)
        places = [range(len(items))[key]] if is_one else range(len(items))[key]
        given = new.items * len(places) if len(new.items) == 1 else new.items
        for at, item in zip(places, given, strict=True):
            items[at] = item if array.is_bool else +item
        return SymbolicArray(tuple(items), array.is_bool)

    def _insert(self, value: Any, at: Any, more: Any) -> SymbolicArray:
        items = self._numbers(value)
        if type(at) is not int or abs(at) > len(items):
            self.path.refuse("np.insert other than at one constant position")
        return self._integers([*items[:at], *self.of(more).items, *items[at:]])

    def _lexsort(self, keys: Any) -> Any:
        rows = list(zip(*(key.items for key in reversed(self._several(keys))), strict=True))
        return np.array(sorted(range(len(rows)), key=rows.__getitem__), np.int64)

    def _dot(self, left: Any, right: Any) -> SymbolicArray:
        pairs = zip(self._numbers(left), self._numbers(right), strict=True)
        return self._integers([sum(a * b for a, b in pairs)], True)

    def _equal(self, left: Any, right: Any) -> Bool:
        a, b = self._vector(left).items, self._vector(right).items
        return len(a) == len(b) and self.path.conjoin(map(operator.eq, a, b))

    def _argsort(self, value: Any, *, kind: Any = None) -> Any:
        """Unless the sort is stable, equal elements come out in an order that depends on the
        processor, so each order is followed."""
        items, is_stable = self._vector(value).items, kind in ("stable", "mergesort")

        def compare(a: int, b: int) -> int:
            before = items[a] < items[b]
            if not is_stable and (tie := items[a] == items[b]) is not False:
                before = before | (tie & self.path.unspecified("equal elements in np.argsort"))
            return -1 if self.path.decide(before, prune=False) else 1

        return np.array(sorted(range(len(items)), key=cmp_to_key(compare)), np.int64)
