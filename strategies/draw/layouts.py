"""Strides and offsets: the views that slicing, transposing and expanding give."""

from collections.abc import Sequence
from math import prod

from strideproof.models.ir.tensor import Shape, row_major
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import sizes
from strideproof.strategies.traits import Layout, layout_kinds

_KIND_WEIGHTS = {
    "gapped": 5.5,
    "permuted": 5.0,
    "broadcast": 4.0,
    "offset": 4.5,
    "reversed": 1.5,
    "overlapping": 2.5,
}
_SHARING = frozenset(("broadcast", "overlapping"))
# Fast paths ask that all operands be packed, or that all be alike; slow paths forget one operand.
_MIXES = (("packed", 5), ("one", 8), ("each", 5), ("alike", 2))


def packed(shape: Sequence[int]) -> Layout:
    return Layout(tuple(shape), row_major(shape))


def expanded(shape: Shape, axis: int | None) -> Layout:
    """A packed vector along `axis`, or one element, broadcast to the shape."""
    return Layout(shape, tuple(int(d == axis) for d in range(len(shape))))


def shares(view: Layout) -> bool:
    """Whether two elements may have one address."""
    return not _SHARING.isdisjoint(layout_kinds(view))


def resized(old: Layout, shape: Shape) -> Layout:
    """A layout of the same kind for another shape: the same order of axes, gaps and flips."""
    if shape == old.shape:
        return old
    if len(shape) != len(old.shape) or 0 in (*shape, *old.shape) or old == packed(old.shape):
        return packed(shape)
    back = sum((n - 1) * -s for n, s in zip(old.shape, old.strides, strict=True) if s < 0)
    strides, offset, span, old_span = [0] * len(shape), old.offset - back, 1, 1
    for axis in sorted(range(len(shape)), key=lambda d: (abs(old.strides[d]), -d)):
        step = abs(old.strides[axis]) if old.shape[axis] > 1 else old_span
        if step:
            stride = span * step // old_span if step in (2 * old_span, 3 * old_span) else 0
            stride = stride or (span + step - old_span if step >= old_span else min(step, span))
            span, old_span = stride * shape[axis], step * old.shape[axis]
            strides[axis] = -stride if old.strides[axis] < 0 else stride
            offset += (shape[axis] - 1) * stride * (strides[axis] < 0)
    return Layout(shape, tuple(strides), offset)


def layout(choose: Choose, domain: Domain, shape: Sequence[int], *, shares: bool = True) -> Layout:
    """Packed half of the time. Without `shares`, no two elements have one address."""
    if domain.contiguous or not choose.chance(0.5):
        return packed(shape)
    return strided(choose, domain, shape, shares=shares)


def operand_layouts(
    choose: Choose,
    domain: Domain,
    shapes: Sequence[Shape],
    shares: Sequence[bool],
    most_elems: int = 0,
) -> list[Layout]:
    """Layouts for all the operands of one op."""
    mix = "packed" if domain.contiguous else choose.weighted(_MIXES)
    odd_one = choose.integer(0, len(shapes) - 1) if mix == "one" else None
    recipe = choose.seed() if mix == "alike" else None
    layouts = []
    for at, (shape, may_share) in enumerate(zip(shapes, shares, strict=True)):
        if at == odd_one or mix == "alike" or (mix == "each" and choose.chance(0.75)):
            source = choose if recipe is None else Seeded(recipe)
            layouts.append(strided(source, domain, shape, most_elems, shares=may_share))
        else:
            layouts.append(packed(shape))
    return layouts


