"""The attributes of Python's own types, of symbolic integers and of NumPy's values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from strideproof.verify.proofs.python import arrays
from strideproof.verify.proofs.python.arrays import SymbolicArray
from strideproof.verify.proofs.python.kinds import (
    MISSING,
    SETS,
    Method,
    SymbolicSet,
    is_atom,
    is_data,
    is_plain,
    is_record,
    type_name,
)
from strideproof.verify.proofs.python.objects import Objects
from strideproof.verify.proofs.symbolic.terms import IntTerm, SymbolicValue

# What each argument of a container's method is: only moved, a position, compared, or a key.
_READERS: dict[type, dict[str, str]] = {
    list: {"copy": "", "count": "c", "index": "cpp"},
    tuple: {"count": "c", "index": "cpp"},
    dict: {"copy": "", "items": "", "keys": "", "values": "", "get": "km"},
}
_WRITERS: dict[type, dict[str, str]] = {
    list: {"append": "m", "insert": "pm", "pop": "p", "remove": "c", "reverse": "", "clear": ""},
    dict: {"pop": "km", "popitem": "", "setdefault": "km", "clear": ""},
    set: {"add": "k", "discard": "k", "remove": "k", "clear": ""},
}
_SET_READERS = (
    "copy",
    "union",
    "intersection",
    "difference",
    "issubset",
    "issuperset",
    "isdisjoint",
)
_ARRAY_FACTS = ("shape", "size", "ndim", "dtype", "itemsize", "nbytes")
_ARRAY_READERS = (*arrays.METHODS, "tolist", "item", "copy", "astype", "reshape", "ravel")


class Methods:
    def __init__(self, objects: Objects, sort: Callable[..., list[Any]]) -> None:
        self.objects, self.values, self.path = objects, objects.values, objects.path
        self._sort = sort

    def find(self, owner: Any, name: str) -> Any:
        """The attribute of any value, or `MISSING`."""
        is_inherited = is_record(type(owner)) and getattr(type(owner), name, 0) in (
            tuple.count,
            tuple.index,
        )
        if self.objects.has_attributes(owner) and not is_inherited:
            return self.objects.find(owner, name)
        real = self.values.stand_in(owner)
        known = type(real) in (list, tuple, dict, np.ndarray, *SETS) or is_atom(type(real))
        if known and not hasattr(real, name):
            return MISSING
        if name == "__class__" and known:
            return type(real)
        if isinstance(owner, SymbolicValue):
            found = self._of_integer(owner, name)
        elif type(owner) in (SymbolicArray, np.ndarray):
            found = self._of_array(owner, real, name)
        elif is_atom(type(owner)):
            found = self._of_atom(owner, name)
        else:
            found = self._of_container(owner, name) if known or is_inherited else MISSING
        if found is MISSING:
            self.path.refuse(f"the attribute {name} of a {type_name(owner)}")
        return found

    def _of_integer(self, owner: SymbolicValue, name: str) -> Any:
        if name in ("__index__", "__int__"):
            return Method(lambda: +owner)
        if name in ("real", "numerator"):
            return +owner
        known = {"bit_length": Method(owner.bit_length), "denominator": 1, "imag": 0}
        return known.get(name, MISSING)

    def _of_atom(self, owner: Any, name: str) -> Any:
        found = getattr(owner, name)
        if name in ("format", "join") and type(owner) is str:
            return Method(partial(self._format if name == "format" else self._join, owner))
        if name == "__hash__":  # of a string it differs from process to process
            return MISSING
        return (
            Method(partial(self.on_plain_values, found))
            if callable(found) and not isinstance(found, type)
            else self.values.admit(found)
        )

    def _format(self, owner: str, /, *args: Any, **keywords: Any) -> Any:
        return self.values.text(lambda a, k: owner.format(*a, **k), args, keywords)

    def _join(self, owner: str, parts: Any) -> Any:
        return self.values.text(owner.join, list(self.values.plain(parts)))

    def on_plain_values(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call code that is not followed. It must change nothing, and depend on nothing else."""
        name = getattr(function, "__name__", "a function")
        for value in (*args, *keywords.values()):
            if not is_plain(value):
                self.path.refuse(f"a call of {name} on a {type_name(value)}")
        takes = (
            function.nin if isinstance(function, np.ufunc) else 1 if name in arrays.METHODS else 2
        )
        takes += hasattr(function, "__wrapped__") and name in arrays.METHODS
        if "out" in keywords or any(type(arg) is np.ndarray for arg in args[takes:]):
            self.path.refuse(f"a call of {name} that may change an array")
        return self.values.natively(function, *args, **keywords)

    def _of_array(self, owner: Any, real: Any, name: str) -> Any:
        if name in _ARRAY_FACTS:
            return getattr(real, name)
        if is_plain(owner) and name in _ARRAY_READERS and name != "argsort":
            return Method(partial(self.on_plain_values, getattr(owner, name)))
        array = self.values.arrays.of(owner)
        if name in arrays.METHODS:
            return Method(partial(self.values.arrays.functions[name], array))
        if name == "astype":
            return Method(partial(self.values.arrays.functions["array"], array))
        if name in ("tolist", "item") and array.is_scalar:
            return Method(lambda: array.items[0])
        readers = {"tolist": Method(lambda: list(array.items)), "copy": Method(lambda: array)}
        return readers.get(name, MISSING)

    def _of_container(self, owner: Any, name: str) -> Any:
        kind, values = tuple if isinstance(owner, tuple) else type(owner), self.values
        if name == "__getitem__":
            return Method(partial(values.element, owner))
        if name == "__len__":
            return Method(partial(values.length, owner))
        if (kind, name) in ((list, "sort"), (list, "extend"), (dict, "update"), (set, "update")):
            return Method(partial(self._sort_in_place if name == "sort" else self.extend, owner))
        if kind in SETS and name in _SET_READERS and is_data(owner):
            return Method(lambda *more: getattr(owner, name)(*map(self.as_set, more)))
        for table in (_READERS, _WRITERS):
            if (roles := table.get(kind, {}).get(name)) is not None:
                return Method(partial(self._call, owner, name, roles, table is _WRITERS))
        return MISSING

    def _call(self, owner: Any, name: str, roles: str, writes: bool, *args: Any) -> Any:
        def checked(role: str, arg: Any) -> Any:
            if role == "c" and not is_data((*owner, arg)):
                self.path.refuse(f"{name}() among values that have their own ==")
            if role == "k":
                return values.known_key(owner, arg) if name == "get" else values.key(arg)
            return values.integer(arg) if role == "p" else arg

        values = self.values
        given = [checked(*pair) for pair in zip(roles[: len(args)], args, strict=True)]
        if writes:
            values.prepare_change(owner)
        return values.natively(getattr(owner, name), *given)

    def as_set(self, iterable: Any) -> set[Any]:
        members = iterable if type(iterable) in SETS else self.values.plain(iterable)
        return set(map(self.values.key, members))

    def new_set(self, iterable: Any, kind: type = set) -> Any:
        """With symbolic integers, the path splits on which of them are equal."""
        items = list(iterable if type(iterable) in SETS else self.values.plain(iterable))
        kinds = set(map(type, items))
        if IntTerm not in kinds or not kinds <= {int, IntTerm}:
            return kind(map(self.values.key, items))
        members: list[Any] = []
        for item in items:
            if not self.path.decide(self.path.disjoin(item == known for known in members)):
                members.append(item)
        return SymbolicSet(tuple(members), kind)

    def as_dict(self, source: Any = (), /, **more: Any) -> dict[Any, Any]:
        if is_record(type(source)) or self.objects.has_attributes(source):
            self.path.refuse(f"a dict made from a {type_name(source)}")
        pairs = source.items() if type(source) is dict else self.values.plain(source)
        return {self.values.key(key): item for key, item in map(self.values.plain, pairs)} | more

    def extend(self, owner: Any, /, *source: Any, **more: Any) -> None:
        """`list.extend`, `dict.update` and `set.update`."""
        if type(owner) is not list:
            added = (self.as_dict if type(owner) is dict else self.as_set)(*source, **more)
            self.values.prepare_change(owner)
            owner.update(added)
            return
        (items,) = source
        # One at a time, as Python does it: a generator may read the list that it extends.
        for item in list(owner) if items is owner else self.values.plain(items, **more):
            self.values.prepare_change(owner)
            owner.append(item)

    def _sort_in_place(self, owner: list[Any], **keywords: Any) -> None:
        self.values.prepare_change(owner)
        if self.path.handlers and not is_data((owner, keywords)):
            self.path.refuse("a sort that may raise, within `try`")
        items, owner[:] = list(owner), []  # a list is empty while it is being sorted
        ordered = self._sort(items, **keywords)
        if owner:
            raise ValueError("list modified during sort")
        owner[:] = ordered
