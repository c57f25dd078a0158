"""Patterns such as `*pre n *post`, which give each axis of a tensor a name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Literal, NamedTuple

from strideproof.models.ir.errors import InputError

_NAME = r"[A-Za-z_]\w*"
_FACTOR = rf"(?:{_NAME}|[1-9]\d*)"
_AXIS = re.compile(rf"({_FACTOR}(?:\*{_FACTOR})*)(?:\+(\d+))?")


@dataclass(frozen=True, slots=True)
class Dim:
    """The size of one axis: `times` the product of named sizes, if it has any, `plus` more.

    Axis `d` of the group `*pre` has the name `pre.d`. `name` is set if the axis is one named size
    and nothing more.
    """

    names: tuple[str, ...]
    plus: int = 0
    times: int = 1
    name: str | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        plain = len(self.names) == 1 and not self.plus and self.times == 1
        object.__setattr__(self, "name", self.names[0] if plain else None)

    def size(self, sizes: Mapping[str, int]) -> int:
        if self.name is not None:
            return sizes[self.name]  # as it is, since it may be a symbol
        product = self.times if self.names else 0
        for name in self.names:
            product *= sizes[name]
        return product + self.plus

    def __str__(self) -> str:
        terms = [
            "*".join([str(self.times)] * (self.times > 1) + list(self.names)),
            str(self.plus or ""),
        ]
        return "+".join(filter(None, terms)) or "0"


class Word(NamedTuple):
    """One axis, a `*group` of any number of axes, or an axis as long as a `#group` has axes."""

    kind: Literal["axis", "group", "count"]
    dim: Dim

    @property
    def group(self) -> str:
        return self.dim.names[0]


Pattern = tuple[Word, ...]
Dims = tuple[Dim, ...]


@cache
def parse(text: str) -> Pattern:
    words = []
    for word in text.replace(",", " ").split():
        if re.fullmatch(rf"[*#]{_NAME}", word):
            words.append(Word("group" if word[0] == "*" else "count", Dim((word[1:],))))
        elif word.isascii() and word.isdigit():
            words.append(Word("axis", Dim((), int(word))))
        elif (match := _AXIS.fullmatch(word)) and re.search(_NAME, word):
            names = tuple(one for one in match[1].split("*") if not one.isdigit())
            times = prod(int(one) for one in match[1].split("*") if one.isdigit())
            words.append(Word("axis", Dim(names, int(match[2] or 0), times)))
        else:
            raise InputError(
                f"{word!r} in {text!r} is no axis; write n, n+1, a*b, 2*n, 2, *group or #group, "
                "with spaces only between axes"
            )
    return tuple(words)


def groups_of(pattern: Pattern) -> list[str]:
    return [dim.names[0] for kind, dim in pattern if kind == "group"]


def names_of(pattern: Pattern) -> list[str]:
    """The named sizes and groups, in order."""
    return [name for word in pattern for name in word.dim.names]


def fixed_rank(pattern: Pattern) -> int:
    """The number of axes outside any group."""
    return len(pattern) - len(groups_of(pattern))


def members(group: str, ranks: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(f"{group}.{d}" for d in range(ranks[group]))


def expand(pattern: Pattern, ranks: Mapping[str, int]) -> Dims:
    """The pattern axis by axis, given how many axes each group has."""
    dims: list[Dim] = []
    for word in pattern:
        if word.kind == "group":
            dims += [Dim((name,)) for name in members(word.group, ranks)]
        else:
            dims.append(word.dim if word.kind == "axis" else Dim((), ranks[word.group]))
    return tuple(dims)


def merged(dims: Dims) -> Dim:
    """One axis that holds as many elements as these do."""
    return dims[0] if len(dims) == 1 else Dim(names_in(dims), int(not dims))


def names_in(dims: Dims) -> tuple[str, ...]:
    return tuple([name for dim in dims for name in dim.names])
