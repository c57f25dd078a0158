"""The calls that a claim is about, and their forms: ranks, axes and other choices."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.form import attributes, patterns
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.form.signature import Frame
from strideproof.strategies.domain import Domain, free_indices


@dataclass(frozen=True)
class ClaimScope:
    """The calls that a claim is about. Without `wraps`, no index that could wrap is negative."""

    op: IndexedOp
    rank: int
    domain: Domain
    max_size: int
    max_elements: int
    wraps: bool

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(name for name in self.domain.dtypes if "complex" not in name)

    @property
    def is_packed(self) -> bool:
        return set(self.domain.layouts) <= {"contiguous", "offset", "reversed"}

    def admits(self, case: Case) -> bool:
        tensors = case.inputs.values()
        return (
            self.domain.admits(case)
            and all(max(one.shape, default=0) <= self.max_size for one in tensors)
            and all(max(one.size, one.storage_elems) <= self.max_elements for one in tensors)
        )


class CallForm(NamedTuple):
    """A call without its sizes. `attrs` has the attributes that are no sizes."""

    frame: Frame
    attrs: Mapping[str, Any]


def call_forms(scope: ClaimScope) -> Iterator[CallForm]:
    op, domain, signature = scope.op, scope.domain, scope.op.signature
    fixed, groups = dict(domain.fixed), sorted(signature.groups)
    first = patterns.groups_of(signature.patterns[op.args[0]])
    indexed = {
        group
        for one in signature.operands.values()
        if isinstance(one, Index)
        for group in patterns.groups_of(patterns.parse(one.into or ""))
    }
    most = {g: scope.rank if g in first else max(*domain.index_ranks, scope.rank) for g in groups}
    choices = {
        name: [fixed[name]]
        if name in fixed
        else domain.ways(op)
        if (name, one) == op.reduce
        else one.options
        for name, one in op.attrs.items()
        if isinstance(one, attributes.Choice)
    }
    for counts in sorted(product(*(range(g in indexed, most[g] + 1) for g in groups)), key=sum):
        ranks = dict(zip(groups, counts, strict=True))
        rank_of = {role: len(patterns.expand(p, ranks)) for role, p in signature.patterns.items()}
        if rank_of[op.args[0]] != scope.rank:
            continue
        if any(rank_of[role] not in domain.index_ranks for role in free_indices(op)):
            continue
        for frame, placed in _placings(scope, ranks):
            for values in product(*choices.values()):
                yield CallForm(frame, placed | dict(zip(choices, values, strict=True)))


def _placings(scope: ClaimScope, ranks: dict[str, int]) -> Iterator[tuple[Frame, dict[str, Any]]]:
    op, domain, fixed = scope.op, scope.domain, dict(scope.domain.fixed)
    signature, named = op.signature, list[Any]([None])
    for one in signature.placing.values():
        if isinstance(one, attributes.Axes):
            pattern = signature.patterns[op.args[0]]
            before = pattern[: [word.dim.names for word in pattern].index((one.of,))]
            named = [
                axes
                for axes in combinations(range(scope.rank), ranks[one.of])
                if len(patterns.expand(before, ranks)) == axes[0] * (axes[-1] - axes[0] < len(axes))
            ]
    for absent, axes in product(product((False, True), repeat=len(op.optional)), named):
        roles = [r for r in op.args if not dict(zip(op.optional, absent, strict=True)).get(r)]
        if op.variadic:
            (group,) = patterns.groups_of(patterns.parse(signature.operands[roles[-1]].limit or ""))
            roles += roles[-1:] * (ranks[group] - 1)
        frame, spellings = signature.frame(roles, ranks, axes), {}
        for name, one in signature.placing.items():
            if isinstance(one, attributes.Rank):
                asked = domain.batch_dims or name in fixed or not one.extension
                ways: list[Any] = [ranks[one.of]] * (asked or not ranks[one.of])
            elif isinstance(one, attributes.Axes):
                signs = [(d, d - scope.rank)[: 1 + domain.negative_axes] for d in axes]
                ways = list(product(*signs))
            else:
                at, axis = frame.holder(one.of) or (0, 0)
                ways = [axis, axis - len(frame.arguments[at].dims)][: 1 + domain.negative_axes]
            spellings[name] = [way for way in ways if fixed.get(name, way) == way]
        for values in product(*spellings.values()):
            yield frame, dict(zip(spellings, values, strict=True))
