"""The theorems about a user's layout rule: what holds of each layout that it accepts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import prod
from typing import Any

from strideproof.models.address.domain import Bool, Int, both, either, negate
from strideproof.models.address.layout import offset, span
from strideproof.verify.proofs.cpp.function import CppFunction
from strideproof.verify.proofs.proof import Proof, SymbolicProof
from strideproof.verify.proofs.suspects import suspect_layouts
from strideproof.verify.proofs.theorem import Theorem

Rule = Callable[[Any, Any], object]
Numbers = Sequence[Int]
DEFAULT_CLAIM = "no-overlap"
ADDRESS_BITS = 48
_LAYOUT = ("shape", "strides")


def overlap(p: Proof, shape: Numbers, strides: Numbers, repeats_count: bool = False) -> Bool:
    """Declares two coordinates, and says whether they are a collision."""
    first, second = p.coordinates("first", shape), p.coordinates("second", shape)
    for size, stride, *coordinates in zip(shape, strides, first, second, strict=True):
        for coordinate in coordinates:
            p.scale(coordinate, size - 1, by=stride)
    axes = zip(strides, first, second, strict=True)
    apart = either(*(both(repeats_count or s != 0, a != b) for s, a, b in axes))
    address = p.show("address", offset(first, strides))
    return both(apart, address == offset(second, strides))


def _is_contiguous(_: Proof, shape: Numbers, strides: Numbers) -> Bool:
    axes = enumerate(zip(shape, strides, strict=True))
    return both(*(either(n == 1, s == prod(shape[d + 1 :])) for d, (n, s) in axes))


def _is_dense(_: Proof, shape: Numbers, strides: Numbers) -> Bool:
    """Elements fill their span exactly when the axes longer than 1 have distinct strides, each of
    which is 1 or the extent of another such axis."""
    axes = list(zip(shape, strides, strict=True))
    distinct = (either(n == 1, m == 1, s != t) for (n, s), (m, t) in combinations(axes, 2))
    follows = (
        either(
            n == 1, s == 1, *(both(m > 1, t > 0, s == m * t) for m, t in axes[:d] + axes[d + 1 :])
        )
        for d, (n, s) in enumerate(axes)
    )
    return both(*distinct, *follows)


@dataclass(frozen=True, slots=True)
class _Claim:
    label: str
    scope: str
    holds: Callable[[Proof, Numbers, Numbers], Bool]


CLAIMS = {
    DEFAULT_CLAIM: _Claim(
        "no accepted layout overlaps",
        "No layout that the rule accepts overlaps, except that an axis of stride 0 may repeat "
        "elements (--claim injective counts those too).",
        lambda p, shape, strides: negate(overlap(p, shape, strides)),
    ),
    "injective": _Claim(
        "each element of an accepted layout has its own address",
        "No two elements of a layout that the rule accepts share an address, even by stride 0.",
        lambda p, shape, strides: negate(overlap(p, shape, strides, repeats_count=True)),
    ),
    "dense": _Claim(
        "each accepted layout is dense",
        "A layout that the rule accepts fills its span with no gap and no repeat, in some order "
        "of the axes.",
        _is_dense,
    ),
    "contiguous": _Claim(
        "each accepted layout is contiguous",
        "A layout that the rule accepts is row-major, whatever the strides of axes of size 1.",
        _is_contiguous,
    ),
}


def _accepts(rule: Rule, shape: Numbers, strides: Numbers) -> Bool:
    return bool(rule(shape, strides))


def _fits_memory(shape: Numbers, strides: Numbers) -> Bool:
    numbers = (*shape, *strides, span(shape, strides), prod(shape))
    return both(*(number < 1 << ADDRESS_BITS for number in numbers))


def _is_compiled(*rules: Rule) -> bool:
    return any(isinstance(rule, CppFunction) for rule in rules)


def _layout(p: Proof, rank: int, is_compiled: bool) -> tuple[Numbers, Numbers]:
    shape, strides = p.integers("shape", rank, 1), p.integers("strides", rank, 0)
    if is_compiled:
        p.assume(_fits_memory(shape, strides))
        # This follows, and spares a query for most sums that might overflow.
        p.assume(*(n * s < 2 << ADDRESS_BITS for n, s in zip(shape, strides, strict=True)))
    elif isinstance(p, SymbolicProof):
        p.path.int64_scope = partial(_fits_memory, shape, strides)
    return shape, strides


def _holds(rule: Rule, rank: int, claim: _Claim, p: Proof) -> None:
    shape, strides = _layout(p, rank, _is_compiled(rule))
    if isinstance(rule, CppFunction) and isinstance(p, SymbolicProof):
        cases = [where & accepts for where, (accepts,) in rule.cases(p.path, shape, strides)]
        p.claim_in_cases(cases, claim.holds(p, shape, strides), claim.label)
    else:
        p.assume(p.call(_accepts, rule, shape, strides))
        p.claim(claim.holds(p, shape, strides), claim.label)


def _agree(rule: Rule, other: Rule, rank: int, p: Proof) -> None:
    shape, strides = _layout(p, rank, _is_compiled(rule, other))
    first = p.show("the rule accepts", p.call(_accepts, rule, shape, strides))
    second = p.show("the other accepts", p.call(_accepts, other, shape, strides))
    p.assume(either(first, second))
    p.claim(both(first, second), "the two rules accept the same layouts")


def _range(rank: int, *rules: Rule) -> str:
    if _is_compiled(*rules):
        return (
            f"Rank {rank}, all sizes >= 1 and strides >= 0 with strides, span and element count "
            f"below 2^{ADDRESS_BITS}, in C++'s integer widths and with no signed overflow, as "
            "clang and its standard library compile it."
        )
    return f"Rank {rank}, all sizes >= 1 and strides >= 0, in Python's unbounded integers."


def classifier_theorem(
    rule: Rule, rank: int, name: str | None = None, claim: str = DEFAULT_CLAIM
) -> Theorem:
    """`rule(shape, strides)` gets two tuples, and returns something true for what it accepts."""
    return Theorem(
        name or rule.__name__,
        partial(_holds, rule, rank, CLAIMS[claim]),
        f"{CLAIMS[claim].scope} The rule ends without raising. {_range(rank, rule)}",
        vacuous=f"the rule accepts nothing at rank {rank}; does it return its answer?",
        inputs=_LAYOUT,
        suspects=partial(suspect_layouts, rule, rank),
    )


def agreement_theorem(rule: Rule, other: Rule, rank: int, name: str) -> Theorem:
    return Theorem(
        name,
        partial(_agree, rule, other, rank),
        f"The rules accept the same layouts, and end without raising. {_range(rank, rule, other)}",
        vacuous=f"each rule accepts nothing at rank {rank}; do they return their answers?",
        inputs=_LAYOUT,
        suspects=partial(suspect_layouts, None, rank),
    )
