"""index and index_put: one thread for each element of the result, or of the values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from math import prod

import numpy as np

from strideproof.models.address import simt_index
from strideproof.models.address.indexing import packed_strides
from strideproof.models.address.tiling import grid_cores
from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.outcome import Run
from strideproof.models.kernels.protocol import Faults
from strideproof.models.kernels.simt import switches
from strideproof.models.kernels.simt.host import (
    SimtHost,
    SimtOperand,
    Variant,
    check_rank,
    run_variants,
)
from strideproof.models.kernels.simt.index_places import (
    Indexing,
    dense_plan,
    stage_indices,
    strided_plan,
)
from strideproof.models.kernels.simt.sorted_put import sorted_put
from strideproof.models.machine import Lanes, Runs
from strideproof.models.machine.launch import grid_lanes, grid_loop, grid_runs
from strideproof.models.machine.runs import pays

_STRIDED_RANK = 4
# What the API widens before an accumulating put.
_WIDENED = dict.fromkeys(("int8", "uint8", "int16", "uint16"), "int32")
_WIDENED |= dict.fromkeys(("float16", "bfloat16"), "float32")


def run(case: Case, faults: Faults) -> Sequence[Run]:
    node = case.nodes[0]
    putting = node.op == "index_put"
    tensors = [case.inputs[arg] for arg in node.args]
    index_shapes = [case.types[arg].shape for arg in node.index_args]
    indexing = Indexing.of(tensors[0].shape, index_shapes, node.attrs["axes"])
    rank, count = len(indexing.x_shape), len(indexing.axes)
    check_rank(rank)

    names = ["pair"] if not putting and rank == count == 2 else []
    names.append("adjacent" if indexing.adjacent else "separated")
    if max(rank, len(indexing.picked)) <= _STRIDED_RANK:
        strided = ["strided_all"] * (not putting and rank == count >= 2) + ["strided"]
        views = any(not tensor.is_row_major for tensor in tensors[putting:])
        views = views or any(shape != indexing.picked for shape in index_shapes)
        names = strided + names if views else names + strided
    body = _put if putting else _load
    variants = [Variant(name, partial(body, variant=name, indexing=indexing)) for name in names]
    if putting:
        variants.append(Variant("sorted", partial(sorted_put, indexing=indexing), True))
    return run_variants(case, faults, variants)


def _load(host: SimtHost, variant: str, indexing: Indexing) -> Array:
    x = host.staged(host.operand(0, "x"), dense=not variant.startswith("strided"))
    y = host.device.gm("y", host.dtype, prod(host.shape))
    result = SimtOperand(y, host.shape, tuple(packed_strides(host.shape)))
    for lanes, source, target in _addresses(host, variant, indexing, x, result):
        y.store(lanes, target, x.buffer.load(lanes, source))
    return host.finish(y)


def _put(host: SimtHost, variant: str, indexing: Indexing) -> Array:
    accumulate = host.node.attrs["accumulate"]
    dtype = _WIDENED.get(host.dtype, host.dtype) if accumulate else host.dtype
    host.note(f"the kernel works in place, so the host first copies x, as {dtype}")
    y = host.copy(host.operand(0, "x"), "y" if dtype == host.dtype else "widened y", dtype)
    if 0 in indexing.result_shape:
        return host.finish(y.buffer)
    values = host.operand(1, "values").stretched(indexing.result_shape)
    values = host.staged(values, variant != "strided", dtype)
    if accumulate and dtype != "bool":
        host.note_update("add", dtype)
    for lanes, target, source in _addresses(host, variant, indexing, y, values):
        value = values.buffer.load(lanes, source)
        if not accumulate:
            y.buffer.store(lanes, target, value, collide=True)
        elif dtype == "bool":
            y.buffer.store(lanes, target, value, value.data, collide=True)
        else:
            y.buffer.atomic(lanes, target, value)
    return host.finish(y.buffer)


def _addresses(
    host: SimtHost, variant: str, indexing: Indexing, x: SimtOperand, own: SimtOperand
) -> Iterator[tuple[Lanes, Array | Runs, Array | Runs]]:
    """Each step's lanes, with their addresses in x and in `own`: the result or the values."""
    putting, dense = host.node.op == "index_put", not variant.startswith("strided")
    indices = stage_indices(host, 1 + putting, indexing.picked, dense)
    full_range = host.has(switches.INDEX_WIDTH_FULL_RANGE)
    spans = [x.size if full_range else x.span, own.span, *(index.span for index in indices)]
    wide_indices = not dense and not putting and indices[0].buffer.dtype == "int64"
    bits = host.offset_bits(
        64 if wide_indices else simt_index.index_bits(spans, own.size, full_range)
    )

    unit_elems = 1
    if dense and not indexing.mask[-1] and not host.node.attrs.get("accumulate"):
        *outer, row_elems = indexing.x_shape
        unit_elems = simt_index.packing(row_elems, itemsize(host.dtype))
        indexing = replace(indexing, x_shape=(*outer, row_elems // unit_elems))
    if unit_elems > 1:
        unit_bytes = unit_elems * itemsize(host.dtype)
        host.note(f"rows move in units of {unit_bytes} bytes", f"{host.node.op}.unit:{unit_bytes}")
    if dense:
        plan = dense_plan(host, variant, indexing, bits)
    else:
        plan = strided_plan(host, variant, indexing, bits, x.strides, own.strides, indices)

    items, scale = own.size // unit_elems, host.machine.scale_threads
    cores = grid_cores(items, scale(plan.items_per_core), host.machine.cores)
    host.launching(items, cores, scale(plan.threads))
    extents = indexing.indexed(indexing.x_shape)
    cut = putting and host.has(switches.PUT_OFFSETS_32)
    threads, within_unit = scale(plan.threads), np.arange(unit_elems)

    def locate(lanes: Lanes, item: Array) -> tuple[Array, Array]:
        slots, base, own_address = plan.place(item)
        pairs = zip(indices, slots, strict=True)
        values = [host.load_index(index.buffer, lanes, slot) for index, slot in pairs]
        picked = simt_index.picked_offset(values, extents, plan.x_strides)
        return simt_index.x_offset(base, picked, bits, cut), own_address

    def by_element(lanes: Lanes, item: Array) -> tuple[Lanes, Array, Array]:
        if unit_elems == 1:
            return lanes, *locate(lanes, item)
        units = (one[..., None] * unit_elems + within_unit for one in locate(lanes, item))
        return lanes.each(), next(units), next(units)

    # Updates that land in a drawn order, or that round, are taken one by one.
    ordered = putting and (host.node.attrs["accumulate"] or host.machine.order)
    if ordered or not pays(plan.row_items * unit_elems, own.size):
        yield from starmap(by_element, grid_loop(items, cores, threads, bits=bits))
        return
    for lanes, row in grid_runs(items, plan.row_items, cores, threads, bits, unit_elems):
        # Along a row the offsets rise by 1 until they wrap, so its ends show whether they do.
        ends = row.first.T + np.array([[0], [row.length - 1]])
        places = locate(grid_lanes(ends, cores, threads), ends)
        if all((last - first == row.length - 1).all() for first, last in places):
            runs = (Runs(one[:1].T * unit_elems, row.length * unit_elems) for one in places)
            yield lanes, next(runs), next(runs)
        else:
            yield by_element(grid_lanes(row.listed(), cores, threads), row.listed())
