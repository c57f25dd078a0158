"""Attributes, and the instances of users' classes. Their methods are followed like any function."""

import dataclasses
import inspect
from abc import ABCMeta
from enum import Enum
from functools import cached_property, partial
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace, UnionType
from typing import Any, get_args

from strideproof.verify.proofs.python.flow import Either
from strideproof.verify.proofs.python.kinds import (
    MISSING,
    Method,
    Thrown,
    defined,
    is_ordinary,
    is_record,
    special_methods,
    type_name,
)
from strideproof.verify.proofs.python.operators import Operators

_RELATIONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
_RECORD_HELPERS = ("_replace", "_asdict", "_make")


@dataclasses.dataclass(frozen=True, slots=True)
class Super:
    base: type
    receiver: Any


def is_generated(function: Any) -> bool:
    """Whether `dataclass` wrote this function, so that it has no source."""
    code = function.__code__ if type(function) is FunctionType else None
    return bool(code and code.co_filename == "<string>" and code.co_flags & inspect.CO_NESTED)


class Objects:
    def __init__(self, operators: Operators) -> None:
        self.operators, self.values = operators, operators.values
        self.flow, self.path = operators.flow, operators.path
        self._made: dict[int, Any] = {}

    def bound(self, function: Any, *first: Any, **given: Any) -> Method:
        return Method(lambda *args, **more: self.values.call(function, first + args, given | more))

    def has_attributes(self, owner: Any) -> bool:
        """Whether `find` can read them."""
        kind: type = type(owner)
        if isinstance(owner, ModuleType | type | FunctionType | Enum | Super):
            return True
        return is_ordinary(kind) or is_record(kind)

    def find(self, owner: Any, name: str) -> Any:
        """The attribute, or `MISSING`."""
        admit = self.values.admit
        if isinstance(owner, ModuleType | type | FunctionType):
            if name == "_make" and isinstance(owner, type) and is_record(owner):
                return Method(lambda items: self.construct(owner, *self.values.plain(items)))
            return admit(getattr(owner, name, MISSING))
        base, owner = (owner.base, owner.receiver) if type(owner) is Super else (None, owner)
        kind = type(owner)
        found, definer = defined(kind, name, after=base)
        if name == "__class__":
            return kind
        if type(found) is property:
            return self.values.call(found.fget, (owner,), {})
        is_field = type(found).__name__ in ("member_descriptor", "_tuplegetter")
        is_stored = not hasattr(found, "__set__") and name in getattr(owner, "__dict__", ())
        if is_field or (base is None and is_stored):
            value = found.__get__(owner) if is_field else vars(owner)[name]
            is_own = id(owner) in self._made or (is_record(kind) and is_field)
            return value if is_own else admit(value)
        if isinstance(owner, Enum) and name in ("name", "value") and definer is Enum:
            return admit(getattr(owner, name))
        if name in _RECORD_HELPERS and getattr(found, "__module__", None) == "collections":
            return Method(partial(found, owner))  # they only move the items
        if type(found) is FunctionType:
            return self.bound(found, owner)
        if type(found) is classmethod:
            return self.bound(found.__func__, kind)
        if type(found) is staticmethod:
            return found.__func__
        if type(found) is cached_property and base is None:
            value = self.flow.resolve(self.values.call(found.func, (owner,), {}))
            self._prepare(owner)
            return vars(owner).setdefault(name, value)
        if definer is object and name == "__init__":
            return Method(lambda: None)
        if hasattr(found, "__get__") or (
            found is MISSING and "__getattr__" in special_methods(kind)
        ):
            self.path.refuse(f"the attribute {name} of a {type_name(owner)}")
        return admit(found)

    def _prepare(self, owner: Any, merges: bool = False) -> None:
        if id(owner) not in self._made:
            self.path.refuse(f"a change to a {type_name(owner)} that outlives the call")
        self.values.prepare_change(owner, merges)

    def store(self, owner: Any, name: str, value: Any) -> None:
        """`owner.name = value`."""
        if self.values.special(owner, "__setattr__", name, value) is MISSING:
            self.store_directly(owner, name, value)

    def store_directly(self, owner: Any, name: str, value: Any) -> None:
        """`object.__setattr__`."""
        self._prepare(owner, merges=True)
        found = defined(type(owner), name)[0]
        if type(found) is property:
            self.values.call(found.fset, (owner, value), {})
            return
        if hasattr(found, "__set__") and type(found) is not MemberDescriptorType:
            self.path.refuse(f"a change to the attribute {name} of a {type_name(owner)}")
        old = getattr(owner, "__dict__", {}).get(name, MISSING)
        merged = self.flow.merge(self.path.conjoin(self.path.guard), value, old)
        if isinstance(merged, Either) or merged is MISSING:
            self.flow.commit()
            merged = value
        object.__setattr__(owner, name, merged)

    def construct(self, kind: type, /, *args: Any, **keywords: Any) -> Any:
        initializer = defined(kind, "__init__")[0]
        if type(kind) in (type, ABCMeta):
            if issubclass(kind, Exception) and type(initializer) is not FunctionType:
                if not keywords and defined(kind, "__new__")[1].__module__ == "builtins":
                    return Thrown(kind)
            elif is_record(kind) and initializer is object.__init__:
                if "_fields" in vars(defined(kind, "__new__")[1]):
                    return kind(*args, **keywords)
            elif is_ordinary(kind):
                is_bag = kind is SimpleNamespace and not args
                made = kind(**keywords) if is_bag else object.__new__(kind)
                self._made[id(made)] = made
                if not is_bag and (initializer is not object.__init__ or args or keywords):
                    returned = self.values.call(initializer, (made, *args), keywords)
                    if returned is not None:
                        self.path.refuse("an __init__ that returns a value")
                return made
        self.path.refuse(f"a call of {kind.__name__}")

    def generated(self, function: FunctionType, owner: Any, /, *args: Any, **keywords: Any) -> Any:
        """A call of a method that `dataclass` wrote."""
        name = function.__name__
        definer = next((c for c in type(owner).__mro__ if vars(c).get(name) is function), object)
        if "__dataclass_fields__" in vars(definer):
            fields = dataclasses.fields(definer)
            if name == "__setattr__":
                raise dataclasses.FrozenInstanceError(f"cannot assign to {args[0]}")
            if name in _RELATIONS:
                if type(args[0]) is not type(owner):
                    return NotImplemented
                compared = [field.name for field in fields if field.compare]
                a, b = (tuple(self.field(x, n) for n in compared) for x in (owner, args[0]))
                return self.operators.relate(name.strip("_"), a, b)
            signature = inspect.signature(function)
            is_usual = len(signature.parameters) == 1 + sum(field.init for field in fields)
            if name == "__init__" and is_usual:
                given = signature.bind(owner, *args, **keywords).arguments
                return self._initialize(owner, definer, given)
        self.path.refuse(f"{function.__qualname__}, whose source is missing")

    def _initialize(self, owner: Any, definer: Any, given: dict[str, Any]) -> None:
        store = self.store_directly if definer.__dataclass_params__.frozen else self.store
        for field in dataclasses.fields(definer):
            if field.init and field.name in given:
                store(owner, field.name, given[field.name])
            elif field.default_factory is not dataclasses.MISSING:
                made = self.values.call(field.default_factory, (), {})
                store(owner, field.name, self.flow.resolve(made))
            elif field.default is not dataclasses.MISSING:
                store(owner, field.name, self.values.admit(field.default))
        if hasattr(definer, "__post_init__"):
            self.values.call(self.field(owner, "__post_init__"), (), {})

    def field(self, owner: Any, name: str) -> Any:
        found = self.find(owner, name)
        if found is MISSING:
            raise AttributeError(f"{type_name(owner)} has no attribute {name}")
        return self.flow.resolve(found)

    def replace(self, owner: Any, /, **changes: Any) -> Any:
        if not is_ordinary(type(owner)):
            self.path.refuse(f"dataclasses.replace on a {type_name(owner)}")
        names = [f.name for f in dataclasses.fields(owner) if f.init and f.name not in changes]
        return self.construct(type(owner), **{n: self.field(owner, n) for n in names}, **changes)

    def is_instance(self, value: Any, kinds: Any) -> bool:
        kind = type(self.values.stand_in(value))
        if "__class__" in special_methods(kind):
            self.path.refuse("isinstance() of an object that gives another class as its own")
        return self.is_subclass(kind, kinds)

    def is_subclass(self, kind: Any, kinds: Any) -> bool:
        if type(kinds) in (tuple, UnionType):
            members = kinds if type(kinds) is tuple else get_args(kinds)
            return any(self.is_subclass(kind, member) for member in members)
        tests = ("__instancecheck__", "__subclasscheck__")
        if any(defined(type(kinds), test)[1] not in (type, ABCMeta) for test in tests):
            self.path.refuse("a test for a class that has a test of its own")
        return issubclass(kind, kinds)
