"""Give every tensor a state: one rule per kind of node, and the flood that carries padding back."""

from collections import deque
from collections.abc import Callable
from math import gcd, prod

from strideproof.models.address.ub_strides import State
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.passes.alignment import access
from strideproof.models.passes.alignment import rules as faults
from strideproof.models.passes.alignment.graph import Vertex, VertexGraph
from strideproof.models.passes.alignment.rules import Rules

N, A, D, F = State.PACKED, State.ALIGNED, State.SPACED, State.PINNED


class States:
    """The outcome of visiting the graph once, in order.

    `conflicts` holds the pinned tensors that a flood wanted to pad. `refused` holds the edges,
    as (consumer, input), along which a flood was turned away.
    """

    def __init__(self, graph: VertexGraph, strategy: str, rules: Rules) -> None:
        self.graph, self.aligned, self.rules = graph, strategy == "aligned", rules
        self.state = {vertex.name: N for vertex in graph.tensors}
        self.conflicts: set[str] = set()
        self.refused: set[tuple[str, str]] = set()
        table = _ALIGNED if self.aligned else _UNALIGNED
        for vertex in graph.tensors:
            self.conflicts.discard(vertex.name)
            table[vertex.op](self, vertex)

    def is_fixed_by_routine(self, vertex: Vertex) -> bool:
        """The first repair: a routine that can write only one layout keeps it."""
        if access.reduces_tail(vertex):
            return self.rules.repairs(faults.FLOOD_FROM_BELOW)
        is_spaced_load = self.aligned and vertex.op == "load" and access.is_gapped(vertex)
        return is_spaced_load and self.rules.repairs(faults.LAST_SPREAD_WINS)

    def spread(self, start: Vertex, wanted: State) -> None:
        """Flood `wanted` from a node to its inputs, and from each of those both ways."""
        queue: deque[Vertex] = deque()
        queued = {start.name}
        enters_reduces = faults.FLOOD_SIBLING in self.rules.faults

        def enqueue(vertex: Vertex) -> None:
            if vertex.name not in queued:
                queued.add(vertex.name)
                queue.append(vertex)

        def offer(vertex: Vertex) -> None:
            for operand in self.graph.operands(vertex):
                state = self.state[operand.name]
                if state is F:
                    self.conflicts.add(operand.name)
                if state is F or self.is_fixed_by_routine(operand):
                    self.refused.add((vertex.name, operand.name))
                elif state is not wanted:
                    enqueue(operand)

        offer(start)
        while queue:
            vertex = queue.popleft()
            if self.state[vertex.name] is F:
                self.conflicts.add(vertex.name)
            elif self.state[vertex.name] is not wanted:
                self.state[vertex.name] = wanted
                for consumer in self.graph.consumers(vertex):
                    if consumer.op != "reduce" or enters_reduces:
                        enqueue(consumer)
                if self.aligned or not self._fills_tail(vertex):
                    offer(vertex)

    def _fills_tail(self, vertex: Vertex) -> bool:
        if vertex.op != "broadcast":
            return False
        source = self.graph[vertex.inputs[0]]
        return source.is_buffer or source.sizes[-1] == 1 != vertex.sizes[-1]

    def _operand_states(self, vertex: Vertex) -> list[State]:
        return [self.state[operand.name] for operand in self.graph.operands(vertex)]

    def packed(self, vertex: Vertex) -> None:
        self.state[vertex.name] = N

    def pinned(self, vertex: Vertex) -> None:
        self.state[vertex.name] = F

    def force(self, vertex: Vertex, wanted: State = A) -> None:
        self.state[vertex.name] = wanted
        self.spread(vertex, wanted)

    def join(self, vertex: Vertex) -> None:
        states = self._operand_states(vertex)
        if D in states or A in states:
            self.force(vertex, D if D in states else A)
        elif F in states:
            # The pin goes back one level only. Under the repaired rules its depth decides where
            # a conversion lands, and nothing else.
            for pinned in (vertex, *self.graph.operands(vertex)):
                self.pinned(pinned)
        else:
            self.packed(vertex)

    def reduce(self, vertex: Vertex) -> None:
        self.state[vertex.name] = N if access.reduces_tail(vertex) else A
        self.spread(vertex, A)

    def _hollow_before_reduce(self, vertex: Vertex) -> bool:
        return access.is_hollow(vertex) and access.feeds_reduce(self.graph, vertex)

    def aligned_load(self, vertex: Vertex) -> None:
        by_rows = not access.is_dense(vertex) or self._hollow_before_reduce(vertex)
        self.state[vertex.name] = D if access.is_gapped(vertex) else A if by_rows else N

    def unaligned_load(self, vertex: Vertex) -> None:
        by_rows = access.breaks(vertex) >= 2 and access.innermost_stride(vertex) == 1
        self.state[vertex.name] = A if by_rows and not self._hollow_before_reduce(vertex) else N

    def store(self, vertex: Vertex) -> None:
        source = self.graph[vertex.inputs[0]]
        state = self.state[vertex.name] = self.state.get(source.name, N)
        if access.is_gapped(vertex) and self.spaces_gapped_stores:
            self.force(vertex, D)
        elif not access.is_dense(vertex):
            split = len(set(source.split) & set(source.vectorized))
            if not state.padded if self.aligned else split >= 2:
                self.force(vertex)

    @property
    def spaces_gapped_stores(self) -> bool:
        return self.aligned or faults.NO_GAPPED_STORE not in self.rules.faults

    def aligned_broadcast(self, vertex: Vertex) -> None:
        source = self.graph[vertex.inputs[0]]
        if source.is_buffer:
            self.packed(vertex)
            return
        pairs = list(zip(source.sizes, vertex.sizes, strict=True))
        grown = next((at for at, (old, new) in enumerate(pairs) if old == 1 != new), None)
        if grown is None:
            self.state[vertex.name] = self.state[source.name]
            if source.name in self.conflicts:
                self.conflicts.add(vertex.name)
            return
        self.state[vertex.name] = A
        copies_rows = any(1 not in pair for pair in pairs[grown + 1 :])
        if copies_rows and not self.state[source.name].padded:
            self.spread(vertex, A)

    def aligned_concat(self, vertex: Vertex) -> None:
        state = _small_tail_state(self.graph, vertex)
        if state is None:
            self.force(vertex)
        else:
            self.state[vertex.name] = state

    def unaligned_concat(self, vertex: Vertex) -> None:
        padded = any(state.padded for state in self._operand_states(vertex))
        if padded and access.joins_slabs(vertex) and faults.CONCAT_PINNED not in self.rules.faults:
            self.join(vertex)
        else:
            self.pinned(vertex)


