"""Evaluates Python expressions on symbolic values."""

import ast
import builtins
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.flow import DEAD, Choice, Flow, Variable
from strideproof.verify.proofs.python.natives import Natives
from strideproof.verify.proofs.python.source import Definition
from strideproof.verify.proofs.python.values import Items, Lazy, Text, Values, is_record
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import SymbolicValue

BINARY: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY: dict[type[ast.unaryop], Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_CONTAINERS = (list, tuple, dict, set, frozenset, str, range, int)


class Scope:
    """The locals of a call or a comprehension. `function` is the live one that it lies within."""

    def __init__(
        self, names: Iterable[str], parent: "Scope | None", function: FunctionType
    ) -> None:
        self.variables = {name: Variable(name) for name in names}
        self.parent = parent
        self.function = function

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
    call: Callable[..., Any]


class Expressions(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.flow = Flow(path)
        self.values = Values(self.flow)
        self.natives = Natives(self.values, self.call)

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
                return self.values.admit(node.value)
            case ast.Name():
                return self._look_up(node.id, scope)
            case ast.BinOp() if type(node.op) in BINARY:
                return self.binary(node.op, value(node.left), value(node.right))
            case ast.UnaryOp(op=ast.Not()):
                return self.path.opposite(self.test(node.operand, scope))
            case ast.UnaryOp():
                return _UNARY[type(node.op)](value(node.operand))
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
                kind = {ast.Tuple: tuple, ast.List: list, ast.Set: set}[type(node)]
                return kind(map(self.flow.resolve, self._spread(node.elts, scope)))
            case ast.Dict() if None not in node.keys:
                pairs = zip(node.keys, node.values, strict=True)
                return {value(key): value(item) for key, item in pairs if key}
            case ast.Subscript():
                return self.element(value(node.value), value(node.slice))
            case ast.Slice():
                return slice(
                    *(part and value(part) for part in (node.lower, node.upper, node.step))
                )
            case ast.Attribute():
                return self._attribute(value(node.value), node.attr)
            case ast.Call() if all(keyword.arg for keyword in node.keywords):
                function, args = value(node.func), tuple(self._spread(node.args, scope))
                return self.call(
                    function, args, {str(k.arg): merged(k.value) for k in node.keywords}
                )
            case ast.Lambda():
                return self.closure(node, scope)
            case ast.GeneratorExp():
                return self._comprehension(node.elt, node.generators, scope)
            case ast.ListComp() | ast.SetComp():
                items = self.values.plain(self._comprehension(node.elt, node.generators, scope))
                return list(items) if isinstance(node, ast.ListComp) else set(items)
            case ast.DictComp():
                pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
                return dict(self.values.plain(self._comprehension(pair, node.generators, scope)))
            case ast.JoinedStr() if not any(getattr(p, "format_spec", None) for p in node.values):
                for part in node.values:
                    merged(part.value if isinstance(part, ast.FormattedValue) else part)
                return Text(self.path)
        self.path.refuse(f"`{ast.unparse(node)[:60]}`")

    def binary(self, op: ast.operator, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Mod) and isinstance(left, str):
            self.path.refuse("formatting with %; use an f-string")
        return BINARY[type(op)](left, right)

    def element(self, container: Any, key: Any) -> Any:
        if type(container) not in _CONTAINERS and not is_record(type(container)):
            self.path.refuse(f"indexing a {type(container).__name__}")
        return container[key]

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

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType) or (isinstance(owner, type) and issubclass(owner, Enum)):
            return self.values.admit(getattr(owner, name))
        if isinstance(owner, Enum) and name in ("name", "value"):
            return self.values.admit(getattr(owner, name))
        if is_record(type(owner)) and name in owner._fields:
            return getattr(owner, name)
        if type(owner) in _CONTAINERS or isinstance(owner, SymbolicValue):
            return Method(self.natives.method(owner, name))
        self.path.refuse(f"the attribute {name} of a {type(owner).__name__}")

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
        holds = self.values.compare(type(relations[0]), left, right)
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
            yield from self._only_if(passes, inner(at + 1))

        def inner(at: int) -> Items:
            if at == len(clauses):
                yield True, self.merged(element, scope)
            else:
                yield from loop(at, self.values.items(self.value(clauses[at].iter, scope)))

        return Lazy(loop(0, self.values.items(self.value(clauses[0].iter, outer))))

    def _only_if(self, condition: Bool, items: Items) -> Items:
        """Each item is produced under the condition, but no guard is held between items."""
        while (found := self.flow.under(condition, lambda: next(items, DEAD))) is not DEAD:
            yield condition & found[0], found[1]


def is_data(value: Any) -> bool:
    """Whether a value means anything outside the interpreter."""
    if isinstance(value, list | tuple | dict):
        return all(map(is_data, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Choice | Closure | Lazy | Method | Text)
