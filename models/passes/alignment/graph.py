"""The graph of the alignment pass: one tile of a fused kernel, with its loads and stores."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from strideproof.models.address.ub_strides import State, slab_strides, vector_strides
from strideproof.models.ir.dtypes import itemsize
from strideproof.models.ir.tensor import Shape

Op = Literal[
    "data",
    "scalar",
    "load",
    "gather",
    "store",
    "elementwise",
    "broadcast",
    "reduce",
    "concat",
    "transpose",
    "reshape",
    "pad",
    "remove_pad",
]
BUFFERS = ("data", "scalar")
CONVERSIONS = ("pad", "remove_pad")


@dataclass(frozen=True, slots=True)
class PaddedLayout:
    """With `slab_axes`, that many trailing axes are padded as one, whatever the state."""

    state: State
    slab_axes: int = 0


@dataclass(frozen=True, slots=True)
class Vertex:
    """A node and the tensor that it makes. A buffer has no axes.

    `vectorized` lists the positions of the axes held in UB, the tail last; `sizes` and
    `gm_strides` are in that order. `split` lists the inner axes of a tile split. `axis` is a
    Concat's.
    """

    name: str
    op: Op
    inputs: tuple[str, ...]
    dtype: str
    shape: Shape = ()
    strides: Shape = ()
    vectorized: tuple[int, ...] = ()
    split: tuple[int, ...] = ()
    axis: int = 0
    sizes: Shape = field(init=False, repr=False, compare=False)
    gm_strides: Shape = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        held = set(self.vectorized)
        if len(self.strides) != len(self.shape) or not held <= set(range(len(self.shape))):
            raise ValueError(f"{self.name}: every vectorized axis needs a size and a stride")
        if len(held) != len(self.vectorized) or bool(held) == self.is_buffer:
            raise ValueError(f"{self.name}: name one or more vectorized axes, each once")
        object.__setattr__(self, "sizes", tuple(self.shape[d] for d in self.vectorized))
        object.__setattr__(self, "gm_strides", tuple(self.strides[d] for d in self.vectorized))

    @property
    def is_buffer(self) -> bool:
        return self.op in BUFFERS

    def lay_out(self, layout: PaddedLayout, width_bytes: int) -> tuple[Shape, int]:
        """The UB strides of the vectorized axes, and the elements that the tensor takes."""
        block_elems = width_bytes // itemsize(self.dtype)
        if layout.slab_axes:
            return slab_strides(layout.slab_axes, self.sizes, self.gm_strides, block_elems)
        return vector_strides(layout.state, self.sizes, self.gm_strides, block_elems)


class VertexGraph(Mapping[str, Vertex]):
    """Vertices by name, in visiting order, which is topological."""

    def __init__(self, vertices: Iterable[Vertex]) -> None:
        self.vertices = tuple(vertices)
        self._by_name: dict[str, Vertex] = {}
        self._consumers: dict[str, list[Vertex]] = {}
        for vertex in self.vertices:
            if vertex.name in self._by_name or not all(n in self._by_name for n in vertex.inputs):
                raise ValueError(f"{vertex.name}: define each name once, and before its use")
            self._by_name[vertex.name], self._consumers[vertex.name] = vertex, []
            for name in dict.fromkeys(vertex.inputs):
                self._consumers[name].append(vertex)

    def __getitem__(self, name: str) -> Vertex:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def tensors(self) -> list[Vertex]:
        """The vertices that are not buffers."""
        return [vertex for vertex in self.vertices if not vertex.is_buffer]

    def operands(self, vertex: Vertex) -> list[Vertex]:
        """The inputs that are not buffers."""
        return [one for name in vertex.inputs if not (one := self._by_name[name]).is_buffer]

    def consumers(self, vertex: Vertex) -> list[Vertex]:
        return self._consumers[vertex.name]

    def above(self, vertex: Vertex) -> list[Vertex]:
        """The vertex and all that it is computed from, up to the buffers."""
        return _closure(vertex, self.operands)

    def below(self, vertex: Vertex) -> list[Vertex]:
        """The vertex and all that is computed from it."""
        return _closure(vertex, self.consumers)

    def with_conversions(self, conversions: Iterable["Conversion"]) -> "VertexGraph":
        after: dict[str, list[Conversion]] = {}
        for conversion in conversions:
            after.setdefault(conversion.source, []).append(conversion)
        if not after:
            return self
        moved = {
            (c, one.source): one.name
            for many in after.values()
            for one in many
            for c in one.readers
        }
        vertices = []
        for vertex in self.vertices:
            inputs = tuple(moved.get((vertex.name, name), name) for name in vertex.inputs)
            vertices.append(vertex if inputs == vertex.inputs else replace(vertex, inputs=inputs))
            for one in after.get(vertex.name, ()):
                vertices.append(replace(vertex, name=one.name, op=one.op, inputs=(vertex.name,)))
        return VertexGraph(vertices)


@dataclass(frozen=True, slots=True)
class Conversion:
    """A copy of `source` in another layout, which the consumers `readers` use in its place."""

    name: str
    source: str
    layout: PaddedLayout
    readers: tuple[str, ...]

    @property
    def op(self) -> Op:
        return "pad" if self.layout.state.padded or self.layout.slab_axes else "remove_pad"


def fresh_name(stem: str, *taken: Mapping[str, object]) -> str:
    while any(stem in names for names in taken):
        stem += "'"
    return stem


def _closure(start: Vertex, step: Callable[[Vertex], list[Vertex]]) -> list[Vertex]:
    found, seen = [start], {start.name}
    for vertex in found:
        for one in step(vertex):
            if one.name not in seen:
                seen.add(one.name)
                found.append(one)
    return found
