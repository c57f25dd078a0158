"""Cases whose sizes lie on the numbers that a target compared them with, and on either side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.ops import OPS
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.strategies.draw.op_shapes import Problem
from strideproof.strategies.draw.refill import refill

# What the target had, and what it compared that with. A tile's length comes with 0.
Comparison = tuple[int, int]
_TRIES_PER_CASE = 12
_USUAL_ELEMS = 1 << 16  # larger cases come the less often the more they cost


def on_thresholds(
    choose: Choose, domain: Domain, case: Case, compared: Sequence[Comparison], count: int
) -> Iterator[Case]:
    """At most `count`, each with one size moved. Dtypes and machine stay, since the numbers do."""
    node = case.only_node
    if node is None or node.family != "indexed" or not compared:
        return
    axes = case.axes(node)
    held = dict.fromkeys(name for one in axes.arguments for name in names_in(one.dims))
    held |= {one.of: None for one in OPS[node.op].attrs.values() if isinstance(one, Size)}
    sizes = {name: axes.sizes[name] for name in held if axes.sizes[name]}
    tried = set()
    for _ in range(count * _TRIES_PER_CASE if sizes else 0):
        name, size = _moved(choose, case, sizes, choose.pick(compared))
        if size < 1 or size == sizes[name] or (name, size) in tried:
            continue
        tried.add((name, size))
        with suppress(CaseError, BrokenReference):
            if made := _resized(choose, domain, case, name, size):
                yield made
                count -= 1
        if not count:
            return


def _moved(choose: Choose, case: Case, sizes: dict[str, int], pair: Comparison) -> tuple[str, int]:
    """A number that a size divides is taken to grow with it."""
    had, wanted = pair if not pair[0] or choose.chance(0.7) else pair[::-1]
    factors = [name for name, size in sizes.items() if size > 1 and had % size == 0]
    name = choose.pick(factors if factors and choose.chance(0.8) else list(sizes))
    unit = choose.pick([1, *(itemsize(one.dtype) for one in case.inputs.values())])
    per_size = had / sizes[name] if had else unit
    times = choose.pick((1, 1, 1, 2, 3))
    return name, int(times * wanted / per_size) + choose.pick((0, 0, 0, 1, 1, -1))


def _resized(choose: Choose, domain: Domain, case: Case, name: str, size: int) -> Case | None:
    (node,) = case.nodes
    axes = case.axes(node)
    sizes = {**axes.sizes, name: size}
    shapes = {}
    for arg, one in zip(node.args, axes.arguments, strict=True):
        own = case.inputs[arg].shape
        pairs = zip(reversed(own), reversed(one.dims), strict=False)
        moved = [
            n if n < dim.size(axes.sizes) else n + dim.size(sizes) - dim.size(axes.sizes)
            for n, dim in pairs
        ]
        shapes[arg] = tuple(reversed(moved))
    grown = [
        *shapes.values(),
        *(
            [d.size(sizes) for d in dims]
            for dims in axes.frame.results
            if sizes.keys() >= set(names_in(dims))
        ),
    ]
    largest = max(map(prod, grown))
    affordable = largest <= domain.max_elements and choose.chance(_USUAL_ELEMS / (largest + 1))
    if len(shapes) < len(node.args) or not affordable:
        return None
    declared = OPS[node.op].attrs
    stated = {k: size for k, one in declared.items() if isinstance(one, Size) and one.of == name}
    problem = Problem(node.op, shapes, {**node.attrs, **stated}, node.absent)
    made = refill(choose, domain, one_op.with_layouts(choose, _as_typed(domain, case), problem))
    return replace(made, machine=case.machine) if domain.admits(made) else None


def _as_typed(domain: Domain, case: Case) -> Domain:
    (node,) = case.nodes
    kinds = zip(node.args, case.axes(node).arguments, strict=True)
    typed = [(case.inputs[arg].dtype, isinstance(one.operand, Data)) for arg, one in kinds]
    dtypes, index_dtypes = (
        tuple(one for one in allowed if (one, is_data) in typed) or allowed
        for allowed, is_data in ((domain.dtypes, True), (domain.index_dtypes, False))
    )
    return replace(domain, dtypes=dtypes, index_dtypes=index_dtypes)
