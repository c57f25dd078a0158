"""On the unaligned strategy, a graph with a Transpose pads whole contiguous slabs, not rows."""

from strideproof.models.passes.alignment.access import contiguous_axes
from strideproof.models.passes.alignment.graph import VertexGraph


def slab_axes(graph: VertexGraph) -> dict[str, int]:
    """For each tensor that is laid out anew, how many trailing axes form its slab."""
    transposes = [vertex for vertex in graph.vertices if vertex.op == "transpose"]
    if not transposes:
        return {}
    before = {
        one.name for t in transposes for source in graph.operands(t) for one in graph.above(source)
    }
    slabs = {}
    for vertex in graph.tensors:
        if vertex.name in before:
            ends = [one for one in graph.above(vertex) if not graph.operands(one)]
        else:
            ends = [one for one in graph.below(vertex) if one.op == "store"]
        count = min(map(contiguous_axes, ends), default=0)
        if count >= 2:
            slabs[vertex.name] = count
    return slabs
