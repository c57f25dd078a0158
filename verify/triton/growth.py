"""A case's call with one size grown until a tensor has over 2^31 elements."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import integer_range
from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.form.operands import Data, Index, Mask
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import indexed_op

ELEMS = (1 << 31) + (1 << 30)  # the far third of such a tensor is past an int32's reach


class Growth(NamedTuple):
    """For each operand, its shape and what to add to its indices so that they name the far end.

    An operand whose shape changes is all zeros. `of_an_index` is whether an index or a mask grew.
    """

    shapes: list[tuple[int, ...]]
    shifts: list[int]
    of_an_index: bool


def growths(case: Case, node: Node) -> Iterator[Growth]:
    """One for each size that can grow while the call stays valid."""
    if node.family != "indexed" or any(0 in kind.shape for kind in case.types.values()):
        return
    op, axes = indexed_op(node.op), case.axes(node)
    if op.valid or op.sizes or axes.partial or len(set(node.args)) < len(node.args):
        return
    held = {one.of for one in op.attrs.values() if isinstance(one, Size)}
    for one in axes.arguments:
        if not _may_be_zeros(one):
            held.update(name for dim in one.dims for name in dim.names)
        if not isinstance(one.operand, Index):
            held.update(name for dim in one.into for name in dim.names)
    for name in sorted({n for one in axes.arguments for dim in one.dims for n in dim.names} - held):
        once, twice = (_largest(case, node, name, by) for by in (1, 2))
        if twice == once:
            continue
        by = -((once - ELEMS) // (twice - once)) + 1
        after = axes._replace(sizes=axes.sizes | {name: axes.sizes[name] + by})
        shapes, shifts = _shapes(case, node, name, by), {}
        for arg, one in zip(node.args, axes.arguments, strict=True):
            shift = min(
                (b - a for a, b in zip(axes.limits(one), after.limits(one), strict=True)), default=0
            )
            if shift and max(after.limits(one)) - 1 > integer_range(case.types[arg].dtype)[1]:
                break  # an index of this dtype is not meant for such an axis
            shifts[arg] = shift
        else:
            if all(map(after.holds, op.signature.relations)):
                yield Growth(
                    [shapes[arg] if arg else () for arg in node.places],
                    [shifts[arg] if arg else 0 for arg in node.places],
                    any(
                        shapes[arg] != case.types[arg].shape and not isinstance(one.operand, Data)
                        for arg, one in zip(node.args, axes.arguments, strict=True)
                    ),
                )


def _may_be_zeros(argument: Argument) -> bool:
    one = argument.operand
    if isinstance(one, Index):
        return not (one.unique or one.apart or one.used)
    return isinstance(one, Data | Mask)


def _shapes(case: Case, node: Node, name: str, by: int) -> dict[str, tuple[int, ...]]:
    """An axis that broadcasts stays as it is."""
    axes, shapes = case.axes(node), {}
    sizes = axes.sizes | {name: axes.sizes[name] + by}
    for arg, one in zip(node.args, axes.arguments, strict=True):
        shape = list(case.types[arg].shape)
        for at in range(-min(len(shape), len(one.dims)), 0):
            old = one.dims[at].size(axes.sizes)
            shape[at] += (one.dims[at].size(sizes) - old) * (shape[at] >= old)
        shapes[arg] = tuple(shape)
    return shapes


def _largest(case: Case, node: Node, name: str, by: int) -> int:
    axes = case.axes(node)
    after = axes._replace(sizes=axes.sizes | {name: axes.sizes[name] + by})
    results = (
        dims
        for dims in axes.frame.results
        if all(n in after.sizes for dim in dims for n in dim.names)
    )
    return max(map(prod, [*_shapes(case, node, name, by).values(), *map(after.shape, results)]))
