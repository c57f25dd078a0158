"""Reads the types and operands of LLVM's textual IR, with typed pointers or opaque ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

POINTER_BYTES = 8
NAME = r'[%@](?:"[^"]*"|[-\w.$]+)'
_TOKEN = re.compile(rf'{NAME}|c?"[^"]*"|[-\w.+#!]+|\S')
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}
_CASTS = ("bitcast", "ptrtoint", "inttoptr")
_WORDS = {"true": True, "false": False, "null": 0}
_OPERAND_WORDS = {*_WORDS, *_CASTS, "undef", "poison", "zeroinitializer", "getelementptr"}


class NoModel(Exception):
    """What the code does here cannot be followed. The argument says what that is."""


UNSET = object()  # what was never written: it can be copied, but not used
NONZERO = object()  # a number that can only be compared with 0


class Pointer(NamedTuple):
    """`block` is a number, or the name of a global or a function. The null pointer is 0."""

    block: int | str
    offset: int


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """An IR type. An integer or a pointer has `bits`; a struct has `members`, each with its offset;
    an array has `element`. Any other value can only be copied."""

    size: int
    align: int
    bits: int = 0
    members: tuple[tuple[int, "Shape"], ...] = ()
    element: "Shape | None" = None

    def parts(self) -> Sequence[tuple[int, "Shape"]]:
        if self.element and self.element.size:
            return [(at, self.element) for at in range(0, self.size, self.element.size)]
        return self.members

    def zero(self) -> Any:
        return [part.zero() for _, part in self.parts()] if self.parts() else 0

    def offset(self, indices: Sequence[int]) -> int:
        """Of `getelementptr`."""
        total, shape = indices[0] * self.size if indices else 0, self
        for index in indices[1:]:
            element = shape.element
            step, shape = (index * element.size, element) if element else shape.members[index]
            total += step
        return total


POINTER = Shape(POINTER_BYTES, POINTER_BYTES, 8 * POINTER_BYTES)
VOID = Shape(0, 1)


def _rounded(size: int, align: int) -> int:
    return -(-size // align) * align


def _struct(shapes: Sequence[Shape], packed: bool) -> Shape:
    members, end = [], 0
    for shape in shapes:
        members.append((end if packed else _rounded(end, shape.align), shape))
        end = members[-1][0] + shape.size
    align = 1 if packed else max((shape.align for shape in shapes), default=1)
    return Shape(_rounded(end, align), align, members=tuple(members))


class Shapes:
    """The types of a module. `definitions` has the text of each named one."""

    def __init__(self, definitions: Mapping[str, str], widest_align: int) -> None:
        self._definitions, self._widest_align = definitions, widest_align
        self._known = {"ptr": POINTER, "void": VOID, "opaque": VOID, "metadata": VOID}
        self._known |= {name: Shape(size, size) for name, size in _FLOAT_BYTES.items()}

    def is_name(self, token: str) -> bool:
        return token in self._known or token[0] == "%" or bool(re.fullmatch(r"i\d+", token))

    def named(self, name: str) -> Shape:
        if name not in self._known:
            if name[0] == "%":
                self._known[name] = Reader(self._definitions[name], self).shape()
            else:
                bits = int(name[1:])
                size = 1 << (-(-bits // 8) - 1).bit_length()
                self._known[name] = Shape(size, min(size, self._widest_align), bits)
        return self._known[name]


class Reader:
    """An operand comes out as a register's name, which is a string, or else as its value."""

    def __init__(self, text: str, shapes: Shapes) -> None:
        self._tokens: list[str] = [*_TOKEN.findall(text), "", ""]
        self._at, self._shapes = 0, shapes

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead]

    def next(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.next())

    def _skip(self) -> None:
        """One token, with any brackets that follow it."""
        depth = int(self.next() == "(")
        while depth or self.peek() == "(":
            token = self.next()
            depth += (token == "(") - (token == ")")
            if not depth:
                return

    def listed(self, close: str, read: Callable[[], Any]) -> list[Any]:
        items = []
        while not self.accept(close):
            items.append(read())
            self.accept(",")
        return items

    def shape(self) -> Shape:
        """The next type, past any flags. That of a function is its result's."""
        while self.peek() not in ("{", "[", "<") and not self._shapes.is_name(self.peek()):
            self._skip()
        token, shape = self.next(), VOID
        if token == "{" or (token == "<" and self.accept("{")):
            shape = _struct(self.listed("}", self.shape), packed=token == "<" and self.accept(">"))
        elif token in ("[", "<"):
            count, element, _ = int(self.next()), self.shape(), self.next()
            size = count * element.size
            shape = (
                Shape(size, element.align, element=element) if token == "[" else Shape(size, size)
            )
        name = token if token not in ("{", "[", "<") else None
        while self.peek() in ("*", "("):
            if self.accept("*"):
                name, shape = None, POINTER
            else:
                self._skip()
        return self._shapes.named(name) if name else shape

    def typed(self) -> tuple[Shape, Any]:
        shape = self.shape()
        return shape, self.operand(shape)

    def value(self) -> Any:
        return self.typed()[1]

    def operand(self, shape: Shape) -> Any:
        """Past any attributes."""
        while self.peek().isidentifier() and self.peek() not in _OPERAND_WORDS:
            if self.peek() == "align":
                self.next()
            self._skip()
        token = self.next()
        if token[0] in "%@":
            return token if token[0] == "%" else Pointer(token, 0)
        if token in _WORDS or token in ("undef", "poison"):
            return _WORDS.get(token, UNSET)
        if token == "zeroinitializer":
            return shape.zero()
        if token.startswith('c"'):
            found = re.findall(r"\\[0-9A-F]{2}|\\\\|.", token[2:-1], re.DOTALL)
            return [int(c[1:], 16) if len(c) == 3 else ord(c[0]) for c in found]
        if token in ("{", "[") or (token == "<" and self.accept("{")):
            parts = self.listed("]" if token == "[" else "}", self.value)
            if token == "<":
                self.next()
            return parts
        if token in _OPERAND_WORDS:
            return self._expression(token)
        if not shape.bits:
            raise NoModel("floating-point or vector arithmetic")
        number = int(token)
        return bool(number) if shape.size == 1 and number in (0, 1) else number

    def _expression(self, operation: str) -> Any:
        while not self.accept("("):
            if self.peek() == "inrange":
                self._skip()
            else:
                self.next()
        if operation in _CASTS:
            value, _, _ = self.value(), self.shape(), self.next()
            return value
        shape, _ = self.shape(), self.next()
        base, *indices = self.listed(")", self.value)
        return Pointer(base.block, base.offset + shape.offset(indices))
