"""From a case to the graph of the alignment pass.

There every tensor has the same rank, a reduce keeps its axes, and broadcasting is a node. Shapes
are padded on the left with 1, and an axis of size 1 has stride 0.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import normal_axes, normal_axis
from strideproof.models.ir.tensor import Shape, row_major
from strideproof.models.passes.alignment.graph import Op, Vertex, VertexGraph, fresh_name


@dataclass(frozen=True, slots=True)
class Lowered:
    """Where a tensor of the case is: axis `d` of it is axis `axes[d]` of the vertex."""

    vertex: Vertex
    axes: tuple[int, ...]


class Lowering:
    """Lowers what the outputs need. The tensors in `gathers` count as given, in UB.

    `values` maps the case's names. `nodes`, `loads` and `stores` map vertex names to the case's
    node, input and output. `copied` lists the inputs that the host must first make row-major.
    """

    def __init__(
        self,
        case: Case,
        vectorized: Sequence[int] | None = None,
        gathers: Collection[str] = (),
        split: Sequence[int] = (),
    ) -> None:
        self.case, self.split = case, tuple(split)
        self.values: dict[str, Lowered] = {}
        self.nodes: dict[str, Node] = {}
        self.loads: dict[str, str] = {}
        self.stores: dict[str, str] = {}
        self.copied: list[str] = []
        self._vertices: dict[str, Vertex] = {}
        needed = set(case.outputs)
        for node in reversed(case.nodes):
            if node.out in needed and node.out not in gathers:
                needed.update(node.args)
        self.rank = max(1, *(len(case.types[name].shape) for name in needed))
        self.vectorized = self._positions(vectorized)
        for node in case.nodes:
            if node.out in gathers:
                self._define(node, "gather", (), self._padded(case.types[node.out].shape))
            elif node.out in needed:
                self._lower(node)
            if node.out in case.outputs:
                self._store(node.out)
        for name in case.outputs:
            if name in case.inputs:
                self._store(name)
        self.graph = VertexGraph(self._vertices.values())

    def _positions(self, vectorized: Sequence[int] | None) -> tuple[int, ...]:
        if vectorized is None:
            return tuple(range(self.rank))
        # Axes are numbered within the case's highest rank, which an unused tensor may set.
        full = max(len(one.shape) for one in self.case.types.values())
        moved = (axis - full + self.rank for axis in normal_axes(vectorized, full))
        if not (positions := tuple(axis for axis in moved if axis >= 0)):
            raise Declined("no axis is vectorized")
        return positions

    def _padded(self, numbers: Sequence[int], filler: int = 1) -> Shape:
        return (filler,) * (self.rank - len(numbers)) + tuple(numbers)

    def _trailing(self, count: int) -> tuple[int, ...]:
        return tuple(range(self.rank - count, self.rank))

    def _add(
        self,
        name: str,
        op: Op,
        inputs: Sequence[Vertex],
        dtype: str,
        shape: Shape = (),
        strides: Shape | None = None,
        axis: int = 0,
    ) -> Vertex:
        pairs = zip(shape, row_major(shape) if strides is None else strides, strict=True)
        strides = tuple(0 if size == 1 else stride for size, stride in pairs)
        names = tuple(one.name for one in inputs)
        held = self.vectorized if shape else ()
        vertex = Vertex(name, op, names, dtype, shape, strides, held, self.split, axis)
        self._vertices[name] = vertex
        return vertex

    def _helper_name(self, name: str, role: str) -> str:
        return fresh_name(f"{name}.{role}", self.case.types, self._vertices)

    def _define(
        self, node: Node, op: Op, inputs: Sequence[Vertex], shape: Shape, axis: int = 0
    ) -> Vertex:
        dtype, own_shape = self.case.types[node.out]
        vertex = self._add(node.out, op, inputs, dtype, shape, axis=axis)
        self.nodes[vertex.name] = node
        self.values[node.out] = Lowered(vertex, self._trailing(len(own_shape)))
        return vertex

    def _value(self, name: str) -> Lowered:
        if name not in self.values:
            self.values[name] = Lowered(
                self._load(name), self._trailing(len(self.case.types[name].shape))
            )
        return self.values[name]

    def _load(self, name: str) -> Vertex:
        """A view that repeats along an axis is loaded once and then broadcast."""
        tensor = self.case.inputs[name]
        if not tensor.shape:
            self.loads[name] = name
            return self._add(name, "scalar", (), tensor.dtype)
        shape, strides = self._padded(tensor.shape), self._padded(tensor.strides, 0)
        if any(stride < 0 and size > 1 for size, stride in zip(shape, strides, strict=True)):
            self.copied.append(name)
            strides = row_major(shape)
        stored = tuple(size if stride else 1 for size, stride in zip(shape, strides, strict=True))
        data = self._add(self._helper_name(name, "data"), "data", (), tensor.dtype)
        load = self._add(name, "load", [data], tensor.dtype, stored, strides)
        self.loads[name] = name
        return self._stretched(load, shape)

    def _stretched(self, vertex: Vertex, shape: Shape) -> Vertex:
        if vertex.shape == shape:
            return vertex
        name = self._helper_name(vertex.name, "broadcast")
        return self._add(name, "broadcast", [vertex], vertex.dtype, shape)

    def _in_ub(self, name: str, keep_scalar: bool = False) -> Vertex:
        """The tensor with its axes in the trailing positions, where a reduce may not leave them."""
        vertex, shape = self._value(name).vertex, self._padded(self.case.types[name].shape)
        if vertex.is_buffer:
            return vertex if keep_scalar else self._stretched(vertex, shape)
        if vertex.shape == shape:
            return vertex
        return self._add(
            self._helper_name(name, "reshape"), "reshape", [vertex], vertex.dtype, shape
        )

    def _lower(self, node: Node) -> None:
        if node.family == "indexed":
            raise Declined("an indexed op")
        own_rank = len(self.case.types[node.out].shape)
        shape = self._padded(self.case.types[node.out].shape)
        if node.family == "elementwise":
            self._elementwise(node, shape)
        elif node.family == "reduce":
            self._reduce(node)
        elif node.op == "broadcast":
            self._define(node, "broadcast", [self._in_ub(node.args[0], keep_scalar=True)], shape)
        elif node.op == "transpose":
            self._define(node, "transpose", [self._in_ub(node.args[0])], shape)
        else:
            axis = self.rank - own_rank + normal_axis(node.attrs["axis"], own_rank)
            self._define(node, "concat", [self._in_ub(arg) for arg in node.args], shape, axis)

    def _elementwise(self, node: Node, shape: Shape) -> None:
        values = [self._value(arg) for arg in node.args]
        frames = {(one.vertex.shape, one.axes) for one in values if not one.vertex.is_buffer}
        if len(frames) == 1:  # the operands agree as they lie, even if a reduce has dropped axes
            shape, axes = frames.pop()
            vertex = self._define(node, "elementwise", [one.vertex for one in values], shape)
            self.values[node.out] = Lowered(vertex, axes)
            return
        operands = [self._in_ub(arg, keep_scalar=True) for arg in node.args]
        stretched = [one if one.is_buffer else self._stretched(one, shape) for one in operands]
        self._define(node, "elementwise", stretched, shape)

    def _reduce(self, node: Node) -> None:
        value = self._value(node.args[0])
        source = self._in_ub(node.args[0]) if value.vertex.is_buffer else value.vertex
        reduced = {value.axes[d] for d in normal_axes(node.attrs["axes"], len(value.axes))}
        shape = tuple(1 if d in reduced else size for d, size in enumerate(source.shape))
        kept = tuple(d for d in value.axes if node.attrs["keepdims"] or d not in reduced)
        self.values[node.out] = Lowered(self._define(node, "reduce", [source], shape), kept)

    def _store(self, name: str) -> None:
        value = self._value(name)
        source = self._in_ub(name) if value.vertex.is_buffer else value.vertex
        given = self.case.alignment.output_strides if self.case.alignment else {}
        by_axis = dict(
            zip(value.axes, given.get(name) or row_major(self.case.types[name].shape), strict=True)
        )
        strides = tuple(by_axis.get(d, 0) for d in range(self.rank))
        store = self._helper_name(name, "store")
        self._add(store, "store", [source], source.dtype, source.shape, strides)
        self.stores[store] = name
