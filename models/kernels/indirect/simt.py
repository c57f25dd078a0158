"""The SIMT template: each thread takes output positions in turn and reads straight from GM."""

from functools import lru_cache, partial
from math import prod

import numpy as np

from strideproof.models.address import indirect_simt as address
from strideproof.models.address.domain import wrap_unsigned
from strideproof.models.address.indirect import coordinates, dot
from strideproof.models.address.magic import Magic
from strideproof.models.ir.dtypes import Array
from strideproof.models.kernels import vector
from strideproof.models.kernels.indirect import common
from strideproof.models.kernels.indirect.common import Launch
from strideproof.models.machine import Lanes, Value
from strideproof.models.machine.launch import chunk_loop
from strideproof.models.passes.templates import SimtPlan
from strideproof.models.passes.templates.simt import Chain
from strideproof.models.passes.templates.tail import TailReduce

_magic = lru_cache(maxsize=1024)(Magic.of)


def run(launch: Launch, plan: SimtPlan) -> None:
    if plan.reduce:
        _launch_per_row(launch, plan, plan.reduce)
        return
    per_core = plan.split.rows_per_core
    for lanes, item in chunk_loop(plan.split.rows, per_core, plan.threads):
        start = address.core_start(lanes.core, per_core, plan.narrow_start)
        _threads(launch, plan, lanes, item + (start - lanes.core * per_core))


def _launch_per_row(launch: Launch, plan: SimtPlan, reduce: TailReduce) -> None:
    """The threads leave each row packed in UB, and the vector unit reduces it."""
    graph, split = plan.graph, plan.split
    sizes, boundary, dtype = graph.sizes, split.boundary, graph.types[reduce.source].dtype
    shape, strides = common.reduced_view(reduce, sizes)
    tiles = common.tiles_at_once(split, split.row_elems)
    row = launch.ub("reduce input", dtype, split.row_elems, tiles)
    reduced = launch.ub("reduce output", dtype, prod(shape[boundary:]), tiles)
    slots = np.arange(split.row_elems)
    kept = np.arange(prod(shape[boundary:])).reshape(shape[boundary:])
    for wave in launch.waves(tiles):
        threads = wave.lanes(thread=slots % plan.threads)
        values = _threads(launch, plan, threads, wave.row[:, None] * split.row_elems + slots)
        row.store(threads, slots, values[reduce.source])
        core = wave.lanes(kept.ndim)
        terms = row.load(core, slots.reshape(sizes[boundary:]))
        reduced.store(core, kept, common.reduce_row(reduce, terms, boundary))
        result = reduced.load(core, kept)
        for cast in reduce.casts:
            result = vector.cast(result, cast.attrs["dtype"])
        target = wave.addresses(sizes[:boundary], kept.shape, strides)
        launch.outputs[reduce.output].store(core, target, result)


def _divide(dividend: Array, divisor: int, bits: int) -> Array:
    return _magic(int(divisor), bits).divide(dividend)  # type: ignore[no-any-return, unused-ignore]


def _threads(launch: Launch, plan: SimtPlan, lanes: Lanes, position: Array) -> dict[str, Value]:
    """The body of the thread loop. Gives the values of the output chain."""
    graph, x, bits = plan.graph, plan.x, plan.bits
    sizes, axis = graph.sizes, graph.axis
    divide = partial(_divide, bits=bits)
    index_offset, base = address.policy_offsets(
        plan.policy, position, sizes, axis, x.sizes[axis], x.strides, plan.index_strides, divide
    )
    shared = {"index offset": index_offset, "position": position, "scalar": 0}
    reads = plan.index_chain.reads + plan.output_chain.reads
    coords = coordinates(position, sizes, divide) if any(r.at not in shared for r in reads) else []

    def execute(chain: Chain, values: dict[str, Value]) -> dict[str, Value]:
        for read in chain.reads:
            offset = shared[read.at] if read.at in shared else dot(coords, read.strides)
            values[read.name] = launch.inputs[read.name].load(lanes, wrap_unsigned(offset, bits))
        common.evaluate(graph, chain.nodes, values)
        return values

    x_name, index_name = graph.gather.args
    index = launch.index_values(lanes, execute(plan.index_chain, {})[index_name])
    gathered = launch.inputs[x_name].load(
        lanes, address.x_offset(base, index, x.strides[axis], bits)
    )
    values = execute(plan.output_chain, {graph.gather.out: gathered})
    for name in plan.stores:
        launch.outputs[name].store(lanes, position, values[name])
    return values
