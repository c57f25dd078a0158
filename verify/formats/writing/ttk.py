"""One row of a TTK CSV: shapes, dtypes, attributes and value ranges."""

import csv
import io
from typing import Any

import numpy as np

from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import COMPLEX, INEXACT
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.attributes import Axes, Reduce
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.foreign import Foreign
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.formats.claims import entries
from strideproof.verify.formats.writing.export import Export, Files, numbers

_FORMULA_STARTS = ("=", "+", "-", "@")


def _span(tensor: Tensor | None) -> tuple[Any, Any]:
    if tensor is None:
        return None, None
    if isinstance(fill := tensor.source, Fill):
        return fill.low, fill.high - (tensor.dtype not in INEXACT)
    view = tensor.view()
    values = numbers(np.stack([view.real, view.imag]) if tensor.dtype in COMPLEX else view)
    finite = [value + 0 for value in values if np.isfinite(float(value))]
    return (min(finite), max(finite)) if finite else (None, None)


def _constant(dtype: str, value: int, count: int = 1) -> Tensor:
    """An input that only carries an attribute."""
    return Tensor.filled(dtype, (count,), Fill(0, value, value + 1))


def _kernel(op: IndexedOp, node: Node) -> tuple[str, Foreign]:
    """The first kernel that the op declares which can be this call, or else the op's own name."""
    for name, how in entries(op, "ttk"):
        words = (how.tensors or " ".join(op.args)).replace("?", "").split()
        agrees = all(node.attrs.get(key) == value for key, value in how.fixed.items())
        if agrees and set(node.roles) <= set(words):
            return name, how
    raise InputError(f"no TTK kernel that {op.name} declares is this call; use --to bin")


def _attributes(op: IndexedOp, node: Node, how: Foreign, rank: int) -> dict[str, Any]:
    attrs = {}
    for name, value in node.attrs.items():
        if isinstance(op.attrs[name], Axes):
            attrs["indexed_sizes"] = [int(d in value or d - rank in value) for d in range(rank)]
        elif name not in how.fixed:
            usual = "reduction" if isinstance(op.attrs[name], Reduce) and name == "reduce" else name
            attrs[how.renames.get(name, usual)] = value
    return {**attrs, **how.exports}


def row(export: Export) -> Files:
    case, node = export.case, export.case.only_node
    if node is None or node.family != "indexed":
        what = "a graph" if node is None else node.op
        raise InputError(f"a TTK row holds one call of an indexed op, not {what}; use --to bin")
    op, tensors = indexed_op(node.op), [case.inputs[arg] for arg in node.args]
    kernel, how = _kernel(op, node)
    given, rank = case.axes(node).by_role(tensors), len(tensors[0].shape)
    inputs: list[Tensor | list[Tensor] | None] = []
    for word in (how.tensors or " ".join(op.args)).split():
        if word.removesuffix("?") in op.args:
            inputs.append(given.get(word.removesuffix("?")))
        elif isinstance(value := node.attrs.get(word), int):
            inputs.append(_constant("int64", value))
        else:
            inputs.append(None if word.endswith("?") else _constant("int64", 0, rank))
    while inputs[-1] is None:
        inputs.pop()

    def each(show: Any) -> tuple[Any, ...]:
        return tuple(
            tuple(map(show, one)) if isinstance(one, list) else one and show(one) for one in inputs
        )

    results = [case.types[out] for out in node.outs]
    shapes = each(lambda t: tuple(map(int, t.shape)))
    result = tuple(tuple(map(int, one.shape)) for one in results)
    flat = [tensor for one in inputs for tensor in (one if isinstance(one, list) else [one])]
    title = " ".join((case.title or "").split()) or f"{node.op}_repro"
    cells = {
        "testcase_name": "'" * title.startswith(_FORMULA_STARTS) + title,
        "op_name": kernel,
        "input_dtypes": each(lambda t: t.dtype),
        "input_ori_shapes": shapes,
        "output_ori_shapes": result,
        "input_ori_formats": each(lambda t: "ND"),
        "output_ori_formats": ("ND",) * len(results),
        "attributes": _attributes(op, node, how, rank),
        "input_shapes": shapes,
        "output_dtypes": tuple(one.dtype for one in results),
        "output_shapes": result,
        "input_formats": each(lambda t: "ND"),
        "output_formats": ("ND",) * len(results),
        "input_data_ranges": tuple(map(_span, flat)),
    }
    text = io.StringIO()
    csv.writer(text).writerows([cells, cells.values()])
    notes = ["a TTK row holds value ranges, and neither the values nor the expected result"]
    if how not in op.imports:
        notes.append(f"no TTK kernel is known for this call, so the row has our name, {kernel}")
    if op.constrained or op.sized_by_values:
        notes.append(
            f"values of {op.name} that are drawn from ranges may be invalid, or give other sizes"
        )
    if export.promised:
        notes.append(f"a TTK row holds no promise: {', '.join(export.promised)}")
    if any(not tensor.is_row_major or tensor.offset for tensor in tensors):
        notes.append("a TTK row holds no strides or offsets, so every tensor becomes row-major")
    return Files({export.out: text.getvalue()}, notes)
