"""The built-in and library functions that are modelled. A function written in Python that is not
listed here is followed, and any other is refused."""

import ast
import bisect
import dataclasses
import functools
import itertools
import logging
import math
import operator
import struct
import typing
import warnings
from collections.abc import Callable
from enum import EnumMeta
from functools import partial
from types import BuiltinMethodType, MethodDescriptorType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from strideproof.models.address import domain
from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.cpp.function import CppFunction
from strideproof.verify.proofs.python.arrays import SymbolicArray, is_numpy
from strideproof.verify.proofs.python.flow import DEAD, Dead
from strideproof.verify.proofs.python.kinds import (
    DICT_VIEWS,
    MISSING,
    Method,
    is_atom,
    is_cache_key,
    is_data,
    is_frozen,
    is_plain,
    is_record,
    type_name,
)
from strideproof.verify.proofs.python.methods import Methods
from strideproof.verify.proofs.python.objects import Objects
from strideproof.verify.proofs.python.operators import BINARY, RELATIONS, UNARY, is_number
from strideproof.verify.proofs.python.values import Lazy
from strideproof.verify.proofs.symbolic.terms import Condition, Double, IntTerm

# These reach their arguments only through operators, which symbolic integers implement or refuse.
_ON_NUMBERS = (
    *(range, divmod, float, bin, hex, oct, chr),
    *(f for name, f in vars(math).items() if callable(f) and not name.startswith("_")),
    *(domain.both, domain.either, domain.negate, domain.implies, domain.div, domain.mod),
    *(domain.cdiv, domain.round_up, domain.power_of_two, domain.shift_right, domain.mul_high),
    *(domain.wrap_signed, domain.wrap_unsigned),
)
_PURE = (
    ord,
    struct.calcsize,
    logging.getLogger,
    *(np.arange, np.ones, np.zeros, np.full, np.unique, np.unravel_index, np.ravel_multi_index),
    *(np.result_type, np.promote_types, np.issubdtype, np.can_cast, np.broadcast_shapes),
)
# Each with how many of its leading arguments are iterables; None is all.
_ITERATORS: dict[Any, int | None] = {
    **dict.fromkeys((zip, itertools.product, itertools.chain, itertools.zip_longest)),
    **dict.fromkeys((enumerate, itertools.pairwise, itertools.islice, itertools.cycle), 1),
    **dict.fromkeys((itertools.combinations, itertools.permutations), 1),
    itertools.combinations_with_replacement: 1,
    **dict.fromkeys((itertools.repeat, itertools.count), 0),
}
_LOGGERS = tuple(
    getattr(owner, level)
    for owner in (logging, logging.Logger)
    for level in ("debug", "info", "warning", "error")
)
_CACHED = type(functools.cache(abs))


@dataclasses.dataclass(frozen=True, slots=True)
class _Sortable:
    key: Any
    is_before: Callable[[Any, Any], bool]

    def __lt__(self, other: "_Sortable") -> bool:
        return self.is_before(self.key, other.key)


