"""Fused graphs without a gather, shaped so that consumers want different layouts of one tensor.

Rows are ragged, results are reused, and loads and stores have gaps. Values are small whole
numbers, so float results are exact and every element is compared.
"""

from collections.abc import Callable
from math import prod
from typing import Any

from strideproof.models.ir.case import Case, Node, infer_graph
from strideproof.models.ir.dtypes import FLOATS, SIGNED
from strideproof.models.ir.dynamic import Dynamic, product
from strideproof.models.ir.settings import ALIGNMENT_STRATEGIES, Alignment
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Shape, Tensor, row_major
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import layouts, sizes, values
from strideproof.strategies.generator import Generators
from strideproof.strategies.traits import Layout, layout_kinds

_OUTER_SIZES = (2, 3, 2, 1, 4, 5)
_TAIL_SIZES = (3, 2, 5, 1, 8, 9, 16, 23, 33, 70)
_REDUCES = ("reduce_sum", "reduce_max", "reduce_min", "reduce_sum")
_BINARY = ("add", "maximum", "minimum", "add", "mul")
_SPACINGS = (("packed", 5), ("gapped", 3), ("rows", 2), ("every_axis", 1))


def fused_graph(choose: Choose, domain: Domain) -> Case:
    """A graph of about ten nodes, with a strategy, output strides and vectorized axes."""
    if not domain.graphs:
        raise EmptyDomain("graphs", "is off; turn it on")
    builder = _Builder(choose, domain)
    strategy = choose.pick(ALIGNMENT_STRATEGIES)
    builder.start(strategy if choose.chance(0.6) else None)
    for _ in range(choose.integer(1, 6)):
        choose.weighted(_STEPS)(builder)
    if not builder.nodes:
        builder.unary()
    used = {arg for node in builder.nodes for arg in node.args}
    outputs = [name for name in builder.pool if name not in used or choose.chance(0.15)]
    strides = {
        name: spaced
        for name in outputs
        if (spaced := _spaced(choose, shape := builder.types[name].shape)) != row_major(shape)
    }
    rank, vectorized = len(builder.base), None
    if rank > 1 and choose.chance(0.25):
        axes = choose.shuffled(range(rank)) if choose.chance(0.3) else list(range(rank))
        vectorized = tuple(axes[choose.integer(0, rank - 1) :])
    alignment = Alignment(strategy, vectorized, strides)
    return Case(builder.inputs, tuple(builder.nodes), tuple(outputs), alignment=alignment)


def _spaced(choose: Choose, shape: Shape, kind: str | None = None) -> Shape:
    """Row-major strides with a gap after each element, each row, or on every axis."""
    kind = kind or choose.weighted(_SPACINGS)
    if kind == "packed" or not shape:
        return row_major(shape)
    if kind == "gapped":
        return tuple(product(2, stride) for stride in row_major(shape))
    widened = len(shape) if kind == "every_axis" else 1
    return row_major([*shape[:-widened], *(size + 2 for size in shape[-widened:])])


