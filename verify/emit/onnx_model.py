"""A case's graph as an ONNX model. Operands are adapted where ONNX defines a narrower op."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOAT8, Array
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.form.operands import Data, Mask
from strideproof.models.ir.form.spelling import OnnxGraph, Symbol
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import normal_axes
from strideproof.verify.emit.spell import spelled, symbol

OPSET = 21
IR_VERSION = 10

ONNX_NAMES = {
    "abs": "Abs", "neg": "Neg", "exp": "Exp", "sqrt": "Sqrt", "relu": "Relu", "add": "Add",
    "sub": "Sub", "mul": "Mul", "div": "Div", "minimum": "Min", "maximum": "Max", "eq": "Equal",
    "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "where": "Where",
    "reduce_sum": "ReduceSum", "reduce_mean": "ReduceMean", "reduce_max": "ReduceMax",
    "reduce_min": "ReduceMin", "reduce_prod": "ReduceProd",
}  # fmt: skip
_ON_BOOL = {
    "abs": "Identity", "relu": "Identity", "add": "Or", "maximum": "Or", "mul": "And",
    "minimum": "And", "reduce_sum": "ReduceMax", "reduce_prod": "ReduceMin",
}  # fmt: skip


def edge_dtype(dtype: str) -> str:
    """NumPy feeds cannot hold bfloat16 or fp8, which cross a model's edge as float32, exactly."""
    return "float32" if dtype in ("bfloat16", *FLOAT8) else dtype


def feed(array: Array) -> Array:
    """An input as the model takes it. ONNX tensors have no strides."""
    return np.asarray(array, edge_dtype(array.dtype.name), order="C")


def build(case: Case, shown: Sequence[str] = ()) -> Any:
    """An `onnx.ModelProto` with the case's inputs, its outputs and then `shown`, or `Declined`."""
    graph = OnnxGraph()
    values, declared, results = {}, [], []
    for at, name in enumerate(case.inputs):
        dtype, shape = case.types[name]
        declared.append(_declaration(f"x{at}", edge_dtype(dtype), shape))
        edge = replace(symbol(case, name, f"x{at}"), dtype=edge_dtype(dtype))
        values[name] = symbol(case, name, graph.cast(edge, dtype))
    for node in case.nodes:
        args = [values[arg] for arg in node.args]
        if node.family == "indexed":
            made = _indexed(graph, case, node, args)
        else:
            made = [_plain(graph, node, args, symbol(case, node.out, ""))]
        values |= {out: symbol(case, out, name) for out, name in zip(node.outs, made, strict=True)}
    for at, name in enumerate((*case.outputs, *shown)):
        dtype, shape = case.types[name]
        graph.add("Identity", graph.cast(values[name], edge_dtype(dtype)))
        graph.nodes[-1] = graph.nodes[-1]._replace(outputs=(f"y{at}",))
        results.append(_declaration(f"y{at}", edge_dtype(dtype), shape))
    return model_of(graph, declared, results)


def model_of(graph: OnnxGraph, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
    nodes = []
    for op, args, outs, given in graph.nodes:
        attributes = dict(given)
        if "to" in given:
            attributes["to"] = _code(given["to"])
            attributes |= {"saturate": 0} if given["to"] in FLOAT8 else {}  # keeps an infinity
        if "value" in given:
            attributes["value"] = numpy_helper.from_array(given["value"])
        nodes.append(helper.make_node(op, args, outs, **attributes))
    constants = [numpy_helper.from_array(v, name) for name, v in graph.constants.items()]
    body = helper.make_graph(nodes, "case", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION)


def one_scatter(op: str, dtype: str, reduction: str) -> Any:
    """A model without inputs that combines one element with one."""
    graph = OnnxGraph()
    x = graph.cast(Symbol(graph.constant([0], edge_dtype(dtype)), edge_dtype(dtype), [1]), dtype)
    index = graph.constant([[0]] if op == "ScatterND" else [0])
    made = graph.add("Cast", graph.add(op, x, index, x, reduction=reduction), to="float32")
    return model_of(graph, [], [_declaration(made, "float32", (1,))])


def _code(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(DTYPES[dtype]))


def _declaration(name: str, dtype: str, shape: Sequence[int]) -> Any:
    sizes = [size.text if isinstance(size, Dynamic) else size for size in shape]
    return helper.make_tensor_value_info(name, _code(dtype), sizes)


@cache
def _defined_for(op: str, dtype: str) -> bool:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype).replace("_", "")
    constraints = onnx.defs.get_schema(op, OPSET).type_constraints
    allowed = [one.allowed_type_strs for one in constraints if one.type_param_str == "T"]
    return not allowed or f"tensor({name})" in allowed[0]


