"""A case's graph as the PyTorch function that a person would write for it.

It is text, so the same lines are run eagerly, compiled, and shown in a repro. Where PyTorch
documents a narrower op than ours, the lines adapt the operands, and only in cases that need it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import UNSIGNED, integer_range
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import indexed_shape

FUNCTION = "graph"
_NO_NEGATIVE_INDICES = ("gather_elements", "take", "scatter_elements")


class Value(NamedTuple):
    """`code` is an expression. `negative` is whether, as an index, it may hold a negative value."""

    code: str
    dtype: str
    shape: list[int]
    negative: bool


def wrap_indices(case: Case) -> Case:
    """The same problem with negative indices wrapped in their storage, where that is possible.

    `source` can wrap them too, but the op then sees a packed copy and not the case's layout.
    """
    inputs = dict(case.inputs)
    for name, tensor in case.inputs.items():
        if tensor.dtype not in ("int32", "int64") or name in case.outputs:
            continue
        sizes = {
            case.types[node.args[0]].shape[node.attrs["axis"]]
            if at == 1 and node.op in _NO_NEGATIVE_INDICES
            else None
            for node in case.nodes
            for at, arg in enumerate(node.args)
            if arg == name
        }
        if len(sizes) == 1 and (size := sizes.pop()) and size <= integer_range(tensor.dtype)[1]:
            storage = tensor.storage()
            if (negative := storage < 0).any():
                inputs[name] = replace(
                    tensor, source=np.where(negative, storage + int(size), storage)
                )
    return case if inputs == case.inputs else replace(case, inputs=inputs)


def source(case: Case) -> str:
    """`def graph(x0, x1, ...)`, from the inputs in order to a tuple of the outputs in order."""
    indices = {arg for node in case.nodes for arg in node.index_args}
    values = {}
    for at, (name, tensor) in enumerate(case.inputs.items()):
        negative = name in indices and tensor.size > 0 and bool(tensor.view().min() < 0)
        values[name] = Value(f"x{at}", tensor.dtype, _ints(tensor.shape), negative)
    lines = [f"def {FUNCTION}({', '.join(value.code for value in values.values())}):"]
    for at, node in enumerate(case.nodes):
        args = [values[arg] for arg in node.args]
        dtype, shape = case.types[node.out]
        negative = any(a.negative for a in args) if _keeps_values(node, indices) else True
        result = Value(f"t{at}", dtype, _ints(shape), negative and dtype not in UNSIGNED)
        lines.append(f"    {result.code} = {_expression(node, args, result)}")
        values[node.out] = result
    outputs = ", ".join(values[name].code for name in case.outputs)
    return "\n".join([*lines, f"    return ({outputs},)", ""])


def _keeps_values(node: Node, indices: set[str]) -> bool:
    return node.family == "layout" and indices.issuperset(node.args)


def _ints(sizes: Sequence[int]) -> list[int]:
    return [int(size) for size in sizes]


def _expression(node: Node, args: list[Value], result: Value) -> str:
    if node.op in _WRITERS:
        return _WRITERS[node.op](node, args, result)
    if node.family == "reduce":
        return _reduce(node, args[0])
    if node.op in ("abs", "relu") and result.dtype == "bool":
        return f"{args[0].code}.clone()"
    if node.family == "elementwise":  # PyTorch has each under our name
        return f"torch.{node.op}({', '.join(arg.code for arg in args)})"
    raise Declined(f"{node.op} has no PyTorch form")


def _signed(index: Value) -> str:
    """PyTorch indexes with int32 and int64 only, and takes uint8 for a mask."""
    return index.code if index.dtype in ("int32", "int64") else f"{index.code}.long()"


def _wrapped(index: Value, size: int) -> str:
    """For the ops that refuse negative indices."""
    code = _signed(index)
    return f"torch.where({code} < 0, {code} + {size}, {code})" if index.negative else code


def _gather_elements(node: Node, args: list[Value], result: Value) -> str:
    (x, index), axis = args, node.attrs["axis"]
    return f"torch.gather({x.code}, {axis}, {_wrapped(index, x.shape[axis])})"


def _take(node: Node, args: list[Value], result: Value) -> str:
    (x, index), axis = args, node.attrs["axis"]
    code, at = _wrapped(index, x.shape[axis]), axis % len(x.shape)
    if batch := node.attrs.get("batch_dims", 0):
        count = prod(index.shape[batch:])
        full = [*x.shape[:at], count, *x.shape[at + 1 :]]
        thin = [size if d < batch or d == at else 1 for d, size in enumerate(full)]
        picked = f"torch.gather({x.code}, {axis}, {code}.reshape({thin}).expand({full}))"
    elif len(index.shape) == 1:
        return f"torch.index_select({x.code}, {axis}, {code})"
    elif len(x.shape) == 2 and at == 0:
        return f"torch.nn.functional.embedding({code}, {x.code})"
    else:
        picked = f"torch.index_select({x.code}, {axis}, {code}.reshape({prod(index.shape)}))"
    return f"{picked}.reshape({result.shape})"


def _paged_gather(node: Node, args: list[Value], result: Value) -> str:
    (cache, index, table), block, first = args, node.attrs["block_size"], node.attrs["col_offset"]
    i = f"{index.code}.long()"
    rows = f"{table.code}.long()[{i} // {block}] * {block} + {i} % {block}"
    return f"{cache.code}[{rows}, {first}:{first + node.attrs['cols']}]"


def _scatter_elements(node: Node, args: list[Value], result: Value) -> str:
    (x, index, updates), axis, how = args, node.attrs["axis"], node.attrs["reduce"]
    operands = f"{x.code}, {axis}, {_wrapped(index, x.shape[axis])}, {updates.code}"
    if how in ("none", "add"):
        return f"torch.{'scatter' if how == 'none' else 'scatter_add'}({operands})"
    name = {"mul": "prod", "max": "amax", "min": "amin"}[how]
    return f"torch.scatter_reduce({operands}, {name!r})"


def _key(x: Value, indices: Sequence[Value], axes: Sequence[int], whole: str) -> str:
    codes = {a % len(x.shape): _signed(index) for a, index in zip(axes, indices, strict=True)}
    return ", ".join(codes.get(d, whole) for d in range(max(codes) + 1))


def _index(node: Node, args: list[Value], result: Value) -> str:
    x, *indices = args
    if all(index.shape for index in indices):
        return f"{x.code}[{_key(x, indices, node.attrs['axes'], ':')}]"
    # Between brackets a 0-d tensor counts as a plain integer, which orders the axes differently.
    return f"torch.ops.aten.index({x.code}, [{_key(x, indices, node.attrs['axes'], 'None')}])"


def _index_put(node: Node, args: list[Value], result: Value) -> str:
    x, values, *indices = args
    axes, code = node.attrs["axes"], values.code
    slots = indexed_shape(tuple(x.shape), [tuple(index.shape) for index in indices], axes)
    if (spare := len(values.shape) - len(slots)) > 0:
        code = f"{code}.reshape({values.shape[spare:]})"
    key = _key(x, indices, axes, "None")
    return f"torch.ops.aten.index_put({x.code}, [{key}], {code}, {node.attrs['accumulate']})"


def _segment_sum(node: Node, args: list[Value], result: Value) -> str:
    """Ids out of range add into a spare row."""
    (data, ids), (count, *row) = args, result.shape
    i = f"{_signed(ids)}.reshape({prod(ids.shape)})"
    kept = f"torch.where(({i} >= 0) & ({i} < {count}), {i}, {count})"
    rows = f"{data.code}.reshape({[prod(ids.shape), *row]})"
    return f"{data.code}.new_zeros({[count + 1, *row]}).index_add(0, {kept}, {rows})[:{count}]"


def _reduce(node: Node, x: Value) -> str:
    axes, keep = _ints(node.attrs["axes"]), ", keepdim=True" if node.attrs["keepdims"] else ""
    if not axes:  # which PyTorch takes for all axes
        return f"{x.code}.clone()"
    if node.op == "reduce_prod":  # one axis at a time
        descending = sorted((axis % len(x.shape) for axis in axes), reverse=True)
        return x.code + "".join(f".prod({d}{keep}, dtype=torch.{x.dtype})" for d in descending)
    if node.op == "reduce_sum":
        return f"{x.code}.sum({axes}{keep}, dtype=torch.{x.dtype})"
    method = {"reduce_mean": "mean", "reduce_max": "amax", "reduce_min": "amin"}[node.op]
    return f"{x.code}.{method}({axes}{keep})"


_WRITERS: dict[str, Callable[[Node, list[Value], Value], str]] = {
    "gather_elements": _gather_elements,
    "take": _take,
    "paged_gather": _paged_gather,
    "scatter_elements": _scatter_elements,
    "index": _index,
    "index_put": _index_put,
    "segment_sum": _segment_sum,
    "cast": lambda node, args, result: f"{args[0].code}.to(torch.{result.dtype})",
    "broadcast": lambda node, args, result: f"{args[0].code}.expand({result.shape})",
    "transpose": lambda node, args, result: f"{args[0].code}.permute({_ints(node.attrs['perm'])})",
    "concat": lambda node, args, result: (
        f"torch.cat([{', '.join(arg.code for arg in args)}], {node.attrs['axis']})"
    ),
}
