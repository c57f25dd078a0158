"""The interpreter's own values, and which of Python's may be handed to code that is not followed.

Code that is not followed gets only *plain* values, which hold nothing symbolic and none of the
user's code. Python's own containers may also get *data*: plain values and symbolic integers, which
implement every operator exactly or refuse it. All else is opaque.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, EnumMeta
from fractions import Fraction
from functools import lru_cache
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from strideproof.verify.proofs.python.flow import Variable
from strideproof.verify.proofs.python.source import Definition
from strideproof.verify.proofs.symbolic.terms import Condition, IntTerm

_Fact = TypeVar("_Fact")
MISSING: Any = object()
SETS = (set, frozenset)
DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_ATOMS = {type(None), type(...), bool, int, float, complex, str, bytes, range, Fraction, re.Pattern}
_LIBRARY_ATOMS = {"iinfo", "finfo", "dtype"}
_INTERNAL = tuple(
    f"strideproof.verify.proofs.{name}" for name in ("python", "cpp", "symbolic", "proof")
)
_LIBRARIES = ("numpy", "ml_dtypes", "torch")
_CONSTRUCTORS = {"__new__", "__init__", "__new_member__", "__annotate_func__", "__class_getitem__"}
_IMMUTABLE, _HEAP = 1 << 8, 1 << 9  # flags of a type; a `class` statement sets only the second
_LIFETIME = ("__del__", "__getattribute__", "__class__")
_TUPLE_PROTOCOL = ("__iter__", "__len__", "__getitem__", "__contains__", "__getattribute__")


class Scope:
    """The locals of a call or a comprehension. `function` is the live one that it lies within."""

    def __init__(
        self, names: Iterable[str], parent: "Scope | None", function: FunctionType
    ) -> None:
        self.variables = {name: Variable(name) for name in names}
        self.parent = parent
        self.function = function
        self.receiver: Any = MISSING  # a method's first argument, for `super()`

    def find(self, name: str) -> Variable | None:
        return self.variables.get(name) or (self.parent.find(name) if self.parent else None)


@dataclass(frozen=True, slots=True, eq=False)
class Closure:
    """A function that interpreted code defined, or a live one with its definition."""

    definition: Definition
    scope: Scope
    defaults: tuple[Any, ...]
    keyword_defaults: dict[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Method:
    """A callable that the interpreter made. It takes arguments that are no `Choice`."""

    call: Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class UnreadableText:
    """A string made from symbolic values. It can be passed along and printed, but not read."""


@dataclass(frozen=True, slots=True, eq=False)
class SymbolicSet:
    """A set of integers, some symbolic, that differ on this path. It never changes."""

    members: tuple[Any, ...]
    kind: type = set

    def __iter__(self) -> Iterator[Any]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)


@dataclass(frozen=True, slots=True, eq=False)
class Thrown:
    """An exception, of which only the class is known."""

    kind: type


def _by_class(function: Callable[[type], _Fact]) -> Callable[[type], _Fact]:
    return lru_cache(maxsize=1024)(function)


def is_internal(kind: type) -> bool:
    """Whether it is a class of the prover, which interpreted code must not look into."""
    return kind.__module__.startswith(_INTERNAL)


def defined(kind: type, name: str, after: type | None = None) -> tuple[Any, Any]:
    """The attribute as the class stores it, and the base that has it."""
    bases = kind.__mro__
    for base in bases[bases.index(after) + 1 :] if after else bases:
        if name in vars(base):
            return vars(base)[name], base
    return MISSING, None


@_by_class
def special_methods(kind: type) -> frozenset[str]:
    """The names such as `__eq__` that someone wrote for a class, or had a decorator write."""
    return frozenset(
        name
        for base in kind.__mro__
        for name, value in vars(base).items()
        if (
            name.startswith("__")
            and name.endswith("__")
            and name not in _CONSTRUCTORS
            and (callable(value) or hasattr(value, "__get__"))
            and not hasattr(value, "__objclass__")  # written in C
            and getattr(getattr(value, "__func__", value), "__module__", None)
            not in (None, "enum", "collections", "typing")
        )
        or (isinstance(value, property) and name == "__class__")
    )


@_by_class
def is_record(kind: type) -> bool:
    """Whether a class is a named tuple that holds its items as any tuple does."""
    usual = all(defined(kind, name)[1] is tuple for name in _TUPLE_PROTOCOL)
    return usual and hasattr(kind, "_fields") and special_methods(kind).isdisjoint(_LIFETIME)


@_by_class
def is_ordinary(kind: type) -> bool:
    """Whether a class is written in Python, with instances that are bags of attributes."""
    in_python = all(base.__flags__ & (_HEAP | _IMMUTABLE) == _HEAP for base in kind.__mro__[:-1])
    bag = kind is SimpleNamespace or (in_python and defined(kind, "__new__")[1] is object)
    return bag and not is_internal(kind) and special_methods(kind).isdisjoint(_LIFETIME)


@_by_class
def is_atom(kind: type) -> bool:
    """Whether a class's values never change, and hold nothing that could be symbolic."""
    if kind in _ATOMS:
        return True
    if issubclass(kind, Enum):
        return not special_methods(kind)
    is_number = issubclass(kind, np.dtype | np.generic) and not issubclass(kind, np.void)
    return kind.__module__.startswith(_LIBRARIES) and (is_number or kind.__name__ in _LIBRARY_ATOMS)


def _consists_of(value: Any, extra: tuple[type, ...]) -> bool:
    kind = type(value)
    if is_atom(kind) or (kind in extra and kind not in SETS):
        return True
    if kind is np.ndarray:
        return not value.dtype.hasobject
    if kind is slice:
        value = (value.start, value.stop, value.step)
    elif kind is dict:
        value = value.items()
    elif isinstance(value, type):
        return is_atom(value) or value is object
    elif kind not in (tuple, list, *DICT_VIEWS, *extra) and (
        not is_record(kind) or special_methods(kind)
    ):
        return False
    return all(_consists_of(item, extra) for item in value)


def is_plain(value: Any) -> bool:
    """A set is not plain, since its order would show."""
    return _consists_of(value, ())


def is_data(value: Any) -> bool:
    return _consists_of(value, (IntTerm, Condition, *SETS))


def is_frozen(value: Any) -> bool:
    """Whether an equal value would do as well as this very one."""
    kind = type(value)
    if kind in (tuple, frozenset) or is_record(kind):
        return all(map(is_frozen, value))
    return is_atom(kind) or kind in (IntTerm, Condition) or isinstance(value, type)


def is_cache_key(value: Any) -> bool:
    """Whether a cache tells the value from all others: to it, True and 1.0 are 1."""
    if type(value) is tuple:
        return all(map(is_cache_key, value))
    return type(value) in (int, IntTerm, str, type(None), Closure) or isinstance(
        type(value), EnumMeta
    )


def type_name(value: Any) -> str:
    names = {IntTerm: "symbolic integer", Condition: "symbolic truth value", Closure: "function"}
    names |= {Method: "method", UnreadableText: "text made from symbolic values"}
    names |= {SymbolicSet: "set of symbolic values"}
    return names.get(type(value), type(value).__name__)
