"""Evaluates Python expressions on symbolic values."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.flow import DEAD, Either, Flow
from strideproof.verify.proofs.python.kinds import MISSING, Closure, Scope, UnreadableText
from strideproof.verify.proofs.python.natives import Natives
from strideproof.verify.proofs.python.objects import Objects, Super
from strideproof.verify.proofs.python.operators import BINARY, UNARY, Operators
from strideproof.verify.proofs.python.source import Definition
from strideproof.verify.proofs.python.values import Items, Lazy, ValueRules
from strideproof.verify.proofs.symbolic.path import Path

_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Expressions(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.flow = Flow(path)
        self.values = ValueRules(self.flow, self.call)
        self.operators = Operators(self.values)
        self.objects = Objects(self.operators)
        self.natives = Natives(self.objects)
        self.unshared: dict[int, Any] = {}  # arrays with one name and no view, which may change

    @abstractmethod
    def attribute(self, owner: Any, name: str) -> Any: ...

    @abstractmethod
    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None: ...

    def at(
        self, node: ast.expr | ast.stmt, scope: Scope, action: Callable[..., Any], *args: Any
    ) -> Any:
        """Run a step with its line noted, for whatever goes wrong in it."""
        name = scope.function.__code__.co_filename.replace("\\", "/").rpartition("/")[2]
        outer, self.path.where = self.path.where, f"{name}, line {node.lineno}"
        try:
            self.flow.trapped(self.flow.step)
            return self.flow.trapped(action, node, scope, *args)
        finally:
            self.path.where = outer

    def merged(self, node: ast.expr, scope: Scope) -> Any:
        """The value, which may be a `Choice`."""
        return self.at(node, scope, self._evaluate)

    def value(self, node: ast.expr, scope: Scope) -> Any:
        return self.flow.resolve(self.merged(node, scope))

    def test(self, node: ast.expr, scope: Scope) -> Bool:
        return self.values.truth(self.merged(node, scope))

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        value, merged = partial(self.value, scope=scope), partial(self.merged, scope=scope)
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return self._shared(self._look_up(node.id, scope))
            case ast.BinOp():
                left, right = value(node.left), value(node.right)
                return self.operators.binary(BINARY[type(node.op)], left, right)
            case ast.UnaryOp(op=ast.Not()):
                return self.path.opposite(self.test(node.operand, scope))
            case ast.UnaryOp():
                return self.operators.unary(UNARY[type(node.op)], value(node.operand))
            case ast.BoolOp():
                return self._short_circuit(isinstance(node.op, ast.And), node.values, scope)
            case ast.Compare():
                return self._chain(merged(node.left), node.ops, node.comparators, scope)
            case ast.IfExp():
                arms = partial(merged, node.body), partial(merged, node.orelse)
                return self.flow.branch(self.test(node.test, scope), *arms)
            case ast.NamedExpr():
                result = merged(node.value)
                self.assign(node.target, result, scope)
                return result
            case ast.Tuple() | ast.List() | ast.Set():
                items = list(map(self.flow.resolve, self._spread(node.elts, scope)))
                if isinstance(node, ast.Set):
                    return self.natives.methods.new_set(items)
                return tuple(items) if isinstance(node, ast.Tuple) else items
            case ast.Dict():
                pairs: list[Any] = []
                for key, item in zip(node.keys, node.values, strict=True):
                    pairs += [(value(key), value(item))] if key else dict.items(value(item))
                return self.natives.methods.as_dict(pairs)
            case ast.Subscript(value=ast.Name(id=name)):
                container, key = self.flow.resolve(self._look_up(name, scope)), value(node.slice)
                if type(key) is not int:
                    self._shared(container)
                return self.values.element(container, key)
            case ast.Subscript():
                return self.values.element(value(node.value), value(node.slice))
            case ast.Slice():
                ends = [end and value(end) for end in (node.lower, node.upper, node.step)]
                return slice(*map(self.values.integer, ends))
            case ast.Attribute():
                return self.attribute(value(node.value), node.attr)
            case ast.Call():
                return self._call(node, scope)
            case ast.Lambda():
                return self.closure(node, scope)
            case ast.GeneratorExp():
                return self._comprehension(node.elt, node.generators, scope)
            case ast.ListComp() | ast.SetComp():
                lazy = self._comprehension(node.elt, node.generators, scope)
                is_set = isinstance(node, ast.SetComp)
                return (
                    self.natives.methods.new_set(lazy) if is_set else list(self.values.plain(lazy))
                )
            case ast.DictComp():
                pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
                lazy = self._comprehension(pair, node.generators, scope)
                return self.natives.methods.as_dict(lazy)
            case ast.JoinedStr():
                parts = [value(part) for part in node.values]
                return (
                    "".join(parts) if UnreadableText not in map(type, parts) else UnreadableText()
                )
            case ast.FormattedValue():
                shown, spec = value(node.value), value(node.format_spec) if node.format_spec else ""
                if node.conversion in _CONVERSIONS:
                    shown = self.values.text(_CONVERSIONS[node.conversion], shown)
                if type(spec) is str:
                    return self.values.text(format, shown, spec)
        self.path.refuse(f"`{ast.unparse(node)[:60]}`")

    def _shared(self, value: Any) -> Any:
        if self.unshared and type(value) is Either:
            self._shared(value.then)
            self._shared(value.otherwise)
        self.unshared.pop(id(value), None)
        return value

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        function = self.value(node.func, scope)
        if function is super and not node.args and scope.receiver is not MISSING:
            return Super(self._look_up("__class__", scope), scope.receiver)
        match node.args:
            case [ast.Starred() as only]:  # Python unpacks it after the keywords are evaluated
                args: Any = self.values.plain(self.value(only.value, scope))
            case _:
                args = self._spread(node.args, scope)
        keywords: dict[str, Any] = {}
        for given in node.keywords:
            found = self.merged(given.value, scope)
            more = {given.arg: found} if given.arg else dict.copy(self.flow.resolve(found))
            keywords = dict(**keywords, **more)  # which refuses a name that comes twice
        return self.call(function, tuple(args), keywords)

    def _look_up(self, name: str, scope: Scope) -> Any:
        variable = scope.find(name)
        if variable:
            return variable.read(self.flow)
        function = scope.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return self.values.admit(cells[name].cell_contents)
        for names in (function.__globals__, vars(builtins)):
            if name in names:
                return self.values.admit(names[name])
        raise NameError(f"name {name!r} is not defined")

    def _spread(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.values.plain(self.value(node.value, scope))
            else:
                items.append(self.merged(node, scope))
        return items

    def _short_circuit(self, is_and: bool, operands: Sequence[ast.expr], scope: Scope) -> Any:
        first = self.merged(operands[0], scope)
        if len(operands) == 1:
            return first
        arms = partial(self._short_circuit, is_and, operands[1:], scope), lambda: first
        return self.flow.branch(self.values.truth(first), *(arms if is_and else arms[::-1]))

    def _chain(
        self, left: Any, relations: Sequence[ast.cmpop], rest: Sequence[ast.expr], scope: Scope
    ) -> Any:
        right = self.merged(rest[0], scope)
        holds = self.operators.compare(type(relations[0]), left, right)
        if len(rest) == 1:
            return holds
        onward = partial(self._chain, right, relations[1:], rest[1:], scope)
        return self.flow.branch(self.values.truth(holds), onward, lambda: holds)

    def closure(self, node: Definition, scope: Scope) -> Closure:
        defaults = tuple(self.merged(default, scope) for default in node.args.defaults)
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        keywords = {arg.arg: self.merged(default, scope) for arg, default in pairs if default}
        return Closure(node, scope, defaults, keywords)

    def _comprehension(
        self, element: ast.expr, clauses: Sequence[ast.comprehension], outer: Scope
    ) -> Lazy:
        """As in Python, the first iterable is evaluated now and all else on demand."""
        if any(clause.is_async for clause in clauses):
            self.path.refuse("`async for`")
        targets = (node for clause in clauses for node in ast.walk(clause.target))
        names = [n.id for n in targets if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        scope = Scope(names, outer, outer.function)

        def loop(at: int, items: Items) -> Items:
            for present, item in items:
                yield from self._only_if(present, filtered(at, item))

        def filtered(at: int, item: Any) -> Items:
            self.assign(clauses[at].target, item, scope)
            tests = clauses[at].ifs
            passes = self.values.truth(self._short_circuit(True, tests, scope)) if tests else True
            yield from self._only_if(self.flow.settle(passes), inner(at + 1))

        def inner(at: int) -> Items:
            if at == len(clauses):
                yield True, self.merged(element, scope)
            else:
                yield from loop(at, self.values.items(self.value(clauses[at].iter, scope)))

        return Lazy(self.flow, loop(0, self.values.items(self.value(clauses[0].iter, outer))))

    def _only_if(self, condition: Bool, items: Items) -> Items:
        """Each item is produced under the condition, but no guard is held between items."""
        while (found := self.flow.under(condition, lambda: next(items, DEAD))) is not DEAD:
            yield condition & found[0], found[1]