class _Builder:
    """`pool` holds the tensors that a later node may use. With a `focus`, it uses that one."""

    def __init__(self, choose: Choose, domain: Domain) -> None:
        self.choose, self.domain = choose, domain
        self.inputs: dict[str, Tensor] = {}
        self.nodes: list[Node] = []
        self.types: dict[str, Type] = {}
        self.pool: list[str] = []
        self.focus: str | None = None
        self.base = self._shape()

    def start(self, pinned_under: str | None) -> None:
        """The first load. For a strategy, also a fork of a tensor that the strategy pins."""
        dtype = values.dtype(self.choose, self.domain)
        self.pool.append(
            self.load(dtype, self.base, "gapped" if pinned_under == "aligned" else None)
        )
        if pinned_under is None:
            return
        steps = [self.concat] * (pinned_under == "unaligned")
        for step in (*steps, *[self.unary] * self.choose.integer(0, 1), self.fork):
            self.focus = self.pool[-1]
            step()

    def _shape(self) -> Shape:
        choose, domain = self.choose, self.domain
        rank = choose.weighted(((2, 6), (3, 3), (1, 1), (4, 1)))
        shape = [*(choose.pick(_OUTER_SIZES) for _ in range(rank - 1)), choose.pick(_TAIL_SIZES)]
        while 2 * prod(shape) > domain.max_elements and max(shape) > 3:
            shape[shape.index(max(shape))] = 3
        within = domain.min_size <= min(shape) and max(shape) <= domain.max_size
        if not within or prod(shape) > domain.max_elements:
            return sizes.shape(choose, domain, min(rank, 2), min(256, domain.max_elements))
        if choose.chance(0.5):  # a size that is a symbol until the kernel runs
            shape = [n if n == 1 else Dynamic(f"n{n}", {f"n{n}": n}) for n in shape]
        return tuple(shape)

    def load(self, dtype: str, shape: Shape, spacing: str | None = None) -> str:
        view = Layout(shape, _spaced(self.choose, shape, spacing))
        if not spacing and self.choose.chance(0.15):
            view = layouts.strided(self.choose, self.domain, tuple(map(int, shape)))
            view = view._replace(shape=shape)
        fits = view.storage_elems <= self.domain.max_elements
        if not fits or not layout_kinds(view) <= set(self.domain.layouts):
            view = layouts.packed(shape)
        low, high = (0, 2) if dtype == "bool" else (-20 if dtype in FLOATS + SIGNED else 0, 20)
        style = values.Style(dtype, low, high, "whole" if dtype in FLOATS else "plain")
        name = f"x{len(self.inputs)}"
        self.inputs[name] = values.styled(self.choose, style, view)
        self.types[name] = Type(dtype, shape)
        return name

    def add(self, op: str, *args: str, pooled: bool = True, **attrs: Any) -> str:
        node = Node(op, args, f"t{len(self.nodes)}", attrs)
        self.nodes.append(node)
        self.types = infer_graph(self.inputs, self.nodes)[0]
        if pooled:
            self.pool.append(node.out)
        return node.out

    def pick(self) -> tuple[str, str, Shape]:
        """The newest tensor, for depth, or any."""
        name = self.focus or self.choose.pick((self.pool[-1], self.choose.pick(self.pool)))
        return name, *self.types[name]

    def peer(self, dtype: str, shape: Shape, *, stretches: bool) -> str:
        """A tensor of this type, or with `stretches` one that broadcasts to it."""

        def fits(other: Shape) -> bool:
            pairs = zip(other[::-1], shape[::-1], strict=False)
            return other == shape or (
                stretches and len(other) <= len(shape) and all(a in (1, b) for a, b in pairs)
            )

        known = [n for n in self.pool if self.types[n].dtype == dtype and fits(self.types[n].shape)]
        if self.choose.chance(0.5):
            return self.choose.pick(known)
        if stretches and self.domain.min_size <= 1 and self.choose.chance(0.4):
            kept = shape[self.choose.pick((0, 0, 1, len(shape))) :]
            shape = tuple(1 if self.choose.chance(0.5) else size for size in kept)
        if min(shape, default=self.domain.min_size) < self.domain.min_size:
            return self.choose.pick(known)
        self.pool.append(self.load(dtype, shape))
        return self.pool[-1]

    def fork(self) -> None:
        """Two or three consumers of one tensor, which is where their needs can clash."""
        self.focus = self.pick()[0]
        others = (self.unary, self.concat, self.reduce, self.binary)
        chosen = [self.choose.pick(others) for _ in range(self.choose.integer(1, 2))]
        for step in self.choose.shuffled([self.reduce, *chosen]):
            step()
        self.focus = None

    def unary(self) -> None:
        self.add(self.choose.pick(("abs", "relu")), self.pick()[0])

    def binary(self) -> None:
        name, dtype, shape = self.pick()
        args = self.choose.shuffled((name, self.peer(dtype, shape, stretches=True)))
        self.add(self.choose.pick(_BINARY), *args)

    def select(self) -> None:
        name, dtype, shape = self.pick()
        other = self.peer(dtype, shape, stretches=True)
        self.add("where", self.add("lt", name, other, pooled=False), name, other)

    def cast(self) -> None:
        name, dtype, _ = self.pick()
        wide = [one for one in self.domain.dtypes if one in FLOATS + SIGNED[1:]]
        self.add("cast", name, dtype=self.choose.pick(wide or [dtype]))

    def reduce(self) -> None:
        name, _, shape = self.pick()
        axes = [d for d in range(len(shape)) if self.choose.chance(0.4)]
        if shape and (not axes or self.choose.chance(0.4)):
            axes = [len(shape) - 1]
        self.add(self.choose.pick(_REDUCES), name, axes=axes, keepdims=not self.choose.chance(0.3))

    def broadcast(self) -> None:
        name, _, shape = self.pick()
        wanted = zip(shape, self.base[len(self.base) - len(shape) :], strict=True)
        grown = tuple(full if size == 1 else size for size, full in wanted)
        if prod(grown) <= self.domain.max_elements:
            self.add("broadcast", name, shape=grown)

    def concat(self) -> None:
        name, dtype, shape = self.pick()
        if (
            shape
            and 2 * prod(shape) <= self.domain.max_elements
            and 2 * max(shape) <= self.domain.max_size
        ):
            axis = self.choose.pick((0, *range(len(shape))))
            self.add("concat", name, self.peer(dtype, shape, stretches=False), axis=axis)

    def transpose(self) -> None:
        name, _, shape = self.pick()
        if len(shape) > 1:
            self.add("transpose", name, perm=self.choose.shuffled(range(len(shape))[::-1]))


_STEPS: tuple[tuple[Callable[[_Builder], None], float], ...] = (
    (_Builder.unary, 4),
    (_Builder.binary, 5),
    (_Builder.reduce, 4),
    (_Builder.fork, 4),
    (_Builder.concat, 3),
    (_Builder.transpose, 1.5),
    (_Builder.broadcast, 1),
    (_Builder.cast, 1),
    (_Builder.select, 0.7),
)

GENERATORS: Generators = {"alignment": (None, fused_graph)}
