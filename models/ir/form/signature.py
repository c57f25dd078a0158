"""An op's operands, attributes and results, and the axes that they have at given ranks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.form import patterns
from strideproof.models.ir.form.attributes import Attribute, Axes, Axis, Place, Rank, Size, Start
from strideproof.models.ir.form.operands import Data, Index, Offsets, Operand
from strideproof.models.ir.form.patterns import Dim, Dims, Pattern, expand, groups_of, parse
from strideproof.models.ir.shapes import normal_axes, normal_axis


class Argument(NamedTuple):
    """One tensor of a call. `role` is its operand's name.

    `dims` are the axes of its pattern, in the tensor's own order. `into` bounds its values, with
    one entry for each coordinate. `larger` has the named sizes that it may exceed.
    """

    role: str
    operand: Operand
    dims: Dims
    into: Dims = ()
    larger: frozenset[str] = frozenset()

    @property
    def has_coordinates(self) -> bool:
        pattern = parse(self.operand.pattern)
        return bool(self.into and pattern) and pattern[-1].kind == "count"

    @property
    def along(self) -> int | None:
        """The axis of the lines within which an index is sorted or unique, if not the whole."""
        name = self.operand.along if isinstance(self.operand, Index) else None
        return None if name is None else self.dims.index(Dim((name,)))


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """A call without its sizes. `ranks` has the number of axes of each group.

    `results` leaves out the written operands, which come first. Each of `touched` lists the sizes
    whose product is the number of elements that one index reaches.
    """

    ranks: Mapping[str, int]
    arguments: tuple[Argument, ...]
    results: tuple[Dims, ...]
    touched: tuple[tuple[str, ...], ...]

    def names(self, text: str) -> tuple[str, ...]:
        """The named sizes of a pattern, in which a group needs no star."""
        return _names(text, self.ranks)

    def holder(self, name: str) -> tuple[int, int] | None:
        """The first argument that has an axis of just this size, and that axis."""
        dim = Dim((name,))
        pairs = enumerate(self.arguments)
        return next(((at, one.dims.index(dim)) for at, one in pairs if dim in one.dims), None)


def _names(text: str, ranks: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(
        member
        for name in patterns.names_of(parse(text))
        for member in (patterns.members(name, ranks) if name in ranks else (name,))
    )


class Relation(NamedTuple):
    """`less` has at least `margin` fewer elements than `more`."""

    less: str
    more: str
    margin: int
    text: str


class OpSignature:
    def __init__(
        self,
        operands: Mapping[str, Operand],
        attrs: Mapping[str, Attribute],
        returns: Sequence[Operand],
        requires: Sequence[str],
    ) -> None:
        self.operands, self.attrs, self.returns = operands, attrs, returns
        self.relations = tuple(map(_relation, requires))
        self.patterns = {role: parse(operand.pattern) for role, operand in operands.items()}
        self.groups = {group for one in self.patterns.values() for group in groups_of(one)}
        self.names = {name for one in self.patterns.values() for name in patterns.names_of(one)}
        self.names |= {one.of for one in attrs.values() if isinstance(one, Size)}
        self.counted = {
            role for role, one in self.patterns.items() if one and one[-1].kind == "count"
        }
        self.stated = {name: one for name, one in attrs.items() if isinstance(one, Size)}
        self.bounded = {k: v for k, v in attrs.items() if isinstance(v, Start | Place)}
        self.placing = {k: v for k, v in attrs.items() if isinstance(v, Axis | Axes | Rank)}
        self._frames = lru_cache(maxsize=4096)(self._frame)
        self.frame_for = lru_cache(maxsize=4096)(self._frame_for)
        for problem in self._problems():
            raise InputError(problem)

    def _problems(self) -> Iterator[str]:
        if not self.operands:
            yield 'it has no operand; add one, such as x=Data("n d")'
        mentions = [(f"{name}", one.of) for name, one in self.attrs.items()]
        mentions += [("requires", text) for one in self.relations for text in one[:2]]
        for role, operand in self.operands.items():
            mentions += [(role, operand.limit or ""), (role, operand.larger)]
            yield from (f"{role}: {problem}" for problem in self._operand_problems(role, operand))
        for where, text in mentions:
            for name in patterns.names_of(parse(text)):
                if name not in self.names:
                    yield f"{where}: no axis is named {name!r}; {suggest(name, sorted(self.names))}"
        for result in self.returns:
            for word in parse(result.pattern):
                if word.kind != "axis" and word.group not in self.groups:
                    yield f"returns: no operand has the group *{word.group}"
            yield from (f"returns: {problem}" for problem in self._dtype_problems(result))
        for name, attribute in self.placing.items():
            if (attribute.of in self.groups) == isinstance(attribute, Axis) or not attribute.of:
                wanted = "one axis" if isinstance(attribute, Axis) else "a *group"
                yield f"{name}: it must name {wanted}"

    def _operand_problems(self, role: str, operand: Operand) -> Iterator[str]:
        pattern = self.patterns[role]
        yield from self._dtype_problems(operand)
        if any(word.kind == "count" for word in pattern[:-1]):
            yield "a #group must be the last axis"
        if any(word.dim.times > 1 for word in parse(operand.limit or "")):
            yield f"{operand.limit!r} has a number for a factor; name that size"
        if isinstance(operand, Offsets) and not pattern:
            yield "offsets need an axis"
        if operand.optional and role == next(iter(self.operands)):
            yield "the first operand cannot be optional"
        if (
            isinstance(operand, Data)
            and operand.written
            and (operand.optional or operand.broadcasts)
        ):
            yield "a written operand cannot be optional, or broadcast"
        if isinstance(operand, Index):
            if operand.into is None:
                yield 'say which axis it indexes, as in Index("k", into="n")'
            if operand.along is not None and operand.along not in patterns.names_of(pattern):
                yield f"along={operand.along!r} is not one of its axes"
            if operand.apart is not None and not isinstance(
                self.operands.get(operand.apart), Index
            ):
                yield f"apart={operand.apart!r} is not an Index of this op"
            if operand.variadic and role != list(self.operands)[-1]:
                yield "only the last operand can be variadic"

    def _dtype_problems(self, operand: Operand) -> Iterator[str]:
        dtype = operand.dtype
        known = [*DTYPES, *self.operands] if isinstance(dtype, str) else list(DTYPES)
        for name in [dtype] if isinstance(dtype, str) else dtype or ():
            if name not in known:
                yield f"unknown dtype {name!r}; {suggest(str(name), known)}"

    def holder(self, name: str) -> str:
        """The first operand whose pattern has this size or group."""
        return next(r for r, one in self.patterns.items() if name in patterns.names_of(one))

    def _frame_for(
        self,
        roles: tuple[str, ...],
        have: tuple[int, ...],
        lasts: tuple[int, ...],
        placed: tuple[Any, ...],
    ) -> Frame:
        """From each argument's rank, the length of each axis of coordinates, and `placing`."""
        ranks: dict[str, int] = {}
        counted = (role for role in roles if role in self.counted)
        for role, last in zip(counted, lasts, strict=True):
            if last < 1:
                raise CaseError("args", f"{role} has no coordinates; give its last axis 1 or more")
            ranks[self.patterns[role][-1].group] = last
        rank_of, named = dict(zip(roles, have, strict=True)), None
        pairs = zip(self.placing.items(), placed, strict=True)
        for (name, attribute), value in sorted(pairs, key=lambda p: not isinstance(p[0][1], Rank)):
            role = self.holder(attribute.of)
            if isinstance(attribute, Rank):
                if not 0 <= value <= rank_of[role]:
                    raise CaseError(name, f"{value} is out of range; use 0 to {rank_of[role]}")
                ranks[attribute.of] = value
                continue
            pattern = self.patterns[role]
            before = pattern[: [word.dim.names for word in pattern].index((attribute.of,))]
            if isinstance(attribute, Axis):
                at = normal_axis(value, rank_of[role], name)
            else:
                named = _ascending(name, value, rank_of[role], roles.count(roles[-1]))
                ranks[attribute.of] = len(named)
                at = named[0] if named[-1] - named[0] == len(named) - 1 else 0
            if not _share_out(before, at, ranks):
                least = len(expand(before, dict.fromkeys(self.groups, 0) | ranks))
                raise CaseError(name, f"{value} does not fit {role}; use an axis from {least} on")
        self._solve(roles, have, ranks)
        return self.frame(roles, ranks, named)

    def _solve(self, roles: Sequence[str], have: Sequence[int], ranks: dict[str, int]) -> None:
        trust = (False, True, "assigned")  # a rank tells the less, the more freely it broadcasts
        pending = sorted(
            dict.fromkeys(roles), key=lambda role: trust.index(self.operands[role].broadcasts)
        )
        while pending:
            open_groups = ({*groups_of(self.patterns[r])} - ranks.keys() for r in pending)
            role = next((r for r, g in zip(pending, open_groups, strict=True) if len(g) < 2), None)
            if role is None:
                raise InputError(
                    f"nothing tells where the groups of {self.operands[pending[0]].pattern!r} "
                    "part; add an Axis or a Rank, or use one group"
                )
            pending.remove(role)
            operand, pattern = self.operands[role], self.patterns[role]
            rank = max(n for r, n in zip(roles, have, strict=True) if r == role)
            if operand.broadcasts:
                _share_out(pattern, max(rank, patterns.fixed_rank(pattern)), ranks)
                ranks.update(dict.fromkeys({*groups_of(pattern)} - ranks.keys(), 0))
            elif not _share_out(pattern, rank, ranks):
                wanted = len(expand(pattern, dict.fromkeys(self.groups, 0) | ranks))
                more = " or more" if {*groups_of(pattern)} - ranks.keys() else ""
                raise CaseError(
                    "args",
                    f"{role} has rank {rank}; give it rank {wanted}{more}, as {operand.pattern!r}",
                )
        ranks.update(dict.fromkeys(self.groups - ranks.keys(), 0))

    def frame(
        self, roles: Sequence[str], ranks: Mapping[str, int], named: Sequence[int] | None = None
    ) -> Frame:
        """`named` is the value of an `Axes` attribute, counted from the front."""
        return self._frames(tuple(roles), tuple(sorted(ranks.items())), tuple(named or ()))

    def _frame(
        self, roles: tuple[str, ...], given: tuple[tuple[str, int], ...], named: tuple[int, ...]
    ) -> Frame:
        arguments, ranks = [], dict(given)
        for at, role in enumerate(roles):
            operand = self.operands[role]
            dims, into = (
                expand(self.patterns[role], ranks),
                expand(parse(operand.limit or ""), ranks),
            )
            if isinstance(operand, Index) and operand.variadic:
                into = (into[at - roles.index(role)],)
            elif operand.limit is not None and role not in self.counted:
                into = (patterns.merged(into),)
            if at == 0 and named and named[-1] - named[0] >= len(named):
                picked, others = iter(dims[: len(named)]), iter(dims[len(named) :])
                dims = tuple(next(picked if d in named else others) for d in range(len(dims)))
            larger = frozenset(_names(operand.larger, ranks))
            arguments.append(Argument(role, operand, dims, into, larger))
        results = tuple(expand(parse(result.pattern), ranks) for result in self.returns)
        return Frame(ranks, tuple(arguments), results, tuple(_touched(arguments, results)))


