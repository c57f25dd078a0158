"""Passes over outputs, nodes and attributes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.form.attributes import Axes, Axis, Choice, Number, Place, Size
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.shapes import Attrs
from strideproof.models.ir.tensor import Tensor
from strideproof.verify import oracle
from strideproof.verify.minimize.edit import Edit, rebuild, renamed
from strideproof.verify.minimize.mend import with_node
from strideproof.verify.minimize.order import PLAIN_OPS
from strideproof.verify.minimize.relayout import Manner
from strideproof.verify.minimize.shape_passes import smaller


def drop_outputs(case: Case) -> Iterator[Edit]:
    for node in case.nodes:
        yield partial(rebuild, case, outputs=node.outs)
    for name in case.outputs if len(case.outputs) > 1 else ():
        yield partial(rebuild, case, outputs=[other for other in case.outputs if other != name])


def _without(case: Case, gone: Node) -> list[Node]:
    return [node for node in case.nodes if node is not gone]


def _bypassed(case: Case, node: Node, arg: str, retype: bool) -> Case:
    """Readers of the node's result read one of its operands, in the result's dtype if `retype`."""
    if retype:
        tensor, dtype = case.inputs[arg], case.types[node.out].dtype
        with np.errstate(all="ignore"):
            storage = tensor.storage().astype(oracle.evaluate_all(case)[node.out].value.dtype)
        inputs = {**case.inputs, node.out: replace(tensor, dtype=dtype, source=storage)}
        return rebuild(case, inputs, _without(case, node))
    return renamed(case, {node.out: arg}, _without(case, node))


def bypass_nodes(case: Case) -> Iterator[Edit]:
    for node in reversed(case.nodes) if len(case.nodes) > 1 else ():
        for arg in () if node.more_outs else dict.fromkeys(node.args):
            yield partial(_bypassed, case, node, arg, retype=False)
            if arg in case.inputs and case.types[arg].dtype != case.types[node.out].dtype:
                yield partial(_bypassed, case, node, arg, retype=True)


def _frozen(case: Case, node: Node, packed: bool) -> Case:
    values = oracle.evaluate_all(case)[node.out].value
    tensor = Tensor.dense(values) if packed else _same_broadcasts(values)
    shape = case.types[node.out].shape
    return rebuild(case, {node.out: replace(tensor, shape=shape)}, _without(case, node))


def _same_broadcasts(values: np.ndarray[Any, Any]) -> Tensor:
    rank, signs = values.ndim, tuple(int(stride != 0) for stride in values.strides)
    return Manner(tuple(reversed(range(rank))), signs, (0,) * rank, 0).lay(values)


def freeze_nodes(case: Case) -> Iterator[Edit]:
    """A node's result becomes an input, and all that only fed it goes."""
    for node in reversed(case.nodes):
        if node.out not in case.outputs and not node.more_outs:
            if node.op == "broadcast":
                yield partial(_frozen, case, node, packed=False)
            yield partial(_frozen, case, node, packed=True)


def share_values(case: Case) -> Iterator[Edit]:
    """In a graph, a side input gives way to another operand of the same node."""
    for node in case.nodes if len(case.nodes) > 1 else ():
        if node.family == "elementwise":
            for side in (arg for arg in node.args if arg in case.inputs):
                for other in dict.fromkeys(node.args):
                    args = tuple(other if arg == side else arg for arg in node.args)
                    yield partial(with_node, case, replace(node, args=args))


def _plainer_attrs(node: Node, rank: int) -> Iterator[dict[str, Any]]:
    for name, value in node.attrs.items():
        attribute = OPS[node.op].attrs[name]
        if isinstance(attribute, Choice):
            yield from ({name: option} for option in attribute.options)
        elif isinstance(attribute, Number):
            nearer = (int(value), abs(value), *smaller(int(abs(value))))
            yield from ({name: v} for v in (attribute.default, 0, 1, attribute.low, *nearer))
        elif isinstance(attribute, Axis):
            yield from ({name: axis} for axis in (value % max(rank, 1), 0))
        elif isinstance(attribute, Axes):
            yield {name: [axis % rank for axis in value]}
            if node.family == "reduce" and len(value) > 1:
                yield from ({name: value[:at] + value[at + 1 :]} for at in range(len(value)))
        elif isinstance(value, int):
            least = (
                ()
                if isinstance(attribute, Size)
                else (None, 0)
                if isinstance(attribute, Place)
                else (0,)
            )
            yield from ({name: less} for less in (*least, *smaller(value)))


def _changed(case: Case, node: Node, op: str, args: tuple[str, ...], attrs: Attrs) -> Case:
    known = {k: v for k, v in {**node.attrs, **attrs}.items() if k in OPS[op].attrs}
    return with_node(case, replace(node, op=op, args=args, attrs=known))


def _left_out(case: Case, node: Node, at: int) -> Case:
    args = node.args[:at] + node.args[at + 1 :]
    return with_node(case, replace(node, args=args, absent=(*node.absent, node.roles[at])))


def simplify_nodes(case: Case) -> Iterator[Edit]:
    for node in case.nodes:
        for op in PLAIN_OPS:
            if OPS[op].family == node.family:
                count = len(OPS[op].args)
                for args in dict.fromkeys((node.args[:count], node.args[-count:])):
                    yield partial(_changed, case, node, op, args, {})
        for at in range(len(node.args)) if node.op == "concat" else ():
            yield partial(_changed, case, node, node.op, node.args[:at] + node.args[at + 1 :], {})
        for at, role in enumerate(node.roles):
            if role in OPS[node.op].optional:
                yield partial(_left_out, case, node, at)
        for attrs in _plainer_attrs(node, len(case.types[node.args[0]].shape)):
            yield partial(_changed, case, node, node.op, node.args, attrs)


def simplify_alignment(case: Case) -> Iterator[Edit]:
    alignment = case.alignment
    if alignment is None:
        return
    options = [None, replace(alignment, vectorized=None)]
    for name, strides in alignment.output_strides.items():
        others = {k: v for k, v in alignment.output_strides.items() if k != name}
        options.append(replace(alignment, output_strides=others))
        shape = case.types[name].shape
        axes = range(len(shape))
        for gapped in reversed(axes):
            gaps = tuple(int(d == gapped) for d in axes)
            signs = tuple(int(stride != 0) for stride in strides)
            tight = Manner(tuple(reversed(axes)), signs, gaps, 0).strides(shape)
            options.append(replace(alignment, output_strides={**others, name: tight}))
    for option in options:
        yield partial(replace, case, alignment=option)
