"""How upstream settles conflicts: one Pad after each flagged tensor, for all its consumers."""

from strideproof.models.address.ub_strides import State, needs_no_pad
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.outcome import Declined
from strideproof.models.passes.alignment import transposes
from strideproof.models.passes.alignment.graph import (
    Conversion,
    PaddedLayout,
    Vertex,
    VertexGraph,
    fresh_name,
)
from strideproof.models.passes.alignment.states import States

PAD_DTYPES = ("int16", "uint16", "int32", "uint32", "float16", "float32")


def skips_pad(vertex: Vertex, width_bytes: int) -> bool:
    """Upstream asks whether an outer stride is provably nonzero, which a symbol never is."""
    known = [0 if isinstance(stride, Dynamic) else stride for stride in vertex.gm_strides]
    return bool(needs_no_pad(vertex.sizes, known, width_bytes // itemsize(vertex.dtype)))


def settle(states: States, width_bytes: int) -> tuple[VertexGraph, dict[str, PaddedLayout]]:
    graph, state = states.graph, dict(states.state)
    pads = []
    for vertex in graph.tensors:
        if vertex.name not in states.conflicts:
            continue
        if skips_pad(vertex, width_bytes):
            state[vertex.name] = State.ALIGNED
            continue
        if vertex.dtype not in PAD_DTYPES:
            raise Declined(f"upstream has no Pad for {vertex.dtype}")
        name = fresh_name(f"{vertex.name}.pad", graph, state)
        readers = tuple(one.name for one in graph.consumers(vertex))
        state[name] = State.ALIGNED
        pads.append(Conversion(name, vertex.name, PaddedLayout(State.ALIGNED), readers))
    graph = graph.with_conversions(pads)
    slabs = {} if states.aligned else transposes.slab_axes(graph)
    return graph, {name: PaddedLayout(one, slabs.get(name, 0)) for name, one in state.items()}
