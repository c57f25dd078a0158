"""The frame of a call to a declared op: which operands it has, and how many axes each group."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from strideproof.models.ir.form.attributes import Axes, Axis, Rank
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.form.patterns import Pattern, fixed_rank, groups_of, parse
from strideproof.models.ir.form.signature import Frame
from strideproof.models.ir.limits import MAX_RANK
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain, free_indices
from strideproof.strategies.draw import sizes

_INDEX_RANK_WEIGHTS = {0: 1.0, 1: 12.0, 2: 5.0, 3: 1.5}
_PLAIN_CHANCE = 0.3


class Framed(NamedTuple):
    """`placed` has the attributes that say where axes lie, counted from the front.

    A `plain` call is an everyday one: a vector or a table of rows, and a list of indices. Kernels
    keep most of their special paths for these, chosen by which one extent is long.
    """

    frame: Frame
    placed: dict[str, Any]
    plain: bool


@lru_cache(maxsize=256)
def _needed(op: IndexedOp) -> frozenset[str]:
    """The groups that have an axis at least, since an index names a place in them."""
    operands = op.signature.operands.values()
    indices = (one for one in operands if isinstance(one, Index))
    return frozenset(group for one in indices for group in groups_of(parse(one.into or "")))


def rank_range(domain: Domain, op: IndexedOp) -> tuple[int, int]:
    """The least and the greatest rank of the op's first operand."""
    return _rank_range(op, domain.index_ranks[0])


@lru_cache(maxsize=256)
def _rank_range(op: IndexedOp, least_index_rank: int) -> tuple[int, int]:
    main = op.signature.patterns[op.args[0]]
    groups = set(groups_of(main))
    if not groups:
        return len(main), len(main)
    least = fixed_rank(main) + len(groups & _needed(op))
    for role in free_indices(op):
        pattern = op.signature.patterns[role]
        if groups.issuperset(groups_of(pattern)):
            least += max(0, least_index_rank - fixed_rank(pattern))
    results = (fixed_rank(parse(one.pattern)) for one in op.signature.returns)
    return least, MAX_RANK - max([0, *(rank - fixed_rank(main) for rank in results)])


