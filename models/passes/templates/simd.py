"""Planning the SIMD template, which copies each row's windows to UB and gathers there."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from strideproof.models.address import indirect_simd as address
from strideproof.models.address.domain import cdiv
from strideproof.models.ir import dynamic
from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.machine import block_bytes
from strideproof.models.passes.alignment import after_gather
from strideproof.models.passes.templates import operands, tail
from strideproof.models.passes.templates.graph import GatherGraph, sink
from strideproof.models.passes.templates.operands import GatherOperand, spelled
from strideproof.models.passes.templates.split import Split, check_fit
from strideproof.models.passes.templates.windows import Window, check_library_reach, is_gapped

MAX_STEPS = (1 << 16) - 1  # the dense kernel counts its steps in a uint16


@dataclass(frozen=True, slots=True)
class ShapeGroup:
    """The tensors that share one shape, that of x or that of the index, and their room in UB.

    `loads` gives each input's strides in GM. A Broadcast takes no room: `sources` names the
    tensor that it repeats.
    """

    sizes: Shape
    loads: Mapping[str, Shape]
    nodes: tuple[Node, ...]
    windows: Mapping[str, Window]
    sources: Mapping[str, str]

    def holder(self, name: str) -> str:
        return self.sources.get(name, name)

    def window(self, name: str) -> Window:
        return self.windows[self.holder(name)]


@dataclass(frozen=True, slots=True)
class SimdPlan:
    """`kernel` is dense, gather_api or strided; the first two have a `mode`.

    `x_strides` and `index_strides` are what the kernel is given. It runs `lanes` lanes a row.
    `stalls_index` and `keeps_last_piece` are the defects S3 and S4 of its 16-bit loops.
    """

    graph: GatherGraph
    x: GatherOperand
    index: GatherOperand
    split: Split
    reduce: tail.TailReduce | None
    stores: tuple[str, ...]
    x_frame: ShapeGroup
    frame: ShapeGroup
    kernel: str
    mode: str | None
    x_strides: Shape
    index_strides: Shape
    lanes: int
    repacks: bool
    wraps_negatives: bool
    stalls_index: bool
    keeps_last_piece: bool

    @property
    def result(self) -> Window:
        return self.frame.windows[self.graph.gather.out]

    @property
    def ub_bytes(self) -> int:
        windows = (*self.x_frame.windows.values(), *self.frame.windows.values())
        scratch = block_bytes(4 * self.lanes) if self.kernel == "strided" else 0
        return scratch + sum(window.size_bytes for window in windows)

    def describe(self) -> list[str]:
        axis, gather = self.graph.axis, self.graph.gather
        ops = [n.op for n in self.x_frame.nodes + self.frame.nodes if n.op != "broadcast"]
        return [
            f"x {self.x}; window of {self.x_frame.window(gather.args[0]).elems}, "
            f"read with {spelled(self.x_strides[axis:])}",
            f"index {self.index}; window of {self.frame.window(gather.args[1]).elems}, "
            f"read with {spelled(self.index_strides[axis:])}",
            str(self.split),
            f"kernel {self.kernel}{f' ({self.mode})' if self.mode else ''}, lanes {self.lanes}; "
            f"result strides {spelled(self.result.strides)}{', repacked in place' * self.repacks}",
            f"each row: {', '.join(ops)}; {self.ub_bytes} bytes of UB",
            *([f"{self.reduce.node.op} in UB over {self.reduce.pattern}"] if self.reduce else []),
        ]

    @property
    def tags(self) -> set[str]:
        tags = {f"simd_kernel:{self.kernel}", f"simd_repack:{'yes' if self.repacks else 'no'}"}
        return tags | {f"simd_mode:{self.mode}"} if self.mode else tags


def plan(
    graph: GatherGraph,
    reduce: tail.TailReduce | None,
    faults: frozenset[str],
    gather_api: bool = False,
) -> SimdPlan:
    compact = "dynamic_never_compact" not in faults
    x, index = (
        operands.operand(graph, role, search=False, dynamic_compact=compact)
        for role in ("x", "index")
    )
    dense = {x.layout.kind, index.layout.kind} == {"dense"}
    if gather_api and not dense:
        raise Declined("the gather API needs dense operands")
    graph = _sunk(graph, x)
    operands.check_dtypes(graph)
    stores = tail.stored_outputs(graph, reduce)
    axis, sizes, gather = graph.axis, graph.sizes, graph.gather
    unseen = "stop_at_fork" in faults and tail.forks(graph)
    if reduce and not unseen and ("R" in reduce.pattern[:axis] or not reduce.is_simple_from(axis)):
        raise Declined("the reduce pattern is not simple from the gather axis on")

    x_window, x_strides = _operand_window(graph, x, 0, bool(reduce), faults)
    index_window, index_strides = _operand_window(graph, index, 1, bool(reduce), faults)
    x_frame = _frame(graph, gather.args[:1], x, x_window, {})
    given = _windows_after_gather(graph, reduce, faults)
    frame = _frame(graph, (gather.args[1], *tail.sinks(stores, reduce)), index, index_window, given)

    split = Split.at(axis, sizes, graph.case.machine)
    lanes = given[gather.out].elems
    padded = lanes != split.row_elems
    kernel, mode, repacks = "strided", None, False
    if dense and (not padded or "simd_dense_ignores_padding" in faults):
        kernel = "gather_api" if gather_api else "dense"
        mode = address.dense_mode(sizes, x_strides, axis, lanes)
    elif gather_api:
        raise Declined("the gather API needs a result without padding")
    elif "simd_no_repack" not in faults:
        lanes, repacks = split.row_elems, padded
    paired = mode == "direct" and (itemsize(x_window.dtype), index_window.dtype) == (2, "int32")
    result = SimdPlan(
        *(graph, x, index, split, reduce, stores, x_frame, frame, kernel, mode),
        *(x_strides, index_strides, lanes, repacks, "raw_negative_index" not in faults),
        stalls_index=paired and "simd_index_load_stalls" in faults,
        keeps_last_piece="simd_keeps_last_piece" in faults,
    )
    check_fit(result.ub_bytes, graph.case.machine)
    _check_kernel_limits(result, faults)
    return result


def _sunk(graph: GatherGraph, x: GatherOperand) -> GatherGraph:
    """One-input ops run on whichever is smaller, x or the gather's result."""
    results, table = operands.planned(dynamic.product(*graph.sizes), dynamic.product(*x.sizes))
    if results > table or graph.gather.args[0] == graph.gather.args[1]:
        return graph
    chain = graph.unary_chain(graph.gather.args[0])
    movable = takewhile(lambda n: n.op != "broadcast" and graph.fan_out(n.out) == 1, chain)
    return sink(graph, list(movable))


