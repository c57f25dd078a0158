"""The operand shapes and attributes of one op, before dtypes, layouts and values are chosen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from strideproof.models.ir.case import Node, result_name
from strideproof.models.ir.dtypes import integer_range
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.attributes import (
    Attribute,
    Axes,
    Axis,
    Choice,
    Number,
    Place,
    Reduce,
    Size,
    Start,
)
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes, match, spare
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Offsets
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.shapes import broadcast_shapes
from strideproof.models.ir.tensor import Shape
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import named_sizes, ranks, sizes
from strideproof.strategies.draw.plain_shapes import BY_FAMILY, stretchable

# A result that nothing declares may be as large as the square of an operand that counts.
_MOST_UNDECLARED_ELEMS = 4096


class Problem(NamedTuple):
    """`shapes` names the operands that are given, in the op's order."""

    op: str
    shapes: dict[str, Shape]
    attrs: dict[str, Any]
    absent: tuple[str, ...] = ()
    named: NamedAxes | None = None

    @property
    def node(self) -> Node:
        return Node(
            self.op, tuple(self.shapes), result_name(self.shapes), self.attrs, absent=self.absent
        )

    def axes(self, node: Node) -> NamedAxes:
        shapes = list(self.shapes.values())
        return self.named or match(indexed_op(self.op).signature, node.roles, shapes, node.attrs)


def problem(choose: Choose, domain: Domain, op: str, most_elems: int) -> Problem:
    """For tensors of about `most_elems` elements at most."""
    declared = OPS[op]
    if not isinstance(declared, IndexedOp):
        domain.dtypes_among(declared.dtypes)
        return Problem(op, *BY_FAMILY[declared.family](choose, domain, op, most_elems))
    _ways(domain, declared)
    framed = ranks.framed(choose, domain, declared, _affordable(declared, most_elems))
    return _on_frame(choose, domain, declared, framed, most_elems)


def other_extents(
    choose: Choose, domain: Domain, node: Node, axes: NamedAxes, most_elems: int
) -> Problem:
    """A problem with the ranks and the axes of this node's."""
    plain = len(axes.arguments[0].dims) <= 2 and domain.min_size <= 1 and choose.chance(0.5)
    return _on_frame(choose, domain, indexed_op(node.op), _framed(node, axes, plain), most_elems)


def sibling(
    choose: Choose, domain: Domain, node: Node, axes: NamedAxes, exactly: bool = False
) -> Problem:
    """A problem on this node's extents that differs in what is cheap to decide: how stores
    combine, which operands broadcast, and so on. A rare size thus meets several code paths."""
    op, domain = indexed_op(node.op), _within_index_range(domain)
    axes = axes if exactly else _varied(choose, domain, op, axes)
    return _member(choose, domain, op, _framed(node, axes, plain=False), axes)


_ways = lru_cache(maxsize=64)(Domain.ways)


def _affordable(op: IndexedOp, most_elems: int) -> int:
    counts = (Lengths, Offsets, Integers)
    counted = any(isinstance(one, counts) for one in op.signature.operands.values())
    return (
        min(most_elems, _MOST_UNDECLARED_ELEMS) if op.typed_by_reference and counted else most_elems
    )


def _framed(node: Node, axes: NamedAxes, plain: bool) -> ranks.Framed:
    rank, placing = len(axes.arguments[0].dims), indexed_op(node.op).signature.placing
    placed = {name: node.attrs.get(name, one.default) for name, one in placing.items()}
    placed |= {k: [a % rank for a in v] for k, v in placed.items() if isinstance(v, tuple)}
    return ranks.Framed(axes.frame, placed, plain)


def _on_frame(
    choose: Choose, domain: Domain, op: IndexedOp, framed: ranks.Framed, most_elems: int
) -> Problem:
    domain = _within_index_range(domain)
    axes = named_sizes.drawn(choose, domain, op, framed, _affordable(op, most_elems))
    return _member(choose, domain, op, framed, _varied(choose, domain, op, axes))


def _varied(choose: Choose, domain: Domain, op: IndexedOp, axes: NamedAxes) -> NamedAxes:
    other = named_sizes.varied(choose, domain, op, axes)
    return other if other is axes or named_sizes.has_values(other) else axes


