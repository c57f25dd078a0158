"""Finds the syntax tree of a live function, and the names that are local to it."""

import __future__

import ast
import linecache
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_FAR_LINE = 10_000_000


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _compiled(statements: list[ast.stmt], flags: int) -> Iterator[CodeType]:
    return _codes(compile(ast.Module(statements, []), "<source>", "exec", flags, True))


def _meaning(code: CodeType) -> Any:
    """What a function does, apart from where it stands."""
    constants = [_meaning(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_freevars
    return code.co_code, constants, names, code.co_argcount, code.co_kwonlyargcount, code.co_flags


def _mangle(node: ast.AST, owner: str = "") -> None:
    """Within a class, `__name` stands for `_Class__name`."""
    field = {ast.Attribute: "attr", ast.Name: "id", ast.arg: "arg"}.get(type(node), "")
    name = getattr(node, field, "")
    if owner and name.startswith("__") and not name.endswith("__"):
        setattr(node, field, f"_{owner}{name}")
    for child in ast.iter_child_nodes(node):
        _mangle(child, node.name.lstrip("_") if isinstance(node, ast.ClassDef) else owner)


def _first_line(node: Any) -> int:
    return min(int(n.lineno) for n in (node, *getattr(node, "decorator_list", ())))


class _Source:
    """A file's text. `rewriter` is pytest's, if it rewrote the file's `assert` statements."""

    def __init__(self, text: str, flags: int, rewriter: Any) -> None:
        self.text, self.flags = text, flags
        self.tree = ast.parse(text)
        compiled = ast.parse(text) if rewriter else self.tree
        if rewriter:
            rewriter.rewrite_asserts(compiled, text.encode())
        self.codes = set(_compiled(compiled.body, flags))

    def definition_of(self, code: CodeType) -> Definition | None:
        line = code.co_firstlineno
        tops = [n for n in self.tree.body if _first_line(n) <= line <= (n.end_lineno or 0)]
        # A notebook compiles each statement apart, which can give other instructions.
        if code not in self.codes and code not in _compiled(tops, self.flags):
            return None
        matches: list[Any] = []
        for top in tops:
            _mangle(top)
            matches += [node for node in ast.walk(top) if _defines(node, code)]
        found = matches[0] if len(matches) == 1 else self._among_lambdas(code, matches)
        return found if isinstance(found, ast.FunctionDef | ast.Lambda) else None

    def _among_lambdas(self, code: CodeType, matches: list[ast.FunctionDef | ast.Lambda]) -> Any:
        """Several start on one line. Give each a line of its own, and see which gives the code."""
        tree = ast.parse(self.text)
        copies = [node for top in tree.body for node in ast.walk(top) if _defines(node, code)]
        for at, copy in enumerate(copies):
            copy.lineno = copy.end_lineno = _FAR_LINE + at  # type: ignore[attr-defined]
            copy.col_offset = copy.end_col_offset = 0  # type: ignore[attr-defined]
        for one in _compiled(tree.body, self.flags):
            if one.co_firstlineno >= _FAR_LINE and _meaning(one) == _meaning(code):
                return matches[one.co_firstlineno - _FAR_LINE]
        return None


def _defines(node: ast.AST, code: CodeType) -> bool:
    is_named = isinstance(node, Definition) and getattr(node, "name", "<lambda>") == code.co_name
    return is_named and _first_line(node) == code.co_firstlineno


_source = lru_cache(maxsize=64)(_Source)


def definition_of(function: FunctionType) -> Definition | None:
    """None unless the source compiles to this very code: a stale file must prove nothing."""
    code = function.__code__
    return _definition_of(code, code.co_filename, function.__globals__.get("@pytest_ar"))


@lru_cache(maxsize=1024)
def _definition_of(code: CodeType, filename: str, rewriter: Any) -> Definition | None:
    text = "".join(linecache.getlines(filename))
    if filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    try:
        flags = code.co_flags & __future__.annotations.compiler_flag
        return _source(text, flags, rewriter).definition_of(code)
    except SyntaxError:
        return None


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those that belong to the enclosing function, and not to a scope within it."""
    yield node
    inner_scope = [node.target] if isinstance(node, ast.comprehension) else []
    if isinstance(node, _SCOPES):
        inner_scope = node.body if isinstance(node.body, list) else [node.body]  # type: ignore[assignment]
    for child in ast.iter_child_nodes(node):
        if child not in inner_scope and not isinstance(child, ast.arg):
            yield from own_nodes(child)


@lru_cache(maxsize=1024)
def survey(definition: Definition) -> tuple[frozenset[str], bool, ast.Global | None]:
    """The local names, whether it is a generator, and any `global`, which changes the function's
    meaning even if it never runs."""
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    given = definition.args
    parameters = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    names = {parameter.arg for parameter in parameters if parameter}
    outer: set[str] = set()
    yields = False
    for node in (node for statement in body for node in own_nodes(statement)):
        match node:
            case ast.Global():
                return frozenset(), False, node
            case ast.Yield() | ast.YieldFrom():
                yields = True
            case ast.Nonlocal(names=shared):
                outer.update(shared)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(getattr(node, "name", None), str):  # def, class, except, case
                names.add(node.name)  # type: ignore[attr-defined]
    return frozenset(names - outer), yields, None
