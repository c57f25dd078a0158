"""Python's operators. Each is named as in the `operator` module."""

import ast
import operator
from enum import Enum, Flag
from functools import partial
from numbers import Number
from types import FunctionType, UnionType
from typing import Any

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.arrays import SymbolicArray, is_numpy
from strideproof.verify.proofs.python.kinds import (
    DICT_VIEWS,
    MISSING,
    SETS,
    Closure,
    SymbolicSet,
    UnreadableText,
    defined,
    is_atom,
    is_data,
    is_ordinary,
    is_plain,
    is_record,
    special_methods,
    type_name,
)
from strideproof.verify.proofs.python.values import Lazy, ValueRules
from strideproof.verify.proofs.symbolic.terms import Condition, Double, IntTerm, SymbolicValue

BINARY: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Pow: "pow"},
    **{ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"},
}
UNARY: dict[type[ast.AST], str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
RELATIONS: dict[type[ast.AST], str] = {
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NUMBERS = {int, bool, float, IntTerm, Condition, Double}


def is_number(value: Any) -> bool:
    """Whether symbolic integers can do arithmetic with it, or know to refuse."""
    kind: type = type(value)
    is_int_enum = issubclass(kind, int) and is_atom(kind) and not issubclass(kind, Flag)
    return kind in _NUMBERS or is_int_enum


def _is_sequence(value: Any) -> bool:
    return type(value) in (tuple, list) or is_record(type(value))


def _like_sequences(a: Any, b: Any) -> bool:
    return _is_sequence(a) and _is_sequence(b) and (type(a) is list) == (type(b) is list)


def _has_identity(value: Any) -> bool:
    """Whether the interpreter has one such object wherever Python has one."""
    kind: type = type(value)
    if value is None or value is NotImplemented or isinstance(value, bool | Enum | type):
        return True
    return kind in (list, dict, set, object, FunctionType, Closure) or is_ordinary(kind)


class Operators:
    def __init__(self, values: ValueRules) -> None:
        self.values, self.flow, self.path = values, values.flow, values.path

    def _overloaded(self, name: str, reflected: str, a: Any, b: Any) -> Any:
        """The result of a method of the user's on either side, or `MISSING`."""
        sides = [(a, f"__{name}__", b), (b, f"__{reflected}__", a)]
        if not any(_is_users(x) and method in special_methods(type(x)) for x, method, _ in sides):
            return MISSING
        if type(a) is not type(b) and (isinstance(b, type(a)) or is_numpy(a)):
            self.path.refuse(f"{name} of a {type_name(a)} and a {type_name(b)}")
        if type(a) is type(b) and name not in _MIRRORED:
            sides.pop()
        for owner, method, other in sides:
            found = self.values.special(owner, method, other)
            if found is not MISSING and found is not NotImplemented:
                return found
            # Python's own method has a say here, and might not pass.
            passes = is_ordinary(type(owner)) or (is_data(owner) and is_ordinary(type(other)))
            if found is MISSING and (not passes or type(owner) in (str, bytes)):
                self.path.refuse(f"{name} of a {type_name(a)} and a {type_name(b)}")
        if name != "eq":
            raise TypeError(f"{type_name(a)} and {type_name(b)} have no {name}")
        return a is b

    def binary(self, name: str, a: Any, b: Any) -> Any:
        apply, values = getattr(operator, name), self.values
        if is_number(a) and is_number(b):
            return values.natively(apply, a, b) if is_plain((a, b)) else apply(a, b)
        if is_numpy(a) or is_numpy(b):
            if is_plain((a, b)):
                return values.natively(apply, a, b)
            if name == "mul" and (_is_sequence(a) or _is_sequence(b)):  # a scalar repeats a list
                array = a if is_numpy(a) else b
                if values.arrays.of(array).is_scalar:
                    self.path.refuse("a list repeated by a NumPy scalar")
            return values.arrays.operate(name, a, b)
        if name == "mod" and type(a) is str:
            return values.text(apply, a, b)
        if name == "add" and UnreadableText in (type(a), type(b)):
            apply(*(x if is_plain(x) else values.stand_in(x) if is_data(x) else "" for x in (a, b)))
            if {type(a), type(b)} <= {str, UnreadableText}:
                return UnreadableText()
        if name == "or_" and all(x is None or isinstance(x, type | UnionType) for x in (a, b)):
            return apply(a, b)
        stem = name.rstrip("_")
        if (
            not is_plain((a, b))
            and (found := self._overloaded(stem, f"r{stem}", a, b)) is not MISSING
        ):
            return found
        joins = name == "add" and _like_sequences(a, b)
        repeats = name == "mul" and any(
            _is_sequence(x) and is_number(n) for x, n in ((a, b), (b, a))
        )
        unites = {type(a), type(b)} <= {dict, *SETS} and is_data((*a, *b))
        if not (joins or repeats or unites or (is_plain((a, b)) and type(a) not in DICT_VIEWS)):
            self.path.refuse(f"{stem} of a {type_name(a)} and a {type_name(b)}")
        return values.natively(apply, a, b)

    def unary(self, name: str, value: Any) -> Any:
        if type(value) is SymbolicArray:
            return self.values.arrays.unary(name, value)
        if is_number(value) or is_plain(value):
            return getattr(operator, name)(value)
        if (found := self.values.special(value, f"__{name}__")) is MISSING:
            self.path.refuse(f"{name} of a {type_name(value)}")
        return found

    def compare(self, relation: type[ast.AST], left: Any, right: Any) -> Any:
        over = self.flow.over
        if relation in RELATIONS:
            test = partial(self.relate, RELATIONS[relation])
        else:
            test = partial(self._identical if relation in (ast.Is, ast.IsNot) else self._contained)
        holds = over(left, lambda a: over(right, lambda b: test(a, b)))
        return self.path.opposite(holds) if relation in (ast.IsNot, ast.NotIn) else holds

    def relate(self, name: str, a: Any, b: Any) -> Any:
        apply = getattr(operator, name)
        if (is_number(a) and is_number(b)) or is_plain((a, b)):
            return apply(a, b)
        if is_numpy(a) or is_numpy(b):
            return self.values.arrays.operate(name, a, b)
        if name == "ne" and not any(
            "__ne__" in special_methods(type(x)) for x in (a, b) if _is_users(x)
        ):
            if _like_sequences(a, b):  # a tuple has its own `!=`, whatever `==` a subclass defines
                return self._relate_sequences(name, a, b)
            return self.path.opposite(self.values.truth(self.relate("eq", a, b)))
        if (_is_users(a) or _is_users(b)) and (
            found := self._overloaded(name, _MIRRORED[name], a, b)
        ) is not MISSING:
            return found
        if _like_sequences(a, b):
            return self._relate_sequences(name, a, b)
        if SymbolicSet in (type(a), type(b)) and {type(a), type(b)} <= {SymbolicSet, *SETS}:
            return self._relate_sets(name, a, b)
        if is_data((a, b)):
            other = b if isinstance(a, SymbolicValue) else a if isinstance(b, SymbolicValue) else 0
            return False if name == "eq" and not isinstance(other, Number) else apply(a, b)
        if name == "eq" and all(_has_identity(x) or is_data(x) or _is_sequence(x) for x in (a, b)):
            bags = [x for x in (a, b) if defined(type(x), "__eq__")[1] is not object]
            if len(bags) < 2 and not any(isinstance(x, type) for x in bags):
                return a is b
        self.path.refuse(f"a comparison of a {type_name(a)} with a {type_name(b)}")

    def _relate_sets(self, name: str, a: Any, b: Any) -> Bool:
        small, large = (b, a) if name in ("ge", "gt") else (a, b)
        inside = self.path.conjoin([self._contained(member, large) for member in small])
        return inside & getattr(operator, name)(len(a), len(b))

    def _relate_sequences(self, name: str, a: Any, b: Any) -> Any:
        if name in ("eq", "ne") and is_data((*a, *b)):
            same = len(a) == len(b) and self.path.conjoin(map(self.same_item, a, b))
            return same if name == "eq" else self.path.opposite(same)
        if name in ("eq", "ne") and type(a) is list and len(a) != len(b):
            return name == "ne"

        def differing(at: int) -> Any:
            return name == "ne" if name in ("eq", "ne") else self.relate(name, a[at], b[at])

        def from_position(at: int) -> Any:
            if at >= min(len(a), len(b)):
                return getattr(operator, name)(len(a), len(b))
            same = self.same_item(a[at], b[at])
            return self.flow.branch(same, partial(from_position, at + 1), partial(differing, at))

        return from_position(0)

    def same_item(self, a: Any, b: Any) -> Bool:
        is_same = a is b and type(a) is not SymbolicArray  # of which a copy is the same object
        return is_same or self.values.truth(self.relate("eq", a, b))

    def _identical(self, a: Any, b: Any) -> Bool:
        if {type(a), type(b)} <= {bool, Condition}:
            return a == b
        if any(type(x) is SymbolicArray for x in (a, b)) and any(map(is_numpy, (a, b))):
            a, b = map(self.values.stand_in, (a, b))
        if not _has_identity(a) and not _has_identity(b):
            self.path.refuse("`is` between numbers, strings or tuples; use ==")
        return a is b

    def _contained(self, item: Any, container: Any) -> Bool:
        kind, (keys, values, _) = type(container), DICT_VIEWS
        if kind is SymbolicSet and is_number(item):
            return self.path.disjoin([self.same_item(member, item) for member in container])
        if kind is range and isinstance(item, SymbolicValue):
            ascending = container if container.step > 0 else container[::-1]
            inside = (item >= ascending.start) & (item < ascending.stop)
            return inside & ((item - ascending.start) % ascending.step == 0)
        if is_plain(item) and (kind in (dict, *SETS) or is_plain(container)):
            return item in container
        if (found := self.values.special(container, "__contains__", item)) is not MISSING:
            return self.values.truth(found)
        if kind in (dict, *SETS):
            if not is_data(item) or type(item) not in (IntTerm, Condition, tuple):
                return self.values.key(item) in container
            hash(tuple(x for x in item if not is_number(x)) if type(item) is tuple else 0)
            container = list(container)
        elif not (
            _is_sequence(container) or kind in (Lazy, values) or (kind is keys and is_number(item))
        ):
            self.path.refuse(f"a search for a {type_name(item)} in a {type_name(container)}")
        matches = (self.same_item(member, item) for member in self.values.plain(container))
        if kind is not Lazy and is_data((item, container)):
            return self.path.disjoin(list(matches))
        return any(matches)  # which goes only as far as the first match


def _is_users(value: Any) -> bool:
    kind: type = type(value)
    return is_ordinary(kind) or is_record(kind) or issubclass(kind, Enum)