def _operand_window(
    graph: GatherGraph, operand: GatherOperand, position: int, reduces: bool, faults: frozenset[str]
) -> tuple[Window, Shape]:
    """Where an operand is written, and the strides that the kernel is told it has."""
    axis, dtype = graph.axis, graph.types[graph.gather.args[position]].dtype
    sizes, strides = operand.sizes[axis:], operand.strides[axis:]
    gapped = is_gapped(operand, axis)
    written = told = Window.of(dtype, sizes, strides, gapped and not reduces)
    if operand.layout.kind == "dense":
        return written, operand.strides
    if "simd_aligns_gapped_operand" in faults:
        told = Window.of(dtype, sizes, strides, gapped)
    if "dynamic_never_compact" in faults and operand.broadcast and operand.layout.dynamic:
        told = Window.of(dtype, sizes, row_major(sizes))
    return written, operand.strides[:axis] + told.strides


def _windows_after_gather(
    graph: GatherGraph, reduce: tail.TailReduce | None, faults: frozenset[str]
) -> dict[str, Window]:
    """The alignment pass lays out the gather's result and all that is computed from it."""
    case, axis, sizes = graph.case, graph.axis, tuple(map(int, graph.sizes))
    if graph.nodes != case.nodes:
        case = Case(case.inputs, graph.nodes, case.outputs, case.machine)
    layouts = after_gather(case, graph.gather.out, len(sizes) - axis, faults)
    reduced = {node.out for node in (reduce.node, *reduce.casts)} if reduce else set()
    windows = {}
    for node in graph.nodes:
        dtype, shape = graph.types[node.out]
        if reduce and node.out in reduced:
            kept = iter(layouts[node.out].strides)
            keeps = len(shape) == len(sizes)
            strides = [
                next(kept) if keeps or d not in reduce.axes else 0 for d in range(len(sizes))
            ]
            shape = tuple(1 if d in reduce.axes else size for d, size in enumerate(sizes))
            windows[node.out] = Window(dtype, shape[axis:], tuple(strides[axis:]))
        elif node.out in graph.after and shape == sizes:
            windows[node.out] = Window(dtype, sizes[axis:], layouts[node.out].strides[axis:])
    return windows


def _frame(
    graph: GatherGraph,
    wanted: tuple[str, ...],
    operand: GatherOperand,
    operand_window: Window,
    given: Mapping[str, Window],
) -> ShapeGroup:
    """Room for all that `wanted` needs. The first of them is the operand."""
    axis, sizes, stop = graph.axis, operand.sizes, (graph.gather.out,)
    needed = {node.out for node in graph.cone(wanted, stop)} | (given.keys() & stop)
    nodes = tuple(node for node in graph.nodes if node.out in needed)
    loads = {name: operands.load_strides(graph, name, sizes) for name in graph.loads(wanted, stop)}
    windows = {
        name: Window.of(graph.types[name].dtype, sizes[axis:], strides[axis:])
        for name, strides in loads.items()
    }
    sources: dict[str, str] = {}
    for node in nodes:
        if node.op == "broadcast" and (node.out != wanted[0] or operand.broadcast):
            sources[node.out] = sources.get(node.args[0], node.args[0])
        elif node.out in given:
            windows[node.out] = given[node.out]
        else:
            shapes = [windows[sources.get(arg, arg)].shape for arg in node.args]
            shape = tuple(map(max, zip(*shapes, strict=True)))
            windows[node.out] = Window.of(graph.types[node.out].dtype, shape, shape)
        if node.out == wanted[0]:
            windows[sources.get(node.out, node.out)] = operand_window
    windows[sources.get(wanted[0], wanted[0])] = operand_window
    windows |= {name: window for name, window in given.items() if name not in needed}
    return ShapeGroup(sizes, loads, nodes, windows, sources)


def _check_kernel_limits(plan: SimdPlan, faults: frozenset[str]) -> None:
    graph = plan.graph
    x_name, index_name = graph.gather.args
    if plan.kernel == "dense" and cdiv(plan.lanes, address.REGISTER_LANES) > MAX_STEPS:
        raise Declined("a row takes more steps than a uint16 counts")
    if plan.kernel != "dense":
        window = plan.x_frame.window(x_name)
        check_library_reach(window.dtype, window.elems)
    if plan.kernel != "gather_api":
        return
    shared = any(graph.fan_out(name) > 1 for name in (index_name, plan.frame.holder(index_name)))
    if shared and "simd_gather_api_clobbers_index" not in faults:
        raise Declined("the gather API would overwrite an index that has another user")
