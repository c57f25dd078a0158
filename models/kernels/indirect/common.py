"""What the three templates share at run time: GM, the tile loop, and scalar or vector code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from strideproof.models.address.indexing import wrap_index
from strideproof.models.address.indirect import coordinates, dot
from strideproof.models.address.tiling import chunk_bounds
from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import Array, itemsize
from strideproof.models.ir.outcome import Finding
from strideproof.models.ir.tensor import Shape
from strideproof.models.kernels import vector
from strideproof.models.machine import Buffer, Device, Lanes, Value
from strideproof.models.machine.launch import STEP_LANES
from strideproof.models.passes.templates import Plan
from strideproof.models.passes.templates.graph import GatherGraph
from strideproof.models.passes.templates.split import Split
from strideproof.models.passes.templates.tail import TailReduce


class Launch:
    """One run of a plan: the device, with the case's inputs and outputs in its GM."""

    def __init__(self, plan: Plan) -> None:
        case = plan.graph.case
        self.plan, self.device = plan, Device(case.machine)
        self.inputs = {name: self.device.input(name, one) for name, one in case.inputs.items()}
        self.outputs = {
            name: self.device.gm(name, case.types[name].dtype, prod(case.types[name].shape))
            for name in case.outputs
        }
        x_name, index_name = plan.graph.gather.args
        self._roles = dict.fromkeys(self.outputs, "output")
        self._roles |= dict.fromkeys(self.inputs, "side input")
        self._roles |= dict.fromkeys(plan.graph.loads([index_name]), "index input")
        self._roles |= dict.fromkeys(plan.graph.loads([x_name]), "x input")
        self._local: list[Buffer] = []

    def ub(self, name: str, dtype: str, elems: int, tiles: int, role: str | None = None) -> Buffer:
        self._roles[name] = role or name
        self._local.append(self.device.ub(name, dtype, elems, self.plan.split.cores, tiles))
        return self._local[-1]

    def waves(self, tiles: int) -> Iterator["Wave"]:
        """The tile loop of every core, `tiles` turns at a time. Each turn finds UB stale."""
        split = self.plan.split
        start, stop = chunk_bounds(np.arange(split.cores), split.rows_per_core, split.rows)
        for first in range(0, split.rows_per_core, tiles):
            row = start + first + np.arange(tiles)[:, None]
            tile, core = np.nonzero(row < stop)
            yield Wave(core, tile, row[tile, core])
            if first + tiles < split.rows_per_core:
                for buffer in self._local:
                    buffer.discard()

    def index_values(self, lanes: Lanes, loaded: Value) -> Array:
        values = self.device.as_address(lanes, loaded)
        extent = self.plan.x.sizes[self.plan.graph.axis]
        return wrap_index(values, extent) if self.plan.wraps_negatives else values

    def results(self) -> dict[str, Array]:
        types = self.plan.graph.case.types
        return {name: self.device.result(b, types[name].shape) for name, b in self.outputs.items()}

    def by_role(self, finding: Finding) -> Finding:
        """The finding with a site that does not depend on what the case calls its tensors."""
        # An input may be an output too, and then both buffers have its name.
        stored = finding.kind in ("unwritten", "race") and finding.site in self.outputs
        site = "output" if stored else self._roles.get(finding.site, finding.site)
        return Finding(finding.kind, finding.message, site, finding.conflict)


@dataclass(frozen=True, slots=True)
class Wave:
    """Rows that run in one lockstep step, each with its core and its copy of that core's UB."""

    core: Array
    tile: Array
    row: Array

    def lanes(self, axes: int = 1, thread: Array | None = None) -> Lanes:
        """For addresses with one leading axis of rows, and then this many more."""
        return Lanes(lead(self.core, axes), thread, lead(self.tile, axes))

    def addresses(self, split_sizes: Shape, shape: Shape, strides: Sequence[int]) -> Array:
        """The GM offsets of each row's window. `strides` covers the split axes too."""
        outer = len(split_sizes)
        start = 0 * self.row + dot(coordinates(self.row, split_sizes), strides[:outer])
        return lead(start, len(shape)) + offsets(shape, strides[outer:])


def lead(values: Array, axes: int) -> Array:
    return values.reshape(-1, *(1,) * axes)


def offsets(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """The offset of every element of a view, in its shape."""
    total = np.zeros((), np.int64)
    for size, stride in zip(shape, strides, strict=True):
        total = total[..., None] + np.arange(size) * int(stride)
    return total


def tiles_at_once(split: Split, row_cost_elems: int) -> int:
    """Short rows share a step, so that their number costs no Python loop."""
    return max(1, min(split.rows_per_core, STEP_LANES // (split.cores * row_cost_elems)))


def library_gather(lanes: Lanes, source: Buffer, byte_offsets: Value) -> Value:
    """UB to UB, by uint32 byte offsets."""
    return source.load(lanes, byte_offsets.data.astype(np.int64) // itemsize(source.dtype))


def evaluate(graph: GatherGraph, nodes: Iterable[Node], values: dict[str, Value]) -> None:
    """Add the nodes' results to `values`. A Broadcast stays implicit until a reduce needs it."""
    for node in nodes:
        args = [values[arg] for arg in node.args]
        if node.op == "broadcast":
            values[node.out] = args[0]
        elif node.family == "reduce":
            whole = expanded(args[0], graph.types[node.args[0]].shape)
            values[node.out] = vector.reduce(node.op, whole, **node.attrs)
        else:
            values[node.out] = vector.elementwise(node.op, args, node.attrs)


def expanded(value: Value, shape: Shape) -> Value:
    return value.move(lambda lanes: np.broadcast_to(lanes, shape))


def reduce_row(reduce: TailReduce, rows: Value, boundary: int) -> Value:
    """Reduce each row over those of the reduced axes that lie in it, keeping the rank."""
    axes = [1 + d - boundary for d in reduce.axes if d >= boundary]
    return vector.reduce(reduce.node.op, rows, axes, keepdims=True)


def reduced_view(reduce: TailReduce, sizes: Shape) -> tuple[Shape, Shape]:
    """The shape and the strides of the reduce's output in GM, with its rank kept."""
    shape = tuple(1 if d in reduce.axes else size for d, size in enumerate(sizes))
    return shape, tuple(prod(shape[d + 1 :]) * (size > 1) for d, size in enumerate(shape))
