"""Moving a case's sizes, above all onto the numbers that a target compared them with.

The cases here are structures: `refill` gives them values.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from math import prod

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import one_op
from strideproof.strategies.draw.op_shapes import Problem

_MOST_FILLED_ELEMS = 1 << 16  # a structure whose results hang on values needs those at once


def free_sizes(case: Case) -> dict[str, int]:
    """The named sizes that the operands or attributes of a single indexed op give."""
    (node,) = case.nodes
    axes = case.axes(node)
    held = dict.fromkeys(name for one in axes.arguments for name in names_in(one.dims))
    held |= {one.of: None for one in OPS[node.op].attrs.values() if isinstance(one, Size)}
    return {name: max(1, axes.sizes[name]) for name in held}


def onto(choose: Choose, case: Case, had: int, wanted: int) -> dict[str, int]:
    """One size, moved so that `had` becomes `wanted`, a multiple of it, or a neighbour.

    A number that a size divides is taken to grow with it. A `had` of 0 stands for any one size,
    in elements or in bytes.
    """
    sizes = free_sizes(case)
    factors = [name for name, size in sizes.items() if size > 1 and had % size == 0]
    name = choose.pick(factors if factors and choose.chance(0.8) else list(sizes))
    unit = choose.pick([1, *(itemsize(one.dtype) for one in case.inputs.values())])
    per_size = had / sizes[name] if had else unit
    times = choose.pick((1, 1, 1, 1, 2, 3))
    past = (1 if wanted > had else -1) * bool(had)
    return {name: max(1, int(times * wanted / per_size) + choose.pick((0, 0, past, past, 1, -1)))}


def filling(choose: Choose, case: Case, name: str, size_bytes: int) -> dict[str, int]:
    """Sizes at which each operand with the axis `name` takes at least so many bytes."""
    (node,) = case.nodes
    sizes = free_sizes(case)
    if choose.chance(0.6):
        sizes = {other: min(size, choose.pick((1, 2, 2, 3))) for other, size in sizes.items()}
    axes = case.axes(node)
    typed = zip(node.args, (one.dims for one in axes.arguments), strict=True)
    holders = [(arg, names_in(dims)) for arg, dims in typed if name in names_in(dims)]
    slices = [
        itemsize(case.types[arg].dtype) * prod(sizes[other] for other in names if other != name)
        for arg, names in holders
    ]
    return sizes | {name: size_bytes // min(slices, default=1) + choose.integer(1, 64)}


def resized(
    choose: Choose, domain: Domain, case: Case, moved: Mapping[str, int], retyped: bool = False
) -> Case:
    """Dtypes stay, unless it is `retyped`. May raise `CaseError`."""
    problem = moved_problem(domain, case, moved)
    return one_op.with_layouts(choose, domain if retyped else as_typed(domain, case), problem)


def moved_problem(domain: Domain, case: Case, moved: Mapping[str, int]) -> Problem:
    (node,) = case.nodes
    axes = case.axes(node)
    sizes = {**axes.sizes, **moved}
    shapes = {}
    for arg, one in zip(node.args, axes.arguments, strict=True):
        pairs = zip(reversed(case.inputs[arg].shape), reversed(one.dims), strict=False)
        shapes[arg] = tuple(
            n if n < dim.size(axes.sizes) else n + dim.size(sizes) - dim.size(axes.sizes)
            for n, dim in pairs
        )[::-1]
    known = (dims for dims in axes.frame.results if sizes.keys() >= set(names_in(dims)))
    largest = max(map(prod, [*shapes.values(), *([d.size(sizes) for d in one] for one in known)]))
    op = indexed_op(node.op)
    most = min(domain.max_elements, _MOST_FILLED_ELEMS if op.sized_by_values else largest)
    if len(shapes) < len(node.args) or largest > most:
        raise EmptyDomain("max_elements", "is below the resized case")
    stated = {
        k: moved[one.of] for k, one in op.attrs.items() if isinstance(one, Size) and one.of in moved
    }
    return Problem(node.op, shapes, {**node.attrs, **stated}, node.absent)


def as_typed(domain: Domain, case: Case) -> Domain:
    """The domain with only the case's dtypes."""
    (node,) = case.nodes
    kinds = zip(node.args, case.axes(node).arguments, strict=True)
    typed = ((case.inputs[arg].dtype, isinstance(one.operand, Data)) for arg, one in kinds)
    return _as_typed(domain, frozenset(typed))


@lru_cache(maxsize=256)
def _as_typed(domain: Domain, typed: frozenset[tuple[str, bool]]) -> Domain:
    dtypes, index_dtypes = (
        tuple(one for one in allowed if (one, is_data) in typed) or allowed
        for allowed, is_data in ((domain.dtypes, True), (domain.index_dtypes, False))
    )
    return replace(domain, dtypes=dtypes, index_dtypes=index_dtypes)
