"""Numbers for the named axes of a declared op, such that valid values exist."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index, Lengths, Mask
from strideproof.models.ir.form.patterns import Dim, Dims, names_in
from strideproof.models.ir.form.signature import Argument, Frame
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import sizes
from strideproof.strategies.draw.ranks import Framed

_EMPTY_CHANCE = 0.04

Names = tuple[str, ...]


class _Plan(NamedTuple):
    """A frame as `sizes.extents` wants it, with each size numbered as in `names`.

    `unnamed` bounds the factor that fixed axes add to a tensor. `pages` has the last factor of each
    product, with its first.
    """

    names: Names
    tensors: list[list[int]]
    edges: list[list[int]]
    twins: list[int]
    unnamed: int
    pages: dict[str, str]
    repeated: list[tuple[Dims, str, int]]


@lru_cache(maxsize=4096)
def _plan(op: IndexedOp, frame: Frame) -> _Plan:
    dims = [dim for one in frame.arguments for dim in one.dims + one.into]
    stated = [one.of for one in op.signature.stated.values()]
    names = tuple(dict.fromkeys([*names_in(tuple(dims)), *stated]))

    def numbered(lists: Iterable[Names]) -> list[list[int]]:
        return [[names.index(name) for name in one if name in names] for one in lists]

    every = (*(one.dims for one in frame.arguments), *frame.results)
    products = [dim.names for dim in dims if len(dim.names) > 1 and "." not in dim.names[-1]]
    return _Plan(
        names,
        numbered(dict.fromkeys(_tensors(frame))),
        numbered(_edges(op, frame, names)),
        numbered([_twins(frame)])[0],
        max(prod(dim.plus + dim.times * bool(dim.names) or 1 for dim in own) for own in every),
        {factors[-1]: factors[0] for factors in reversed(products)},
        list(_repeated(frame)),
    )


def drawn(
    choose: Choose, domain: Domain, op: IndexedOp, framed: Framed, most_elems: int
) -> NamedAxes:
    """No size is 0, and one or two of the op's `edges` lie where kernels change path."""
    plan = _plan(op, framed.frame)
    if plan.unnamed > 1 and most_elems * 4 * plan.unnamed > domain.max_elements:
        domain = replace(domain, max_elements=max(1, domain.max_elements // plan.unnamed))
    count, lone = len(plan.names), framed.plain
    extents = sizes.extents(
        choose, domain, count, plan.tensors, plan.edges, most_elems, twins=plan.twins, lone=lone
    )
    axes = NamedAxes(framed.frame, dict(zip(plan.names, extents, strict=True)))
    _fit_repeated(domain, axes, plan.repeated, most_elems)
    for page, pages in plan.pages.items():
        if choose.chance(0.5):
            _page_size(choose, domain, axes, page, pages, most_elems)
    for name, value in domain.fixed:
        if isinstance(attribute := op.attrs.get(name), Size) and isinstance(value, int):
            axes.sizes[attribute.of] = value
    _fit(domain, op, axes)
    return axes


def _repeated(frame: Frame) -> Iterator[tuple[Dims, str, int]]:
    """Each size that a tensor has on several axes, with how many."""
    for dims in (*(one.dims for one in frame.arguments), *frame.results):
        counts = Counter(name for dim in dims for name in dim.names)
        yield from ((dims, name, times) for name, times in counts.items() if times > 1)


def _fit_repeated(
    domain: Domain, axes: NamedAxes, repeated: Sequence[tuple[Dims, str, int]], most_elems: int
) -> None:
    """Extents are drawn as if each counted once in a tensor."""
    for dims, name, times in repeated:
        count = prod(axes.sizes.get(one, 1) for dim in dims for one in dim.names)
        if name in axes.sizes and (excess := count / min(most_elems, domain.max_elements)) > 1:
            smaller = int(axes.sizes[name] / excess ** (1 / times))
            axes.sizes[name] = max(1, domain.min_size, smaller)


def _tensors(frame: Frame) -> Iterator[Names]:
    """The lists of sizes whose products cost memory or time."""
    for one in frame.arguments:
        yield names_in(one.dims)
        if isinstance(one.operand, Lengths):
            yield names_in(one.dims + one.into)
    yield from map(names_in, frame.results)
    yield from frame.touched


def _edges(op: IndexedOp, frame: Frame, names: Names) -> list[Names]:
    if op.edges:
        return [frame.names(text) for text in op.edges]
    groups = [frame.names(group) for group in frame.ranks]
    return [*groups, *groups, *((name,) for name in names), *((n,) for n in names if "." not in n)]


def _twins(frame: Frame) -> Names:
    """An indexed axis and the index's own: equal, each passes the other's checks."""
    for one in frame.arguments:
        shared = {
            n for other in frame.arguments[:1] if other is not one for n in names_in(other.dims)
        }
        own = [name for name in names_in(one.dims) if name not in shared] or names_in(one.dims)
        if own and names_in(one.into):
            return names_in(one.into)[0], own[0]
    return ()


def _page_size(
    choose: Choose, domain: Domain, axes: NamedAxes, page: str, pages: str, most_elems: int
) -> None:
    """Make a page's size a power of two, which kernels shift by, with fewer pages if need be."""
    tried = axes.sizes | {page: 1 << choose.integer(2, 8)}
    room = min(4 * most_elems, domain.max_elements)

    def largest() -> int:
        return max(prod(tried.get(name, 1) for name in names) for names in _tensors(axes.frame))

    if largest() > room:
        tried[pages] = max(2, domain.min_size, tried[pages] * room // largest())
    if largest() <= room and domain.min_size <= tried[page] <= domain.max_size:
        axes.sizes.update(tried)


def _count(axes: NamedAxes, names: Sequence[str]) -> int:
    return prod(axes.sizes[name] for name in names)


def _limits(domain: Domain, op: IndexedOp, axes: NamedAxes) -> Iterator[tuple[Names, int, Names]]:
    """Sizes whose product has a limit, that limit, and the sizes that would raise it."""
    frame = axes.frame
    for one in frame.arguments:
        for dim in one.dims:
            if dim.names and dim.name is None:
                yield dim.names[::-1], (domain.max_size - dim.plus) // dim.times, ()
    for relation in op.signature.relations:
        less, more = frame.names(relation.less), frame.names(relation.more)
        per = axes.count(relation.less) // max(1, _count(axes, less))
        yield less, (axes.count(relation.more) - relation.margin) // max(1, per), more
        for one in frame.arguments:  # mending the relation may have raised a size
            rest = tuple(name for name in names_in(one.dims) if name not in more)
            raised = _count(axes, [name for name in names_in(one.dims) if name in more])
            yield rest, domain.max_elements // max(1, raised), ()
    for one in reversed(frame.arguments):
        if isinstance(one.operand, Index) and (one.operand.unique or not domain.duplicate_indices):
            into = names_in(
                tuple(d for kin in frame.arguments if kin.role == one.role for d in kin.into)
            )
            own = names_in(one.dims) if one.operand.along is None else (one.operand.along,)
            other = op.signature.operands.get(one.operand.apart or "")
            halved = other is not None and (other.constrained or not domain.duplicate_indices)
            yield own[::-1], _count(axes, into) // (1 + halved), into * halved


def _fit(domain: Domain, op: IndexedOp, axes: NamedAxes) -> None:
    least, size = max(1, domain.min_size), axes.sizes
    for _ in range(4):
        if _fits(domain, op, axes):
            return
        for names, most, others in _limits(domain, op, axes):
            for name in names:
                rest = _count(axes, names) // max(1, size[name])
                size[name] = max(min(least, size[name]), min(size[name], most // max(1, rest)))
            if _count(axes, names) > most and others and size[others[0]] < domain.max_size:
                size[others[0]] += min(
                    _count(axes, names) - most, domain.max_size - size[others[0]]
                )
    raise EmptyDomain("min_size", "leaves no room for a valid index; lower it")


def _fits(domain: Domain, op: IndexedOp, axes: NamedAxes) -> bool:
    return all(_count(axes, names) <= most for names, most, _ in _limits(domain, op, axes))


def varied(choose: Choose, domain: Domain, op: IndexedOp, axes: NamedAxes) -> NamedAxes:
    """The sizes, at times with a long one moved to another edge, or with one made 0."""
    size, fixed = dict(axes.sizes), dict(domain.fixed)
    pinned = {one.of for name, one in op.attrs.items() if name in fixed}
    other = axes._replace(sizes=size)
    long = [n for n in size if size[n] > max(8, 2 * domain.min_size + 2) and n not in pinned]
    if long and domain.duplicate_indices and choose.chance(0.35):
        name = choose.pick(long)
        size[name] = sizes.rounded_down(choose, size[name])
    for one in axes.arguments:
        if isinstance(one.operand, Mask) and names_in(one.into) and choose.chance(0.75):
            _make_room(choose, domain, other, one)
    if size and not domain.min_size and choose.chance(_EMPTY_CHANCE):
        size[choose.pick(list(size))] = 0
        for _ in axes.arguments:
            for one in axes.arguments:
                _empty_along(choose, other, one)
    stated = (one for one in op.attrs.values() if isinstance(one, Size))
    allowed = all(size[one.of] >= one.least for one in stated)
    allowed = allowed and all(size[name] == axes.sizes[name] for name in pinned & size.keys())
    return other if allowed and (size == axes.sizes or _fits(domain, op, other)) else axes


def _make_room(choose: Choose, domain: Domain, axes: NamedAxes, mask: Argument) -> None:
    """Let all or half of the mask be true, if what limits it is an operand of its own."""
    *outer, last = names_in(mask.into)
    if sum(Dim((last,)) in one.dims for one in axes.arguments) != 1:
        return
    if len(outer) + 1 == len(mask.dims) and choose.chance(0.6):
        axes.sizes.update(zip((*outer, last), axes.shape(mask.dims), strict=True))
    else:
        wanted = -(-prod(axes.shape(mask.dims)) // choose.pick((1, 1, 2)))
        size = max(1, domain.min_size, -(-wanted // _count(axes, outer)))
        if size <= domain.max_size and size * _count(axes, outer) <= domain.max_elements:
            axes.sizes[last] = size


def _empty_along(choose: Choose, axes: NamedAxes, argument: Argument) -> None:
    """Nothing can be picked from an empty axis, and no run can cover one that is not."""
    operand, own, into = argument.operand, names_in(argument.dims), names_in(argument.into)
    if isinstance(operand, Data | Mask):
        return
    if isinstance(operand, Index):
        if operand.padding != "outside" and not _count(axes, into) and _count(axes, own):
            axes.sizes[operand.along or choose.pick(own or into)] = 0
    elif into and not _count(axes, own) and not getattr(operand, "most", None):
        axes.sizes[into[0]] = 0


def has_values(axes: NamedAxes) -> bool:
    """Whether every index has a place to name, if it has an entry."""
    if 0 not in axes.sizes.values():
        return True
    indices = (one for one in axes.arguments if isinstance(one.operand, Index))
    return all(
        getattr(one.operand, "padding", None) == "outside"
        or 0 not in axes.limits(one)
        or 0 in axes.shape(one.dims)
        for one in indices
    )
