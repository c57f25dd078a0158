"""The decisions of a user's Python code.

A function that is seen to run gets a twin, compiled from the same source with its operands passed
through `_note`. The twin's code takes the function's place only while a call is watched. Every
operation stays on its line and in its frame, so results and tracebacks are the same. A function
that a twin hands to other code has no probes, since that code may keep it or compile it.
"""

import ast
import builtins
import gc
import linecache
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, product
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar

import numpy as np

from strideproof.verify.decisions import FALSE, RAN, TRUE, DecisionLog, place_of
from strideproof.verify.targets import crash_site

T = TypeVar("T")

_HOOK = "_strideproof_note"
_TURNS = 4  # of a loop each have a place of their own; the last stands for all later ones
_MOST_NOTES = 1 << 16  # in one call
_MOST_CLOSURES = 32  # of one piece of code, which may be made anew in every call
_MOST_SCANNED_ELEMS = 1 << 16
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_OPERATORS = {
    ast.Mod: "divided",
    ast.FloorDiv: "divided",
    ast.Div: "divided",
    ast.BitAnd: "masked",
    ast.RShift: "shifted",
}
_CALLS = dict.fromkeys(("min", "max", "minimum", "maximum"), "compared")
_CALLS |= dict.fromkeys(("divmod", "cdiv"), "divided")
_NARROW = {one: (np.iinfo(one).max,) for one in (np.int8, np.uint8, np.int16, np.uint16)}
_WHOLE = frozenset((int, bool, np.bool_, *(np.dtype(c).type for c in np.typecodes["AllInteger"])))
_PASS = dict[int, object]().get  # returns its second argument, at the cost of a call into C

_SITES: list[tuple[str, int]] = []  # what each does, and its place. Site n has slots 2n and 2n + 1
_NOTED: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
_TWINS: list[tuple[FunctionType, CodeType, CodeType]] = []
_PASSED_OVER: dict[int, CodeType] = {}  # by id, since code is slow to hash
_PACKAGES: set[str] = set()


def include(target: object) -> None:
    """Installed packages are not watched, except the target's own."""
    _PACKAGES.add(str(getattr(target, "__module__", "")).partition(".")[0])


def has_twins() -> bool:
    return bool(_TWINS)


def _note(notes: Iterator[int], slot: int, value: T) -> T:
    if next(notes) >= _MOST_NOTES:  # else a long loop would be slow enough to look like a hang
        setattr(builtins, _HOOK, _PASS)
    held: Any = value
    numbers = (int(held),) if type(held) in _WHOLE else _numbers(held)
    _NOTED[slot][_TURNS - 1 :] = (numbers,)
    return value


def _numbers(value: Any) -> tuple[int, ...]:
    """A number, the ends of an array, a few options, or the most that a narrow dtype holds.

    Nothing here runs code of the user's.
    """
    kind = type(value)
    if kind is type:
        return _NARROW.get(value, ())
    if kind is np.ndarray and value.dtype.kind in "iuf" and 0 < value.size <= _MOST_SCANNED_ELEMS:
        value = (value.min(), value.max())
    elif kind not in (tuple, list, set, frozenset) or len(value) > 8:
        value = (value,)
    plain = (one for one in value if type(one) in (int, float) or isinstance(one, np.generic))
    real = (one for one in plain if not isinstance(one, np.generic) or one.dtype.kind in "biuf")
    return tuple([int(one) for one in real if abs(float(one)) < 2.0**62])


def _handed_on(outer: ast.FunctionDef) -> set[ast.AST]:
    """The functions within that may be used for more than a call there, or a launch's grid."""
    uses, names, inner = set[ast.AST](), list[ast.Name](), dict[ast.AST, str | None]()
    for node in (node for statement in outer.body for node in ast.walk(statement)):
        match node:
            case ast.Call(func=used) | ast.Subscript(slice=used):
                uses.add(used)
            case ast.Name(ctx=ast.Load()):
                names.append(node)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                inner[node.value] = name
            case ast.FunctionDef() | ast.ClassDef():
                inner[node] = node.name if isinstance(node, ast.FunctionDef) else None
            case ast.Lambda() if node not in uses:
                inner.setdefault(node, None)
    loose = {None, *(one.id for one in names if one not in uses)}
    handed: set[ast.AST] = set()
    while more := {node for node, name in inner.items() if name in loose} - handed:
        handed |= more
        loose |= {one.id for node in more for one in ast.walk(node) if isinstance(one, ast.Name)}
    return handed


