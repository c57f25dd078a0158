"""The dtype and shape of every value of an ONNX model, once its symbolic sizes are given."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.shapes import Type

BATCH_SIZE, OTHER_SIZE = 2, 19  # for a symbolic first axis, and any other: no multiple of a tile
_MOST_FOLDED_ELEMS = 4096
_KEEP_SIZES = ("Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Cast", "Identity")


@dataclass(slots=True)
class Facts:
    """`constants` are the small values that are known. `shapes` are those computed from sizes.

    `seen` are the integers and masks that a run gave. `no_run` says why there was none.
    """

    types: dict[str, Type] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    shapes: set[str] = field(default_factory=set)
    seen: dict[str, Array] = field(default_factory=dict)
    no_run: str = ""

    def declare(self, name: str, code: int, shape: list[int]) -> None:
        with suppress(KeyError):
            self.types[name] = Type(helper.tensor_dtype_to_np_dtype(code).name, tuple(shape))


def attributes(node: Any) -> dict[str, Any]:
    values = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    return {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in values.items()}


def infer(model: Any, sizes: Mapping[str, int], given: Mapping[str, Array]) -> Facts:
    """One pass in order, folding small constants: exporters compute most shapes in the graph."""
    facts, graph = Facts(), model.graph
    symbols = {dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim}
    for name in sizes.keys() - symbols:
        raise InputError(
            f"--dim: the model has no size {name!r}; {suggest(name, sorted(symbols - {''}))}"
        )
    chosen = dict(sizes)
    for value in graph.input:
        lengths = given[value.name].shape if value.name in given else ()
        dims = zip(value.type.tensor_type.shape.dim, lengths, strict=False)
        chosen |= {dim.dim_param: length for dim, length in dims}
    for value in graph.input:
        tensor = value.type.tensor_type
        shape = []
        for at, dim in enumerate(tensor.shape.dim):
            usual = OTHER_SIZE if at else BATCH_SIZE
            known = dim.HasField("dim_value") and dim.dim_value >= 0
            symbolic = chosen.setdefault(dim.dim_param, usual) if dim.dim_param else usual
            shape.append(dim.dim_value if known else symbolic)
        if value.name in given:
            facts.declare(value.name, tensor.elem_type, list(given[value.name].shape))
        elif tensor.HasField("shape"):
            facts.declare(value.name, tensor.elem_type, shape)
    for tensor in graph.initializer:
        facts.declare(tensor.name, tensor.data_type, list(tensor.dims))
        # A model must not make us read other files, so external data stays unread.
        if prod(tensor.dims) <= _MOST_FOLDED_ELEMS and tensor.data_location == tensor.DEFAULT:
            with suppress(ValueError, TypeError, KeyError):
                facts.constants[tensor.name] = numpy_helper.to_array(tensor)
    opsets = {one.domain: one.version for one in model.opset_import}
    for node in graph.node:
        if node.op_type == "Shape" or _keeps_sizes(node, facts):
            facts.shapes.update(node.output)
        # What cannot be inferred stays unknown, and a gather that needs it is skipped as such.
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _infer_node(node, opsets, facts)
    return facts


def _keeps_sizes(node: Any, facts: Facts) -> bool:
    return node.op_type in _KEEP_SIZES and not facts.shapes.isdisjoint(node.input[:1])


def _infer_node(node: Any, opsets: dict[str, int], facts: Facts) -> None:
    names = [name for name in node.input if name]
    if any(one.HasField("g") or one.t.data_location != one.t.DEFAULT for one in node.attribute):
        return
    protos = {
        name: helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(np.dtype(facts.types[name].dtype)),
            facts.types[name].shape,
        )
        for name in names
    }
    known = {name: facts.constants[name] for name in names if name in facts.constants}
    data = {name: numpy_helper.from_array(value, name) for name, value in known.items()}
    schema = onnx.defs.get_schema(node.op_type, opsets.get(node.domain, 1), node.domain)
    for name, proto in onnx.shape_inference.infer_node_outputs(schema, node, protos, data).items():
        tensor = proto.tensor_type
        if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            facts.declare(name, tensor.elem_type, [dim.dim_value for dim in tensor.shape.dim])
    if node.op_type == "Shape":
        known = {names[0]: np.broadcast_to(0, facts.types[names[0]].shape)}
    small = all(prod(facts.types[name].shape) <= _MOST_FOLDED_ELEMS for name in node.output)
    if small and known.keys() == set(names):
        graph = helper.make_graph(
            [node],
            "fold",
            *([helper.make_empty_tensor_value_info(n) for n in ns] for ns in (known, node.output)),
        )
        results = ReferenceEvaluator(graph, opsets=opsets).run(None, known)
        facts.constants.update(zip(node.output, map(np.asarray, results), strict=True))
