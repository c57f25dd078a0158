"""The alignment pass from end to end."""

from collections.abc import Mapping
from dataclasses import dataclass

from strideproof.models.address.ub_strides import State
from strideproof.models.ir.tensor import Shape
from strideproof.models.passes.alignment import access, repaired, upstream
from strideproof.models.passes.alignment.graph import (
    Conversion,
    PaddedLayout,
    VertexGraph,
    fresh_name,
)
from strideproof.models.passes.alignment.rules import REPAIRED, Rules
from strideproof.models.passes.alignment.states import States

REMOVE_PAD_DTYPES = (*upstream.PAD_DTYPES, "bfloat16")


@dataclass(frozen=True, slots=True)
class Placement:
    """`strides` has one entry per vectorized axis. `elems` is the room taken, padding included."""

    layout: PaddedLayout
    strides: Shape
    elems: int


@dataclass(frozen=True, slots=True)
class Aligned:
    """`graph` is `source` with Pads and RemovePads put in; `placed` covers all its tensors."""

    source: VertexGraph
    graph: VertexGraph
    strategy: str
    width_bytes: int
    placed: Mapping[str, Placement]


def align(source: VertexGraph, strategy: str, rules: Rules = REPAIRED) -> Aligned:
    """Raises `Declined` where upstream's rules need a Pad that does not exist."""
    aligned = strategy == "aligned"
    wide = aligned and any(v.op == "transpose" and v.dtype == "float32" for v in source.vertices)
    width_bytes = 64 if wide else 32
    states = States(_unpad_gapped_loads(source) if aligned else source, strategy, rules)
    graph, layouts = (repaired if rules.repaired else upstream).settle(states, width_bytes)
    placed: dict[str, Placement] = {}
    for vertex in graph.tensors:
        if vertex.op == "store" and vertex.inputs[0] in placed:
            placed[vertex.name] = placed[vertex.inputs[0]]
        else:
            layout = layouts[vertex.name]
            placed[vertex.name] = Placement(layout, *vertex.lay_out(layout, width_bytes))
    return Aligned(source, graph, strategy, width_bytes, placed)


def _unpad_gapped_loads(graph: VertexGraph) -> VertexGraph:
    return graph.with_conversions(
        Conversion(
            fresh_name(f"{load.name}.remove_pad", graph),
            load.name,
            PaddedLayout(State.PINNED),
            tuple(one.name for one in graph.consumers(load)),
        )
        for load in graph.vertices
        if load.op == "load" and load.dtype in REMOVE_PAD_DTYPES and access.is_gapped(load)
    )
