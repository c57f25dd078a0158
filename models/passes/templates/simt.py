"""Planning the SIMT template, in which each thread computes whole output elements from GM."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from strideproof.models.address import indirect_simt as address
from strideproof.models.address.layout import span
from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.machine import block_bytes
from strideproof.models.passes.templates import operands, tail
from strideproof.models.passes.templates.graph import GatherGraph, sink
from strideproof.models.passes.templates.operands import GatherOperand, spelled
from strideproof.models.passes.templates.split import Split, check_fit

DATA_CACHE_BYTES = 32768


@dataclass(frozen=True, slots=True)
class Read:
    """How a thread addresses one input: at the policy's index offset, at its output position,
    or at an offset of the Load's own, from its coordinates and `strides`."""

    name: str
    at: Literal["index offset", "position", "own offset", "scalar"]
    strides: Shape


@dataclass(frozen=True, slots=True)
class Chain:
    """Scalar code: it makes its reads, then runs its nodes."""

    reads: tuple[Read, ...]
    nodes: tuple[Node, ...]

    def __str__(self) -> str:
        reads = [f"{read.name} at {read.at}" for read in self.reads]
        return ", ".join(reads + [n.op for n in self.nodes if n.op != "broadcast"]) or "empty"


@dataclass(frozen=True, slots=True)
class SimtPlan:
    """x is the input `graph.gather.args[0]`. `index_strides` are those behind the index offset.

    `stores` are the outputs that threads write. `narrow_start` keeps a core's start in an int32.
    """

    graph: GatherGraph
    x: GatherOperand
    index: GatherOperand
    split: Split
    reduce: tail.TailReduce | None
    policy: str
    bits: int
    threads: int
    index_strides: Shape
    index_chain: Chain
    output_chain: Chain
    stores: tuple[str, ...]
    wraps_negatives: bool
    narrow_start: bool

    def describe(self) -> list[str]:
        return [
            f"x {self.x}",
            f"index {self.index}",
            str(self.split),
            f"policy {self.policy}, uint{self.bits} offsets, threads {self.threads}",
            f"index chain: {self.index_chain}; index strides {spelled(self.index_strides)}",
            f"output chain: {self.output_chain}; stores {', '.join(self.stores) or 'nothing'}",
            *([f"{self.reduce.node.op} in UB over {self.reduce.pattern}"] if self.reduce else []),
        ]

    @property
    def tags(self) -> set[str]:
        return {f"simt_policy:{self.policy}", f"simt_offset_bits:{self.bits}"}


def plan(graph: GatherGraph, reduce: tail.TailReduce | None, faults: frozenset[str]) -> SimtPlan:
    x, index = (
        operands.operand(
            graph,
            role,
            search=True,
            zero_gap="simt_no_zero_gap" not in faults,
            dynamic_compact="dynamic_never_compact" not in faults,
        )
        for role in ("x", "index")
    )
    graph = _with_bare_x(graph)
    operands.check_dtypes(graph)
    if "stop_at_fork" in faults and tail.forks(graph):
        raise Declined("no Store was found before a fork")
    stores = _stores(graph, reduce, faults)
    sizes, machine = graph.sizes, graph.case.machine
    if reduce and not reduce.is_simple_from(max(0, reduce.pattern.find("R"))):
        raise Declined("the reduce pattern is not simple from its first reduced axis on")
    split = Split.at(reduce.pattern.index("R") if reduce else len(sizes), sizes, machine)
    check_fit(machine.scale_bytes(DATA_CACHE_BYTES) + _reduce_bytes(graph, reduce, split), machine)

    views = {
        name: operands.load_strides(graph, name, sizes)
        for name in graph.loads(graph.gather.args[1:])
        if graph.types[name].shape
    }
    zeroed = [strides for strides in views.values() if 0 in strides]
    index_strides = zeroed[0] if zeroed else index.strides
    policy = _policy(graph, x, index, bool(zeroed))
    index_chain, output_chain = _chains(graph, tail.sinks(stores, reduce), index_strides, faults)
    reads = index_chain.reads + output_chain.reads
    if "simt_no_runtime_scalar" in faults and any(read.at == "scalar" for read in reads):
        raise Declined("scalar code cannot take a run-time scalar")

    full_range = "simt_offsets_to_2_32" in faults
    bits = _offset_bits(graph, x, reads, policy, full_range)
    launch_elems = split.row_elems if reduce else split.rows_per_core
    threads = machine.scale_threads(address.thread_count(launch_elems, bits))
    return SimtPlan(
        *(graph, x, index, split, reduce, policy, bits, threads, index_strides),
        *(index_chain, output_chain, stores, "raw_negative_index" not in faults, full_range),
    )


