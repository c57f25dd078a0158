"""Triton's IR as plain data, read from MLIR's generic form, in which every op has one syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any, NamedTuple

from strideproof.models.ir.outcome import CannotCheck

_OP = re.compile(r'(?:(%[^=]+?) = )?"([\w.]+)"\(([^)]*)\)(?:\[([^\]]*)\])?(.*)')
_ATTRIBUTE = re.compile(r'([\w.]+) = (@?"(?:[^"\\]|\\.)*"|\w+<[^>]*>|[^,}\s]+)')
_LOCATION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):\d+|(#loc\d*)')
_TENSOR = re.compile(r"tensor<((?:\d+x)+)(.*)>")
_PURE = re.compile(r"arith\.|math\.|ub\.|tt\.(splat|bitcast|broadcast|addptr|make_range)")


class SourceLine(NamedTuple):
    file: str
    number: int


class IrType(NamedTuple):
    """`element` is as the IR spells it: `i32`, `bf16`, `!tt.ptr<f32>`. A scalar has no `shape`."""

    element: str
    shape: tuple[int, ...]

    @property
    def pointee(self) -> str:
        return re.sub(r"^!tt\.ptr<|(, [^<>]*)?>$", "", self.element)


@dataclass(slots=True, eq=False)
class IrOp:
    """`used` says whether anything needs a result. `prepared` is the executor's to keep."""

    name: str
    results: list[str]
    args: list[str]
    successors: list[str]
    attrs: dict[str, str]
    regions: list["IrRegion"] = field(default_factory=list)
    arg_types: tuple[IrType, ...] = ()
    types: tuple[IrType, ...] = ()
    line: SourceLine = SourceLine("", 0)  # noqa: RUF009
    used: bool = True
    prepared: Any = None

    def number(self, key: str, default: int = 0) -> int:
        return int(self.attrs.get(key, default))

    def numbers(self, key: str) -> list[int]:
        return [int(word) for word in re.findall(r"-?\d+", self.attrs[key].partition(":")[2])]

    def text(self, key: str) -> str:
        return _unescaped(self.attrs[key].removeprefix("@").strip('"'))


@dataclass(slots=True)
class IrBlock:
    """Its last op is its terminator."""

    params: list[str] = field(default_factory=list)
    types: tuple[IrType, ...] = ()
    ops: list[IrOp] = field(default_factory=list)


IrRegion = dict[str, IrBlock]  # by label, the entry first
ENTRY = "^bb0"


@dataclass(slots=True, eq=False)
class IrKernel:
    """`lanes` is the size of its largest block. One that `waits` may spin on another program."""

    name: str
    functions: dict[str, IrRegion]
    lanes: int
    waits: bool

    @property
    def body(self) -> IrRegion:
        return self.functions[self.name]


def walk(region: IrRegion, functions: dict[str, IrRegion] | None = None) -> Iterator[IrOp]:
    """Every op, and with `functions` those of its callees."""
    for block in region.values():
        for op in block.ops:
            yield op
            for inner in op.regions:
                yield from walk(inner, functions)
            if functions and op.name == "tt.call":
                yield from walk(functions[op.text("callee")], functions)