def some_axis(choose: Choose, rank: int) -> int:
    """The last and the first axis have kernels of their own, so they come up more often."""
    return choose.pick((rank - 1, 0) * (rank // 2) + tuple(range(rank)))


def framed(choose: Choose, domain: Domain, op: IndexedOp, most_elems: int) -> Framed:
    least, most = rank_range(domain, op)
    usual = [rank for rank in (2, 2, 1) if rank in domain.ranks and least <= rank <= most]
    plain = bool(usual) and 1 in domain.index_ranks and domain.min_size <= 1
    plain = plain and choose.chance(_PLAIN_CHANCE)
    if least == most:
        rank = domain.ranks_within(least, most)[0]
    else:
        rank = (
            choose.pick(usual)
            if plain
            else sizes.rank(choose, domain, least, most, elements=most_elems)
        )
    draft = _Ranks(choose, domain, op, plain, MAX_RANK - rank)
    draft.fit(op.signature.patterns[op.args[0]], rank)
    roles = [role for role in op.args if role not in op.optional or choose.chance(0.6)]
    for role in sorted(op.args, key=lambda role: role not in free_indices(op)):
        draft.complete(role)
    if op.variadic:
        (group,) = groups_of(parse(op.signature.operands[roles[-1]].limit or ""))
        roles += roles[-1:] * (draft.ranks[group] - 1)
    frame = op.signature.frame(roles, draft.ranks, draft.named)
    if max(map(len, (*(one.dims for one in frame.arguments), *frame.results))) > MAX_RANK:
        raise EmptyDomain("ranks", f"leads to a tensor of over {MAX_RANK} axes; lower it")
    return Framed(frame, draft.placed(frame), plain)


class _Ranks:
    def __init__(
        self, choose: Choose, domain: Domain, op: IndexedOp, plain: bool, room: int
    ) -> None:
        self._choose, self._domain, self._op, self._plain = choose, domain, op, plain
        self._room = room  # for axes beside those of the first operand
        self._placing = {one.of: (name, one) for name, one in op.signature.placing.items()}
        self._fixed = dict(domain.fixed)
        self.ranks: dict[str, int] = {}
        self.named: list[int] | None = None

    def fit(self, pattern: Pattern, rank: int) -> None:
        """Give the pattern's open groups so many axes that it has this rank."""
        for at, word in enumerate(pattern):
            name, attribute = self._placing.get(word.dim.name or "", ("", None))
            before, after = pattern[:at], pattern[at + 1 :]
            if isinstance(attribute, Axes) and word.group not in self.ranks:
                self._name_axes(word.group, before, after, rank)
                return
            if isinstance(attribute, Axis) and self._open(before) and self._open(after):
                first, last = self._least(before), rank - 1 - self._least(after)
                axis = first + some_axis(self._choose, last - first + 1)
                if isinstance(fixed := self._fixed.get(name), int):
                    axis = fixed % rank
                self.fit(before, axis)
                self.fit(after, rank - 1 - axis)
                return
        groups = self._open(pattern)
        for group in groups:
            spare = rank - self._least(pattern)
            if spare < 0:
                raise EmptyDomain("fixed", "asks for more axes than the ranks have; raise them")
            own = spare if group == groups[-1] else self._share(group, spare)
            self.ranks[group] = own + (group in _needed(self._op))

    def _open(self, pattern: Pattern) -> list[str]:
        return [group for group in groups_of(pattern) if group not in self.ranks]

    def _least(self, pattern: Pattern) -> int:
        groups = groups_of(pattern)
        return fixed_rank(pattern) + sum(self.ranks.get(g, g in _needed(self._op)) for g in groups)

    def _share(self, group: str, spare: int) -> int:
        """How many of the spare axes go to a group that is not the last."""
        choose, domain, patterns = self._choose, self._domain, self._op.signature.patterns
        name, attribute = self._placing.get(group, ("", None))
        indices = [patterns[r] for r in free_indices(self._op) if group in groups_of(patterns[r])]
        if isinstance(attribute, Rank):
            if isinstance(fixed := self._fixed.get(name), int):
                return fixed
            most = min([spare, *(max(domain.index_ranks) - fixed_rank(one) for one in indices)])
            asked = domain.batch_dims or not attribute.extension
            return choose.integer(0, max(0, most)) if asked and not self._plain else 0
        if indices:
            least = self._least(indices[0])
            return self._index_rank(least, least + spare) - least
        return 0 if self._plain else choose.pick((0, spare, choose.integer(0, spare)))

    def _index_rank(self, least: int, most: int) -> int:
        ranks = [rank for rank in self._domain.index_ranks if least <= rank <= most]
        if not ranks:
            raise EmptyDomain("index_ranks", f"has none from {least} to {most}; add one")
        if self._plain and least + 1 in ranks:
            return least + 1
        return self._choose.weighted((r, _INDEX_RANK_WEIGHTS.get(r - least, 0.6)) for r in ranks)

    def _name_axes(self, group: str, before: Pattern, after: Pattern, rank: int) -> None:
        choose, axes = self._choose, list(range(rank))
        many = min(rank, choose.weighted(((1, 7), (2, 5), (3, 2), (4, 0.5), (rank, 1.5))))
        if self._plain:
            named = [0]
        elif many < rank and choose.chance(0.5 if many > 1 else 0.4):
            # Axes that a slice parts have a rule of their own, and chance would seldom part them.
            parting = choose.integer(1, rank - 2) if many > 1 else rank
            sides = [choose.pick(side) for side in (axes[:parting], axes[parting + 1 :]) if side]
            others = [axis for axis in axes if axis not in (parting, *sides)]
            named = sorted([*sides, *choose.shuffled(others)][:many])
        else:
            first = choose.pick((0, 0, rank - many, choose.integer(0, rank - many)))
            named = axes[first : first + many]
        at = named[0] if named[-1] - named[0] == len(named) - 1 else 0
        self.named, self.ranks[group] = named, len(named)
        self.fit(before, at)
        self.fit(after, rank - at - len(named))

    def complete(self, role: str) -> None:
        """Draw the groups that only a later operand has. Often it has the first one's rank."""
        pattern = self._op.signature.patterns[role]
        if self._open(pattern):
            least = self._least(pattern)
            if role in free_indices(self._op):
                rank = self._index_rank(least, least + self._room + 1)
            else:
                rank = least + self._choose.weighted(_INDEX_RANK_WEIGHTS.items())
                rank = max(least, MAX_RANK - self._room) if self._choose.chance(0.35) else rank
            self.fit(pattern, rank)
        elif role in free_indices(self._op):
            self._index_rank(self._least(pattern), self._least(pattern))

    def placed(self, frame: Frame) -> dict[str, Any]:
        found: dict[str, int | Sequence[int] | None] = {}
        for of, (name, attribute) in self._placing.items():
            if isinstance(attribute, Axis):
                holder = frame.holder(of)
                found[name] = holder and holder[1]
            else:
                found[name] = self.named if isinstance(attribute, Axes) else self.ranks[of]
        return found