class Natives:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.operators, self.values = objects, objects.operators, objects.values
        self.flow, self.path = objects.flow, objects.path
        self.methods = Methods(objects, self._sorted)
        models = self._on_numbers() | self._on_iterables() | self._on_objects()
        self._models = {id(function): model for function, model in models.items()}

    def _on_numbers(self) -> dict[Any, Callable[..., Any]]:
        operators, values = self.operators, self.values
        named = {
            **{name: partial(operators.binary, name) for name in BINARY.values()},
            **{name: partial(operators.relate, name) for name in RELATIONS.values()},
            **{name: partial(operators.unary, name) for name in (*UNARY.values(), "abs")},
        }
        return {
            **{f: partial(self._arithmetic, f) for f in _ON_NUMBERS},
            **{f: partial(self.methods.on_plain_values, f) for f in _PURE},
            **{f: partial(self._rounded, f) for f in (int, round, operator.index)},
            **{f: partial(self._rounded, f) for f in (math.floor, math.ceil, math.trunc)},
            **{getattr(operator, name): model for name, model in named.items()},
            **{getattr(np, name): partial(self._numpy, name) for name in values.arrays.functions},
            np.int64: self._int64,
            abs: named["abs"],
            pow: lambda *args: (
                named["pow"] if len(args) == 2 else partial(self.methods.on_plain_values, pow)
            )(*args),
            bool: lambda value=False: values.truth(value),
            operator.truth: values.truth,
            operator.not_: lambda value: self.path.opposite(values.truth(value)),
            domain.select: self._select,
        }

    def _on_iterables(self) -> dict[Any, Callable[..., Any]]:
        values, methods, plain, lazy = (
            self.values,
            self.methods,
            self.values.plain,
            self.values.lazy,
        )
        selectors = (filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
        return {
            **{f: partial(self._iterator, f) for f in _ITERATORS},
            **{f: partial(self._selected, f) for f in selectors},
            **{f: partial(self._bisect, f) for f in (bisect.bisect_left, bisect.bisect_right)},
            all: partial(self._until, False),
            any: partial(self._until, True),
            sum: lambda items, /, start=0: self._fold("add", items, start),
            math.prod: lambda items, /, *, start=1: self._fold("mul", items, start),
            min: partial(self._extreme, "lt"),
            max: partial(self._extreme, "gt"),
            sorted: self._sorted,
            reversed: self._reversed,
            len: values.length,
            list: lambda items=(), /: list(plain(items)),
            tuple: lambda items=(), /: tuple(plain(items)),
            set: lambda items=(), /: methods.new_set(items),
            frozenset: lambda items=(), /: methods.new_set(items, frozenset),
            dict: methods.as_dict,
            slice: lambda *ends: slice(*map(values.integer, ends)),
            iter: lambda items, /: Lazy(self.flow, values.items(items)),
            next: self._next,
            map: lambda f, /, *rows: lazy(map(self._function(f), *map(plain, rows))),
            itertools.starmap: lambda f, rows, /: lazy(
                itertools.starmap(self._function(f), map(plain, plain(rows)))
            ),
            itertools.accumulate: self._accumulate,
            functools.reduce: lambda f, items, /, *start: functools.reduce(
                self._function(f), plain(items), *start
            ),
            np.ndindex: lambda *shape: lazy(methods.on_plain_values(np.ndindex, *shape)),
            operator.getitem: values.element,
            operator.contains: lambda items, item: self.operators.compare(ast.In, item, items),
        }

    def _on_objects(self) -> dict[Any, Callable[..., Any]]:
        values, objects = self.values, self.objects
        return {
            **{f: partial(values.text, f) for f in (str, repr, format)},
            **dict.fromkeys(_LOGGERS, lambda *_, **__: None),
            warnings.warn: lambda *_, **__: None,
            print: self._print,
            callable: lambda value, /: callable(values.stand_in(value)),
            issubclass: objects.is_subclass,
            type: lambda value, /: type(values.stand_in(value)),
            isinstance: objects.is_instance,
            getattr: self.attribute,
            hasattr: lambda owner, name, /: self._find(owner, name) is not MISSING,
            object.__setattr__: objects.store_directly,
            dataclasses.replace: objects.replace,
            functools.partial: objects.bound,
            functools.wraps: lambda _: Method(lambda wrapper: wrapper),
            typing.cast: lambda _, value: value,
            operator.is_: partial(self.operators.compare, ast.Is),
            operator.is_not: partial(self.operators.compare, ast.IsNot),
            operator.itemgetter: lambda *keys: Method(partial(self._get, values.element, keys)),
            operator.attrgetter: lambda *keys: Method(partial(self._get, self._dotted, keys)),
        }

    def model_of(self, function: Any) -> Callable[..., Any] | None:
        return self._models.get(id(function))

    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A callable that has no model of its own and is no plain function."""
        kind, call, admit = type(function), self.values.call, self.values.admit
        if isinstance(function, type):
            if is_atom(function) or kind is EnumMeta:
                return self.methods.on_plain_values(function, *args, **keywords)
            return self.objects.construct(function, *args, **keywords)
        if issubclass(kind, CppFunction) and not keywords:
            given = [self._for_cpp(arg) for arg in args]
            return function.follow(self.path, *given)
        if kind is np.ufunc:
            return self.methods.on_plain_values(function, *args, **keywords)
        if kind is MethodType:
            return call(function.__func__, (admit(function.__self__), *args), keywords)
        if kind is partial:
            given = admit(function.keywords) | keywords
            return call(admit(function.func), admit(function.args) + args, given)
        if kind in (operator.itemgetter, operator.attrgetter):
            return call(call(kind, admit(function.__reduce__()[1]), {}), args, keywords)
        if kind is _CACHED and all(map(is_cache_key, (*args, *keywords.values()))):
            found = self.flow.resolve(call(function.__wrapped__, args, keywords))
            if is_frozen(found):
                return found
            return admit(self.methods.on_plain_values(function, *args, **keywords))  # the one kept
        if kind is MethodDescriptorType and args:
            if type(self.values.stand_in(args[0])) is function.__objclass__:
                return call(self.attribute(args[0], function.__name__), args[1:], keywords)
        elif kind in (BuiltinMethodType, MethodWrapperType):
            owner, name = function.__self__, function.__name__
            if owner is itertools.chain:
                return self.values.lazy(function(map(self.values.plain, self.values.plain(*args))))
            if owner is dict and name == "fromkeys":
                return function(map(self.values.key, self.values.plain(args[0])), *args[1:])
            if name.startswith("_has_torch_function") and is_data(args):  # PyTorch's `sym_max`
                return False
            if owner is not None and not isinstance(owner, type | ModuleType):
                return call(self.attribute(admit(owner), name), args, keywords)
        elif (method := self.objects.has_attributes(function) and callable(function)) and method:
            return call(self.objects.find(kind, "__call__"), (function, *args), keywords)
        self.path.refuse(f"a call of {getattr(function, '__name__', type_name(function))}")

    def _for_cpp(self, value: Any) -> Any:
        if type(value) in (list, tuple) or is_record(type(value)):
            return list(map(self.values.integer, value))
        return self.values.integer(value)

    def _find(self, owner: Any, name: Any) -> Any:
        if type(name) is not str:
            self.path.refuse(f"an attribute named by a {type_name(name)}")
        return self.methods.find(owner, name)

    def attribute(self, owner: Any, name: str, default: Any = MISSING, /) -> Any:
        found = self._find(owner, name)
        if found is MISSING and default is MISSING:
            raise AttributeError(f"{type_name(owner)} has no attribute {name}")
        return default if found is MISSING else found

    def _dotted(self, owner: Any, names: str) -> Any:
        for name in str.split(names, "."):
            owner = self.flow.resolve(self.attribute(owner, name))
        return owner

    def _get(self, get: Callable[[Any, Any], Any], keys: tuple[Any, ...], owner: Any) -> Any:
        found = tuple(self.flow.resolve(get(owner, key)) for key in keys)
        return found if len(keys) > 1 else found[0]

    def _print(self, *parts: Any, **_: Any) -> None:
        self.values.text(str, parts)

    def _function(self, function: Any) -> Callable[..., Any]:
        return lambda *args: self.flow.resolve(self.values.call(function, args, {}))

    def _arithmetic(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        if function is range:
            args = tuple(map(self.values.integer, args))
        given = (*args, *keywords.values())
        if is_plain(given) or not all(map(is_number, given)):
            return self.methods.on_plain_values(function, *args, **keywords)
        return function(*args, **keywords)

    def _rounded(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        value = args[0] if len(args) == 1 and not keywords else None
        if type(value) is SymbolicArray and value.is_scalar and function in (int, operator.index):
            value = value.items[0] if function is int else self.values.integer(value)
        elif type(value) is Double and function in (int, math.floor, math.ceil):
            return math.ceil(value) if function is math.ceil else math.floor(value)
        if type(value) in (int, bool, IntTerm, Condition):
            return +value  # type: ignore[operator]
        return self.methods.on_plain_values(function, *args, **keywords)

    def _int64(self, *args: Any) -> Any:
        if len(args) == 1 and type(args[0]) in (IntTerm, Condition):
            return self.values.arrays.of(+args[0])
        return self.methods.on_plain_values(np.int64, *args)

    def _numpy(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        if name != "argsort" and is_plain((args, keywords)):
            return self.methods.on_plain_values(getattr(np, name), *args, **keywords)
        if not is_plain(keywords):
            self.path.refuse(f"a symbolic keyword of np.{name}")
        return self.values.arrays.functions[name](*args, **keywords)

    def _select(self, condition: Any, then: Any, otherwise: Any) -> Any:
        """It never splits the path between two integers, or two truth values."""
        if is_numpy(condition):
            self.path.refuse("select() on a NumPy value")
        condition, kinds = self.values.truth(condition), {type(then), type(otherwise)}
        if kinds <= {int, IntTerm} or kinds <= {bool, Condition}:
            return self.path.choose(condition, then, otherwise)
        return self.flow.merge(condition, then, otherwise)

    def _iterator(self, function: Any, /, *args: Any, **keywords: Any) -> Lazy:
        """These only move their items."""
        count = len(args) if _ITERATORS[function] is None else _ITERATORS[function]
        rest = map(self.values.integer, args[count:])
        if not is_data(keywords) or "iterable" in keywords:
            self.path.refuse(f"this keyword of {function.__name__}")
        return self.values.lazy(function(*map(self.values.plain, args[:count]), *rest, **keywords))

    def _selected(self, function: Any, test: Any, items: Any, /) -> Lazy:
        passes = self._function(bool if test is None else test)
        return self.values.lazy(
            function(lambda item: bool(self.values.truth(passes(item))), self.values.plain(items))
        )

    def _bisect(self, function: Any, /, *args: Any) -> Any:
        return function(*args) if is_data(args) else self.methods.on_plain_values(function, *args)

    def _reversed(self, sequence: Any, /) -> Lazy:
        kind = type(sequence)
        if kind is SymbolicArray:
            sequence = list(self.values.plain(sequence))
        elif kind not in (list, tuple, dict, *DICT_VIEWS) and not is_record(kind):
            return self.values.lazy(self.methods.on_plain_values(reversed, sequence))
        return self.values.lazy(reversed(sequence))

    def _until(self, stop: bool, iterable: Any, /) -> Bool:
        """`any` and `all`. Later items are evaluated only where no earlier one settled it."""
        settled = []
        with self.flow.region() as region:
            try:
                for present, item in self.values.items(self.values.in_any_order(iterable)):
                    self.flow.step()
                    truth = self.flow.under(present, partial(self.values.truth, item))
                    if truth is not DEAD:
                        truth = self.flow.settle(truth)
                        settled.append(present & (truth if stop else self.path.opposite(truth)))
                        self.flow.narrow(region, self.path.opposite(settled[-1]))
            except Dead:
                if not any(one is not False for one in settled):
                    raise
        found = self.path.disjoin(settled)
        return found if stop else self.path.opposite(found)

    def _fold(self, name: str, iterable: Any, total: Any) -> Any:
        def combine(a: Any, b: Any) -> Any:
            b = self.flow.resolve(b)
            if type(a) is str or (name == "add" and float in (type(a), type(b))):
                self.path.refuse("a sum of text or floats")  # Pythons differ in how they round it
            return self.operators.binary(name, a, b)

        for present, item in self.values.items(self.values.in_any_order(iterable)):
            self.flow.step()
            combined = self.flow.under(present, partial(combine, total, item))
            if combined is not DEAD:
                total = self.flow.resolve(self.flow.merge(present, combined, total))
        return total

    def _extreme(self, better: str, /, *args: Any, key: Any = None, default: Any = MISSING) -> Any:
        items = args[0] if len(args) == 1 else args
        if len(args) != 1 and (default is not MISSING or not args):
            raise TypeError("min() and max() take one iterable, or several values and no default")
        relation = ast.Lt if better == "lt" else ast.Gt
        best_measure = best = MISSING
        for item in self.values.plain(self.values.in_any_order(items) if key is None else items):
            measure = item if key is None else self._function(key)(item)
            wins = best is MISSING or self.flow.settle(
                self.values.truth(self.operators.compare(relation, measure, best_measure))
            )
            best_measure = self.flow.merge(wins, measure, best_measure)
            best = self.flow.merge(wins, item, best)
        if best is MISSING and default is MISSING:
            self.flow.throw(ValueError, "ValueError (min() or max() of nothing)")
        return default if best is MISSING else best

    def _sorted(self, iterable: Any, /, *, key: Any = None, reverse: Any = False) -> list[Any]:
        """Python's own sort, with one path for each order. It seldom asks what earlier answers
        imply, so no query is spent on pruning."""

        def is_before(a: Any, b: Any) -> bool:
            before = self.values.truth(self.operators.relate("lt", a, b))
            return self.path.decide(before, prune=False)

        measure = self._function(Method(lambda item: item) if key is None else key)
        items = self.values.plain(self.values.in_any_order(iterable) if key is None else iterable)
        backwards = bool(self.values.truth(self.values.integer(reverse)))
        return sorted(
            items, key=lambda item: _Sortable(measure(item), is_before), reverse=backwards
        )

    def _accumulate(self, iterable: Any, func: Any = None, *, initial: Any = None) -> Lazy:
        combine = self._function(operator.add if func is None else func)
        rows = self.values.plain(iterable)
        return self.values.lazy(itertools.accumulate(rows, combine, initial=initial))

    def _next(self, iterator: Any, /, *default: Any) -> Any:
        if type(iterator) is not Lazy:
            self.path.refuse(f"next() of a {type_name(iterator)}")
        return next(self.values.plain(iterator), *default)
