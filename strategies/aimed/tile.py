"""Cases that the tile gathers take as they are: boxes cut from larger tensors, and long tiles."""

from dataclasses import replace
from functools import partial
from math import prod

from strideproof.models.address.tile import INDEX_RANK, MAX_BURSTS, SOURCE_RANK
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import REALS, itemsize
from strideproof.models.ir.settings import PRESETS
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.kernels import tile
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import indices, layouts, machines, one_op, sizes, values
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.generator import Generators
from strideproof.strategies.traits import Layout, layout_kinds

_NATIVE_DTYPES = tuple(name for name in REALS if itemsize(name) <= 4)
_COUNTER_LIMIT = 1 << 16


def box(choose: Choose, domain: Domain, shape: Shape) -> Layout:
    """A slice with step 1 of a larger row-major tensor, if the domain allows one."""
    starts = [choose.pick((0, 1, 0, 3)) for _ in shape]
    raw = [
        start + size + choose.pick((0, 0, 1, 5)) for start, size in zip(starts, shape, strict=True)
    ]
    strides = row_major(raw)
    view = Layout(shape, strides, sum(a * b for a, b in zip(starts, strides, strict=True)))
    allowed = view.storage_elems <= domain.max_elements and layout_kinds(view) <= {*domain.layouts}
    return view if allowed else layouts.packed(shape)


def boxed(choose: Choose, domain: Domain, op: str) -> Case:
    """One node whose operands have the ranks that the kernels take, and start inside their raw
    tensors."""
    if op == tile.ROWS:
        index_ranks = tuple(rank for rank in domain.index_ranks if 1 <= rank <= INDEX_RANK)
        ranks = domain.ranks_within(1, SOURCE_RANK)
        domain = replace(domain, ranks=ranks, index_ranks=index_ranks or domain.index_ranks)
    case = one_op.structure(choose, domain, op)
    inputs = {}
    for name, tensor in case.inputs.items():
        view = box(choose, domain, tensor.shape)
        inputs[name] = replace(tensor, strides=view.strides, offset=view.offset)
    machine = machines.machine(choose, domain, case.elements)
    return refill(choose, domain, replace(case, inputs=inputs, machine=machine))


def long_tile(choose: Choose, domain: Domain) -> Case:
    """A gather whose one tile is about as long as a burst count or a 16-bit counter can hold."""
    most = min(domain.max_elements, domain.max_size)
    narrow = [name for name in domain.dtypes if itemsize(name) <= 2]
    shape: Shape
    if narrow and most >= _COUNTER_LIMIT and choose.chance(0.7):
        length = min(most, _COUNTER_LIMIT + choose.pick((0, -1, 1, 100)))
        dtype, shape, picks = choose.pick(narrow), (sizes.size(choose, domain, 9),), length
    else:
        rows = MAX_BURSTS + choose.pick((1, 0, 2, 100))
        dtype = values.dtype(choose, domain, _NATIVE_DTYPES)
        shape, picks = (choose.integer(1, 2), rows, choose.integer(1, 3)), 1
        if prod(shape) > most:
            shape = (1, rows, 1)
    if prod(shape) > most or len(shape) not in domain.ranks:
        raise EmptyDomain("max_elements", "leaves no room for a long tile; raise it")
    index_dtype = indices.dtype(choose, domain)
    inputs = {
        "x": values.data(choose, domain, dtype, layouts.packed(shape)),
        "index": indices.index(choose, domain, index_dtype, layouts.packed((picks,)), shape[0]),
    }
    return Case.single(tile.ROWS, inputs, {"axis": 0}, machine=replace(PRESETS["950"], cores=1))


def rows(choose: Choose, domain: Domain) -> Case:
    roomy = domain.max_elements >= _COUNTER_LIMIT  # such a budget is rare, so use it
    if domain.max_elements > MAX_BURSTS and choose.chance(0.5 if roomy else 0.1):
        try:
            return long_tile(choose, domain)
        except EmptyDomain:
            pass
    return boxed(choose, domain, tile.ROWS)


GENERATORS: Generators = {
    "tile_take": (tile.ROWS, rows),
    "tile_paged": (tile.PAGES, partial(boxed, op=tile.PAGES)),
}