def _small_tail_state(graph: VertexGraph, concat: Vertex) -> State | None:
    """The output's state if the routine for narrow, unaligned pieces can do this Concat."""
    axis, size_bytes = concat.axis, itemsize(concat.dtype)
    block_elems = 32 // size_bytes
    pieces = [prod(graph[name].shape[axis:]) for name in concat.inputs]
    cols, unit = prod(concat.shape[axis:]), gcd(16, *pieces)
    stores = (one for one in graph.below(concat) if one.op == "store")
    strided = axis == 0 or any(one.strides[axis - 1] != prod(one.shape[axis:]) for one in stores)
    ragged = strided and cols % block_elems != 0
    fits = (
        len(pieces) >= 2
        and size_bytes in (2, 4)
        and any(piece % block_elems for piece in pieces)
        and max(pieces) // unit <= 64
        and cols // unit <= 96
        and (not ragged or axis == len(concat.shape) - 1)
    )
    return (A if ragged else N) if fits else None


_Table = dict[str, Callable[[States, Vertex], None]]
_BOTH: _Table = {
    "store": States.store,
    "elementwise": States.join,
    "remove_pad": States.pinned,
    "reduce": States.reduce,
}
_ALIGNED: _Table = _BOTH | {
    "load": States.aligned_load,
    "gather": States.force,
    "broadcast": States.aligned_broadcast,
    "concat": States.aligned_concat,
    "transpose": States.force,
    "reshape": States.force,
}
_UNALIGNED: _Table = _BOTH | {
    "load": States.unaligned_load,
    "gather": States.packed,
    "broadcast": States.join,
    "concat": States.unaligned_concat,
    "transpose": States.join,
    "reshape": States.join,
}