def _with_bare_x(graph: GatherGraph) -> GatherGraph:
    operands.check_unshared_broadcast(graph, "x")
    name = graph.gather.args[0]
    chain = graph.unary_chain(name)
    root = chain[-1].args[0] if chain else name
    shared = name == graph.gather.args[1] or any(graph.fan_out(n.out) > 1 for n in chain)
    if root not in graph.case.inputs or (chain and shared):
        raise Declined("x is not a bare Load once its one-input ops are sunk")
    return sink(graph, chain)


def _stores(
    graph: GatherGraph, reduce: tail.TailReduce | None, faults: frozenset[str]
) -> tuple[str, ...]:
    stores = tail.stored_outputs(graph, reduce)
    index_name = graph.gather.args[1]
    chain = {node.out for node in graph.cone([index_name])}.union(graph.loads([index_name]))
    if "simt_drops_index_users" in faults:
        stores = tuple(
            name for name in stores if name in graph.after or not _uses(graph, name, chain)
        )
    if any(name not in graph.after and name not in chain for name in stores):
        raise Declined("an output is neither after the gather nor in the index chain")
    if "simt_one_destination" in faults:
        main = tail.main_sink(graph, reduce)
        stores = tuple(n for n in stores if n not in graph.after or (n == main and not reduce))
    return stores


def _uses(graph: GatherGraph, name: str, chain: set[str]) -> bool:
    return not chain.isdisjoint(graph.loads([name]))


def _reduce_bytes(graph: GatherGraph, reduce: tail.TailReduce | None, split: Split) -> int:
    if not reduce:
        return 0
    width = itemsize(graph.types[reduce.source].dtype)
    kept = prod(graph.types[reduce.node.out].shape) // split.rows
    return block_bytes(split.row_elems * width) + block_bytes(kept * width)


def _policy(graph: GatherGraph, x: GatherOperand, index: GatherOperand, zero_in_chain: bool) -> str:
    if zero_in_chain or {x.layout.kind, index.layout.kind} != {"dense"}:
        return "strided"
    axis, sizes = graph.axis, graph.sizes
    pairs = zip(x.sizes, sizes, strict=True)
    agree = all(d == axis or have == want for d, (have, want) in enumerate(pairs))
    return address.structured_policy(sizes, axis) if agree else "recursive"


def _chains(
    graph: GatherGraph, sinks: tuple[str, ...], index_strides: Shape, faults: frozenset[str]
) -> tuple[Chain, Chain]:
    sizes, gather = graph.sizes, graph.gather
    index_loads = graph.loads(gather.args[1:])

    def read(name: str, after_gather: bool) -> Read:
        if not graph.types[name].shape:
            return Read(name, "scalar", (0,) * len(sizes))
        strides = operands.load_strides(graph, name, sizes)
        if name not in index_loads:
            at_position = "simt_side_load_at_output" in faults or strides == row_major(sizes)
            return Read(name, "position" if at_position else "own offset", strides)
        if after_gather and "simt_reread_at_output" in faults:
            return Read(name, "position", strides)
        shared = "simt_one_index_offset" in faults or strides == index_strides
        return Read(name, "index offset" if shared else "own offset", strides)

    stop = (gather.out,)
    return (
        Chain(tuple(read(name, False) for name in index_loads), graph.cone(gather.args[1:])),
        Chain(
            tuple(read(name, True) for name in graph.loads(sinks, stop)), graph.cone(sinks, stop)
        ),
    )


def _offset_bits(
    graph: GatherGraph, x: GatherOperand, reads: tuple[Read, ...], policy: str, full_range: bool
) -> int:
    sizes = graph.sizes
    if operands.is_symbolic(*sizes, *x.sizes, *x.strides, *(s for r in reads for s in r.strides)):
        return 64
    last_load = max(span(sizes, read.strides) for read in reads) - 1
    divisor = max(address.divisors(policy, sizes, graph.axis))
    return int(
        address.offset_bits(x.layout.span - 1, last_load, prod(sizes) - 1, divisor, full_range)
    )