def _indexed(graph: OnnxGraph, case: Case, node: Node, args: list[Symbol]) -> Sequence[str]:
    """A spelling that is text names the ONNX op with the same operands and attributes."""
    spelling, adapted = indexed_op(node.op).onnx, []
    for arg, argument in zip(args, case.axes(node).arguments, strict=True):
        if not isinstance(argument.operand, Data | Mask) and arg.dtype != "int32":
            arg = replace(arg, code=graph.cast(arg), dtype="int64")
        adapted.append(arg)
    first = len(graph.nodes)
    if isinstance(spelling, str):
        made = graph.add_many(spelling, len(node.outs), *adapted, **node.attrs)
    else:
        made = spelled(spelling, "ONNX", case, node, adapted, graph=graph)
    data = {arg.code: arg.dtype for arg in args if arg.dtype in (*COMPLEX, *FLOAT8, "bfloat16")}
    for one in graph.nodes[first:]:
        for dtype in {data[name] for name in one.inputs if name in data}:
            if not _defined_for(one.op, dtype):
                raise Declined(f"ONNX does not define {one.op} for {dtype}")
            data.update(dict.fromkeys(one.outputs[:1] if one.op != "NonZero" else (), dtype))
    return [made] if isinstance(made, str) else made


def _plain(graph: OnnxGraph, node: Node, args: list[Symbol], result: Symbol) -> str:
    x = args[0]
    if node.op == "cast":
        if x.dtype != result.dtype and (x.dtype in COMPLEX or result.dtype in COMPLEX):
            raise Declined("ONNX does not define Cast for complex numbers")
        return graph.cast(x, result.dtype)
    if node.family != "layout":
        return (_reduce if node.family == "reduce" else _elementwise)(graph, node, args, result)
    name = {"broadcast": "Expand", "transpose": "Transpose", "concat": "Concat"}[node.op]
    if not _defined_for(name, x.dtype):
        raise Declined(f"ONNX does not define {name} for {x.dtype}")
    if node.op == "broadcast":
        return graph.expand(x, x.shape, result.shape)
    if node.op == "transpose":
        return graph.transpose(x, normal_axes(node.attrs["perm"], result.rank))
    return graph.add(name, *args, axis=node.attrs["axis"])


def _onnx_op(op: str, dtype: str) -> str:
    name = (_ON_BOOL.get(op) if dtype == "bool" else None) or ONNX_NAMES.get(op)
    if name is None:
        raise Declined(f"{op} has no ONNX form")
    if not _defined_for(name, dtype):
        raise Declined(f"ONNX does not define {name} for {dtype}")
    return name


def _elementwise(graph: OnnxGraph, node: Node, args: list[Symbol], result: Symbol) -> str:
    first, then = {"ne": ("eq", "Not"), "rsqrt": ("sqrt", "Reciprocal")}.get(node.op, (node.op, ""))
    made = graph.add(_onnx_op(first, args[-1].dtype), *args)
    return graph.add(then, made) if then else made


def _reduce(graph: OnnxGraph, node: Node, args: list[Symbol], result: Symbol) -> str:
    op, axes = _onnx_op(node.op, result.dtype), graph.constant(node.attrs["axes"])
    keepdims = int(node.attrs["keepdims"])
    noop = {} if node.attrs["axes"] else {"noop_with_empty_axes": 1}
    if result.dtype != "bool" or node.op in ("reduce_max", "reduce_min"):
        return graph.add(op, args[0], axes, keepdims=keepdims, **noop)
    # ONNX Runtime refuses these on an empty bool tensor, where a sum and a product have a value.
    made = graph.add(op, graph.cast(args[0], "uint8"), axes, keepdims=keepdims, **noop)
    return graph.cast(Symbol(made, "uint8", result.shape), "bool")