def _within_index_range(domain: Domain) -> Domain:
    """Unique indices need a dtype that can name every place of an axis."""
    if domain.duplicate_indices:
        return domain
    widest = max(integer_range(dtype)[1] for dtype in domain.index_dtypes)
    if widest < domain.min_size:
        raise EmptyDomain("index_dtypes", "has none that can count to min_size; add a wider one")
    return domain if widest >= domain.max_size else replace(domain, max_size=widest)


def _member(
    choose: Choose,
    domain: Domain,
    op: IndexedOp,
    framed: ranks.Framed,
    axes: NamedAxes,
) -> Problem:
    arguments = axes.arguments
    shapes = [axes.shape(one.dims) for one in arguments]
    if op.variadic:
        _stretch_indices(choose, domain, axes, shapes)
    starts = {one.of for one in op.attrs.values() if isinstance(one, Start)}
    for at, one in enumerate(arguments):
        if one.larger:
            shapes[at] = _larger(choose, domain, one, shapes[at], starts)
        elif one.operand.broadcasts and not getattr(one.operand, "variadic", False):
            shapes[at] = _broadcast(choose, domain, axes, one)
    attrs, fixed = {}, dict(domain.fixed)
    for name, attribute in op.attrs.items():
        if name in fixed:
            attrs[name] = fixed[name]
        elif isinstance(attribute, Reduce):
            attrs[name] = choose.weighted(
                (w, 1 + (attribute.ways[w] in ("none", "add"))) for w in _ways(domain, op)
            )
        else:
            attrs[name] = _attribute(
                choose, domain, attribute, framed.placed.get(name), axes, shapes
            )
    names = [one.role for one in arguments]
    absent = tuple(role for role in op.optional if role not in names)
    if op.variadic:
        first = names.index(names[-1])
        names[first:] = (f"i{at}" for at in range(len(names) - first))
    made = Problem(op.name, dict(zip(names, shapes, strict=True)), attrs, absent)
    try:  # a fixed attribute may not fit these shapes
        return made._replace(named=made.axes(made.node) if fixed else axes)
    except CaseError as error:
        raise EmptyDomain("fixed", f"fits no shape that was drawn ({error})") from None


def _attribute(
    choose: Choose,
    domain: Domain,
    attribute: Attribute,
    placed: Any,
    axes: NamedAxes,
    shapes: Sequence[Shape],
) -> Any:
    if isinstance(attribute, Axis):
        at, axis = axes.frame.holder(attribute.of) or (0, 0)
        return sizes.written_axis(choose, domain, axis, len(shapes[at]))
    if isinstance(attribute, Axes) and choose.chance(0.4):
        return [sizes.written_axis(choose, domain, axis, len(shapes[0])) for axis in placed]
    if isinstance(attribute, Size):
        return axes.sizes[attribute.of]
    if isinstance(attribute, Start):
        room = spare(axes, shapes, attribute.of)
        return choose.pick((0, room, choose.integer(0, room)))
    if isinstance(attribute, Place):
        last = axes.sizes[attribute.of] - 1
        given = last >= 0 and choose.chance(0.5)
        return choose.pick((0, last, choose.integer(0, last))) if given else None
    if isinstance(attribute, Choice):
        return choose.pick((attribute.default, *attribute.options))
    if isinstance(attribute, Number):
        return _number(choose, attribute)
    return placed


def _number(choose: Choose, number: Number) -> float:
    if number.default is not None and choose.chance(0.3):
        return float(number.default) if number.kind == "float" else number.default
    if number.kind == "int":
        return sizes.between(choose, int(number.low), int(number.high))
    step = choose.pick((0, 64, choose.integer(0, 64), choose.integer(0, 64)))
    return min(number.high, number.low + (number.high - number.low) * step / 64)


