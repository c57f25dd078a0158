"""What a tensor's strides in global memory say about the transfer that moves it."""

from collections.abc import Iterator

from strideproof.models.passes.alignment.graph import Vertex, VertexGraph


def _outwards(vertex: Vertex) -> Iterator[tuple[int, int]]:
    return zip(reversed(vertex.sizes), reversed(vertex.gm_strides), strict=True)


def contiguous_axes(vertex: Vertex) -> int:
    """How many trailing vectorized axes form one packed run. Stride 0 does not end the run."""
    expected = 1
    for passed, (size, stride) in enumerate(_outwards(vertex)):
        if stride not in (0, expected):
            return passed
        expected *= size if stride else 1
    return len(vertex.sizes)


def is_dense(vertex: Vertex) -> bool:
    return contiguous_axes(vertex) == len(vertex.sizes)


def innermost_stride(vertex: Vertex) -> int:
    """The first stride that is not 0, from the tail outwards; 0 if there is none."""
    return next((stride for _, stride in _outwards(vertex) if stride), 0)


def is_gapped(vertex: Vertex) -> bool:
    """Whether neighbours in UB are apart in global memory, so that each moves on its own."""
    for axis in reversed(vertex.vectorized):
        if axis == len(vertex.shape) - 1 and vertex.shape[axis] == 1:
            return False
        if vertex.strides[axis]:
            return vertex.strides[axis] != 1
    return False


def breaks(vertex: Vertex) -> int:
    """How many live axes do not continue the axis inside them."""
    count, expected = 0, 1
    for size, stride in _outwards(vertex):
        if stride and size != 1:
            count += stride != expected
            expected = stride * size
    return count


def is_hollow(vertex: Vertex) -> bool:
    """Whether the tail has stride 0 under outer axes that are more than one packed run."""
    if len(vertex.sizes) < 2 or vertex.gm_strides[-1]:
        return False
    return any(vertex.gm_strides[1:-1]) or vertex.gm_strides[0] not in (0, 1)


def feeds_reduce(graph: VertexGraph, vertex: Vertex) -> bool:
    return any(one.op == "reduce" for one in graph.below(vertex))


def reduces_tail(vertex: Vertex) -> bool:
    return vertex.op == "reduce" and vertex.gm_strides[-1] == 0


def joins_slabs(vertex: Vertex) -> bool:
    """Whether this is a Concat of whole rows, rather than one that lengthens each row."""
    return vertex.op == "concat" and vertex.axis != vertex.vectorized[-1]
