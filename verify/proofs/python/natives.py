"""The built-in and library functions that a rule may call. Any other is not followed."""

import ast
import functools
import itertools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from strideproof.models.address import domain
from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.flow import DEAD, Dead
from strideproof.verify.proofs.python.values import Lazy, Text, Values, View, is_record
from strideproof.verify.proofs.symbolic.terms import Condition, Double, IntTerm, SymbolicValue

MODULES = {module.__name__: module for module in (functools, itertools, math, operator)}
_MISSING = object()
# These touch their arguments only through operators, which terms implement or refuse.
_TRANSPARENT = (
    *(len, range, slice, abs, divmod, pow, float, math.ceil, math.floor, math.gcd, math.lcm),
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg),
    *(operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt),
    *(operator.itemgetter, operator.and_, operator.or_),
)
_COLLECTORS = (list, tuple, set, frozenset, dict)
_ITERATORS = (
    *(zip, enumerate, iter, itertools.pairwise, itertools.product, itertools.chain),
    *(itertools.combinations, itertools.permutations, itertools.zip_longest, itertools.islice),
)
_READERS = {"copy", "count", "index", "get", "bit_length", "startswith", "endswith"}
_VIEWS = {"items", "keys", "values"}
_WRITERS = {"append", "insert", "pop", "remove", "reverse", "clear", "add", "setdefault"}


