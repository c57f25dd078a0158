"""Real data through the strides that the pass chose, with poison in all padding.

Each routine addresses its operands as the hardware routine would, not as the pass says that they
lie: an elementwise op steps through all of them alike, and a reduce assumes aligned rows. So a
wrong stride reads padding or a neighbour, whether or not a property of the pass names it.
"""

from dataclasses import replace
from math import prod

import numpy as np

from strideproof.models.address.layout import offset, span
from strideproof.models.address.ub_strides import State
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ir.shapes import normal_axes
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.kernels import vector
from strideproof.models.kernels.staging import packed_copy
from strideproof.models.machine import Buffer, Device, Lanes, Value
from strideproof.models.machine.lanes import spread
from strideproof.models.passes.alignment import Aligned, Lowering, PaddedLayout, Vertex, access

# The pass runs after tiling, so the case counts as one tile whatever the size of UB.
_ROOM_BYTES = 1 << 28
_MAX_OUTPUT_SPAN_ELEMS = 1 << 26
_CORE = Lanes(0)
_PACKED, _ALIGNED, _SPACED = map(PaddedLayout, (State.PACKED, State.ALIGNED, State.SPACED))


def execute(lowered: Lowering, result: Aligned) -> dict[str, Array]:
    """The case's outputs. Each turn of the loops outside UB has a slot of its own in a buffer."""
    routines = _Routines(lowered, result)
    outputs = {}
    try:
        for vertex in result.graph.tensors:
            if vertex.op == "store":
                name = lowered.stores[vertex.name]
                outputs[name] = routines.store(vertex).reshape(lowered.case.types[name].shape)
            else:
                routines.define(vertex)
    except Finding as finding:  # buffers bear the case's own names, which would split one bug
        raise Finding(finding.kind, f"G6: {finding.message}", "G6 data") from None
    return outputs


def _addresses(shape: Shape, strides: Shape) -> Array:
    return np.asarray(offset(np.indices(shape, sparse=True), strides))


class _Routines:
    def __init__(self, lowered: Lowering, result: Aligned) -> None:
        self.lowered, self.result, self.graph = lowered, result, result.graph
        self.aligned = result.strategy == "aligned"
        self.device = Device(replace(lowered.case.machine, cores=1, ub_bytes=_ROOM_BYTES))
        self.buffers: dict[str, Buffer] = {}

    def _loop_shape(self, vertex: Vertex) -> Shape:
        return tuple(1 if d in vertex.vectorized else size for d, size in enumerate(vertex.shape))

    def _in_ub(self, vertex: Vertex, assumed: PaddedLayout | None) -> Array:
        placed = self.result.placed[vertex.name]
        held = placed.strides
        if assumed is not None:
            held, _ = vertex.lay_out(assumed, self.result.width_bytes)
        strides = [slot * placed.elems for slot in row_major(self._loop_shape(vertex))]
        for axis, stride in zip(vertex.vectorized, held, strict=True):
            strides[axis] = stride
        return _addresses(vertex.shape, tuple(strides))

    def _read(self, name: str, assumed: PaddedLayout | None = None) -> Value:
        vertex = self.graph[name]
        if vertex.is_buffer:
            return self.device.input("scalar", self.lowered.case.inputs[name]).load(_CORE, 0)
        return self.buffers[name].load(_CORE, self._in_ub(vertex, assumed))

    def define(self, vertex: Vertex) -> None:
        value = self._compute(vertex).move(lambda lanes: spread(lanes, vertex.shape))
        assumed = None
        if access.reduces_tail(vertex):
            assumed = _PACKED
        elif vertex.op == "load" and self.aligned and access.is_gapped(vertex):
            assumed = _SPACED
        elems = prod(self._loop_shape(vertex)) * self.result.placed[vertex.name].elems
        buffer = self.buffers[vertex.name] = self.device.ub(vertex.name, vertex.dtype, elems)
        buffer.store(_CORE, self._in_ub(vertex, assumed), value)

    def _compute(self, vertex: Vertex) -> Value:
        own, first = self.result.placed[vertex.name].layout, vertex.inputs[0]
        if vertex.op == "load":
            return self._load(vertex)
        if vertex.op == "reshape":
            return self._read(first).move(lambda lanes: lanes.reshape(vertex.shape))
        if vertex.op in ("broadcast", "pad", "remove_pad"):
            return self._read(first)
        node = self.lowered.nodes[vertex.name]
        if vertex.op == "elementwise":
            return vector.elementwise(
                node.op, [self._read(n, own) for n in vertex.inputs], node.attrs
            )
        if vertex.op == "reduce":
            pairs = enumerate(zip(self.graph[first].shape, vertex.shape, strict=True))
            axes = [d for d, (before, after) in pairs if before != after]
            return vector.reduce(node.op, self._read(first, _ALIGNED), axes, keepdims=True)
        if vertex.op == "concat":
            assumed = own if access.joins_slabs(vertex) and not self.aligned else None
            return vector.concat([self._read(n, assumed) for n in vertex.inputs], vertex.axis)
        perm = normal_axes(node.attrs["perm"], len(node.attrs["perm"]))
        added = len(vertex.shape) - len(perm)
        order = (*range(added), *(added + d for d in perm))
        return self._read(first).move(lambda lanes: lanes.transpose(order))

    def _load(self, vertex: Vertex) -> Value:
        tensor = self.lowered.case.inputs[vertex.name]
        source = self.device.input("input", tensor)
        if vertex.name in self.lowered.copied:
            source = packed_copy(self.device, "input copy", source, tensor.shape, tensor.strides)
        return source.load(_CORE, _addresses(vertex.shape, vertex.strides))

    def store(self, vertex: Vertex) -> Array:
        elems = span(vertex.shape, vertex.strides)
        if elems > max(_MAX_OUTPUT_SPAN_ELEMS, prod(vertex.shape)):
            raise Declined("the output strides span too much memory")
        addresses = _addresses(vertex.shape, vertex.strides)
        if self.lowered.case.alignment and np.unique(addresses).size < addresses.size:
            raise Declined("the output strides overlap")
        output = self.device.gm("output", vertex.dtype, elems)
        value = self._read(vertex.inputs[0], _SPACED if access.is_gapped(vertex) else None)
        output.store(_CORE, addresses, value)
        return self.device.result(output, vertex.shape, vertex.strides)