def _stretch_indices(choose: Choose, domain: Domain, axes: NamedAxes, shapes: list[Shape]) -> None:
    """At times the tensors of a variadic index only broadcast to one shape."""
    arguments = axes.arguments
    mine = [at for at, one in enumerate(arguments) if one.role == arguments[-1].role]
    whole = shapes[-1]
    stretchy = arguments[-1].operand.broadcasts and not arguments[-1].operand.constrained
    if not (stretchy and len(mine) > 1 and domain.duplicate_indices and 0 not in whole):
        return
    if choose.chance(0.4):
        parts = [stretchable(choose, domain, whole, domain.index_ranks) for _ in mine]
        if broadcast_shapes(parts) != whole:
            parts[choose.integer(0, len(mine) - 1)] = whole
        shapes[mine[0] :] = parts


def _larger(
    choose: Choose, domain: Domain, argument: Argument, shape: Shape, starts: set[str]
) -> Shape:
    """The shape, at times grown on one or two of the axes that allow it, if the domain has room."""
    allowed = argument.larger if domain.partial_index else argument.larger & starts
    axes = [d for d, dim in enumerate(argument.dims) if dim.name in allowed]
    if not axes or not choose.chance(0.6 if allowed & starts else 0.25):
        return shape
    grown = list(shape)
    for _ in range(choose.integer(1, 2)):
        axis = choose.pick(axes)
        grown[axis] = shape[axis] + choose.pick((1, 2, 3, max(1, shape[axis])))
    fits = max(grown) <= domain.max_size and prod(grown) <= domain.max_elements
    return tuple(grown) if fits else shape


def _broadcast(choose: Choose, domain: Domain, axes: NamedAxes, argument: Argument) -> Shape:
    """A value for each slot, one for all (which is a kernel of its own), or a broadcast."""
    shape = axes.shape(argument.dims)
    others = (one for one in axes.arguments if one is not argument)
    given = {
        n for one in others if one.operand.broadcasts != "assigned" for n in names_in(one.dims)
    }
    if not given.issuperset(names_in(argument.dims)) or (
        not domain.duplicate_indices and isinstance(argument.operand, Index)
    ):
        return shape
    odds = 2.5 if isinstance(argument.operand, Data) else 0.3
    kind = choose.weighted((("each", 5), ("one", odds), ("some", 2.5)))
    if kind == "one":
        most = len(shape) + (argument.operand.broadcasts == "assigned")
        return (1,) * min(most, choose.pick((0, 0, 1, len(shape)))) if domain.min_size <= 1 else ()
    return shape if kind == "each" else stretchable(choose, domain, shape)


def lengthened(domain: Domain, problem: Problem, elements: int) -> Problem:
    """The problem with an indexed axis so long that its tensor has about this many elements."""
    op, node = OPS[problem.op], problem.node
    if not isinstance(op, IndexedOp) or op.constrained or op.sized_by_values:
        raise EmptyDomain("ops", "has no indexed axis to lengthen")
    axes = problem.axes(node)
    steering = {
        n for one in axes.arguments if not isinstance(one.operand, Data) for n in names_in(one.dims)
    }
    indexed = [
        one.into[0].names[0]
        for one in axes.arguments
        if isinstance(one.operand, Index) and one.into[0].names
    ]
    name = next((one for one in indexed if one not in steering), None)
    holders = [
        dims
        for dims in (*(one.dims for one in axes.arguments), *axes.frame.results)
        if name in names_in(dims)
    ]
    if name is None or not holders or 0 in axes.sizes.values():
        raise EmptyDomain("ops", "has no indexed axis to lengthen")
    given = zip(problem.shapes.values(), axes.arguments, strict=True)
    grown = [shape for shape, one in given if name in names_in(one.dims)]
    largest = max(map(prod, (*grown, *map(axes.shape, holders))))
    longest = max(dim.size(axes.sizes) for dims in holders for dim in dims if name in dim.names)
    factor = max(1, min(elements // largest, domain.max_size // longest))
    shapes = {
        arg: tuple(
            n * factor if name in dim.names else n for n, dim in zip(shape, one.dims, strict=True)
        )
        if name in names_in(one.dims) and not one.operand.broadcasts
        else shape
        for (arg, shape), one in zip(problem.shapes.items(), axes.arguments, strict=True)
    }
    stated = {
        k: v * factor
        for k, v in problem.attrs.items()
        if isinstance(op.attrs[k], Size) and op.attrs[k].of == name
    }
    return problem._replace(shapes=shapes, attrs=problem.attrs | stated, named=None)
