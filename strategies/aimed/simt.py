"""Cases aimed at the variants and branches of the SIMT kernels that plain draws seldom meet."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import largest_float, round_to
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.models.kernels import simt
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import machines, one_op, sizes
from strideproof.strategies.draw.op_shapes import Problem
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.generator import Generators

_PACKED = ("contiguous",)


def _filled(choose: Choose, domain: Domain, blank: Case) -> Case:
    case = replace(blank, machine=machines.machine(choose, domain, blank.elements))
    return refill(Seeded(choose.seed()), domain, case)


def _small(choose: Choose, domain: Domain, count: int, least: int = 1) -> Shape:
    least = max(least, domain.min_size)
    return tuple(choose.integer(least, max(least, min(3, domain.max_size))) for _ in range(count))


def _need(allowed: bool, field: str, what: str) -> None:
    if not allowed:
        raise EmptyDomain(field, f"leaves no room for {what}; widen it")


def shared_index_plane(choose: Choose, domain: Domain) -> Case:
    """A gather on the last of three axes, with one index plane for the whole batch."""
    domain.ranks_within(3, 3)
    _need("broadcast" in domain.layouts, "layouts", "a broadcast index")
    batch, rows, extent = _small(choose, domain, 3, least=2)
    most = max(1, domain.max_elements // (batch * rows))
    shape = (batch, rows, sizes.size(choose, domain, min(most, 128)))
    problem = Problem(simt.GATHER, {"x": (batch, rows, extent), "index": shape}, {"axis": 2})
    blank = one_op.with_layouts(choose, replace(domain, layouts=_PACKED), problem)
    index = blank.inputs["index"]
    plane = Tensor(index.dtype, shape, (0, *index.strides[1:]), 0, Fill(0, 0, 1))
    return _filled(choose, domain, replace(blank, inputs={**blank.inputs, "index": plane}))


def unfusable_axes(choose: Choose, domain: Domain) -> Case:
    """A gather of high rank in which x outgrows the index on every other axis, so none fuse."""
    _need(domain.partial_index, "partial_index", "an index smaller than x")
    rank = choose.pick(domain.ranks_within(4, 8))
    index = tuple(max(domain.min_size, choose.integer(1, 2)) for _ in range(rank))
    x = tuple(size + d % 2 for d, size in enumerate(index))
    attrs = {"axis": choose.integer(0, rank - 1)}
    problem = Problem(simt.GATHER, {"x": x, "index": index}, attrs)
    return _filled(choose, domain, one_op.with_layouts(choose, domain, problem))


def crowded_scatter(choose: Choose, domain: Domain) -> Case:
    """Many updates for few places, so that threads and cores meet."""
    rank = choose.pick(domain.ranks_within(1, 3))
    axis = choose.integer(0, rank - 1)
    x = _small(choose, domain, rank)
    count = sizes.size(choose, domain, max(2, sizes.budget(choose, domain) // 9), least=2)
    index = (*x[:axis], count, *x[axis + 1 :])
    attrs = {"axis": axis, "reduce": choose.pick(domain.ways(indexed_op(simt.SCATTER)))}
    problem = Problem(simt.SCATTER, {"x": x, "index": index, "updates": index}, attrs)
    return _filled(choose, domain, one_op.with_layouts(choose, domain, problem))


def _advanced(choose: Choose, domain: Domain, op: str, x: Shape, axes: Sequence[int]) -> Case:
    index_ranks = [rank for rank in domain.index_ranks if rank in (1, 2)] or domain.index_ranks[:1]
    picked = _small(choose, domain, choose.pick(index_ranks), least=2)
    shapes = {"x": x}
    attrs: dict[str, Any] = {"axes": list(axes)}
    if op == simt.PUT:
        rest = tuple(size for d, size in enumerate(x) if d not in axes)
        at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        shapes["values"] = rest[:at] + picked + rest[at:]
        attrs["accumulate"] = choose.pick(domain.ways(indexed_op(op)))
    problem = Problem(op, shapes | {f"i{at}": picked for at in range(len(axes))}, attrs)
    return _filled(choose, domain, one_op.with_layouts(choose, domain, problem))


def separated_put(choose: Choose, domain: Domain) -> Case:
    """Indexed axes with a gap between them, and often with sliced axes before the first."""
    rank = choose.pick(domain.ranks_within(3, 5))
    gap = choose.integer(1, rank - 2) if choose.chance(0.4) else rank - 2
    first, last = (
        choose.pick((gap - 1, choose.integer(0, gap - 1))),
        choose.integer(gap + 1, rank - 1),
    )
    axes = [
        d for d in range(first, last + 1) if d in (first, last) or (d != gap and choose.chance(0.4))
    ]
    return _advanced(
        choose, domain, simt.PUT, _small(choose, domain, rank, choose.pick((2, 1))), axes
    )


def unit_index(choose: Choose, domain: Domain) -> Case:
    """Adjacent indexed axes that mostly have size 1, before a row that may pack into one unit."""
    _need(domain.min_size <= 1, "min_size", "an axis of size 1")
    rank = choose.pick(domain.ranks_within(2, 4))
    first = choose.integer(1, rank - 1)
    stop = choose.integer(first + 1, rank)
    rest = [2 if choose.chance(0.15) else 1 for _ in range(first, rank)]
    if stop < rank:
        rest[-1] = choose.pick((1, 2, 4, 8, 16))
    x = (*_small(choose, domain, first, least=2), *(min(size, domain.max_size) for size in rest))
    return _advanced(choose, domain, simt.PICK, x, range(first, stop))


def short_rows(choose: Choose, domain: Domain) -> Case:
    """Many short rows, for a few segments or for just enough to need a wider sort key."""
    domain.ranks_within(2, 2)
    row = _small(choose, domain, 1)[0]
    most = max(1, sizes.budget(choose, domain) // row)
    counts = [n for n in (254, 255, 256, 32766, 32767) if n * row <= domain.max_elements]
    wide_keys = counts and choose.chance(0.2)
    count = choose.pick(counts) if wide_keys else choose.integer(1, 4)
    rows = sizes.size(choose, domain, most, least=2)
    problem = Problem(simt.SUM, {"data": (rows, row), "ids": (rows,)}, {"num_segments": count})
    return _filled(choose, domain, one_op.with_layouts(choose, domain, problem))


def extreme_sums(choose: Choose, domain: Domain) -> Case:
    """A few floats from one end of their range, or not finite, where a scaled sum gives way."""
    domain.ranks_within(1, 1)
    floats = replace(domain, dtypes=domain.dtypes_among(("float32", "bfloat16", "float16")))
    rows = _small(choose, domain, 1, least=2)
    problem = Problem(simt.SUM, {"data": rows, "ids": rows}, {"num_segments": choose.integer(1, 2)})
    case = _filled(choose, floats, one_op.with_layouts(choose, floats, problem))
    data = case.inputs["data"]
    top = largest_float(data.dtype) / 4  # three such terms still have a sum
    ends = [top, -top, top / 1024, 1 / top / 256, 1.0]
    ends += [inf, -inf, nan] if domain.special_values else []
    storage = np.array([choose.pick(ends) for _ in range(min(data.storage_elems, 4))])
    source = round_to(np.resize(storage, data.storage_elems), data.dtype)
    return replace(case, inputs={**case.inputs, "data": replace(data, source=source)})


GENERATORS: Generators = {
    "shared_index_plane": (simt.GATHER, shared_index_plane),
    "unfusable_axes": (simt.GATHER, unfusable_axes),
    "crowded_scatter": (simt.SCATTER, crowded_scatter),
    "separated_put": (simt.PUT, separated_put),
    "unit_index": (simt.PICK, unit_index),
    "extreme_sums": (simt.SUM, extreme_sums),
    "short_rows": (simt.SUM, short_rows),
}
