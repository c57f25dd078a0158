"""A module of IR: its globals, and its functions as blocks of instructions."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from strideproof.verify.proofs.cpp.syntax import NAME, UNSET, NoModel, Reader, Shape, Shapes

ARITHMETIC = ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "shl", "lshr", "ashr")
BITWISE = ("and", "or", "xor")
CASTS = ("trunc", "zext", "sext")
_COPIES = ("bitcast", "ptrtoint", "inttoptr", "freeze")
_FOREIGN = Shape(1024, 8)  # a library's global, such as `stderr`, whose value is not known
_UNREADABLE = (IndexError, KeyError, ValueError, AttributeError)


class Instruction(NamedTuple):
    """`detail` is what the operation needs besides its operands, mostly a type."""

    operation: str
    result: str | None
    operands: tuple[Any, ...]
    detail: Any
    location: str | None


@dataclass(slots=True, eq=False)
class BasicBlock:
    """`moves` has, for each successor, the values of its phi nodes. `live` are the registers that
    may yet be read on entry. Blocks run in the order of their `rank`, and a jump back waits until
    `last`, the rank at which the block's loop ends."""

    instructions: list[Instruction] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)
    moves: dict[str, list[tuple[str, Any]]] = field(default_factory=dict)
    live: frozenset[str] = frozenset()
    rank: int = 0
    last: int = 0


@dataclass(frozen=True, slots=True)
class Routine:
    """`copied` has the size of each parameter that is passed by value, in memory."""

    parameters: list[str]
    copied: dict[str, int]
    blocks: dict[str, BasicBlock]
    entry: str


def _instruction(line: str, shapes: Shapes) -> Instruction:
    line, *location = re.split(r",? !dbg (!\d+)", line)
    reader = Reader(re.sub(r", (!|align ).*", "", line), shapes)
    result = reader.next() if reader.peek(1) == "=" else None
    reader.accept("=")
    reader.accept("tail")
    operation = reader.next()
    try:
        operation, operands, detail = _operands(operation, reader)
    except NoModel as gap:
        operation, operands, detail = "refuse", [], str(gap)
    except _UNREADABLE:
        operation, operands, detail = "refuse", [], f"the IR `{line.strip()[:60]}`"
    return Instruction(operation, result, tuple(operands), detail, next(iter(location), None))


def _operands(operation: str, reader: Reader) -> tuple[str, list[Any], Any]:
    def rest() -> list[tuple[Shape, Any]]:
        typed = []
        while reader.accept(","):
            typed.append(reader.typed())
        return typed

    def label() -> str:
        while reader.next() != "label":
            pass
        return reader.next()

    if operation in (*ARITHMETIC, *BITWISE, "icmp"):
        reader.accept("samesign")
        name = reader.next() if operation == "icmp" else operation
        (shape, a), _ = reader.typed(), reader.next()
        if not shape.bits:
            raise NoModel("vector arithmetic")
        return "binary", [a, reader.operand(shape)], (name, shape.bits)
    if operation in (*CASTS, *_COPIES):
        shape, value = reader.typed()
        bits = reader.shape().bits if reader.peek() == "to" else shape.bits
        if operation in _COPIES and bits == shape.bits:
            return "copy", [value], None
        return "cast", [value], (operation if operation in CASTS else "trunc", shape.bits, bits)
    match operation:
        case "alloca" | "load" | "getelementptr":
            shape, typed = reader.shape(), rest()
            widths = [one.bits for one, _ in typed[1:]]
            detail = (shape, widths) if operation == "getelementptr" else shape
            return operation, [value for _, value in typed], detail
        case "store" | "select":
            shape, value = reader.typed()
            return operation, [value, *(value for _, value in rest())], shape
        case "extractvalue" | "insertvalue":
            shape, whole = reader.typed()
            part = [reader.accept(",") and reader.value()] if operation == "insertvalue" else []
            if reader.peek(2):
                raise NoModel("a nested aggregate")
            return operation, [whole, *part], (shape, int(reader.peek(1)))
        case "phi":
            shape, sources = reader.shape(), {}
            while reader.accept("["):
                value, _, source, _, _ = reader.operand(shape), *(reader.next() for _ in range(4))
                sources[source] = value
            return operation, [], sources
        case "br":
            if reader.peek() == "label":
                return "jump", [], [label()]
            return "branch", [reader.value()], [label(), label()]
        case "switch":
            (shape, value), targets, cases = reader.typed(), [label()], []
            reader.accept("[")
            while not reader.accept("]"):
                cases.append(reader.value())
                targets.append(label())
            return operation, [value, shape.bits, *cases], targets
        case "call" | "invoke":
            function, _ = reader.value(), reader.next()
            arguments = reader.listed(")", reader.value)
            return "call", [function, *arguments], label() if operation == "invoke" else None
        case "ret":
            return (
                operation,
                [] if reader.peek() == "void" and not reader.peek(1) else [reader.value()],
                None,
            )
    is_float = operation.startswith("f") or operation.endswith("tofp")
    raise NoModel("floating-point arithmetic" if is_float else f"the instruction {operation}")


