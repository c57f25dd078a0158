"""A case's graph as an ONNX model. Operands are adapted where ONNX defines a narrower op."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import Type, broadcast_shapes, normal_axes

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


class Value(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]


def edge_dtype(dtype: str) -> str:
    """NumPy feeds cannot hold bfloat16, so it enters and leaves a model as float32, exactly."""
    return "float32" if dtype == "bfloat16" else dtype


def feed(array: Array) -> Array:
    """An input as the model takes it. ONNX tensors have no strides."""
    return np.asarray(array, edge_dtype(array.dtype.name), order="C")


def build(case: Case) -> Any:
    """An `onnx.ModelProto` with the case's inputs and outputs in order, or raise `Declined`."""
    return build_graph(tuple(case.inputs), case.nodes, case.outputs, case.types)


def build_graph(
    inputs: Sequence[str], nodes: Sequence[Node], outputs: Sequence[str], types: Mapping[str, Type]
) -> Any:
    graph = _Graph()
    values, declared, results = {}, [], []
    for at, name in enumerate(inputs):
        dtype, shape = types[name]
        edge = Value(f"x{at}", edge_dtype(dtype), shape)
        declared.append(_declaration(edge))
        values[name] = edge._replace(name=graph.cast(edge, dtype), dtype=dtype)
    for node in nodes:
        result = types[node.out]
        write = _WRITERS.get(node.op, _reduce if node.family == "reduce" else _elementwise)
        made = write(graph, node, [values[arg] for arg in node.args], result)
        values[node.out] = Value(made, *result)
    for at, name in enumerate(outputs):
        edge = Value(f"y{at}", edge_dtype(types[name].dtype), types[name].shape)
        graph.nodes.append(
            helper.make_node("Identity", [graph.cast(values[name], edge.dtype)], [edge.name])
        )
        results.append(_declaration(edge))
    body = helper.make_graph(graph.nodes, "case", declared, results, graph.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION)


def _code(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(DTYPES[dtype]))


def _declaration(value: Value) -> Any:
    shape = [size.text if isinstance(size, Dynamic) else size for size in value.shape]
    return helper.make_tensor_value_info(value.name, _code(value.dtype), shape)


@cache
def _defined_for(op: str, dtype: str) -> bool:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    constraints = onnx.defs.get_schema(op, OPSET).type_constraints
    allowed = [one.allowed_type_strs for one in constraints if one.type_param_str == "T"]
    return not allowed or f"tensor({name})" in allowed[0]


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, op: str, *args: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, args, [name], **attributes))
        return name

    def constant(self, values: object, dtype: str = "int64") -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, DTYPES[dtype]), name))
        return name

    def cast(self, value: Value, dtype: str) -> str:
        return value.name if value.dtype == dtype else self.add("Cast", value.name, to=_code(dtype))

    def index(self, value: Value) -> str:
        return value.name if value.dtype == "int32" else self.cast(value, "int64")

    def reshape(self, name: str, shape: Sequence[int]) -> str:
        return self.add("Reshape", name, self.constant(shape), allowzero=1)

    def expand(self, name: str, have: Sequence[int], want: Sequence[int]) -> str:
        return name if tuple(have) == tuple(want) else self.add("Expand", name, self.constant(want))

    def transpose(self, name: str, perm: Sequence[int]) -> str:
        return name if list(perm) == sorted(perm) else self.add("Transpose", name, perm=list(perm))

    def slice(self, name: str, starts: Sequence[int], stops: Sequence[int]) -> str:
        axes = list(range(len(starts)))
        return self.add("Slice", name, *map(self.constant, (starts, stops, axes)))

    def last_axis(self, name: str) -> str:
        return self.add("Unsqueeze", name, self.constant([-1]))


def _onnx_op(op: str, dtype: str) -> str:
    name = (_ON_BOOL.get(op) if dtype == "bool" else None) or ONNX_NAMES.get(op)
    if name is None:
        raise Declined(f"{op} has no ONNX form")
    if not _defined_for(name, dtype):
        raise Declined(f"ONNX does not define {name} for {dtype}")
    return name


