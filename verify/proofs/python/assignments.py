"""Stores into names, items and attributes."""

import ast
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from strideproof.verify.proofs.python.arrays import is_numpy
from strideproof.verify.proofs.python.expressions import Expressions
from strideproof.verify.proofs.python.flow import UNBOUND, Either
from strideproof.verify.proofs.python.kinds import MISSING, Scope, type_name
from strideproof.verify.proofs.python.operators import BINARY

_MAKERS = ("ones", "zeros", "full", "array")


class Assignments(Expressions):
    def _refuse(self, node: ast.AST, _: Scope) -> None:
        self.path.refuse(f"`{ast.unparse(node).splitlines()[0][:60]}`")

    def _bind(self, name: str, value: Any, scope: Scope) -> None:
        variable = scope.find(name)
        if variable is None:
            self.path.refuse(f"a change to {name}, which outlives the call")
        variable.assign(self.flow, value)

    def _is_unshared(self, name: str, scope: Scope) -> bool:
        return bool(self.unshared) and (
            id(self.flow.resolve(self._look_up(name, scope))) in self.unshared
        )

    def assigned_value(self, node: ast.Assign, scope: Scope) -> Any:
        """What `x = np.ones(...)` and its like make has no other name, until `x` is next read."""
        value = self.merged(node.value, scope)
        match node.targets, node.value:
            case [ast.Name()], ast.Call(ast.Attribute(ast.Name() as owner, maker), _, words):
                is_new = maker in _MAKERS and all(word.arg == "dtype" for word in words)
                if is_new and is_numpy(value) and self.merged(owner, scope) is np:
                    value = copy(value)  # a symbolic array's copy is that very array
                    self.unshared[id(value)] = value
        return value

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name():
                self._bind(target.id, value, scope)
            case ast.Tuple() | ast.List():
                self._unpack(target.elts, list(self.values.plain(self.flow.resolve(value))), scope)
            case ast.Subscript(value=ast.Name(id=name)) if self._is_unshared(name, scope):
                key = self.values.integer(self.value(target.slice, scope))
                array = self.flow.resolve(self._look_up(name, scope))
                if id(array) not in self.unshared:
                    self.path.refuse("a change to an array that may have another name or a view")
                array = self.values.arrays.changed(array, key, self.flow.resolve(value))
                self._bind(name, self.unshared.setdefault(id(array), array), scope)
            case ast.Subscript():
                self._store(self.value(target.value, scope), self.value(target.slice, scope), value)
            case ast.Attribute():
                owner = self.value(target.value, scope)
                self.objects.store(owner, target.attr, self.flow.resolve(value))
            case _:
                self._refuse(target, scope)

    def _unpack(self, targets: list[ast.expr], items: list[Any], scope: Scope) -> None:
        for at, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(items) >= len(targets) - 1:
                end = at + len(items) - len(targets) + 1
                items = [*items[:at], items[at:end], *items[end:]]
        if len(items) != len(targets):
            raise ValueError(f"{len(items)} values are unpacked into {len(targets)}")
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item, scope)

    def _key_for_change(self, container: Any, key: Any) -> Any:
        if type(container) not in (list, dict):
            self.path.refuse(f"a change to a {type_name(container)}")
        return self.values.key(key) if type(container) is dict else self.values.integer(key)

    def _store(self, container: Any, key: Any, value: Any) -> None:
        value = self.flow.resolve(value)
        if self.values.special(container, "__setitem__", key, value) is not MISSING:
            return
        key = self._key_for_change(container, key)
        if type(container) is list and type(key) is slice:
            value = list(self.values.plain(value))
        elif type(container) is list:
            key = key.__index__()
            old = self.values.element(container, key)
            self.values.prepare_change(container, merges=True)
            merged = self.flow.merge(self.path.conjoin(self.path.guard), value, old)
            if not isinstance(merged, Either):
                container[key] = merged
                return
        self.values.prepare_change(container)
        self.values.natively(container.__setitem__, key, value)

    def _delete(self, target: ast.expr, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            self.merged(target, scope)
            self._bind(target.id, UNBOUND, scope)
        elif isinstance(target, ast.Subscript):
            container = self.value(target.value, scope)
            key = self._key_for_change(container, self.value(target.slice, scope))
            self.values.prepare_change(container)
            self.values.natively(container.__delitem__, key)
        else:
            self._refuse(target, scope)

    def _update(self, node: ast.AugAssign, scope: Scope) -> None:
        store: Callable[[Any], None]
        if isinstance(node.target, ast.Subscript):
            container, key = (self.value(n, scope) for n in (node.target.value, node.target.slice))
            old, store = self.values.element(container, key), partial(self._store, container, key)
        elif isinstance(node.target, ast.Attribute):
            owner = self.value(node.target.value, scope)
            old = self.attribute(owner, node.target.attr)
            store = partial(self.objects.store, owner, node.target.attr)
        else:
            old = self.value(node.target, scope)
            store = partial(self.assign, node.target, scope=scope)
        old, change = self.flow.resolve(old), self.value(node.value, scope)
        name, kind = BINARY[type(node.op)], type(old)
        in_place = f"__i{name.rstrip('_')}__"
        if ((kind, name) == (list, "add") and not is_numpy(change)) or (
            name == "or_" and kind in (set, dict) and type(change) is kind
        ):  # for all its names
            self.natives.methods.extend(old, change)
            store(old)
        elif hasattr(type(self.values.stand_in(old)), in_place):
            result = self.values.special(old, in_place, change)
            if result is MISSING or result is NotImplemented:
                self._refuse(node, scope)
            store(result)
        else:
            store(self.flow.resolve(self.operators.binary(name, old, change)))
