"""The values that interpreted code may hold, and how they compare."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NoReturn

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.flow import Flow
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import Condition, SymbolicValue

Items = Iterator[tuple[Bool, Any]]  # each item with the condition under which it is there
_ATOMIC = (type(None), bool, int, float, str, range, slice, ModuleType, type)
_CALLABLE = (FunctionType, BuiltinFunctionType, operator.itemgetter)
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


@dataclass(slots=True, eq=False)
class Lazy:
    """An iterator. How far it has run may depend on the input, so it can be used only once."""

    items: Items
    used: bool = False


class View(Lazy):
    """A dict's keys, values or items. Unlike an iterator it may be false, or equal another."""

    __slots__ = ("path",)

    def __init__(self, members: Iterable[Any], path: Path) -> None:
        super().__init__((True, member) for member in members)
        self.path = path

    def _refuse(self, *_: Any) -> NoReturn:
        self.path.refuse("a test on a dict's view; make it a list")

    __bool__ = __eq__ = __ne__ = __len__ = _refuse
    __hash__ = object.__hash__


@dataclass(frozen=True, slots=True, eq=False)
class Text:
    """A string made from symbolic values. It can be passed along and printed, but not read."""

    path: Path

    def _refuse(self, *_: Any) -> NoReturn:
        self.path.refuse("a test on text made from symbolic values")

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __repr__ = __len__ = _refuse


def is_record(kind: type) -> bool:
    """Whether a class is a named tuple that changes nothing of how a tuple behaves."""
    special = {name for name in vars(kind) if name.startswith("__") and callable(vars(kind)[name])}
    generated = {"__new__", "__repr__", "__getnewargs__", "__replace__", "__annotate_func__"}
    return kind.__bases__ == (tuple,) and hasattr(kind, "_fields") and special <= generated


class Values:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.path = flow, flow.path
        self._outside: dict[int, Any] = {}

    def admit(self, value: Any) -> Any:
        """A value from outside the run: an argument, a global, a default. It must be plain data,
        whose behaviour is known, and it must not change, or one call would affect the next."""
        kind = type(value)
        if id(value) in self._outside or kind in _ATOMIC or kind in _CALLABLE:
            return value
        if kind in (tuple, list, set, frozenset, dict) or is_record(kind):
            for item in value.items() if kind is dict else value:
                if item is not value:
                    self.admit(item)
            self._outside[id(value)] = value
        elif not isinstance(value, SymbolicValue | Enum | type):
            self.path.refuse(f"a value of type {kind.__name__}")
        return value

    def prepare_change(self, container: Any, merges: bool = False) -> None:
        if id(container) in self._outside:
            self.path.refuse("a change to a list or dict that outlives the call")
        if not merges:
            self.flow.commit()

    def items(self, iterable: Any) -> Items:
        if isinstance(iterable, Lazy):
            if iterable.used:
                self.path.refuse("an iterator that is used twice; make it a list")
            iterable.used = True
            return iterable.items
        if isinstance(iterable, Text):
            self.path.refuse("a loop over text made from symbolic values")
        return ((True, item) for item in iterable)

    def plain(self, iterable: Any) -> Iterator[Any]:
        """For code that cannot take an item that is only maybe there: the path splits on each."""
        items = self.items(iterable)

        def present() -> Iterator[Any]:
            for condition, item in items:
                self.flow.step()
                if self.path.decide(condition):
                    yield self.flow.resolve(item)

        return present()

    def lazy(self, iterator: Iterable[Any]) -> Lazy:
        return Lazy((True, item) for item in iterator)

    def truth(self, value: Any) -> Bool:
        return self.flow.over(value, self.path.truth)

    def compare(self, relation: type[ast.cmpop], left: Any, right: Any) -> Any:
        over = self.flow.over
        return over(left, lambda a: over(right, lambda b: self._compare(relation, a, b)))

    def _compare(self, relation: type[ast.cmpop], a: Any, b: Any) -> Bool:
        tests: dict[type[ast.cmpop], Callable[[Any, Any], Bool]] = {
            **dict.fromkeys((ast.Eq, ast.NotEq), self.equal),
            **dict.fromkeys((ast.Is, ast.IsNot), self._identical),
            **dict.fromkeys((ast.In, ast.NotIn), self._contained),
        }
        if relation in tests:
            holds = tests[relation](a, b)
            return holds if relation in (ast.Eq, ast.Is, ast.In) else self.path.opposite(holds)
        order = _ORDER[relation]
        if not _like_sequences(a, b):
            return order(a, b)

        def from_position(at: int) -> Bool:
            if at >= min(len(a), len(b)):
                return order(len(a), len(b))
            return self.flow.branch(
                self.equal(a[at], b[at]),
                lambda: from_position(at + 1),
                lambda: self._compare(relation, a[at], b[at]),
            )

        return from_position(0)

    def equal(self, a: Any, b: Any) -> Bool:
        if _like_sequences(a, b):
            return len(a) == len(b) and self.path.conjoin(map(self._same_item, a, b))
        return a == b

    def _same_item(self, a: Any, b: Any) -> Bool:
        return a is b or self.equal(a, b)

    def _identical(self, a: Any, b: Any) -> Bool:
        if {type(a), type(b)} <= {bool, Condition}:
            return a == b
        if not any(x is None or isinstance(x, bool | Enum | list | type) for x in (a, b)):
            self.path.refuse("`is` between numbers, strings or tuples; use ==")
        return a is b

    def _contained(self, item: Any, container: Any) -> Bool:
        if isinstance(container, range) and isinstance(item, SymbolicValue):
            ascending = container if container.step > 0 else container[::-1]
            inside = (item >= ascending.start) & (item < ascending.stop)
            return inside & ((item - ascending.start) % ascending.step == 0)
        if isinstance(container, str | range):
            return item in container
        if isinstance(container, set | frozenset | dict) and not isinstance(item, SymbolicValue):
            return item in container
        matches = (self._same_item(member, item) for member in self.plain(container))
        # An iterator runs only as far as the first match.
        return any(matches) if isinstance(container, Lazy) else self.path.disjoin(list(matches))


def _like_sequences(a: Any, b: Any) -> bool:
    return any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))
