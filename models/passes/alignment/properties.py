"""What the routines of a fused kernel need from the pass, checked on its result alone."""

from collections.abc import Iterator
from dataclasses import replace

from strideproof.models.address.ub_strides import State
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.outcome import Finding
from strideproof.models.passes.alignment import access
from strideproof.models.passes.alignment.graph import CONVERSIONS, PaddedLayout, Vertex
from strideproof.models.passes.alignment.pipeline import Aligned


def violations(result: Aligned) -> Iterator[Finding]:
    """Each broken property, as an `invariant` finding whose site names it."""
    if problem := _reshaped(result):
        yield Finding("invariant", f"G1: {problem}", "G1 graph")
        return
    graph = result.graph
    for vertex in graph.tensors:
        operands = graph.operands(vertex)
        if vertex.op == "elementwise":
            yield from _unequal_operands(result, vertex, operands)
        elif vertex.op == "reduce":
            yield from _unless(result, operands[0], State.ALIGNED, "G3 reduce input")
            if access.reduces_tail(vertex):
                yield from _unless(result, vertex, State.PACKED, "G5 reduce output")
        elif vertex.op == "store" and operands and access.is_gapped(vertex):
            yield from _unless(result, operands[0], State.SPACED, "G4 gapped store")
        elif vertex.op == "load" and result.strategy == "aligned" and access.is_gapped(vertex):
            yield from _unless(result, vertex, State.SPACED, "G4 gapped load")


def _reshaped(result: Aligned) -> str | None:
    """`Graph` itself refuses a cycle, so what is left to check is that only copies were added."""
    original: dict[str, str] = {}
    kept = []
    for vertex in result.graph.vertices:
        if not vertex.is_buffer and vertex.name not in result.placed:
            return f"{vertex.name!r} has no strides"
        inputs = tuple(original[name] for name in vertex.inputs)
        original[vertex.name] = inputs[0] if vertex.op in CONVERSIONS else vertex.name
        if vertex.op not in CONVERSIONS:
            kept.append(vertex if inputs == vertex.inputs else replace(vertex, inputs=inputs))
    if tuple(kept) != result.source.vertices:
        return "without its Pads and RemovePads, the graph is not the one that went in"
    return None


def _unequal_operands(result: Aligned, vertex: Vertex, operands: list[Vertex]) -> Iterator[Finding]:
    first: dict[object, str] = {}
    for one in (vertex, *operands):
        peer = first.setdefault((itemsize(one.dtype), one.shape), one.name)
        ours, theirs = result.placed[one.name].strides, result.placed[peer].strides
        if ours != theirs:
            yield Finding(
                "invariant",
                f"G2: {vertex.name!r} works lane by lane, but {one.name!r} has UB strides "
                f"{list(ours)} and {peer!r} has {list(theirs)}",
                "G2 elementwise",
            )


def _unless(result: Aligned, vertex: Vertex, state: State, site: str) -> Iterator[Finding]:
    has = result.placed[vertex.name].strides
    needs, _ = vertex.lay_out(PaddedLayout(state), result.width_bytes)
    if has != needs:
        code, role = site.split(" ", 1)
        yield Finding(
            "invariant",
            f"{code}: {vertex.name!r} has UB strides {list(has)}, "
            f"but a {role} must be {state.name.lower()}: {list(needs)}",
            site,
        )
