"""The operand shapes and attributes of the ops without an index."""

from collections.abc import Sequence
from typing import Any

from strideproof.models.ir.limits import MAX_RANK
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Shape
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import ranks, sizes

Shapes = tuple[dict[str, Shape], dict[str, Any]]  # with the attributes


def stretchable(
    choose: Choose, domain: Domain, shape: Shape, ranks: Sequence[int] = range(MAX_RANK + 1)
) -> Shape:
    """A shape that broadcasts to this one: leading axes dropped, or some sizes made 1."""
    fewer = [rank for rank in ranks if rank < len(shape)]
    if fewer and choose.chance(0.5):
        shape = shape[len(shape) - choose.pick(fewer) :]
    if domain.min_size <= 1 and choose.chance(0.6):
        shape = tuple(1 if choose.chance(0.5) else size for size in shape)
    return shape


def _any_shape(choose: Choose, domain: Domain, most_elems: int, least_rank: int = 0) -> Shape:
    return sizes.shape(choose, domain, sizes.rank(choose, domain, least_rank), most_elems)


def _varied(choose: Choose, domain: Domain, shape: Shape) -> Shape:
    """The shape, at times with a long size moved to another edge, or with one made 0."""
    size = list(shape)
    long = [axis for axis, extent in enumerate(size) if extent > max(8, 2 * domain.min_size + 2)]
    if long and choose.chance(0.35):
        axis = choose.pick(long)
        size[axis] = sizes.rounded_down(choose, size[axis])
    if size and not domain.min_size and choose.chance(0.04):
        size[choose.integer(0, len(size) - 1)] = 0
    return tuple(size)


def _elementwise(choose: Choose, domain: Domain, op: str, most_elems: int) -> Shapes:
    shape = _varied(choose, domain, _any_shape(choose, domain, most_elems))
    names = OPS[op].args
    whole = choose.pick(names)
    shapes = dict.fromkeys(names, shape)
    for name in names:
        if name != whole and choose.chance(0.4):
            shapes[name] = stretchable(choose, domain, shapes[name])
    return shapes, {}


def reduce_attrs(choose: Choose, domain: Domain, rank: int) -> dict[str, Any]:
    axes = {ranks.some_axis(choose, rank) for _ in range(choose.pick((1, 1, 1, 2, rank)))}
    written = [sizes.written_axis(choose, domain, axis, rank) for axis in sorted(axes)]
    return {"axes": written, "keepdims": choose.chance(0.3)}


def _reduce(choose: Choose, domain: Domain, op: str, most_elems: int) -> Shapes:
    shape = _any_shape(choose, domain, most_elems, 1)
    if op in ("reduce_sum", "reduce_prod"):
        shape = _varied(choose, domain, shape)
    return {"x": shape}, reduce_attrs(choose, domain, len(shape))


def _layout(choose: Choose, domain: Domain, op: str, most_elems: int) -> Shapes:
    if op == "broadcast":
        shape = _any_shape(choose, domain, most_elems)
        source = stretchable(choose, domain, shape, domain.ranks)
        return {"x": source}, {"shape": shape}
    shape = _any_shape(choose, domain, most_elems, 1)
    if op == "transpose":
        return {"x": shape}, {"perm": choose.shuffled(range(len(shape)))}
    axis, least = ranks.some_axis(choose, len(shape)), domain.min_size
    if shape[axis] < 2 * least:
        raise EmptyDomain("min_size", "leaves no room for two operands of concat; lower it")
    cut = choose.integer(least, shape[axis] - least)
    parts = {"a": cut, "b": shape[axis] - cut}
    shapes = {name: (*shape[:axis], part, *shape[axis + 1 :]) for name, part in parts.items()}
    return shapes, {"axis": sizes.written_axis(choose, domain, axis, len(shape))}


BY_FAMILY = {"elementwise": _elementwise, "reduce": _reduce, "layout": _layout}
