"""What interpreted code may do with a value: hold it, test it, loop over it, index it."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, EnumMeta
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, cast

import numpy as np

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.arrays import Arrays, SymbolicArray
from strideproof.verify.proofs.python.flow import Flow
from strideproof.verify.proofs.python.kinds import (
    DICT_VIEWS,
    MISSING,
    SETS,
    Closure,
    Method,
    SymbolicSet,
    Thrown,
    UnreadableText,
    defined,
    is_atom,
    is_data,
    is_internal,
    is_ordinary,
    is_plain,
    is_record,
    special_methods,
    type_name,
)
from strideproof.verify.proofs.symbolic.path import InFlight
from strideproof.verify.proofs.symbolic.terms import Condition, Double, IntTerm, SymbolicValue

MAX_SET_ORDERS = 5  # the size of the largest set whose every order is followed
Items = Iterator[tuple[Bool, Any]]  # each item with the condition under which it is there
Call = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
_BUILT_IN = (BuiltinFunctionType, MethodDescriptorType)
_SEQUENCES = (list, tuple, str, bytes, range)
_SIZED = (*_SEQUENCES, dict, *SETS, SymbolicSet, *DICT_VIEWS)
_STAND_INS: dict[type, Any] = {IntTerm: 0, Condition: False, Double: 0.5, UnreadableText: ""}


class Lazy:
    """An iterator. All inputs share its one position, so an input may take an item only if it took
    each earlier one: the guard may narrow from item to item, but not widen."""

    def __init__(self, flow: Flow, items: Items) -> None:
        self._path, self._items = flow.path, items
        self._last_guard: set[int] = set()
        self._has_raised = False

    def __iter__(self) -> Items:
        return self

    def __next__(self) -> tuple[Bool, Any]:
        guard = {condition.number for condition in self._path.guard}
        if self._has_raised or not guard >= self._last_guard:
            self._path.refuse("an iterator that is used twice; make it a list")
        self._last_guard = guard
        try:
            return next(self._items)
        except InFlight:
            self._has_raised = True
            raise


_ALWAYS_TRUE = (Lazy, Closure, Method, type, FunctionType, MethodType, *_BUILT_IN)


class ValueRules:
    def __init__(self, flow: Flow, call: Call) -> None:
        self.flow, self.path, self.call = flow, flow.path, call
        self.arrays = Arrays(flow.path)
        self._outside: dict[int, Any] = {}
        self._set_orders: dict[int, tuple[Any, list[Any]]] = {}

    def admit(self, value: Any) -> Any:
        """A value from outside the run: an argument, a global, a default. It must not change, or
        one call would affect the next."""
        kind = type(value)
        if not is_atom(kind) and id(value) not in self._outside:
            self._outside[id(value)] = value
            if kind in (tuple, list, dict, *SETS, *DICT_VIEWS) or is_record(kind):
                for item in (*value, *value.values()) if kind is dict else value:
                    self.admit(item)
        return value

    def is_outside(self, value: Any) -> bool:
        return id(value) in self._outside

    def prepare_change(self, container: Any, merges: bool = False) -> None:
        if self.is_outside(container):
            self.path.refuse(f"a change to a {type_name(container)} that outlives the call")
        self._set_orders.pop(id(container), None)
        if not (merges and self.flow.merges):
            self.flow.commit()

    def natively(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Run what raises just as it would on plain integers, so that a handler may catch it."""
        try:
            return function(*args, **keywords)
        except (LookupError, ValueError, ArithmeticError, ImportError) as error:
            self.flow.throw(type(error), f"{type(error).__name__} ({error})")

    def special(self, value: Any, name: str, *args: Any) -> Any:
        """The result of a method such as `__len__` that the value's class has in Python."""
        kind: type = type(value)
        if not (is_ordinary(kind) or is_record(kind) or issubclass(kind, Enum)):
            return MISSING
        if name not in special_methods(kind):
            return MISSING
        method = defined(kind, name)[0]
        if type(method) is not FunctionType:
            self.path.refuse(f"{kind.__name__}.{name}, which is not a plain def")
        return self.flow.resolve(self.call(method, (value, *args), {}))

    def stand_in(self, value: Any) -> Any:
        """A real value of the type that this one has when the code runs on plain integers."""
        if type(value) is SymbolicArray:
            return value.stand_in()
        if type(value) is SymbolicSet:
            return value.kind()
        if type(value) is Closure:
            return lambda: None
        if type(value) in _STAND_INS:
            return _STAND_INS[type(value)]
        if is_internal(type(value)):
            self.path.refuse(f"a test of the type of a {type_name(value)}")
        return value

    def key(self, value: Any) -> Any:
        """A value that is fit for a set, or to be a dict's key."""
        if not is_plain(value) and not (type(value) in SETS and is_data(value)):
            kind: type = type(value)
            by_identity = is_ordinary(kind) or kind in (type, object, FunctionType)
            if not by_identity or {"__eq__", "__hash__"} & special_methods(kind):
                what = "symbolic value" if is_data(value) else type_name(value)
                self.path.refuse(f"a {what} in a set or as a key")
        return value

    def known_key(self, mapping: dict[Any, Any], key: Any) -> Any:
        """A symbolic key is each of the dict's in turn, and then one that it lacks."""
        if isinstance(key, SymbolicValue) and is_plain(list(mapping)):
            return next((known for known in mapping if key == known), MISSING)
        return self.key(key)

    def integer(self, value: Any) -> Any:
        """A NumPy scalar as a Python integer, where only its value counts."""
        if type(value) is SymbolicArray and value.is_scalar and not value.is_bool:
            return value.items[0]
        if not is_data(value):
            self.path.refuse(f"a {type_name(value)} in place of an integer")
        return value

    def items(self, iterable: Any) -> Items:
        kind = type(iterable)
        if kind is Lazy:
            return cast(Lazy, iterable)
        if kind in (*SETS, SymbolicSet):
            return ((True, item) for item in self._unchanging(iterable))
        if kind is SymbolicArray and not iterable.is_scalar:
            return ((True, item) for item in iterable.elements())
        if kind in (*_SIZED, EnumMeta) or is_record(kind) or is_plain(iterable):
            return ((True, item) for item in iterable)
        if type(iterator := self.special(iterable, "__iter__")) is not Lazy:
            self.path.refuse(f"a loop over a {type_name(iterable)}")
        return iterator

    def _unchanging(self, members: Any) -> Iterator[Any]:
        order = self._order_of(members)
        self._set_orders[id(members)] = entry = members, order

        def checked() -> Iterator[Any]:
            for item in (*order, MISSING):
                if self._set_orders.get(id(members), (None, None))[1] is not entry[1]:
                    self.path.refuse("a set that changes during a loop over it")
                if item is not MISSING:
                    yield item

        return checked()

    def _order_of(self, members: Any) -> list[Any]:
        """A set's order depends on how it was built, on the compiler and on the process. So the
        proof must hold for every order."""
        if id(members) in self._set_orders:
            return self._set_orders[id(members)][1]
        if self.is_outside(members) and all(type(member) is int for member in members):
            return list(members)  # the very set that the real code reads
        if len(members) > MAX_SET_ORDERS:
            self.path.refuse(f"the order of a set of over {MAX_SET_ORDERS} members; sort it")
        order: list[Any] = []
        for member in members:
            at = len(order)
            while at and self.path.decide(self.path.unspecified("a set"), prune=False):
                at -= 1
            order.insert(at, member)
        return order

    def plain(self, iterable: Any) -> Iterator[Any]:
        """For code that cannot take an item that is only maybe there: the path splits on each."""
        items = self.items(iterable)

        def present() -> Iterator[Any]:
            for condition, item in items:
                self.flow.step()
                if self.path.decide(condition):
                    yield self.flow.resolve(item)

        return present()

    def in_any_order(self, iterable: Any) -> Any:
        """For code to which the order of distinct integers, or of strings, makes no difference."""
        if type(iterable) is SymbolicSet:
            return iterable.members
        if type(iterable) in SETS and {type(item) for item in iterable} in ({int}, {str}):
            return sorted(iterable)
        return iterable

    def lazy(self, iterator: Iterable[Any]) -> Lazy:
        return Lazy(self.flow, ((True, item) for item in iterator))

    def truth(self, value: Any) -> Bool:
        return self.flow.over(value, self._truth)

    def _truth(self, value: Any) -> Bool:
        kind: type = type(value)
        if kind in (bool, Condition, IntTerm, *_SIZED) or is_plain(value):
            return self.path.truth(value)
        if kind is SymbolicArray:
            return self.arrays.truth(value)
        if (found := self.special(value, "__bool__")) is not MISSING:
            if type(found) not in (bool, Condition):
                raise TypeError("__bool__ should return bool")
            return found
        if is_record(kind) or (is_ordinary(kind) and "__len__" in special_methods(kind)):
            return self.length(value) != 0
        if not is_ordinary(kind) and kind not in _ALWAYS_TRUE:
            self.path.refuse(f"a test on a {type_name(value)}")
        return True

    def length(self, value: Any) -> Any:
        kind = type(value)
        if kind in (*_SIZED, EnumMeta, np.ndarray) or is_record(kind):
            return self.natively(len, value)
        if kind is SymbolicArray:
            return len(value.stand_in())
        if type(found := self.special(value, "__len__")) is not int or not 0 <= found < 1 << 63:
            self.path.refuse(f"the length of a {type_name(value)}")
        return found

    def element(self, container: Any, key: Any) -> Any:
        kind = type(container)
        if kind is dict:
            return self.natively(container.__getitem__, self.known_key(container, key))
        if kind in _SEQUENCES or is_record(kind):
            return self.natively(container.__getitem__, self.integer(key))
        if kind in (np.ndarray, EnumMeta) and is_plain(key) and is_plain(container):
            return self.natively(kind.__getitem__, container, key)
        if container is np.r_ and type(key) is tuple:
            return self.arrays.stacked(key)
        if kind in (SymbolicArray, np.ndarray):
            return self.arrays.element(container, key)
        if (found := self.special(container, "__getitem__", key)) is MISSING:
            self.path.refuse(f"indexing a {type_name(container)}")
        return found

    def text(self, make: Callable[..., Any], *parts: Any) -> Any:
        """`make(*parts)`, which formats them."""
        if is_plain(parts):
            return self.natively(make, *parts)
        make(*map(self._printable, parts))  # for a format that does not suit the type
        return UnreadableText()

    def _printable(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is dict:
            return {key: self._printable(item) for key, item in value.items() if is_plain(key)}
        if is_plain(value):
            return value
        if kind in (tuple, list, *SETS, *DICT_VIEWS) or (is_record(kind) and is_data(value)):
            return (tuple if issubclass(kind, tuple) else list)(map(self._printable, value))
        if kind is IntTerm:
            return -1  # which a format that suits only some integers, such as `c`, refuses
        if kind in (SymbolicArray, *_STAND_INS):
            return self.stand_in(value)
        if kind not in (Thrown, Closure, FunctionType, type):
            self.path.refuse(f"a {type_name(value)} turned into text")
        return object()
