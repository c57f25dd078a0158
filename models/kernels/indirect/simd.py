"""The SIMD template: per row, copy the windows to UB, compute and gather there, and store."""

from collections.abc import Iterable, Mapping

import numpy as np

from strideproof.models.ir.case import Node
from strideproof.models.ir.tensor import row_major
from strideproof.models.kernels import vector
from strideproof.models.kernels.indirect import common, simd_gather
from strideproof.models.kernels.indirect.common import Launch, Wave
from strideproof.models.machine import Buffer, Lanes, Value
from strideproof.models.passes.templates import SimdPlan
from strideproof.models.passes.templates.simd import ShapeGroup


class _Tensors:
    """The buffers of one frame, each addressed through the strides of its own window."""

    def __init__(
        self, launch: Launch, frame: ShapeGroup, tiles: int, roles: Mapping[str, str], suffix: str
    ) -> None:
        self.launch, self.frame = launch, frame
        self.slots = {n: common.offsets(w.shape, w.strides) for n, w in frame.windows.items()}
        self.buffers = {
            name: launch.ub(f"{name} {suffix}", one.dtype, one.elems, tiles, roles.get(name, "row"))
            for name, one in frame.windows.items()
        }

    def buffer(self, name: str) -> Buffer:
        return self.buffers[self.frame.holder(name)]

    def read(self, lanes: Lanes, name: str) -> Value:
        return self.buffer(name).load(lanes, self.slots[self.frame.holder(name)])

    def write(self, lanes: Lanes, name: str, value: Value) -> None:
        self.buffers[name].store(lanes, self.slots[name], value)

    def copy_in(self, wave: Wave, lanes: Lanes) -> None:
        graph = self.launch.plan.graph
        for name, strides in self.frame.loads.items():
            shape = self.frame.windows[name].shape
            source = wave.addresses(graph.sizes[: graph.axis], shape, strides)
            self.write(lanes, name, self.launch.inputs[name].load(lanes, source))

    def compute(self, lanes: Lanes, flat: Lanes, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.out in self.frame.sources:
                continue
            result = self.frame.windows[node.out]
            windows = [self.frame.window(arg) for arg in node.args]
            if all((one.shape, one.strides) == (result.shape, result.strides) for one in windows):
                # Tensors that lie alike take one flat vector call, which runs over the padding too.
                slots = np.arange(result.elems)
                args = [self.buffer(arg).load(flat, slots) for arg in node.args]
                self.buffers[node.out].store(flat, slots, _apply(node, args))
            else:
                self.write(lanes, node.out, _apply(node, [self.read(lanes, a) for a in node.args]))


def _apply(node: Node, args: list[Value]) -> Value:
    return args[0] if node.op == "broadcast" else vector.elementwise(node.op, args, node.attrs)


def run(launch: Launch, plan: SimdPlan) -> None:
    graph, reduce = plan.graph, plan.reduce
    sizes, axis, gather = graph.sizes, graph.axis, graph.gather
    x_name, index_name = gather.args
    windows = (*plan.x_frame.windows.values(), *plan.frame.windows.values())
    tiles = common.tiles_at_once(plan.split, max(window.elems for window in windows))
    roles = {plan.frame.holder(index_name): "index window", gather.out: "gather result"}
    table = _Tensors(
        launch, plan.x_frame, tiles, {plan.x_frame.holder(x_name): "x window"}, "window"
    )
    row = _Tensors(launch, plan.frame, tiles, roles, "row")
    scratch = None
    if plan.kernel == "strided":
        scratch = launch.ub("byte offsets", "uint32", plan.lanes, tiles)
    buffers = simd_gather.Buffers(
        table.buffer(x_name), row.buffer(index_name), row.buffer(gather.out), scratch
    )
    cut = plan.frame.nodes.index(gather)
    for wave in launch.waves(tiles):
        lanes, flat = wave.lanes(len(sizes) - axis), wave.lanes()
        table.copy_in(wave, lanes)
        row.copy_in(wave, lanes)
        table.compute(lanes, flat, plan.x_frame.nodes)
        row.compute(lanes, flat, plan.frame.nodes[:cut])
        simd_gather.KERNELS[plan.kernel](launch, plan, wave, buffers)
        row.compute(lanes, flat, plan.frame.nodes[cut + 1 :])
        for name in plan.stores:
            target = wave.addresses(sizes[:axis], sizes[axis:], row_major(sizes))
            launch.outputs[name].store(lanes, target, row.read(lanes, name))
        if reduce:
            last = reduce.node.out
            row.write(lanes, last, common.reduce_row(reduce, row.read(lanes, reduce.source), axis))
            for cast in reduce.casts:
                row.write(lanes, cast.out, _apply(cast, [row.read(lanes, last)]))
                last = cast.out
            shape, strides = common.reduced_view(reduce, sizes)
            target = wave.addresses(sizes[:axis], shape[axis:], strides)
            launch.outputs[reduce.output].store(lanes, target, row.read(lanes, last))
