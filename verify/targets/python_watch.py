"""The decisions of a user's Python code.

A function that is seen to run gets a twin, compiled from the same source with its operands passed
through `_note`. The twin's code takes the function's place only while a call is watched. Every
operation stays on its line and in its frame, so results and tracebacks are the same.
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
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar

import numpy as np

from strideproof.verify.decisions import FALSE, RAN, TRUE, DecisionLog, place_of
from strideproof.verify.targets import crash_site

T = TypeVar("T")

_HOOK = "_strideproof_note"
_MOST_HITS = 4  # of one place, each is a place of its own; the last stands for all later ones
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


def _note(slot: int, value: T) -> T:
    seen = _NOTED[slot]
    held: Any = value
    numbers = (int(held),) if type(held) is int or type(held) is bool else _numbers(held)
    seen[_MOST_HITS - 1 :] = (numbers,)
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


class _Probes(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file, self._depth = crash_site.steady_name(file), 0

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
            head = int(ast.get_docstring(node) is not None and len(node.body) > 1)
            node.body[head:] = self._marked(list(map(self.visit, node.body[head:])))
            self._depth -= 1
        return node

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
    source = "".join(linecache.getlines(file))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            probed = ast.fix_missing_locations(_Probes(file).visit(ast.parse(source)))
            plain, twins = (compile(s, file, "exec", dont_inherit=True) for s in (source, probed))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    named = {(one.co_name, one.co_firstlineno): one for one in _within(twins)}
    _PASSED_OVER.update((id(one), one) for one in _within(twins))
    own = (one for one in _within(plain) if not one.co_name.startswith("<"))
    return {one: named[one.co_name, one.co_firstlineno] for one in own}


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

    setattr(builtins, _HOOK, _note)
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
            unowned.pop(id(code), None)
    _PASSED_OVER.update(unowned)


def _read_notes(log: DecisionLog) -> None:
    for slot, hits in _NOTED.items():
        kind, place = _SITES[slot // 2]
        if kind == "ran":
            log.add(place, RAN)
        elif kind == "tested":
            for truth in filter(None, hits):
                log.add(place, TRUE if truth[0] else FALSE)
        elif slot % 2:  # the right operand comes last, so places are logged in the order of use
            for hit, (lefts, rights) in enumerate(zip(_NOTED[slot - 1], hits, strict=False)):
                for side, left in enumerate(lefts[:2]):
                    for option, right in enumerate(rights):
                        _read_pair(log, kind, place + hit + 4 * side + 8 * option, left, right)


def _read_pair(log: DecisionLog, kind: str, place: int, left: int, right: int) -> None:
    if kind == "compared":
        log.compared(place, left, right)
    elif kind == "divided":
        log.divided(place, left, right)
    elif kind == "masked" and not right & (right + 1):
        log.divided(place, left, right + 1)
    elif kind == "shifted" and 0 < right < 32:
        log.divided(place, left, 1 << right)