def _elementwise(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    first, then = {"ne": ("eq", "Not"), "rsqrt": ("sqrt", "Reciprocal")}.get(node.op, (node.op, ""))
    made = graph.add(_onnx_op(first, args[-1].dtype), *(arg.name for arg in args))
    return graph.add(then, made) if then else made


def _reduce(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    op, axes = _onnx_op(node.op, result.dtype), graph.constant(node.attrs["axes"])
    keepdims = int(node.attrs["keepdims"])
    noop = {} if node.attrs["axes"] else {"noop_with_empty_axes": 1}
    if result.dtype != "bool" or node.op in ("reduce_max", "reduce_min"):
        return graph.add(op, args[0].name, axes, keepdims=keepdims, **noop)
    # ONNX Runtime refuses these on an empty bool tensor, where a sum and a product have a value.
    made = graph.add(op, graph.cast(args[0], "uint8"), axes, keepdims=keepdims, **noop)
    return graph.cast(Value(made, "uint8", result.shape), "bool")


def _gather_elements(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    return graph.add("GatherElements", args[0].name, graph.index(args[1]), axis=node.attrs["axis"])


def _take(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    (x, index), axis, batch = args, node.attrs["axis"], node.attrs.get("batch_dims", 0)
    if not batch:
        return graph.add("Gather", x.name, graph.index(index), axis=axis)
    if axis % len(x.shape) != batch:
        raise Declined("ONNX has batch_dims only directly before the axis")
    coordinates = graph.last_axis(graph.cast(index, "int64"))
    return graph.add("GatherND", x.name, coordinates, batch_dims=batch)


def _paged_gather(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    cache, index, table = args
    block, i = graph.constant(node.attrs["block_size"]), graph.cast(index, "int64")
    page = graph.add("Gather", graph.cast(table, "int64"), graph.add("Div", i, block))
    rows = graph.add("Add", graph.add("Mul", page, block), graph.add("Mod", i, block))
    first = node.attrs["col_offset"]
    stops = [result.shape[0], first + result.shape[1]]
    return graph.slice(graph.add("Gather", cache.name, rows), [0, first], stops)


def _scatter_elements(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    x, index, updates = args
    used = updates.name
    if updates.shape != index.shape:
        used = graph.slice(used, [0] * len(index.shape), index.shape)
    attributes = {"axis": node.attrs["axis"], "reduction": node.attrs["reduce"]}
    return graph.add("ScatterElements", x.name, graph.index(index), used, **attributes)


class _Picks(NamedTuple):
    """Advanced indexing as ONNX's ND ops want it: the indexed axes first, in x and in the slots."""

    x_perm: list[int]
    coordinates: str
    slots_perm: list[int]  # from NumPy's order of the selected elements to that of ONNX
    slots_shape: list[int]  # in NumPy's order


def _picks(graph: _Graph, x: Value, indices: list[Value], axes: Sequence[int]) -> _Picks:
    normal = normal_axes(axes, len(x.shape))
    picked = broadcast_shapes([index.shape for index in indices])
    columns = [
        graph.last_axis(graph.expand(graph.cast(index, "int64"), index.shape, picked))
        for index in indices
    ]
    coordinates = graph.add("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]
    rest = [d for d in range(len(x.shape)) if d not in normal]
    sizes = [x.shape[d] for d in rest]
    at = normal[0] if normal[-1] - normal[0] == len(normal) - 1 else 0
    stop = at + len(picked)
    perm = [*range(at, stop), *range(at), *range(stop, len(rest) + len(picked))]
    return _Picks([*normal, *rest], coordinates, perm, [*sizes[:at], *picked, *sizes[at:]])


def _inverse(perm: list[int]) -> list[int]:
    return [perm.index(d) for d in range(len(perm))]


def _index(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    x, *indices = args
    picks = _picks(graph, x, indices, node.attrs["axes"])
    made = graph.add("GatherND", graph.transpose(x.name, picks.x_perm), picks.coordinates)
    return graph.transpose(made, _inverse(picks.slots_perm))


def _index_put(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    x, values, *indices = args
    picks = _picks(graph, x, indices, node.attrs["axes"])
    spare = max(0, len(values.shape) - len(picks.slots_shape))
    name = graph.reshape(values.name, values.shape[spare:]) if spare else values.name
    updates = graph.expand(name, values.shape[spare:], picks.slots_shape)
    made = graph.add(
        "ScatterND",
        graph.transpose(x.name, picks.x_perm),
        picks.coordinates,
        graph.transpose(updates, picks.slots_perm),
        reduction="add" if node.attrs["accumulate"] else "none",
    )
    return graph.transpose(made, _inverse(picks.x_perm))


def _segment_sum(graph: _Graph, node: Node, args: list[Value], result: Type) -> str:
    """Ids out of range add into a spare row."""
    (data, ids), (count, *row) = args, result.shape
    i, spare = graph.cast(ids, "int64"), graph.constant(count)
    inside = graph.add(
        "And", graph.add("GreaterOrEqual", i, graph.constant(0)), graph.add("Less", i, spare)
    )
    zero = numpy_helper.from_array(np.zeros(1, DTYPES[data.dtype]))
    zeros = graph.add("ConstantOfShape", graph.constant([count + 1, *row]), value=zero)
    rows = graph.last_axis(graph.add("Where", inside, i, spare))
    return graph.slice(
        graph.add("ScatterND", zeros, rows, data.name, reduction="add"), [0], [count]
    )


_WRITERS: dict[str, Callable[[_Graph, Node, list[Value], Type], str]] = {
    "gather_elements": _gather_elements,
    "take": _take,
    "paged_gather": _paged_gather,
    "scatter_elements": _scatter_elements,
    "index": _index,
    "index_put": _index_put,
    "segment_sum": _segment_sum,
    "cast": lambda graph, node, args, result: graph.cast(args[0], result.dtype),
    "broadcast": lambda graph, node, args, result: graph.expand(
        args[0].name, args[0].shape, result.shape
    ),
    "transpose": lambda graph, node, args, result: graph.transpose(
        args[0].name, normal_axes(node.attrs["perm"], len(result.shape))
    ),
    "concat": lambda graph, node, args, result: graph.add(
        "Concat", *(arg.name for arg in args), axis=node.attrs["axis"]
    ),
}
