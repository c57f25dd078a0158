"""How the repaired rules settle conflicts: edge by edge.

States are only a preference. Each consumer then says which layout its routine reads, and an edge
whose tensor lies otherwise gets a conversion of its own. No tensor changes here, so one sweep is
enough, and the order of the floods can cost a copy but never a wrong stride.
"""

from dataclasses import replace

from strideproof.models.address.ub_strides import State
from strideproof.models.passes.alignment import access, transposes, upstream
from strideproof.models.passes.alignment import rules as faults
from strideproof.models.passes.alignment.graph import (
    Conversion,
    PaddedLayout,
    Vertex,
    VertexGraph,
    fresh_name,
)
from strideproof.models.passes.alignment.states import States

_ALIGNED, _SPACED = PaddedLayout(State.ALIGNED), PaddedLayout(State.SPACED)


def settle(states: States, width_bytes: int) -> tuple[VertexGraph, dict[str, PaddedLayout]]:
    graph, on = states.graph, states.rules.faults
    slabs = {} if states.aligned else transposes.slab_axes(graph)
    chosen = {
        vertex.name: PaddedLayout(
            states.state[vertex.name],
            0 if access.reduces_tail(vertex) else slabs.get(vertex.name, 0),
        )
        for vertex in graph.tensors
    }
    layouts, conversions = dict(chosen), []
    for vertex in graph.tensors:
        state = chosen[vertex.name].state
        if faults.LAST_SPREAD_WINS in on and state.padded:
            continue
        for layout, readers in _unserved(states, chosen, vertex, width_bytes).items():
            pads_pinned = state is State.PINNED and layout.state.padded
            if pads_pinned and faults.PAD_NEVER_SPACED in on:
                layout = _ALIGNED
            if pads_pinned and faults.PAD_FOR_ALL in on:
                readers = [one.name for one in graph.consumers(vertex)]
            if pads_pinned and faults.SYMBOLIC_PAD_SKIPPED in on and _skipped(vertex, width_bytes):
                layouts[vertex.name] = _ALIGNED
                continue
            conversion = Conversion("", vertex.name, layout, tuple(readers))
            name = fresh_name(f"{vertex.name}.{conversion.op}", graph, layouts)
            layouts[name] = layout
            conversions.append(replace(conversion, name=name))
    return graph.with_conversions(conversions), layouts


def _unserved(
    states: States, chosen: dict[str, PaddedLayout], vertex: Vertex, width_bytes: int
) -> dict[PaddedLayout, list[str]]:
    """The consumers that cannot read the tensor as it lies, by the layout that they need."""
    unserved: dict[PaddedLayout, list[str]] = {}
    has = chosen[vertex.name]
    for consumer in states.graph.consumers(vertex):
        needs = _demand(states, consumer, chosen[consumer.name], vertex, has)
        if (
            needs != has
            and vertex.lay_out(needs, width_bytes)[0] != vertex.lay_out(has, width_bytes)[0]
        ):
            unserved.setdefault(needs, []).append(consumer.name)
    return unserved


def _demand(
    states: States, consumer: Vertex, own: PaddedLayout, source: Vertex, has: PaddedLayout
) -> PaddedLayout:
    if consumer.op == "reduce":
        return _ALIGNED
    if consumer.op == "store" and access.is_gapped(consumer) and states.spaces_gapped_stores:
        return _SPACED
    copies_slabs = access.joins_slabs(consumer) and not states.aligned
    if consumer.op == "elementwise" or (
        copies_slabs and faults.CONCAT_PINNED not in states.rules.faults
    ):
        return own
    if (consumer.name, source.name) in states.refused and not has.state.padded:
        return _ALIGNED
    return has


def _skipped(vertex: Vertex, width_bytes: int) -> bool:
    """Whether upstream drops a Pad only because a stride is a symbol."""
    numeric = replace(vertex, strides=tuple(map(int, vertex.strides)))
    return upstream.skips_pad(vertex, width_bytes) and not upstream.skips_pad(numeric, width_bytes)