def _promote(blocks: list[BasicBlock]) -> None:
    """Turn each scalar variable whose address goes nowhere into a register. That is quicker, and
    shows where its value no longer matters."""
    every = [one for block in blocks for one in block.instructions]
    slots = {
        one.result: one.detail
        for one in every
        if one.operation == "alloca" and one.detail.bits and not one.operands
    }
    marks = [one for one in every if one.operation == "call" and _is_lifetime(one)]
    uses = Counter(x for one in every for x in _reads(one))
    uses.subtract(x for one in marks for x in _reads(one))
    alias = {}  # a typed pointer is cast before it is marked
    for one in every:
        address = one.operands[-1] if one.operands and type(one.operands[-1]) is str else None
        if one.operation == "copy" and not uses[one.result or ""]:
            alias[one.result] = address
            uses[address or ""] -= 1
        elif one.operation in ("load", "store") and slots.get(address) is one.detail:
            uses[address or ""] -= 1
    promoted = {name for name in slots if not uses[name or ""]}

    def changed(one: Instruction) -> Instruction | None:
        last = one.operands[-1] if one.operands and type(one.operands[-1]) is str else None
        if one.operation == "alloca" and one.result in promoted:
            return Instruction("copy", one.result, (UNSET,), None, None)
        if alias.get(last, last) not in promoted:
            return one
        if one.operation == "call":
            return Instruction("copy", alias.get(last, last), (UNSET,), None, None)
        if one.operation == "store":
            return one._replace(operation="copy", result=last, operands=one.operands[:1])
        return one._replace(operation="copy") if one.operation == "load" else None

    for block in blocks:
        block.instructions = list(filter(None, map(changed, block.instructions)))


def _is_lifetime(call: Instruction) -> bool:
    return str(getattr(call.operands[0], "block", "")).startswith("@llvm.lifetime")


def _reads(one: Instruction) -> list[str]:
    values = one.detail.values() if one.operation == "phi" else one.operands
    return [value for value in values if type(value) is str]


def _find_live(blocks: dict[str, BasicBlock]) -> None:
    changed = True
    while changed:
        changed = False
        for block in sorted(blocks.values(), key=lambda block: -block.rank):
            live: set[Any] = set()
            for name in block.successors:
                moves = block.moves.get(name, ())
                live |= blocks[name].live - {result for result, _ in moves}
                live |= {value for _, value in moves if type(value) is str}
            for one in reversed(block.instructions):
                live.discard(one.result)
                live.update(_reads(one))
            changed |= live != block.live
            block.live = frozenset(live)


def _postorder(blocks: dict[str, BasicBlock], entry: str, depth: Counter[str]) -> list[str]:
    """The ways out of a loop are visited first, so that in reverse they come after it."""
    order, seen, stack = [], {entry}, [entry]
    while stack:
        unseen = [name for name in blocks[stack[-1]].successors if name not in seen]
        if unseen:
            stack.append(min(reversed(unseen), key=depth.__getitem__))
            seen.add(stack[-1])
        else:
            order.append(stack.pop())
    return order


