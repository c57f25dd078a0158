"""Keeping indices, offsets, lengths and masks valid while the axes that they name change."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from strideproof.models.ir.case import Case, Node, infer_graph
from strideproof.models.ir.dtypes import INTEGERS, Array, integer_range
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form import validity
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index, Lengths, Mask, Offsets
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.minimize.edit import rebuild, sources


def map_indices(tensor: Tensor, how: Callable[[Array], Array]) -> Tensor:
    """The tensor with `how` applied to its integer values, or itself if they stay the same."""
    if tensor.dtype not in INTEGERS or not tensor.size:
        return tensor
    old = validity.as_int64(tensor.view())
    least, greatest = integer_range(tensor.dtype)
    new = np.clip(how(old), least, min(greatest, 2**63 - 1))
    return tensor if np.array_equal(old, new) else _with_values(tensor, new)


def _with_values(tensor: Tensor, values: Array) -> Tensor:
    storage = tensor.storage().copy()
    tensor.view_of(storage)[...] = values
    return replace(tensor, source=storage)


def followed(axes: NamedAxes, argument: Argument, kept: Mapping[str, Array], old: Array) -> Array:
    """An operand's values after each named size is cut down to its `kept` positions."""
    operand = argument.operand
    if isinstance(operand, Index):
        if argument.has_coordinates and old.shape[-1:] == (len(argument.into),):
            columns = zip(np.moveaxis(old, -1, 0), argument.into, strict=True)
            return np.stack([_follow(axes, operand, d.names, kept, one) for one, d in columns], -1)
        return _follow(axes, operand, argument.into[0].names, kept, old)
    keep = kept.get(argument.into[0].name or "") if argument.into else None
    if keep is None:
        return old
    if isinstance(operand, Lengths) and operand.total is not None:
        return np.diff(np.searchsorted(keep, old.cumsum()), prepend=0).reshape(old.shape)
    return np.searchsorted(keep, old) if isinstance(operand, Offsets) else old


def _follow(
    axes: NamedAxes, index: Index, names: Sequence[str], kept: Mapping[str, Array], old: Array
) -> Array:
    """Each digit of a place moves to the nearest position that stays. Others are left alone."""
    size = int(np.prod([axes.sizes[name] for name in names]))
    if not size or kept.keys().isdisjoint(names):
        return old
    behind = (old < 0) & index.wraps
    rest, moved, scale = old + behind * size, np.zeros_like(old), 1
    for name in reversed(names):
        rest, digit = np.divmod(rest, axes.sizes[name])
        keep = kept.get(name)
        if keep is not None:
            digit = np.minimum(np.searchsorted(keep, digit), keep.size - 1)
        moved, scale = (
            moved + digit * scale,
            scale * (axes.sizes[name] if keep is None else keep.size),
        )
    return np.where((old >= size) | (old < -size * index.wraps), old, moved - behind * scale)


def with_node(case: Case, new: Node) -> Case:
    """The case with `new` in place of the node of the same result."""
    return in_range(case, {}, [new if node.out == new.out else node for node in case.nodes])


def in_range(case: Case, inputs: Mapping[str, Tensor], nodes: Sequence[Node]) -> Case:
    """`rebuild`, with what steers each op made valid again, unless it was not before."""
    tensors = {**case.inputs, **inputs}
    named = infer_graph(tensors, nodes)[1]
    strays = {node.out for node in case.nodes if node.family == "indexed" and _invalid(case, node)}
    for node in nodes:
        if node.out not in named or node.out in strays:
            continue
        op, axes = indexed_op(node.op), named[node.out]
        pairs = zip(node.args, axes.arguments, strict=True)
        for arg, argument in sorted(pairs, key=lambda pair: pair[1].role in op.partly_used):
            if isinstance(argument.operand, Data) or not argument.into:
                continue
            if arg in tensors:
                tensors[arg] = _mended(node, axes, argument, tensors, tensors[arg])
            elif isinstance(argument.operand, Index):
                for name in sources(nodes, arg):
                    tensors[name] = _clamped(axes, argument, tensors[name], None)
    return rebuild(case, tensors, nodes)