def _touched(arguments: Sequence[Argument], results: Sequence[Dims]) -> Iterator[tuple[str, ...]]:
    data = [one.dims for one in arguments if isinstance(one.operand, Data)] + list(results)
    for index in arguments:
        if isinstance(index.operand, Index) and index.operand.used is None:
            kin = (one.into for one in arguments if one.role == index.role)
            into = {name for dims in kin for name in patterns.names_in(dims)}
            for names in map(patterns.names_in, data):
                if into <= set(names):
                    both = (*patterns.names_in(index.dims), *(n for n in names if n not in into))
                    yield tuple(dict.fromkeys(both))


def _share_out(pattern: Pattern, rank: int, ranks: dict[str, int]) -> bool:
    """Give the pattern's first open group the axes that the rest leave. False if it cannot fit."""
    groups = groups_of(pattern)
    left = rank - patterns.fixed_rank(pattern) - sum(ranks.get(group, 0) for group in groups)
    unknown = [group for group in groups if group not in ranks]
    if unknown and left >= 0:
        ranks.update(dict.fromkeys(unknown, 0) | {unknown[0]: left})
    return left == 0 or (left > 0 and bool(unknown))


def _ascending(name: str, axes: Sequence[int], rank: int, indices: int) -> tuple[int, ...]:
    normal = normal_axes(axes, rank, name)
    if any(a > b for a, b in pairwise(normal)):
        raise CaseError(name, f"{list(axes)} is not ascending; sort it, and the indices with it")
    if len(normal) != indices:
        raise CaseError(name, f"names {len(normal)} axes for {indices} indices; give one per index")
    return normal


def _relation(text: str) -> Relation:
    match = re.fullmatch(r"([^<>=]+)([<>])(=?)([^<>=]+)", text)
    if match is None:
        raise InputError(f"requires: cannot read {text!r}; write it as 'k <= n' or 'k < a*b'")
    sides = (match[1], match[4]) if match[2] == "<" else (match[4], match[1])
    return Relation(*sides, int(not match[3]), text)