def _rank(blocks: dict[str, BasicBlock], entry: str) -> None:
    order = _postorder(blocks, entry, Counter())
    position = {name: at for at, name in enumerate(order)}
    sources: dict[str, list[str]] = {name: [] for name in order}
    for name in order:
        for successor in blocks[name].successors:
            sources[successor].append(name)
    loops = {}
    for head in order:
        body, pending = {head}, [name for name in sources[head] if position[name] <= position[head]]
        while pending:
            if (name := pending.pop()) not in body:
                body.add(name)
                pending += sources[name]
        loops[head] = body
    depth = Counter(name for body in loops.values() if len(body) > 1 for name in body)
    for rank, name in enumerate(reversed(_postorder(blocks, entry, depth))):
        blocks[name].rank = rank
    for head, body in loops.items():
        blocks[head].last = max(blocks[name].rank for name in body)


def _routine(signature: str, body: str, shapes: Shapes) -> Routine:
    reader = Reader(signature, shapes)
    parameters = reader.listed(")", lambda: reader.accept("...") or reader.value())
    copied = {
        name: Reader(shape, shapes).shape().size
        for shape, name in re.findall(rf"byval\(({NAME}|[^)]*)\)[^%]*({NAME})", signature)
    }
    entry = f"%{sum(str(name)[1:].isdigit() for name in parameters)}"
    blocks = {entry: (block := BasicBlock())}
    for line in re.sub(r"\n    |\n  (?=\])", " ", body).splitlines():
        if label := re.match(r'("[^"]*"|[-\w.$]+):', line):
            entry = entry if blocks[entry].instructions else f"%{label[1]}"
            blocks[f"%{label[1]}"] = block = BasicBlock()
        elif line.strip():
            one = _instruction(line, shapes)
            block.instructions.append(one)
            if one.operation == "call" and one.detail:  # an exception is never followed
                block.instructions.append(Instruction("jump", None, (), [one.detail], None))
    _promote(list(blocks.values()))
    for name, block in blocks.items():
        for phi in (one for one in block.instructions if one.operation == "phi"):
            for source, value in phi.detail.items():
                blocks[source].moves.setdefault(name, []).append((phi.result or "", value))
        block.instructions = [one for one in block.instructions if one.operation != "phi"]
        if block.instructions and block.instructions[-1].operation in ("jump", "branch", "switch"):
            block.successors = block.instructions[-1].detail
    _rank(blocks, entry)
    _find_live(blocks)
    return Routine(parameters, copied, blocks, entry)


class Module:
    """Each part is read when it is first needed."""

    def __init__(self, text: str) -> None:
        def table(pattern: str) -> dict[str, str]:
            return dict(re.findall(pattern, text, re.MULTILINE))

        self.shapes = Shapes(table(rf"^({NAME}) = type (.*)"), 16 if "i128:128" in text else 8)
        self._globals = table(rf"^({NAME}) = (?!external)(?:[\w() ]* )?(?:global|constant) (.*)")
        self._aliases = table(rf"^({NAME}) = [\w ]*alias .* ({NAME})\S*$")
        self._metadata = table(r"^(!\d+) = (.*)")
        bodies = re.findall(
            rf"^define [^@]*({NAME})\((.*)\n((?:[^}}\n].*\n|\n)*)}}", text, re.MULTILINE
        )
        self._bodies = {name: (signature, body) for name, signature, body in bodies}
        self._routines: dict[str, Routine] = {}

    def defines(self, name: str) -> bool:
        return self._aliases.get(name, name) in self._bodies

    def routine(self, name: str) -> Routine | None:
        name = self._aliases.get(name, name)
        if name not in self._routines and name in self._bodies:
            try:
                self._routines[name] = _routine(*self._bodies[name], self.shapes)
            except _UNREADABLE:
                raise NoModel(f"the IR of {name[1:]}") from None
        return self._routines.get(name)

    def initial_value(self, name: str) -> tuple[Shape, Any]:
        if name not in self._globals:
            return _FOREIGN, UNSET
        try:
            return Reader(self._globals[name], self.shapes).typed()
        except _UNREADABLE:
            raise NoModel(f"the value of {name[1:]}") from None

    def place(self, location: str | None) -> tuple[PurePosixPath, int] | None:
        text = self._metadata.get(location or "", "")
        line = re.search(r"line: ([1-9]\d*)", text)
        while link := re.search(r"\bfile: (!\d+)", text) or re.search(r"scope: (!\d+)", text):
            text = self._metadata[link[1]]
        file = re.search(r'filename: "([^"]*)"', text)
        return (PurePosixPath(file[1]), int(line[1])) if file and line else None
