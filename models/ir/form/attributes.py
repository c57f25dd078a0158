"""The kinds of attribute. Each kind tells the drawer and the minimizer what its value means."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

from strideproof.models.ir import limits
from strideproof.models.ir.errors import CaseError, InputError, suggest

REDUCES = ("none", "add", "mul", "max", "min", "mean")
_WANTED = {
    "int": "an integer",
    "ints": "a list of integers",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
}

Scalar = bool | int | float | str | None


def _is_int(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


class Attribute:
    """`default` is None for a required attribute, unless it is `nullable`.

    An `extension` is dropped from a node while it has its default, so that a function written
    without it is only ever passed it by a case that needs it. `of` names a size or a group.
    """

    nullable = False

    def __init__(
        self, kind: str, default: Any = None, *, of: str = "", extension: bool = False
    ) -> None:
        self.kind, self.default, self.of, self.extension = kind, default, of.lstrip("*"), extension

    @property
    def required(self) -> bool:
        return self.default is None and not self.nullable

    def checked(self, name: str, value: Any) -> Any:
        """The value in its one form, or a `CaseError`."""
        kind = self.kind
        if kind == "ints" and isinstance(value, list | tuple) and all(map(_is_int, value)):
            return tuple(value)
        if kind in ("int", "float") and _is_int(value):
            if abs(value) > limits.MAX_EXTENT:
                raise CaseError(name, "is over the limit of 2^48; use a smaller value")
            return value if kind == "int" else float(value)
        if type(value).__name__ == kind and (kind != "float" or isfinite(value)):
            return value
        if value is None and self.nullable:
            return None
        problem = "is missing" if value is None else f"is {str(value)[:40]!r}"
        raise CaseError(name, f"{problem}; give {_WANTED[kind]}")


class Axis(Attribute):
    """Where the size `of` lies in the first operand that has it. It may count from the end."""

    def __init__(self, of: str = "", default: int = 0) -> None:
        super().__init__("int", default, of=of)


class Axes(Attribute):
    """Where the axes of the group `of` lie in the first operand, `*pre *of *post`.

    They ascend. If they are not adjacent, `pre` is empty and `post` has all the other axes, which
    is how NumPy's advanced indexing orders its result.
    """

    def __init__(self, of: str = "") -> None:
        super().__init__("ints", of=of)


class Rank(Attribute):
    """How many axes the group `of` has."""

    def __init__(self, of: str, *, extension: bool = False) -> None:
        super().__init__("int", 0, of=of, extension=extension)


class Size(Attribute):
    """The size `of`, such as a number of segments or a block size."""

    def __init__(self, of: str, *, least: int = 0) -> None:
        super().__init__("int", of=of)
        self.least = least


class Start(Attribute):
    """Where the size `of` begins, on the axis of the operand that may be `larger` there."""

    def __init__(self, of: str) -> None:
        super().__init__("int", 0, of=of)


class Place(Attribute):
    """One position on the axis `of`, or None."""

    nullable = True

    def __init__(self, of: str) -> None:
        super().__init__("int", of=of)


class Number(Attribute):
    """A number from `low` to `high`, both included. Integers if both ends are."""

    def __init__(self, low: float, high: float, default: float | None = None) -> None:
        if not low <= high:
            raise InputError(f"Number({low}, {high}) is empty; give the low end first")
        whole = _is_int(low) and _is_int(high)
        super().__init__("int" if whole else "float", default)
        self.low, self.high = low, high

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        if not self.low <= value <= self.high:
            raise CaseError(name, f"is {value}; stay within {self.low} to {self.high}")
        return value


class Choice(Attribute):
    """One of these values. The first is the default, and the one that a repro shrinks to."""

    def __init__(self, *options: Scalar) -> None:
        kinds = {type(option).__name__ for option in options if option is not None}
        kinds -= {"int"} if "float" in kinds else set()
        if len(kinds) != 1 or not kinds <= _WANTED.keys():
            raise InputError(f"Choice{options!r} needs text, numbers or bools, all of one kind")
        super().__init__(kinds.pop(), options[0])
        self.options, self.nullable = options, None in options

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        if value not in self.options:
            fix = suggest(str(value), map(str, self.options))
            raise CaseError(name, f"{str(value)[:40]!r} is unknown; {fix}")
        return value


class Flag(Choice):
    """True or false."""

    def __init__(self, default: bool = False) -> None:
        super().__init__(default, not default)


class Reduce(Choice):
    """How terms combine: some of none, add, mul, max, min and mean, or a table from words to them.

    The `reduces` of a domain narrow it, and data is drawn so that the result stays finite.
    """

    def __init__(self, ways: Sequence[str] | Mapping[Any, str] = REDUCES) -> None:
        self.ways = dict(ways) if isinstance(ways, Mapping) else {way: way for way in ways}
        for way in self.ways.values():
            if way not in REDUCES:
                raise InputError(f"Reduce: {way!r} is unknown; {suggest(way, REDUCES)}")
        super().__init__(*self.ways)
