"""The operand shapes and attributes of one op, before dtypes, layouts and values are chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from strideproof.models.ir.dtypes import integer_range
from strideproof.models.ir.limits import MAX_RANK
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.shapes import indexed_shape
from strideproof.models.ir.tensor import Shape
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import sizes

_INDEX_RANK_WEIGHTS = {0: 1.0, 1: 12.0, 2: 5.0, 3: 1.5}
_EMPTY_CHANCE = 0.04
_PLAIN_CHANCE = 0.3


class Problem(NamedTuple):
    """`shapes` names the operands, in the op's order."""

    op: str
    shapes: dict[str, Shape]
    attrs: dict[str, Any]

    @property
    def axis(self) -> int:
        """The first axis that an indexed op's indices run along."""
        return int(self.attrs.get("axis", self.attrs.get("axes", (0,))[0]))

    @property
    def places(self) -> int:
        """How many places an indexed op's first index can name."""
        if self.op == "segment_sum":
            return int(self.attrs["num_segments"])
        return next(iter(self.shapes.values()))[self.axis]


ShapeDraw = Callable[[Choose], Problem]


def family(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    """Draw the extents, for tensors of about `most_elems` elements at most.

    The result draws problems on those extents that differ in what is cheap to decide: how stores
    combine, which operands broadcast, and so on. A rare size thus meets several code paths.
    """
    draw = _BY_OP.get(op)
    if draw is not None:
        return draw(choose, _within_index_range(domain), op, most_elems)
    only = _BY_FAMILY[OPS[op].family](choose, domain, op, most_elems)
    return lambda _: only


def problem(choose: Choose, domain: Domain, op: str, most_elems: int) -> Problem:
    return family(choose, domain, op, most_elems)(choose)


def _within_index_range(domain: Domain) -> Domain:
    """Unique indices need a dtype that can name every place of an axis."""
    if domain.duplicate_indices:
        return domain
    widest = max(integer_range(dtype)[1] for dtype in domain.index_dtypes)
    if widest < domain.min_size:
        raise EmptyDomain("index_dtypes", "has none that can count to min_size; add a wider one")
    return domain if widest >= domain.max_size else replace(domain, max_size=widest)


def lengthened(domain: Domain, problem: Problem, elements: int) -> Problem:
    """The problem with an indexed axis so long that its tensor has about this many elements."""
    op, shapes, attrs = problem
    name, shape = next(iter(shapes.items()))
    if OPS[op].family != "indexed" or 0 in shape:
        raise EmptyDomain("ops", "has no indexed axis to lengthen")
    if op == "segment_sum":
        segments = max(attrs["num_segments"], elements // prod(shape[len(shapes["ids"]) :]))
        return Problem(op, shapes, {"num_segments": segments})
    axis, size = problem.axis, list(shape)
    size[axis] *= max(1, min(elements // prod(shape), domain.max_size // shape[axis]))
    return Problem(op, {**shapes, name: tuple(size)}, attrs)


def _axis(choose: Choose, rank: int) -> int:
    """The last and the first axis have kernels of their own, so they come up more often."""
    return choose.pick((rank - 1, 0) * (rank // 2) + tuple(range(rank)))


def _plain_rank(choose: Choose, domain: Domain) -> int:
    """At times 1 or 2, for an everyday call: a vector or a table of rows, and a list of indices.

    Kernels keep most of their special paths for these, chosen by which one extent is long: a
    long table, long rows, or many indices that contend for a few places. Otherwise 0.
    """
    ranks = [rank for rank in (2, 2, 1) if rank in domain.ranks]
    fits = ranks and 1 in domain.index_ranks and domain.min_size <= 1
    return choose.pick(ranks) if fits and choose.chance(_PLAIN_CHANCE) else 0


def _index_rank(choose: Choose, domain: Domain, most: int, least: int = 0) -> int:
    ranks = [rank for rank in domain.index_ranks if least <= rank <= most]
    if not ranks:
        raise EmptyDomain("index_ranks", f"has none from {least} to {most}; add one")
    return choose.weighted((rank, _INDEX_RANK_WEIGHTS.get(rank, 0.6)) for rank in ranks)


def _varied(
    choose: Choose,
    domain: Domain,
    extents: Sequence[int],
    named: Sequence[int] = (),
    picks: Sequence[int] = (),
) -> Shape:
    """The extents, at times with a long one moved to another edge, or with one made 0.

    Nothing can be picked from an empty `named` axis.
    """
    size = list(extents)
    long = [axis for axis, extent in enumerate(size) if extent > max(8, 2 * domain.min_size + 2)]
    if long and domain.duplicate_indices and choose.chance(0.35):
        axis = choose.pick(long)
        size[axis] = sizes.rounded_down(choose, size[axis])
    if size and not domain.min_size and choose.chance(_EMPTY_CHANCE):
        axis = choose.integer(0, len(size) - 1)
        if axis not in named:
            size[axis] = 0
        elif picks:
            size[axis] = size[choose.pick(picks)] = 0
    return tuple(size)


def _fit_unique(domain: Domain, size: list[int], picks: Sequence[int], places: int) -> None:
    """Without duplicates, shrink the index until it has no more elements than there are places."""
    if domain.duplicate_indices:
        return
    least = max(1, domain.min_size)
    for axis in picks:
        others = prod(size[other] for other in picks if other != axis)
        size[axis] = max(least, min(size[axis], places // others))
    if prod(size[axis] for axis in picks) > places:
        raise EmptyDomain("min_size", "leaves no room for an index without duplicates; lower it")


def _enlarged(choose: Choose, domain: Domain, shape: Shape, axes: Sequence[int]) -> Shape:
    """The shape grown on one or two of these axes, if the domain has room."""
    grown = list(shape)
    for _ in range(choose.integer(1, 2)):
        axis = choose.pick(axes)
        grown[axis] = shape[axis] + choose.pick((1, 2, 3, max(1, shape[axis])))
    fits = max(grown) <= domain.max_size and prod(grown) <= domain.max_elements
    return tuple(grown) if fits else shape


def _elements(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    plain = _plain_rank(choose, domain)
    rank = plain or sizes.rank(choose, domain, 1, elements=most_elems)
    axis = _axis(choose, rank)
    x = list(range(rank))
    outer, inner = x[:axis], x[axis + 1 :]
    index = [*outer, rank, *inner]  # extent number `rank` is the index's own, along the axis
    groups = [[axis], [axis], [rank], [rank], outer, inner, outer + inner, index]
    twins = (axis, rank)
    extents = sizes.extents(
        choose, domain, rank + 1, [x, index], groups, most_elems, twins=twins, lone=bool(plain)
    )
    _fit_unique(domain, extents, [rank], extents[axis])

    def member(choose: Choose) -> Problem:
        size = _varied(choose, domain, extents, [axis], [rank])
        shapes = {"x": size[:rank], "index": tuple(size[d] for d in index)}
        attrs: dict[str, Any] = {"axis": sizes.written_axis(choose, domain, axis, rank)}
        if domain.partial_index and rank > 1 and choose.chance(0.3):
            shapes["x"] = _enlarged(choose, domain, shapes["x"], outer + inner)
        if op == "scatter_elements":
            shapes["updates"] = shapes["index"]
            if domain.partial_index and choose.chance(0.2):
                shapes["updates"] = _enlarged(choose, domain, shapes["index"], x)
            attrs["reduce"] = choose.weighted(
                (name, 2 if name in ("none", "add") else 1) for name in domain.reduces
            )
        return Problem(op, shapes, attrs)

    return member


def _take(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    rank = sizes.rank(choose, domain, 1, elements=most_elems)
    axis = _axis(choose, rank)
    index_rank = _index_rank(choose, domain, MAX_RANK + 1 - rank)
    batch = choose.integer(0, min(axis, index_rank)) if domain.batch_dims else 0
    x, picks = list(range(rank)), list(range(rank, rank + index_rank - batch))
    outer, inner = x[:axis], x[axis + 1 :]
    tensors, groups = [x, outer + picks + inner], [[axis], picks, outer, inner, inner]
    count, twins = rank + len(picks), (axis, picks[0]) if picks else ()
    extents = sizes.extents(choose, domain, count, tensors, groups, most_elems, twins=twins)
    _fit_unique(domain, extents, x[:batch] + picks, extents[axis])

    def member(choose: Choose) -> Problem:
        size = _varied(choose, domain, extents, [axis], picks)
        shapes = {"x": size[:rank], "index": size[:batch] + size[rank:]}
        written = sizes.written_axis(choose, domain, axis, rank)
        return Problem(op, shapes, {"axis": written, "batch_dims": batch})

    return member


def _paged(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    domain.ranks_within(2, 2)
    tensors, groups = [[0, 1, 2], [3, 2], [4]], [[0], [1], [2], [2], [3], [3], [3], [4]]
    size = sizes.extents(choose, domain, 5, tensors, groups, most_elems, twins=(0, 4))
    page = 1 << choose.integer(2, 8) if choose.chance(0.5) else 0
    room = min(4 * most_elems, domain.max_elements) // size[2]
    if max(1, domain.min_size) <= page <= min(room, domain.max_size) // max(2, domain.min_size):
        # Page sizes are powers of two as a rule, and kernels shift by them.
        size[0], size[1] = min(size[0], min(room, domain.max_size) // page), page
    size[1] = min(size[1], domain.max_size // size[0])
    _fit_unique(domain, size, [4], size[0])
    _fit_unique(domain, size, [3], size[4] * size[1])
    blocks, block_size, cols, count, pages = size

    def member(choose: Choose) -> Problem:
        cache: Shape = (blocks * block_size, cols)
        if choose.chance(0.6):
            cache = _enlarged(choose, domain, cache, [1])
        spare = cache[1] - cols
        offset = choose.pick((0, spare, choose.integer(0, spare)))
        rows, taken = _varied(choose, domain, (count, cols))
        shapes = {"cache": cache, "index": (rows,), "block_table": (pages,)}
        return Problem(op, shapes, {"block_size": block_size, "col_offset": offset, "cols": taken})

    return member


def _advanced(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    modes = [mode for mode in (False, True) if domain.allows_accumulate(mode)]
    if op == "index_put" and not modes:
        raise EmptyDomain("reduces", "has neither none nor add, as index_put needs; add one")
    plain = _plain_rank(choose, domain)
    rank = plain or sizes.rank(choose, domain, 1, elements=most_elems)
    x = list(range(rank))
    many = min(rank, choose.weighted(((1, 7), (2, 5), (3, 2), (4, 0.5), (rank, 1.5))))
    if plain:
        many, named = 1, [0]
    elif many < rank and choose.chance(0.4):
        named = sorted(choose.shuffled(x)[:many])
    else:
        first = choose.pick((0, 0, rank - many, choose.integer(0, rank - many)))
        named = x[first : first + many]
    index_rank = 1 if plain else _index_rank(choose, domain, MAX_RANK - rank + many)
    picks = list(range(rank, rank + index_rank))
    sliced = [axis for axis in x if axis not in named]
    before, after = x[: named[0]], x[named[-1] + 1 :]
    tensors, groups = [x, sliced + picks], [named, picks, sliced, before, after, after]
    count, twins = rank + len(picks), (named[0], picks[0]) if picks else ()
    groups = [named, picks, picks, after, after] if plain else groups
    extents = sizes.extents(
        choose, domain, count, tensors, groups, most_elems, twins=twins, lone=bool(plain)
    )
    _fit_unique(domain, extents, picks, prod(extents[axis] for axis in named))

    def member(choose: Choose) -> Problem:
        size = _varied(choose, domain, extents, named, picks)
        whole = size[rank:]
        index_shapes = [whole] * many
        if many > 1 and domain.duplicate_indices and 0 not in whole and choose.chance(0.4):
            index_shapes = [stretchable(choose, domain, whole, domain.index_ranks) for _ in named]
        shapes, attrs = {"x": size[:rank]}, dict[str, Any](axes=named)
        if choose.chance(0.4):
            attrs["axes"] = [sizes.written_axis(choose, domain, axis, rank) for axis in named]
        if op == "index_put":
            attrs["accumulate"] = choose.pick(modes)
            slots = indexed_shape(shapes["x"], index_shapes, named)
            shapes["values"] = _stored_shape(choose, domain, slots)
        shapes |= {f"i{at}": shape for at, shape in enumerate(index_shapes)}
        return Problem(op, shapes, attrs)

    return member


def _stored_shape(choose: Choose, domain: Domain, slots: Shape) -> Shape:
    """A value for each slot, one for all (which is a kernel of its own), or a broadcast."""
    kind = choose.weighted((("each", 5), ("one", 2.5), ("some", 2.5)))
    if kind == "one":
        return (1,) * choose.pick((0, 0, 1, len(slots))) if domain.min_size <= 1 else ()
    return slots if kind == "each" else stretchable(choose, domain, slots)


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


def _segment(choose: Choose, domain: Domain, op: str, most_elems: int) -> ShapeDraw:
    rank = sizes.rank(choose, domain, min(domain.index_ranks), MAX_RANK - 1, elements=most_elems)
    data = list(range(rank))
    picks = data[: _index_rank(choose, domain, rank)]
    inner = data[len(picks) :]
    tensors, groups = [data, [rank, *inner]], [picks, inner, [rank]]
    twins = (picks[0], rank) if picks else ()
    extents = sizes.extents(choose, domain, rank + 1, tensors, groups, most_elems, twins=twins)
    _fit_unique(domain, extents, picks, extents[rank])

    def member(choose: Choose) -> Problem:
        size = _varied(choose, domain, extents)
        shapes = {"data": size[:rank], "ids": size[: len(picks)]}
        return Problem(op, shapes, {"num_segments": size[rank]})

    return member


def _any_shape(choose: Choose, domain: Domain, most_elems: int, least_rank: int = 0) -> Shape:
    return sizes.shape(choose, domain, sizes.rank(choose, domain, least_rank), most_elems)


def _elementwise(choose: Choose, domain: Domain, op: str, most_elems: int) -> Problem:
    shape = _varied(choose, domain, _any_shape(choose, domain, most_elems))
    names = OPS[op].args
    whole = choose.pick(names)
    shapes = dict.fromkeys(names, shape)
    for name in names:
        if name != whole and choose.chance(0.4):
            shapes[name] = stretchable(choose, domain, shapes[name])
    return Problem(op, shapes, {})


def reduce_attrs(choose: Choose, domain: Domain, rank: int) -> dict[str, Any]:
    axes = {_axis(choose, rank) for _ in range(choose.pick((1, 1, 1, 2, rank)))}
    written = [sizes.written_axis(choose, domain, axis, rank) for axis in sorted(axes)]
    return {"axes": written, "keepdims": choose.chance(0.3)}


def _reduce(choose: Choose, domain: Domain, op: str, most_elems: int) -> Problem:
    shape = _any_shape(choose, domain, most_elems, 1)
    if op in ("reduce_sum", "reduce_prod"):
        shape = _varied(choose, domain, shape)
    return Problem(op, {"x": shape}, reduce_attrs(choose, domain, len(shape)))


def _layout(choose: Choose, domain: Domain, op: str, most_elems: int) -> Problem:
    if op == "broadcast":
        shape = _any_shape(choose, domain, most_elems)
        source = stretchable(choose, domain, shape, domain.ranks)
        return Problem(op, {"x": source}, {"shape": shape})
    shape = _any_shape(choose, domain, most_elems, 1)
    if op == "transpose":
        return Problem(op, {"x": shape}, {"perm": choose.shuffled(range(len(shape)))})
    axis, least = _axis(choose, len(shape)), domain.min_size
    if shape[axis] < 2 * least:
        raise EmptyDomain("min_size", "leaves no room for two operands of concat; lower it")
    cut = choose.integer(least, shape[axis] - least)
    parts = {"a": cut, "b": shape[axis] - cut}
    shapes = {name: (*shape[:axis], part, *shape[axis + 1 :]) for name, part in parts.items()}
    return Problem(op, shapes, {"axis": sizes.written_axis(choose, domain, axis, len(shape))})


_BY_OP = {
    "gather_elements": _elements,
    "scatter_elements": _elements,
    "take": _take,
    "paged_gather": _paged,
    "index": _advanced,
    "index_put": _advanced,
    "segment_sum": _segment,
}
_BY_FAMILY = {"elementwise": _elementwise, "reduce": _reduce, "layout": _layout}
