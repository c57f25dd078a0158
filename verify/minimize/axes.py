"""Axes that must change together for a graph to stay well formed, and changing them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.form import attributes
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.patterns import Dim, Dims, members
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.shapes import normal_axes
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.minimize import relayout
from strideproof.verify.minimize.edit import rebuild, sources, with_attrs
from strideproof.verify.minimize.mend import followed, in_range, map_indices

Axis = tuple[str, int]  # a value's name, and one of its axes
Group = frozenset[Axis]


def groups(case: Case) -> list[Group]:
    """Every axis of the graph, grouped with those that it lines up with. Longest first."""
    types = case.types
    group_of = {(n, d): {(n, d)} for n, one in types.items() for d in range(len(one.shape))}
    for node in case.nodes:
        for a, b in _lined_up(case, node):
            first, second = group_of.setdefault(a, {a}), group_of.setdefault(b, {b})
            if first is not second:
                first |= second
                group_of.update(dict.fromkeys(second, first))
    found = dict.fromkeys(frozenset(a for a in g if a[0] in types) for g in group_of.values())
    return sorted(filter(None, found), key=lambda group: -length(case, group))


def length(case: Case, group: Group) -> int:
    return max(case.types[name].shape[d] for name, d in group)


def _labelled(case: Case, node: Node) -> Iterator[tuple[Axis, Dim]]:
    """Each axis of an indexed node's operands and results that one named size decides."""
    axes = case.axes(node)
    dims: list[Dims] = [one.dims for one in axes.arguments]
    dims += [one.dims for one in axes.arguments if one.role in indexed_op(node.op).written]
    for name, own in zip((*node.args, *node.outs), [*dims, *axes.frame.results], strict=False):
        for d, dim in zip(reversed(range(len(case.types[name].shape))), own[::-1], strict=False):
            if len(dim.names) == 1 and dim.times == 1:
                yield (name, d), dim


def _lined_up(case: Case, node: Node) -> Iterator[tuple[Axis, Axis]]:
    if node.family == "indexed":
        seen: dict[str, Axis] = {}
        yield from (
            (axis, seen.setdefault(dim.names[0], axis)) for axis, dim in _labelled(case, node)
        )
        return

    def axes(name: str) -> list[Axis]:
        return [(name, d) for d in range(len(case.types[name].shape))]

    def from_right(a: Sequence[Axis], b: Sequence[Axis]) -> Iterator[tuple[Axis, Axis]]:
        return zip(reversed(a), reversed(b), strict=False)

    out, first, *rest = (axes(name) for name in (node.out, *node.args))
    axis = node.attrs["axis"] % len(first) if "axis" in node.attrs else 0
    named = normal_axes(node.attrs.get("axes", node.attrs.get("perm", ())), len(first))
    others = [one for d, one in enumerate(first) if d not in named]
    if node.op == "transpose":
        yield from from_right([first[d] for d in named], out)
    elif node.op == "concat":
        yield from (p for arg in (first, *rest) for p in from_right(arg, out) if p[1][1] != axis)
    elif node.family == "reduce":
        yield from from_right(first if node.attrs["keepdims"] else others, out)
    else:
        yield from (pair for arg in (first, *rest) for pair in from_right(arg, out))


def _kept(keep: Array, size: int) -> Array:
    """The kept positions of one axis of a group. A broadcast or empty axis stays as it is."""
    mine = keep[keep < size]
    return np.arange(size) if size <= 1 else mine if mine.size else np.arange(1)


def select(case: Case, group: Group, keep: Array, in_place: bool = False) -> Case | None:
    """Cut a group of axes down to the ascending positions `keep`.

    Tensors are laid out afresh in their old manner, or keep their strides if `in_place`.
    """
    inputs, indexed = dict(case.inputs), [node for node in case.nodes if node.family == "indexed"]
    labels = {
        node.out: [pair for pair in _labelled(case, node) if pair[0] in group] for node in indexed
    }
    longer = {axis: dim.plus for pairs in labels.values() for axis, dim in pairs}
    for name, d in sorted(group):
        if name in inputs and (size := inputs[name].shape[d]) > 1:
            inner = size - longer.get((name, d), 0)  # offsets keep the end of their last run
            mine = np.r_[_kept(keep, inner), inner:size]
            cut = (relayout.window if in_place else relayout.picked)(inputs[name], d, mine)
            if cut is None:
                return None
            inputs[name] = cut
    done, products = set[str](), set[str]()
    nodes = []
    for node in case.nodes:
        if node.out not in labels:
            nodes.append(_resized(case, node, group, keep))
            continue
        axes = case.axes(node)
        cut_names = {dim.names[0] for _, dim in labels[node.out]} & axes.sizes.keys()
        kept = {name: _kept(keep, axes.sizes[name]) for name in cut_names}
        for arg, argument in zip(node.args, axes.arguments, strict=True):
            if arg in inputs and arg not in products:
                inputs[arg] = _cut_products(inputs[arg], argument.dims, axes.sizes, kept)
                products.add(arg)
            named = any(name in kept for dim in argument.into for name in dim.names)
            if named and not isinstance(argument.operand, Data):
                for name in set(sources(case.nodes, arg)) - done:
                    inputs[name] = map_indices(
                        inputs[name], partial(followed, axes, argument, kept)
                    )
                    done.add(name)
        nodes.append(with_attrs(node, **_restated(case, node, keep, kept)))
    return in_range(case, inputs, nodes)


