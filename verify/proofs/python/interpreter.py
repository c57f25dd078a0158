"""Runs Python statements and calls on symbolic values, with branches merged.

Whatever has no exact model here becomes a hazard of the path: the proof then holds only if no
input reaches it.
"""

import ast
import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

from strideproof.models.address.domain import Bool
from strideproof.verify.proofs.python.assignments import Assignments
from strideproof.verify.proofs.python.flow import UNBOUND, Dead, GuardPart
from strideproof.verify.proofs.python.in_python import IN_PYTHON
from strideproof.verify.proofs.python.kinds import (
    MISSING,
    Closure,
    Method,
    Scope,
    Thrown,
)
from strideproof.verify.proofs.python.objects import is_generated
from strideproof.verify.proofs.python.patterns import Matcher
from strideproof.verify.proofs.python.source import definition_of, own_nodes, survey
from strideproof.verify.proofs.python.values import Lazy
from strideproof.verify.proofs.symbolic.path import Infeasible, InFlight, Path

MAX_MERGED_DEPTH = 24  # of calls; a merged recursion may double at each level
MAX_CALL_DEPTH = 100
MAX_SYMBOLIC_TURNS = 36  # of a `while` loop whose end depends on the input
_PYTHON_FRAMES = 5000  # the interpreter spends some thirty on each call that it follows
_JUMPS = (ast.Return, ast.Break, ast.Continue)
_Yields = Generator[tuple[Bool, Any], None, type[ast.stmt] | None]  # ends with the jump taken


@dataclass(slots=True)
class _Frame:
    """`loops` has, for each open loop, the regions that `break` and `continue` leave."""

    scope: Scope
    body: GuardPart
    returns: list[tuple[Bool, Any]] = field(default_factory=list)
    loops: list[tuple[GuardPart, GuardPart]] = field(default_factory=list)