def parse(text: str) -> IrKernel:
    rows = [row.strip() for row in text.splitlines()]
    aliases = dict(row.split(" = ", 1) for row in rows if row.startswith("#loc"))

    @cache
    def locate(where: str) -> SourceLine:
        """The innermost line that is not in Triton's own library."""
        found = [
            locate(aliases[alias]) if alias else SourceLine(_unescaped(file), int(number))
            for file, number, alias in _LOCATION.findall(where)
        ]
        known = [line for line in found if line.number] or [SourceLine("", 0)]
        return min(known, key=lambda line: "/triton/language/" in line.file)

    top: IrRegion = {ENTRY: IrBlock()}
    block, opened = top[ENTRY], list[tuple[IrOp, IrBlock]]()
    for row in rows:
        if not row or row.startswith("#"):
            continue
        if row.startswith("^"):
            label = re.split("[(:]", row)[0]
            listed = re.findall(r"(%[^\s:]+): (.*?) loc\(", row)
            block = IrBlock([name for name, _ in listed], tuple(_type(t) for _, t in listed))
            opened[-1][0].regions[-1][label] = block
            continue
        if row.startswith("})"):
            (op, block), tail = opened.pop(), row
        elif row == "}, {":
            op, tail = opened[-1][0], row
        elif match := _OP.fullmatch(row):
            op, tail = _op(*match.groups("")), match[5]
            block.ops.append(op)
            if tail.endswith("({"):
                opened.append((op, block))
        else:
            raise CannotCheck("this release of Triton prints its IR in an unknown form")
        if tail.endswith("{"):
            op.regions.append({ENTRY: (block := IrBlock())})
        else:
            head, _, where = tail.rpartition(" loc(")
            before, _, after = head.rpartition(" : (")[2].partition(") -> ")
            op.arg_types, op.types = _types(before), _types(after.strip("()"))
            op.line = locate(where)
    return _kernel(top[ENTRY].ops[0].regions[0][ENTRY].ops)


def _op(results: str, name: str, args: str, successors: str, tail: str) -> IrOp:
    names = []
    for word in results.split(", ") if results else ():
        stem, _, count = word.partition(":")
        names += [f"{stem}#{at}" for at in range(int(count))] if count else [stem]
    words = (some.split(", ") if some else [] for some in (args, successors))
    return IrOp(name, names, next(words), next(words), dict(_ATTRIBUTE.findall(tail)))


def _kernel(definitions: list[IrOp]) -> IrKernel:
    functions = {op.text("sym_name"): op.regions[0] for op in definitions}
    name = next(op for op in definitions if op.attrs.get("sym_visibility") != '"private"')
    for region in functions.values():
        _drop_unused(region, set())
    ops = [op for region in functions.values() for op in walk(region)]
    looped = (
        inner
        for op in ops
        if op.name == "scf.while"
        for region in op.regions
        for inner in walk(region, functions)
    )
    waits = any(
        (op.name.startswith("tt.atomic") and prod(op.types[0].shape) == 1)
        or op.attrs.get("isVolatile") == "true"
        for op in looped
    )
    lanes = max((prod(one.shape) for op in ops for one in op.types), default=1)
    return IrKernel(name.text("sym_name"), functions, lanes, waits)


def _drop_unused(region: IrRegion, needed: set[str]) -> None:
    """Arithmetic that nothing needs goes. Every access stays."""
    if len(region) > 1:  # a later block may be printed first
        needed.update(arg for op in walk(region) if not _PURE.match(op.name) for arg in op.args)
    for block in reversed(region.values()):
        kept = []
        for op in reversed(block.ops):
            op.used = not needed.isdisjoint(op.results)
            if op.used or not _PURE.match(op.name):
                kept.append(op)
                needed.update(op.args)
                for inner in op.regions:
                    _drop_unused(inner, needed)
        block.ops = kept[::-1]


@cache
def _types(text: str) -> tuple[IrType, ...]:
    found, depth, start = [], 0, 0
    for at, letter in enumerate(f"{text}," if text else ""):
        depth += (letter == "<") - (letter == ">")
        if letter == "," and not depth:
            found.append(_type(text[start:at].strip()))
            start = at + 1
    return tuple(found)


def _type(text: str) -> IrType:
    if match := _TENSOR.fullmatch(text):
        return IrType(match[2], tuple(map(int, match[1].split("x")[:-1])))
    return IrType(text, ())


def _unescaped(text: str) -> str:
    """MLIR writes other bytes than plain ASCII as a backslash and two hex digits."""
    raw = re.sub(
        rb"\\([0-9A-F]{2}|.)",
        lambda match: bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1],
        text.encode(),
    )
    return raw.decode(errors="replace")