def _cut_products(
    tensor: Tensor, dims: Dims, sizes: Mapping[str, int], kept: Mapping[str, Array]
) -> Tensor:
    """An axis that is a product loses the positions in which a factor is one that goes."""
    for d, dim in zip(reversed(range(len(tensor.shape))), dims[::-1], strict=False):
        cut = len(dim.names) + (dim.times > 1) > 1 and not kept.keys().isdisjoint(dim.names)
        if cut and 0 < tensor.shape[d] == dim.size(sizes):
            positions = np.arange(dim.times)
            for name in dim.names:
                digits = kept.get(name, np.arange(sizes[name]))
                positions = np.add.outer(positions * sizes[name], digits).reshape(-1)
            last = np.arange(tensor.shape[d] - dim.plus, tensor.shape[d])
            tensor = relayout.picked(tensor, d, np.r_[positions, last])
    return tensor


def _resized(case: Case, node: Node, group: Group, keep: Array) -> Node:
    if node.op != "broadcast":
        return node
    sizes = enumerate(case.types[node.out].shape)
    shape = tuple(_kept(keep, n).size if (node.out, d) in group else n for d, n in sizes)
    return with_attrs(node, shape=shape)


def _restated(case: Case, node: Node, keep: Array, kept: Mapping[str, Array]) -> dict[str, Any]:
    """The attributes that state a size or a position, brought up to date."""
    cut = {name: one for name, one in OPS[node.op].attrs.items() if one.of in kept}
    sizes, attrs = {name: positions.size for name, positions in kept.items()}, {}
    for name, one in cut.items():
        value = node.attrs.get(name)
        if isinstance(one, attributes.Start):
            axes, (at, axis) = case.axes(node), case.axes(node).frame.holder(one.of) or (0, 0)
            whole, start = _kept(keep, case.types[node.args[at]].shape[axis]), node.attrs[name]
            inside = (whole >= start) & (whole < start + axes.sizes[one.of])
            sizes[one.of] = max(int(inside.sum()), 1)
            attrs[name] = min(int((whole < start).sum()), whole.size - sizes[one.of])
        elif isinstance(one, attributes.Place) and value is not None:
            attrs[name] = min(int(np.searchsorted(kept[one.of], value)), sizes[one.of] - 1)
    return attrs | {k: sizes[one.of] for k, one in cut.items() if isinstance(one, attributes.Size)}


def drop(case: Case, group: Group) -> Case | None:
    """Remove a group of axes, keeping position 0 of each."""
    if any(case.types[name].shape[d] == 0 for name, d in group):
        return None

    def without(name: str, values: Sequence[int]) -> tuple[int, ...]:
        return tuple(v for d, v in enumerate(values) if (name, d) not in group)

    def shifted(name: str, axis: int) -> int:
        rank = len(case.types[name].shape)
        place = len(without(name, range(axis % rank)))
        return place if axis >= 0 else place - len(without(name, range(rank)))

    inputs = {
        name: _squeezed(t, without(name, t.shape), without(name, t.strides))
        for name, t in case.inputs.items()
    }
    nodes = []
    for node in case.nodes:
        attrs, args = dict(node.attrs), node.args
        frame = case.axes(node).frame if node.family == "indexed" else None
        gone = (
            {dim.name for axis, dim in _labelled(case, node) if axis in group} if frame else set()
        )
        for key, one in OPS[node.op].attrs.items():
            x = args[((frame and frame.holder(one.of)) or (0, 0))[0]]
            rank = len(case.types[x].shape)
            if isinstance(one, attributes.Axis):
                if (x, attrs[key] % rank) in group:
                    return None
                attrs[key] = shifted(x, attrs[key])
            elif isinstance(one, attributes.Axes):
                stays = [(x, axis % rank) not in group for axis in attrs[key]]
                attrs[key] = [
                    shifted(x, a) for a, stay in zip(attrs[key], stays, strict=True) if stay
                ]
                if frame:
                    indices = [
                        i for i, stay in zip(args[-len(stays) :], stays, strict=True) if stay
                    ]
                    args = (*args[: -len(stays)], *indices)
            elif isinstance(one, attributes.Rank) and frame:
                attrs[key] = len(set(members(one.of, frame.ranks)) - gone)
        for arg, argument in zip(node.args, frame.arguments if frame else (), strict=False):
            columns = [at for at, dim in enumerate(argument.into) if dim.name not in gone]
            if argument.has_coordinates and arg in inputs and 0 < len(columns) < len(argument.into):
                inputs[arg] = relayout.picked(
                    inputs[arg], len(inputs[arg].shape) - 1, np.array(columns)
                )
        if node.op == "broadcast":
            attrs["shape"] = without(node.out, attrs["shape"])
        nodes.append(replace(node, args=args, attrs=attrs))
    if case.alignment is None:
        return rebuild(case, inputs, nodes)
    widest = max(case.types, key=lambda name: len(case.types[name].shape))
    held, rank = case.alignment.vectorized, len(case.types[widest].shape)
    if held is not None:
        held = tuple(shifted(widest, a) for a in held if (widest, a % rank) not in group)
    strides = {k: without(k, v) for k, v in case.alignment.output_strides.items()}
    alignment = replace(case.alignment, vectorized=held, output_strides=strides)
    return replace(rebuild(replace(case, alignment=None), inputs, nodes), alignment=alignment)


def _squeezed(tensor: Tensor, shape: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
    return tensor if shape == tensor.shape else replace(tensor, shape=shape, strides=strides)