class Interpreter(Assignments):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._depth = 0

    def follow(
        self, function: Callable[..., Any], args: tuple[Any, ...], keywords: Mapping[str, Any]
    ) -> Any:
        """The result of a call. The path gains a hazard for each way in which it may go wrong."""
        admit, limit = self.values.admit, sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
        try:
            return self.flow.resolve(self.call(admit(function), admit(args), admit(dict(keywords))))
        except Dead:
            raise Infeasible from None
        finally:
            sys.setrecursionlimit(limit)

    def attribute(self, owner: Any, name: str) -> Any:
        return self.natives.attribute(owner, name)

    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if function is bool and len(args) == 1 and not keywords:
            return self.values.truth(args[0])
        function = IN_PYTHON.get(id(function), function)
        model = function.call if type(function) is Method else self.natives.model_of(function)
        if model is None and type(function) is FunctionType:
            if definition := definition_of(function):
                admit = self.values.admit
                defaults = admit(function.__defaults__ or ()), admit(function.__kwdefaults__ or {})
                function = Closure(definition, Scope((), None, function), *defaults)
            elif is_generated(function) and args:
                model = partial(self.objects.generated, function)
            else:
                self.path.refuse(f"{function.__name__}, whose source is missing or not a plain def")
        if type(function) is not Closure:
            args = tuple(map(self.flow.resolve, args))
            keywords = {name: self.flow.resolve(value) for name, value in keywords.items()}
            return (
                model(*args, **keywords) if model else self.natives.call(function, args, keywords)
            )
        most = MAX_MERGED_DEPTH if self.flow.merges else MAX_CALL_DEPTH
        if self._depth >= most:
            self.path.refuse(f"calls nested over {most} deep; a recursion may not end")
        self._depth += 1
        try:
            return self._run(function, args, keywords)
        finally:
            self._depth -= 1

    def _run(self, closure: Closure, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        names, yields, obstacle = survey(closure.definition)
        scope = Scope(names, closure.scope, closure.scope.function)
        if obstacle:
            self.at(obstacle, scope, self._refuse)
        signature = _signature(closure)
        bound = signature.bind(*args, **keywords)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if signature.parameters[name].kind is Parameter.VAR_POSITIONAL:
                value = tuple(map(self.flow.resolve, value))
            elif signature.parameters[name].kind is Parameter.VAR_KEYWORD:
                value = {key: self.flow.resolve(item) for key, item in value.items()}
            scope.variables[name].assign(self.flow, value)
        scope.receiver = args[0] if args and not closure.scope.variables else MISSING
        if isinstance(closure.definition, ast.Lambda):
            if yields:
                self._refuse(closure.definition, scope)
            return self.merged(closure.definition.body, scope)
        if yields:
            return Lazy(
                self.flow, self._yields(closure.definition.body, _Frame(scope, GuardPart()))
            )
        with self.flow.region() as body:
            frame = _Frame(scope, body)
            try:
                self._block(closure.definition.body, frame)
                frame.returns.append((True, None))
            except Dead:
                if not frame.returns:
                    raise
        result = frame.returns.pop()[1]
        for condition, value in reversed(frame.returns):
            result = self.flow.merge(condition, value, result)
        return result

    def _block(self, statements: Sequence[ast.stmt], frame: _Frame) -> None:
        for statement in statements:
            self.at(statement, frame.scope, self._execute, frame)

    def _execute(self, node: ast.stmt, scope: Scope, frame: _Frame) -> None:
        match node:
            case ast.Pass() | ast.Nonlocal() | ast.AnnAssign(value=None, target=ast.Name()):
                pass
            case ast.Expr():
                self.merged(node.value, scope)
            case ast.Assign():
                value = self.assigned_value(node, scope)
                for target in node.targets:
                    self.assign(target, value, scope)
            case ast.AnnAssign(value=ast.expr() as source):
                self.assign(node.target, self.merged(source, scope), scope)
            case ast.AugAssign():
                self._update(node, scope)
            case ast.If():
                arms = (partial(self._block, arm, frame) for arm in (node.body, node.orelse))
                self.flow.branch(self.test(node.test, scope), *arms)
            case ast.For():
                self._for(node, frame)
            case ast.While():
                self._while(node, frame)
            case ast.Break():
                self.flow.leave(frame.loops[-1][0])
            case ast.Continue():
                self.flow.leave(frame.loops[-1][1])
            case ast.Return():
                value = self.merged(node.value, scope) if node.value else None
                frame.returns.append((self.flow.reached(frame.body), value))
                self.flow.leave(frame.body)
            case ast.Assert():
                message = partial(self.merged, node.msg, scope) if node.msg else None
                if self.path.handlers and message:
                    if not self.path.decide(self.test(node.test, scope)):
                        message()
                        self.flow.throw(AssertionError, "AssertionError (an assert fails)")
                elif __debug__:
                    self.path.require(
                        self.test(node.test, scope), AssertionError, "an assert fails"
                    )
            case ast.Raise():
                self._raise(node, scope)
            case ast.Try(finalbody=[]):
                self._try(node, frame)
            case ast.Match():
                self._block(self._matched(node, scope), frame)
            case ast.Delete():
                for target in node.targets:
                    self._delete(target, scope)
            case ast.FunctionDef():
                decorators = [self.value(decorator, scope) for decorator in node.decorator_list]
                function = self.closure(node, scope)
                for decorator in reversed(decorators):
                    function = self.call(decorator, (function,), {})
                self._bind(node.name, function, scope)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case _:
                self._refuse(node, scope)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        load = partial(self.values.natively, __import__, globals=scope.function.__globals__)
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                found = load(node.module or "", fromlist=[alias.name], level=node.level)
                inner = [alias.name]
            else:
                found, inner = load(alias.name), alias.name.split(".")[1:] if alias.asname else []
            for name in inner:
                found = self.attribute(found, name)
            self._bind(alias.asname or alias.name.partition(".")[0], found, scope)

    def _raise(self, node: ast.Raise, scope: Scope) -> None:
        what = ast.unparse((node.exc.func if isinstance(node.exc, ast.Call) else node.exc) or node)
        if self.path.handlers and node.exc:
            error = self.value(node.exc, scope)
            error = self.call(error, (), {}) if isinstance(error, type) else error
            cause = node.cause and self.value(node.cause, scope)
            if type(error) is Thrown and (cause is None or type(cause) is Thrown):
                self.flow.throw(error.kind, what)
        self.flow.fail(f"{self.path.where}: raises {what}")

    def _try(self, node: ast.Try, frame: _Frame) -> None:
        raised = None
        self.path.handlers += 1
        try:
            self._block(node.body, frame)
        except InFlight as caught:
            raised = caught
        finally:
            self.path.handlers -= 1
        if raised is None:
            return self._block(node.orelse, frame)
        for handler in node.handlers:
            caught_kinds = self.value(handler.type, frame.scope) if handler.type else Exception
            kinds = caught_kinds if type(caught_kinds) is tuple else (caught_kinds,)
            if not all(type(kind) is type and issubclass(kind, BaseException) for kind in kinds):
                raise TypeError("only exceptions can be caught")
            if issubclass(raised.kind, kinds):
                if handler.name:
                    self._bind(handler.name, Thrown(raised.kind), frame.scope)
                try:
                    return self._block(handler.body, frame)
                finally:
                    if handler.name:
                        self._bind(handler.name, UNBOUND, frame.scope)
        if self.path.handlers:
            raise raised
        self.flow.fail(raised.label)

    def _matched(self, node: ast.Match, scope: Scope) -> list[ast.stmt]:
        """The body of the case that matches."""
        subject = self.value(node.subject, scope)
        for case in node.cases:
            matcher = Matcher(self.natives, partial(self.value, scope=scope))
            if matcher.matches(case.pattern, subject):
                for name, value in matcher.bound.items():
                    self._bind(name, value, scope)
                if not case.guard or self.path.decide(self.test(case.guard, scope)):
                    return case.body
        return []

    def _yields(self, statements: Sequence[ast.stmt], frame: _Frame) -> _Yields:
        """Run a generator's statements. No guard can be held between items, so each of its
        branches splits the path."""
        scope = frame.scope

        def holds(test: ast.expr) -> bool:
            return bool(self.at(test, scope, lambda *_: self.path.decide(self.test(test, scope))))

        def each(source: ast.expr) -> Generator[Any, None, None]:
            items = self.at(source, scope, lambda *_: self.values.plain(self.value(source, scope)))
            while (item := self.at(source, scope, lambda *_: next(items, MISSING))) is not MISSING:
                yield item

        for node in statements:
            jump: type[ast.stmt] | None = None
            match node:
                case ast.Expr(value=ast.Yield(value=item)):
                    yield True, item and self.merged(item, scope)
                case ast.Expr(value=ast.YieldFrom(value=source)):
                    yield from ((True, item) for item in each(source))
                case ast.Return(value=None) | ast.Break() | ast.Continue():
                    jump = type(node)
                case ast.If():
                    jump = yield from self._yields(
                        node.body if holds(node.test) else node.orelse, frame
                    )
                case ast.For() | ast.While():
                    is_for = isinstance(node, ast.For)
                    turns = (
                        each(node.iter)
                        if isinstance(node, ast.For)
                        else iter(partial(holds, node.test), False)
                    )
                    for turn in turns:
                        if is_for:
                            self.at(
                                node, scope, lambda n, s, item: self.assign(n.target, item, s), turn
                            )
                        jump = yield from self._yields(node.body, frame)
                        if jump in (ast.Break, ast.Return):
                            jump = jump if jump is ast.Return else None
                            break
                    else:
                        jump = yield from self._yields(node.orelse, frame)
                case _ if any(isinstance(inner, _JUMPS) for inner in own_nodes(node)):
                    self.at(node, scope, self._refuse)
                case _:
                    self._block([node], frame)
            if jump:
                return jump
        return None

    def _turn(self, body: Sequence[ast.stmt], frame: _Frame, loop: GuardPart) -> None:
        with self.flow.region() as turn:
            frame.loops.append((loop, turn))
            try:
                self._block(body, frame)
            except Dead:
                if not turn.left:
                    raise
            finally:
                frame.loops.pop()

    def _for(self, node: ast.For, frame: _Frame) -> None:
        def visit(item: Any) -> None:
            self.assign(node.target, item, frame.scope)
            self._turn(node.body, frame, loop)

        items = self.values.items(self.value(node.iter, frame.scope))
        with self.flow.region() as loop:
            try:
                for present, item in items:
                    self.flow.under(present, partial(visit, item))
                self._block(node.orelse, frame)
            except Dead:
                if not loop.left:
                    raise

    def _while(self, node: ast.While, frame: _Frame) -> None:
        def finish() -> None:
            self._block(node.orelse, frame)
            self.flow.leave(loop)

        turns, guard = 0, len(self.path.guard)
        with self.flow.region() as loop:
            try:
                while True:
                    self.flow.branch(self.test(node.test, frame.scope), lambda: None, finish)
                    if len(self.path.guard) > guard:  # some inputs have left: are any still here?
                        turns, guard = turns + 1, len(self.path.guard)
                        if self.path.is_evident(
                            self.path.opposite(self.path.conjoin(self.path.guard))
                        ):
                            raise Dead
                        if turns > MAX_SYMBOLIC_TURNS:
                            self.flow.fail(
                                f"{self.path.where}: cannot follow a loop that may turn more than "
                                f"{MAX_SYMBOLIC_TURNS} times, or for ever"
                            )
                    self._turn(node.body, frame, loop)
            except Dead:
                if not loop.left:
                    raise


def _signature(closure: Closure) -> Signature:
    given = closure.definition.args
    positional = [(arg.arg, Parameter.POSITIONAL_ONLY) for arg in given.posonlyargs]
    names: list[tuple[str, Any]] = [*positional]
    names += [(arg.arg, Parameter.POSITIONAL_OR_KEYWORD) for arg in given.args]
    defaults = dict(zip((n for n, _ in reversed(names)), reversed(closure.defaults), strict=False))
    defaults |= closure.keyword_defaults
    names += [(given.vararg.arg, Parameter.VAR_POSITIONAL)] if given.vararg else []
    names += [(arg.arg, Parameter.KEYWORD_ONLY) for arg in given.kwonlyargs]
    names += [(given.kwarg.arg, Parameter.VAR_KEYWORD)] if given.kwarg else []
    return Signature([Parameter(n, k, default=defaults.get(n, Parameter.empty)) for n, k in names])