class _Probes(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file, self._depth = crash_site.steady_name(file), 0
        self.handed_on: set[ast.AST] = set()

    def _noted(self, kind: str, at: Any, *operands: ast.expr) -> list[ast.expr]:
        ends = (at.lineno, at.col_offset, at.end_col_offset)
        _SITES.append((kind, place_of(self._file, kind, *ends)))
        return [
            ast.copy_location(
                ast.Call(ast.Name(_HOOK, ast.Load()), [ast.Constant(slot), one], []), one
            )
            for slot, one in enumerate(operands, 2 * len(_SITES) - 2)
        ]

    def _tested(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp | ast.Constant):
            return test
        return self._noted("tested", test, test)[0]

    def _marked(self, body: list[ast.stmt]) -> list[ast.stmt]:
        (mark,) = self._noted("ran", body[0], ast.copy_location(ast.Constant(None), body[0]))
        return [ast.copy_location(ast.Expr(mark), body[0]), *body]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """An inner function with a decorator may be compiled by it."""
        if not (self._depth and node.decorator_list):
            self._depth += 1
            self.handed_on |= _handed_on(node)
            head = int(ast.get_docstring(node) is not None and len(node.body) > 1)
            node.body[head:] = self._marked(list(map(self.visit, node.body[head:])))
            self._depth -= 1
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return node if node in self.handed_on else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> Any:
        super().generic_visit(node)
        if not self._depth:
            return node
        if isinstance(node, ast.If | ast.While | ast.IfExp | ast.Assert):
            node.test = self._tested(node.test)
            if isinstance(node, ast.If):
                node.body = self._marked(node.body)
        elif isinstance(node, ast.BoolOp):
            node.values = list(map(self._tested, node.values))
        elif isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
            for at, order in enumerate(node.ops):
                if isinstance(order, _ORDERS):
                    pair = operands[at : at + 2]
                    operands[at : at + 2] = self._noted("compared", pair[1], *pair)
            node.left, *node.comparators = operands
        elif isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            kind = _OPERATORS[type(node.op)]
            node.left, node.right = self._noted(kind, node, node.left, node.right)
        elif isinstance(node, ast.Call) and not any(isinstance(a, ast.Starred) for a in node.args):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if name in _CALLS and len(node.args) == 2:
                node.args = self._noted(_CALLS[name], node, *node.args)
            elif name == "astype" and isinstance(node.func, ast.Attribute) and node.args:
                pair = self._noted("compared", node, node.func.value, node.args[0])
                node.func.value, node.args[0] = pair
            elif name in ("range", "arange") and len(node.args) == 3:
                node.args[1:] = self._noted("divided", node, *node.args[1:])
        return node


def _within(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _within(inner)


@cache
def _twins(file: str) -> dict[CodeType, CodeType]:
    """Code compares by content, so a function whose file has changed since is not among these."""
    source, probes = "".join(linecache.getlines(file)), _Probes(file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            probed = ast.fix_missing_locations(probes.visit(ast.parse(source)))
            plain, twins = (compile(s, file, "exec", dont_inherit=True) for s in (source, probed))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    own = {_key(one): one for one in _within(plain) if not one.co_name.startswith("<")}
    defined = (one for one in probes.handed_on if isinstance(one, ast.FunctionDef | ast.ClassDef))
    bare = {(one.name, min(at.lineno for at in (one, *one.decorator_list))) for one in defined}

    def sealed(code: CodeType) -> CodeType:
        def inner(one: CodeType) -> CodeType:
            return own.get(_key(one), one) if _key(one) in bare else sealed(one)

        held = (inner(one) if isinstance(one, CodeType) else one for one in code.co_consts)
        twin = code.replace(co_consts=tuple(held))
        _PASSED_OVER[id(twin)] = twin
        return twin

    return {own[_key(one)]: sealed(one) for one in _within(twins) if _key(one) in own}


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


@cache
def _is_users(file: str, module: object) -> bool:
    package = str(module).partition(".")[0]
    is_own = crash_site.is_users(file) or package in _PACKAGES
    return is_own and package != "strideproof" and Path(file).is_file()


@contextmanager
def watching(log: DecisionLog) -> Iterator[None]:
    """A function that has not run before only says that it ran: call again for its decisions."""
    fresh: dict[int, CodeType] = {}

    def entered(frame: FrameType, *_: object) -> None:
        code = frame.f_code
        if id(code) not in _PASSED_OVER and _is_users(
            code.co_filename, frame.f_globals.get("__name__")
        ):
            fresh[id(code)] = code

    setattr(builtins, _HOOK, partial(_note, count()))
    _NOTED.clear()
    for function, _, twin in _TWINS:
        function.__code__ = twin
    tracer = sys.gettrace()
    sys.settrace(entered)
    try:
        yield
    finally:
        sys.settrace(tracer)
        for function, own, _ in _TWINS:
            function.__code__ = own
        _read_notes(log)
        _adopt(fresh, log)


def _adopt(codes: dict[int, CodeType], log: DecisionLog) -> None:
    twinned = [code for code in codes.values() if code in _twins(code.co_filename)]
    unowned = dict(codes)
    for one in gc.get_referrers(*twinned) if twinned else ():
        code = one.__code__ if isinstance(one, FunctionType) else None
        if code and id(code) in codes and (twin := _twins(code.co_filename).get(code)):
            _TWINS.append((one, code, twin))
            log.add(place_of(len(_TWINS)), RAN)
            if sum(own is code for _, own, _ in _TWINS) < _MOST_CLOSURES:
                unowned.pop(id(code), None)
    _PASSED_OVER.update(unowned)


def _read_notes(log: DecisionLog) -> None:
    noted = _NOTED.copy()  # a thread of the user's may still be adding to it
    for slot, hits in noted.items():
        kind, place = _SITES[slot // 2]
        if kind == "ran":
            log.add(place, RAN)
        elif kind == "tested":
            for truth in filter(None, hits):
                log.add(place, TRUE if truth[0] else FALSE)
        elif slot % 2:  # the right operand comes last, so places are logged in the order of use
            for hit, (lefts, rights) in enumerate(zip(noted.get(slot - 1, ()), hits, strict=False)):
                # Two shapes are compared item by item, and one number with each of its options.
                pairs = (zip if len(lefts) > 1 < len(rights) else product)(lefts, rights)
                for item, (left, right) in enumerate(pairs):
                    _read_pair(log, kind, place + hit + _TURNS * item, left, right)


def _read_pair(log: DecisionLog, kind: str, place: int, left: int, right: int) -> None:
    if kind == "compared":
        log.compared(place, left, right)
    elif kind == "divided":
        log.divided(place, left, right)
    elif kind == "masked" and not right & (right + 1):
        log.divided(place, left, right + 1)
    elif kind == "shifted" and 0 < right < 32:
        log.divided(place, left, 1 << right)
