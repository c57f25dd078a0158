"""A case's graph as the PyTorch function that a person would write for it.

It is text, so the same lines are run eagerly, compiled, and shown in a repro. Where PyTorch
documents a narrower op than ours, the lines adapt the operands, and only in cases that need it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import UNSIGNED, integer_range
from strideproof.models.ir.form.named_axes import parameters
from strideproof.models.ir.form.operands import Data, Index, Mask
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.form.spelling import Symbol
from strideproof.models.ir.ops import indexed_op
from strideproof.strategies.traits import has_negatives
from strideproof.verify.emit.spell import assigned, result_names, spelled, symbol

FUNCTION = "graph"


def size_to_add(case: Case, node: Node, argument: Argument) -> int | list[int] | None:
    """What wraps a negative index, if the op does so and its PyTorch form does not."""
    index = argument.operand
    if not (isinstance(index, Index) and index.wraps) or indexed_op(node.op).torch_wraps:
        return None
    limits = _ints(case.axes(node).limits(argument))
    return limits if argument.has_coordinates else limits[0]


def wrap_indices(case: Case) -> Case:
    """The same problem with negative indices wrapped in their storage, where that is possible.

    `source` can wrap them too, but the op then sees a packed copy and not the case's layout.
    """
    inputs = dict(case.inputs)
    for name, tensor in case.inputs.items():
        if tensor.dtype not in ("int32", "int64") or name in case.outputs:
            continue
        sizes = [
            size_to_add(case, node, case.axes(node).arguments[at])
            if node.family == "indexed"
            else None
            for node in case.nodes
            for at, arg in enumerate(node.args)
            if arg == name
        ]
        size = sizes[0] if sizes and sizes.count(sizes[0]) == len(sizes) else None
        if isinstance(size, int) and 0 < size <= integer_range(tensor.dtype)[1]:
            storage = tensor.storage()
            if (negative := storage < 0).any():
                inputs[name] = replace(tensor, source=np.where(negative, storage + size, storage))
    return case if inputs == case.inputs else replace(case, inputs=inputs)


def source(case: Case, in_place: bool = False, wraps: bool = True) -> str:
    """`def graph(x0, x1, ...)`, from the inputs in order to a tuple of the outputs in order.

    With `in_place`, a written operand is changed where it lies. Without `wraps`, PyTorch sees a
    negative index as it is.
    """
    indices = {arg for node in case.nodes for arg in node.index_args}
    values = {
        name: symbol(case, name, f"x{at}", name in indices and has_negatives(tensor))
        for at, (name, tensor) in enumerate(case.inputs.items())
    }
    lines = [f"def {FUNCTION}({', '.join(value.code for value in values.values())}):"]
    for at, node in enumerate(case.nodes):
        args, names = [values[arg] for arg in node.args], result_names(at, node)
        negative = any(a.negative for a in args) if _keeps_values(node, indices) else True
        for out, name in zip(node.outs, names, strict=True):
            values[out] = symbol(
                case, out, name, negative and case.types[out].dtype not in UNSIGNED
            )
        if node.family == "indexed":
            made = _indexed(case, node, args, names, in_place, wraps)
        else:
            made = assigned(_expression(node, args, values[node.out]), names)
        lines += [f"    {line}" for line in (*made, *_sizes_stated(case, node, names))]
    outputs = ", ".join(values[name].code for name in case.outputs)
    return "\n".join([*lines, f"    return ({outputs},)", ""])


def _sizes_stated(case: Case, node: Node, names: Sequence[str]) -> Iterator[str]:
    """A later op needs a size that hangs on values. Untold, Dynamo assumes that it is not 1."""
    if node.family != "indexed" or not (op := indexed_op(node.op)).sizes:
        return
    read, own = {arg for one in case.nodes for arg in one.args}, slice(len(op.written), None)
    for out, name, dims in zip(
        node.outs[own], names[own], case.axes(node).frame.results, strict=False
    ):
        for d, dim in enumerate(dims):
            if out in read and dim.name in op.sizes:
                yield f"torch._check({name}.shape[{d}] == {int(case.types[out].shape[d])})"


def _keeps_values(node: Node, indices: set[str]) -> bool:
    return node.family == "layout" and indices.issuperset(node.args)


def _ints(sizes: Sequence[int]) -> list[int]:
    return [int(size) for size in sizes]


def _never_wraps(argument: Argument) -> bool:
    index = argument.operand
    return isinstance(index, Index) and not index.wraps and index.padding is None


def _past_the_end(index: Symbol, limit: int) -> Symbol:
    """Each entry out of range becomes one that PyTorch refuses, and does not wrap."""
    return replace(index, code=f"torch.where({index} < 0, {limit}, {index}.clamp(max={limit}))")


def _indexed(
    case: Case, node: Node, args: list[Symbol], names: list[str], in_place: bool, wraps: bool
) -> list[str]:
    op, adapted = indexed_op(node.op), []
    for arg, argument in zip(args, case.axes(node).arguments, strict=True):
        # PyTorch indexes with int32 and int64 only, and takes uint8 for a mask.
        if not isinstance(argument.operand, Data | Mask) and arg.dtype != "int32":
            arg = arg.long
        if wraps and arg.negative and (size := size_to_add(case, node, argument)) is not None:
            added = size if isinstance(size, int) else f"{arg}.new_tensor({size})"
            arg = replace(arg, code=f"torch.where({arg} < 0, {arg} + {added}, {arg})")
        elif not wraps and op.torch_wraps and _never_wraps(argument):
            arg = _past_the_end(arg.long, int(min(case.axes(node).limits(argument))))
        adapted.append(arg)
    made = spelled(op.torch, "PyTorch", case, node, adapted, in_place=in_place, checked=not wraps)
    lines = assigned(made, names)
    if in_place and not (callable(op.torch) and "in_place" in parameters(op.torch)):
        written = (args[node.args.index(arg)] for arg in node.written.values())
        lines += [
            f"{name} = {arg}.copy_({name})" for name, arg in zip(names, written, strict=False)
        ]
    return lines


def _expression(node: Node, args: list[Symbol], result: Symbol) -> str:
    if node.op in _WRITERS:
        return _WRITERS[node.op](node, args, result)
    if node.family == "reduce":
        return _reduce(node, args[0])
    if node.op in ("abs", "relu") and result.dtype == "bool":
        return f"{args[0]}.clone()"
    return f"torch.{node.op}({', '.join(map(str, args))})"  # PyTorch has each under our name


def _reduce(node: Node, x: Symbol) -> str:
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


_WRITERS: dict[str, Callable[[Node, list[Symbol], Symbol], str]] = {
    "cast": lambda node, args, result: f"{args[0].code}.to(torch.{result.dtype})",
    "broadcast": lambda node, args, result: f"{args[0].code}.expand({result.shape})",
    "transpose": lambda node, args, result: f"{args[0].code}.permute({_ints(node.attrs['perm'])})",
    "concat": lambda node, args, result: (
        f"torch.cat([{', '.join(arg.code for arg in args)}], {node.attrs['axis']})"
    ),
}