def _invalid(case: Case, node: Node) -> bool:
    """Whether an index is out of range, as it may be for a target that promises to cope."""
    if not set(node.index_args) <= case.inputs.keys():
        return False
    try:
        validity.prepared(
            indexed_op(node.op), case.axes(node), _views(node, case.inputs), node.attrs
        )
    except validity.IndexOutOfRange:
        return True
    return False


def _views(node: Node, tensors: Mapping[str, Tensor]) -> list[Array]:
    return [tensors[arg].view() if arg in tensors else np.zeros(()) for arg in node.args]


def _mended(
    node: Node, axes: NamedAxes, argument: Argument, tensors: Mapping[str, Tensor], tensor: Tensor
) -> Tensor:
    operand, limit = argument.operand, axes.limits(argument)[0]
    if isinstance(operand, Index):
        used = None
        if operand.used is not None and set(node.index_args) <= tensors.keys():
            pairs = zip(_views(node, tensors), axes.arguments, strict=True)
            values = [
                v if isinstance(a.operand, Data | Mask) else validity.as_int64(v) for v, a in pairs
            ]
            with suppress(IndexError, ValueError):
                used = validity.used_entries(
                    indexed_op(node.op), axes, argument, values, node.attrs
                )
        tensor = _clamped(axes, argument, tensor, used)
        whole = operand.unique and operand.along is None and len(argument.into) == 1
        return map_indices(tensor, partial(_distinct, limit)) if whole else tensor
    if isinstance(operand, Mask):
        extra = validity.true_count(axes, argument, tensor.view()) - limit
        flat = tensor.view().flatten()
        flat[np.flatnonzero(flat)[::-1][: max(extra, 0)]] = False
        return _with_values(tensor, flat.reshape(tensor.shape)) if extra > 0 else tensor
    if isinstance(operand, Lengths) and operand.total is None:
        return map_indices(tensor, lambda old: old.clip(0, limit))
    if isinstance(operand, Offsets):
        return map_indices(tensor, partial(_spanning, limit))
    return map_indices(
        tensor, lambda old: np.diff(_spanning(limit, np.r_[0, old.cumsum()])).reshape(old.shape)
    )


def _spanning(limit: int, offsets: Array) -> Array:
    offsets = offsets.clip(0, limit)
    offsets[..., 0], offsets[..., -1] = 0, limit
    return offsets


def _distinct(limit: int, old: Array) -> Array:
    """Each repeat of a place gives way to a place that is free."""
    flat = old.flatten()
    again = flat >= 0
    again[np.unique(flat, return_index=True)[1]] = False
    free = np.setdiff1d(np.arange(min(limit, 2 * flat.size)), flat)
    if 0 < again.sum() <= free.size:
        flat[again] = free[: again.sum()]
    return flat.reshape(old.shape)


def _clamped(axes: NamedAxes, argument: Argument, tensor: Tensor, used: Array | None) -> Tensor:
    index, fill, narrowest = argument.operand, tensor.source, min(axes.limits(argument))
    assert isinstance(index, Index)
    if isinstance(fill, Fill) and -narrowest * index.wraps <= fill.low and fill.high <= narrowest:
        return tensor
    whole = argument.has_coordinates and tensor.shape[-1:] == (len(argument.into),)
    limits = np.array(axes.limits(argument)) if whole else narrowest

    def clamp(old: Array) -> Array:
        inside = np.clip(old, -limits * index.wraps, np.maximum(limits - 1, 0))
        if index.padding is not None:
            inside = np.where(validity.is_padding(index, old, limits), old, inside)
        return np.asarray(inside) if used is None else np.where(used, inside, old)

    return map_indices(tensor, clamp)