def strided(
    choose: Choose,
    domain: Domain,
    shape: Sequence[int],
    most_elems: int = 0,
    *,
    shares: bool = True,
) -> Layout:
    """A view that is not packed, where the shape and the domain leave room for one.

    Its storage is a few times its size, or up to `most_elems` for a view with one wide gap.
    """
    shape = tuple(shape)
    moving = [axis for axis, size in enumerate(shape) if size > 1]
    needs = {"offset": 0, "permuted": 2, "overlapping": 2}
    allowed = {kind for kind in domain.layouts if shares or kind not in _SHARING}
    options = [
        (kind, weight)
        for kind, weight in _KIND_WEIGHTS.items()
        if kind in allowed and len(moving) >= needs.get(kind, 1)
    ]
    if 0 in shape or not options:
        return packed(shape)
    kinds = {choose.weighted(options) for _ in range(choose.weighted(((1, 6), (2, 3), (3, 1))))}
    inner_first = (_order(choose, len(shape)) if "permuted" in kinds else range(len(shape)))[::-1]
    still = _some(choose, moving) if "broadcast" in kinds else []
    stepped = [axis for axis in inner_first if axis in moving and axis not in still]
    gaps = _some(choose, stepped)[:2] if "gapped" in kinds and stepped else []

    strides, span = [0] * len(shape), 1
    for axis in inner_first:
        if axis in gaps:
            span = _widened(choose, domain, span, most_elems * span // prod(shape))
        if axis not in still:
            strides[axis], span = span, span * shape[axis]
    if "overlapping" in kinds and len(stepped) > 1:
        _overlap(choose, shape, strides, stepped)
    offset = _offset(choose, strides) if "offset" in kinds else 0
    for axis in _some(choose, moving) if "reversed" in kinds else ():
        offset += strides[axis] * (shape[axis] - 1)
        strides[axis] = -strides[axis]
    if len(moving) < len(shape) and choose.chance(0.4):  # any stride is right for a size of 1
        for axis, size in enumerate(shape):
            if size == 1:
                strides[axis] = choose.pick((0, 1, span, 3))

    drawn = Layout(shape, tuple(strides), offset)
    fits = drawn.storage_elems <= domain.max_elements
    return drawn if fits and layout_kinds(drawn) <= allowed else packed(shape)


def _order(choose: Choose, rank: int) -> list[int]:
    """The axes from outermost in memory to innermost."""
    axes = list(range(rank))
    kind = choose.pick(("column_major", "last_two", "channels_last", "any"))
    if kind == "any":
        return choose.shuffled(axes)
    if kind == "column_major":
        return axes[::-1]
    axes.append(axes.pop(1 if kind == "channels_last" and rank > 2 else -2))
    return axes


def _overlap(choose: Choose, shape: Shape, strides: list[int], inner_first: Sequence[int]) -> None:
    """Sliding windows. With a hop of 1 several axes have one stride, which fools stride tests."""
    if choose.chance(0.5):
        for axis in inner_first:
            strides[axis] = strides[inner_first[0]]
        return
    at = choose.integer(1, len(inner_first) - 1)
    inner = inner_first[at - 1]
    strides[inner_first[at]] = strides[inner] * choose.pick(
        (1, choose.integer(1, shape[inner] - 1))
    )


def _some(choose: Choose, axes: Sequence[int]) -> list[int]:
    """One of the axes, all but one, or all."""
    one = choose.pick(axes)
    kind = choose.weighted((("one", 5), ("others", 2.5), ("all", 2.5)))
    if kind == "one" or len(axes) == 1:
        return [one]
    return [axis for axis in axes if kind == "all" or axis != one]


def _widened(choose: Choose, domain: Domain, stride: int, most: int) -> int:
    """A stride with a gap: a stepped slice, columns cut off, an aligned pitch or a far row."""
    kind = choose.weighted((("step", 4), ("cut", 3), ("aligned", 2), ("far", 1)))
    if kind == "far" and most > 2 * stride:
        return sizes.edge(choose, domain, stride + 1, most, top=True)
    if kind == "aligned" and stride > 1:
        unit = choose.pick((4, 8, 16, 32))
        return (stride // unit + 1) * unit
    return stride + choose.integer(1, 3) if kind == "cut" else stride * choose.pick((2, 2, 3))


def _offset(choose: Choose, strides: Sequence[int]) -> int:
    """Off any alignment, on one, or a whole row in."""
    row = max(strides, default=1) or 1
    return choose.pick((1, 2, 3, 5, 8, 16, 33, row, row, 2 * row))
