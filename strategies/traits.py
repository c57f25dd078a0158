"""Facts read off a built case, which domains, coverage tags and mutations share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import INEXACT, SIGNED, largest_float
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form import validity
from strideproof.models.ir.form.attributes import Axes, Axis, Start
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.tensor import Shape, Tensor, reach

LAYOUTS = ("contiguous", "offset", "permuted", "gapped", "broadcast", "reversed", "overlapping")


class Layout(NamedTuple):
    """A tensor without its dtype and values. Strides and the offset count elements."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def storage_elems(self) -> int:
        return 0 if 0 in self.shape else self.offset + reach(self.shape, self.strides)[1] + 1


def layout_of(tensor: Tensor) -> Layout:
    return Layout(tensor.shape, tensor.strides, tensor.offset)


def layout_kinds(tensor: Tensor | Layout) -> frozenset[str]:
    """Each way in which the view departs from packed row-major order, or else `contiguous`.

    An axis of size 1 is never stepped along, so its stride does not count. `overlapping` is
    any view whose axes do not nest, as with sliding windows.
    """
    return _kinds(tensor.shape, tensor.strides, tensor.offset)


@lru_cache(maxsize=1024)  # a drawn layout is asked several times
def _kinds(shape: Shape, strides: Shape, offset: int) -> frozenset[str]:
    axes = [(s, n) for n, s in zip(shape, strides, strict=True) if n > 1]
    if 0 in shape:
        return frozenset({"contiguous"})
    kinds = set()
    if offset + sum((n - 1) * s for s, n in axes if s < 0):
        kinds.add("offset")
    if any(s < 0 for s, _ in axes):
        kinds.add("reversed")
    steps = [(abs(s), n) for s, n in reversed(axes) if s]
    if len(steps) < len(axes):
        kinds.add("broadcast")
    nested = sorted(steps, key=lambda step: step[0])
    if nested != steps:
        kinds.add("permuted")
    span = 1
    for stride, size in nested:
        if stride != span:
            kinds.add("gapped" if stride > span else "overlapping")
        span += (size - 1) * stride
    if "overlapping" in kinds:
        kinds -= {"gapped", "permuted"}  # neither means anything where axes do not nest
    return frozenset(kinds or {"contiguous"})


def updatable(case: Case, name: str) -> bool:
    """Whether an operand can be changed where it lies: it is an input that nothing else reads,
    and no two of its elements have one address."""
    tensor = case.inputs.get(name)
    reads = sum(one.args.count(name) for one in case.nodes) + (name in case.outputs)
    if tensor is None or reads > 1:
        return False
    if layout_kinds(tensor).isdisjoint(("broadcast", "overlapping")):
        return True
    return np.unique(tensor.positions()).size == tensor.size


def index_sources(case: Case) -> set[str]:
    """The inputs and results whose values reach an address."""
    names: set[str] = set()
    for node in reversed(case.nodes):
        names.update(node.args if not names.isdisjoint(node.outs) else node.index_args)
    return names


def has_negatives(index: Tensor) -> bool:
    if index.dtype not in SIGNED or not index.size:
        return False
    if isinstance(index.source, Fill) and index.source.low >= 0:
        return False
    return bool(index.view().min() < 0)


def has_specials(tensor: Tensor) -> bool:
    """Whether an element is NaN or infinite."""
    if tensor.dtype not in INEXACT:
        return False
    source = tensor.source
    if isinstance(source, Fill) and max(-source.low, source.high) <= largest_float(tensor.dtype):
        return False
    with np.errstate(invalid="ignore"):
        return not np.isfinite(tensor.view()).all()


def has_duplicates(case: Case, node: Node) -> bool:
    """Whether an indexed node names one place twice. False where the graph computes an index."""
    if not all(name in case.inputs for name in node.index_args):
        return False
    op, axes = indexed_op(node.op), case.axes(node)
    values = []
    for name, one in zip(node.args, axes.arguments, strict=True):
        view = case.inputs[name].view() if name in case.inputs else np.zeros(())
        view = view if isinstance(one.operand, Data) else validity.as_int64(view)
        wraps = isinstance(one.operand, Index) and one.operand.wraps
        values.append(view + (view < 0) * validity.limits_of(axes, one) if wraps else view)
    roles = {one.role for one in axes.arguments if isinstance(one.operand, Index)}
    return any(validity.repeats(validity.lines(op, axes, values, node.attrs, r)) for r in roles)


def has_partial_index(case: Case, node: Node) -> bool:
    """Whether an operand is larger than its axis, other than for an attribute to choose a part."""
    axes, attrs = case.axes(node), indexed_op(node.op).attrs.values()
    starts = {one.of for one in attrs if isinstance(one, Start)}
    return any(
        dim.name in one.larger - starts and size != axes.sizes[str(dim.name)]
        for name, one in zip(node.args, axes.arguments, strict=True)
        if one.larger
        for dim, size in zip(one.dims, case.types[name].shape, strict=True)
    )


def axes_of(node: Node) -> tuple[int, ...]:
    """The node's axis attributes, as written."""
    found: list[int] = []
    for name, attribute in OPS[node.op].attrs.items():
        if isinstance(attribute, Axis | Axes):
            found += node.attrs[name] if isinstance(attribute, Axes) else [node.attrs[name]]
    return tuple(found)
