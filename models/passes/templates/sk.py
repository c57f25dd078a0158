"""Planning the SK template, which cuts the graph around the gather and joins it by workspaces."""

from dataclasses import dataclass

from strideproof.models.address import indirect_sk as address
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.machine import block_bytes
from strideproof.models.passes.templates import operands, tail
from strideproof.models.passes.templates.graph import GatherGraph
from strideproof.models.passes.templates.operands import GatherOperand, spelled
from strideproof.models.passes.templates.split import Split, check_fit
from strideproof.models.passes.templates.windows import Window, check_library_reach, is_gapped


@dataclass(frozen=True, slots=True)
class Workspace:
    """An operand in GM, and the view through which its stage writes it."""

    elems: int
    shape: Shape
    strides: Shape


@dataclass(frozen=True, slots=True)
class SkPlan:
    """Scratch holds `slice_elems` of x, then from `offsets_start_bytes` one offset a lane."""

    graph: GatherGraph
    x: GatherOperand
    index: GatherOperand
    split: Split
    x_workspace: Workspace
    index_workspace: Workspace
    index_window: Window
    slice_elems: int
    offsets_start_bytes: int
    wraps_negatives: bool

    @property
    def scratch_bytes(self) -> int:
        return self.offsets_start_bytes + 4 * self.split.row_elems

    def describe(self) -> list[str]:
        graph = self.graph
        later = graph.cone(graph.case.outputs, (graph.gather.out,))
        return [
            f"stage 1: x {self.x}, to a workspace of {self.x_workspace.elems}",
            f"stage 2: index {self.index}, to a workspace of {self.index_workspace.elems}",
            f"stage 3: {self.split}; a slice of {self.slice_elems}, offsets from byte "
            f"{self.offsets_start_bytes}, index window {spelled(self.index_window.strides)}",
            f"stage 4: {', '.join(node.op for node in later) or 'a copy'}",
        ]

    @property
    def tags(self) -> set[str]:
        return set()


def plan(graph: GatherGraph, reduce: tail.TailReduce | None, faults: frozenset[str]) -> SkPlan:
    compact = "dynamic_never_compact" not in faults
    x, index = (
        operands.operand(graph, role, search=True, dynamic_compact=compact)
        for role in ("x", "index")
    )
    operands.check_dtypes(graph)
    _check_cuts(graph)
    axis, sizes, machine = graph.axis, graph.sizes, graph.case.machine
    value_dtype, index_dtype = (graph.types[arg].dtype for arg in graph.gather.args)
    width = itemsize(value_dtype)
    split = Split.at(axis, sizes, machine)
    window = Window.of(index_dtype, sizes[axis:], index.strides[axis:], is_gapped(index, axis))
    length = address.slice_elems(sizes, axis, x.sizes[axis], x.strides)
    result = SkPlan(
        *(graph, x, index, split, _workspace(x, faults), _workspace(index, faults), window),
        *(length, address.offsets_start_bytes(length, width), "raw_negative_index" not in faults),
    )
    row_bytes = block_bytes(result.scratch_bytes) + block_bytes(split.row_elems * width)
    check_fit(row_bytes + window.size_bytes, machine)
    check_library_reach(value_dtype, length)
    return result


def _check_cuts(graph: GatherGraph) -> None:
    gather = graph.gather
    if graph.fan_out(gather.out) > 1:
        raise Declined("the gather has several consumers")
    upstream = graph.cone(gather.args)
    broadcasts = {node.out for node in graph.nodes if node.op == "broadcast"}
    for node in (*upstream, *graph.users[gather.out]):
        shapes = {graph.types[name].shape for name in (*node.args, node.out)} - {()}
        if len(node.args) > 1 and (len(shapes) > 1 or not broadcasts.isdisjoint(node.args)):
            raise Declined("an op with several inputs, next to the gather, has a Broadcast operand")
    for role in ("x", "index"):
        operands.check_unshared_broadcast(graph, role)
    for node in upstream:
        if node.family == "reduce" and any(n.op == "broadcast" for n in graph.cone(node.args)):
            raise Declined("a reduce lies between a Broadcast and the gather")


def _workspace(operand: GatherOperand, faults: frozenset[str]) -> Workspace:
    """Gaps and zero strides are kept, so a Broadcast is never materialized."""
    elems, sizes = operand.layout.span, operand.sizes
    if "sk_expands_broadcast" in faults and operand.broadcast and operand.layout.kind == "strided":
        return Workspace(elems, sizes, row_major(sizes))
    stored = tuple(n if stride else 1 for n, stride in zip(sizes, operand.strides, strict=True))
    return Workspace(elems, stored, operand.strides)