class Natives:
    def __init__(self, values: Values, call: Callable[..., Any]) -> None:
        self.values, self.flow, self.path = values, values.flow, values.path
        self._call = call
        self._table: dict[Any, Callable[..., Any]] = {
            all: partial(self._until, False),
            any: partial(self._until, True),
            sum: lambda items, start=0: self._fold(operator.add, items, start),
            math.prod: lambda items, *, start=1: self._fold(operator.mul, items, start),
            min: partial(self._extreme, ast.Lt),
            max: partial(self._extreme, ast.Gt),
            sorted: self._sorted,
            reversed: lambda sequence: values.lazy(reversed(sequence)),
            map: lambda f, *rows: values.lazy(map(self._plain_call(f), *map(values.plain, rows))),
            filter: lambda f, row: values.lazy(
                filter(f and self._plain_call(f), values.plain(row))
            ),
            functools.reduce: self._reduce,
            itertools.accumulate: self._accumulate,
            next: self._next,
            int: lambda value=0: +value if isinstance(value, SymbolicValue) else int(value),
            isinstance: self._isinstance,
            print: lambda *_, **__: None,
        }

    def _plain_call(self, function: Any) -> Callable[..., Any]:
        return lambda *args: self.flow.resolve(self._call(function, args, {}))

    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if function is bool and len(args) == 1 and not keywords:
            return self.values.truth(args[0])
        args = tuple(map(self.flow.resolve, args))
        keywords = {name: self.flow.resolve(value) for name, value in keywords.items()}
        if function in self._table:
            return self._table[function](*args, **keywords)
        if function in _COLLECTORS or function in _ITERATORS:
            rows = (self._row(function, arg) for arg in args)
            result = function(*rows, **keywords)
            return self.values.lazy(result) if function in _ITERATORS else result
        if (
            function in _TRANSPARENT
            or isinstance(function, operator.itemgetter)
            or getattr(function, "__module__", None) == domain.__name__
            or (isinstance(function, type) and is_record(function))
        ):
            return function(*args, **keywords)
        self.path.refuse(f"a call of {getattr(function, '__name__', type(function).__name__)}")

    def _row(self, function: Any, arg: Any) -> Any:
        if isinstance(arg, Lazy | range | Text):
            return self.values.plain(arg)
        if function is iter and not isinstance(arg, list | tuple):
            self.path.refuse("iter() of anything but a list or a tuple")
        return arg

    def method(self, owner: Any, name: str) -> Callable[..., Any]:
        """A method of a built-in type, ready to be called on resolved arguments."""
        if name == "sort" and isinstance(owner, list):
            return lambda **keywords: self._replace(owner, self._sorted(owner, **keywords))
        if name == "extend" and isinstance(owner, list):
            return lambda more: self._replace(owner, [*owner, *self.values.plain(more)])
        if name not in _READERS | _VIEWS | _WRITERS:
            self.path.refuse(f"the attribute {name}")
        bound = getattr(owner, name)

        def call(*args: Any) -> Any:
            if name in _WRITERS:
                self.values.prepare_change(owner)
            return View(bound(*args), self.path) if name in _VIEWS else bound(*args)

        return call

    def _replace(self, target: list[Any], items: list[Any]) -> None:
        self.values.prepare_change(target)
        target[:] = items

    def _until(self, stop: bool, iterable: Any) -> Bool:
        """`any` and `all`. Later items are evaluated only where no earlier one settled it."""
        settled = []
        with self.flow.region() as region:
            try:
                for present, item in self.values.items(iterable):
                    self.flow.step()
                    truth = self.flow.under(present, partial(self.values.truth, item))
                    if truth is not DEAD:
                        settled.append(present & (truth if stop else self.path.opposite(truth)))
                        self.flow.narrow(region, self.path.opposite(settled[-1]))
            except Dead:
                if not any(one is not False for one in settled):
                    raise
        found = self.path.disjoin(settled)
        return found if stop else self.path.opposite(found)

    def _fold(self, combine: Callable[[Any, Any], Any], iterable: Any, total: Any) -> Any:
        for present, item in self.values.items(iterable):
            self.flow.step()
            combined = self.flow.under(
                present, partial(lambda a, b: combine(a, self.flow.resolve(b)), total, item)
            )
            if combined is not DEAD:
                total = self.flow.resolve(self.flow.merge(present, combined, total))
        return total

    def _keyed(self, iterable: Any, key: Any) -> list[tuple[Any, Any]]:
        measure = self._plain_call(key)
        return [
            (item if key is None else measure(item), item) for item in self.values.plain(iterable)
        ]

    def _extreme(
        self, better: type[ast.cmpop], *args: Any, key: Any = None, default: Any = _MISSING
    ) -> Any:
        pairs = self._keyed(args[0] if len(args) == 1 else args, key)
        if not pairs:
            if default is _MISSING:
                raise ValueError("min() or max() of nothing")
            return default
        best_measure, best = pairs[0]
        for measure, item in pairs[1:]:
            wins = self.values.compare(better, measure, best_measure)
            best_measure = self.flow.merge(wins, measure, best_measure)
            best = self.flow.merge(wins, item, best)
        return best

    def _sorted(self, iterable: Any, *, key: Any = None, reverse: Any = False) -> list[Any]:
        """One path for each order. Insertion is stable, and asks nothing that earlier answers
        imply, so no query is spent on pruning."""
        before = ast.Gt if reverse else ast.Lt
        done: list[tuple[Any, Any]] = []
        for pair in self._keyed(iterable, key):
            at = len(done)
            while at and self.path.decide(
                self.values.compare(before, pair[0], done[at - 1][0]), prune=False
            ):
                at -= 1
            done.insert(at, pair)
        return [item for _, item in done]

    def _reduce(self, function: Any, iterable: Any, *initial: Any) -> Any:
        return functools.reduce(self._plain_call(function), self.values.plain(iterable), *initial)

    def _accumulate(self, iterable: Any, func: Any = None, *, initial: Any = None) -> Lazy:
        combine = self._plain_call(operator.add if func is None else func)
        rows = self.values.plain(iterable)
        return self.values.lazy(itertools.accumulate(rows, combine, initial=initial))

    def _next(self, iterator: Any, *default: Any) -> Any:
        if not isinstance(iterator, Lazy):
            raise TypeError("next() needs an iterator")
        return next(self.values.plain(iterator), *default)

    def _isinstance(self, value: Any, kinds: Any) -> bool:
        stand_ins = {IntTerm: 0, Condition: False, Double: 0.0, Text: ""}
        wanted = kinds if isinstance(kinds, tuple) else (kinds,)
        if not all(kind in (bool, int, float, str, *_COLLECTORS) for kind in wanted):
            self.path.refuse("isinstance() with a class that is not built in")
        return isinstance(stand_ins.get(type(value), value), kinds)
