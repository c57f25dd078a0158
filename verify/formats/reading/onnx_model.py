"""An ONNX model: each indexed op, with the nodes that would fuse with it, is a case."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from strideproof.models.ir.case import Case, Node, infer_graph
from strideproof.models.ir.dtypes import INTEGERS, Array
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.foreign import Skip, Span, TableRow, TableTensor
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.verify.emit.onnx_model import ONNX_NAMES
from strideproof.verify.formats.claims import Claims, claims, plain_name
from strideproof.verify.formats.reading import calls, onnx_run, tensors
from strideproof.verify.formats.reading.cells import Row, tensor_of
from strideproof.verify.formats.reading.onnx_types import Facts, attributes, infer

_OPS = {theirs: ours for ours, theirs in ONNX_NAMES.items()} | {
    "Cast": "cast",
    "Expand": "broadcast",
}
_POSITIVE = Span(0.5, 2)  # for weights and activations: safe under a root or a division
_MOST_KEPT_ELEMS = 64  # larger constants are weights, and a fill stands in for them
_MOST_FUSED_NODES = 32


def read(
    raw: bytes, sizes: Mapping[str, int], preferred: str | None, inputs: Mapping[str, Array]
) -> list[Row] | None:
    """The model is run if `inputs` are given, or if no other way tells an operand's shape."""
    ops = claims("onnx", preferred)
    try:
        model = onnx.load_model_from_string(raw)
        nodes = list(model.graph.node)
        roots = [
            at for at, node in enumerate(nodes) if plain_name(node.op_type) in ops and node.output
        ]
        names = [nodes[at].name or nodes[at].output[0] for at in roots]
    except (DecodeError, UnicodeDecodeError):
        return None
    garbled = any(isinstance(node.op_type, bytes) for node in nodes)  # not valid UTF-8
    if garbled or not model.HasField("graph") or not model.ir_version:
        return None
    facts = infer(model, sizes, inputs)
    picks = [nodes[at] for at in roots if facts.shapes.isdisjoint(nodes[at].input[:1])]
    if inputs or any(name and name not in facts.types for node in picks for name in node.input):
        onnx_run.observe(model, facts, inputs, _nearby(picks, nodes))
    results = {value.name for value in model.graph.output}
    return [
        Row(str(name), partial(_case, ops, nodes, at, facts, results))
        for name, at in zip(names, roots, strict=True)
    ]


def _nearby(picks: list[Any], nodes: list[Any]) -> set[str]:
    """The values of these nodes, and of all that might fuse with them."""
    fusing = [node for node in nodes if node.op_type in _OPS or node.op_type == "Pow"]
    before = {name for node in picks for name in node.input}
    for node in reversed(fusing):
        if not before.isdisjoint(node.output):
            before.update(node.input[:1])
    after, sides = {name for node in picks for name in node.output}, set[str]()
    for node in fusing:
        if not after.isdisjoint(node.input):
            after.update(node.output)
            sides.update(node.input)
    return (before | after | sides) - {""}


def _operand(name: str, facts: Facts) -> TableTensor:
    if name not in facts.types:
        raise Skip(f"the shape of {name[:60]!r} could not be inferred{facts.no_run}")
    dtype, shape = facts.types[name]
    return tensor_of(dtype, shape, None if dtype in INTEGERS or dtype == "bool" else _POSITIVE)


def _given(name: str, facts: Facts) -> TableTensor:
    """A constant scalar may decide a size or be an attribute, so it comes with its value."""
    given = _operand(name, facts)
    known = facts.seen.get(name, facts.constants.get(name))
    is_kept = not given.shape or given.span is None  # integers and masks may steer the op
    return replace(given, name=name, values=known if is_kept else None)


def _case(
    ops: Claims, nodes: list[Any], at: int, facts: Facts, results: set[str], seed: int
) -> Case:
    root = nodes[at]
    if facts.shapes.intersection(root.input[:1]):
        raise Skip("it only picks a size out of a shape")
    operands = [_given(name, facts) if name else None for name in root.input]
    row = TableRow(root.op_type, operands, _attributes(root))
    unknown = f"this {root.op_type} has no counterpart"
    case, given = calls.build(row, ops[plain_name(root.op_type)], seed, unknown)
    if (node := case.only_node) is None:
        return case
    region = _Region(case, facts, seed)
    if all(one.name for one in given.values()):
        producers = {name: node for node in nodes[:at] for name in node.output}
        deciding = indexed_op(node.op).sized_by_values
        for role, (ours, one) in zip(node.roles, given.items(), strict=True):
            if role in deciding:
                region.keep_constant(ours, str(one.name), is_index=True)
            else:
                region.fuse_producers(ours, str(one.name), producers, ours in node.index_args)
    if node.more_outs or facts.types.get(root.output[0]) != region.result:
        return Case(region.inputs, tuple(region.nodes), node.outs)
    return region.fuse_consumers(root.output[0], nodes[at + 1 :], results)


def _attributes(node: Any) -> dict[str, Any]:
    try:
        return attributes(node)
    except ValueError:
        raise Skip(f"an attribute of {node.op_type} is damaged") from None


class _Region:
    """A case that grows around one indexed op, whose result is `y`."""

    def __init__(self, case: Case, facts: Facts, seed: int) -> None:
        self.inputs, self.nodes = dict(case.inputs), list(case.nodes)
        self.facts, self.seed = facts, seed

    @property
    def result(self) -> Type:
        return infer_graph(self.inputs, self.nodes)[0]["y"]

    def fuse_producers(
        self, ours: str, theirs: str, producers: Mapping[str, Any], is_index: bool
    ) -> None:
        """One-input ops before an operand. An index takes only those that keep its values."""
        while (node := producers.get(theirs)) and node.input and node.input[0] in self.facts.types:
            source = node.input[0]
            dtype, shape = self.facts.types[source]
            keeps = node.op_type == "Expand" or (node.op_type == "Cast" and dtype in INTEGERS)
            if (is_index and not keeps) or source in self.facts.constants:
                break
            name = f"{ours}_in"
            try:
                step = self._translate(node, [name], ours)
                if not is_index:
                    source_tensor = tensors.data(_operand(source, self.facts), self.seed)
                elif source in self.facts.seen:
                    source_tensor = Tensor.dense(self.facts.seen[source])
                else:
                    layout: dict[str, Any] = {"shape": shape, "strides": row_major(shape)}
                    source_tensor = replace(self.inputs[ours], dtype=dtype, **layout)
                inputs = {k: v for k, v in self.inputs.items() if k != ours} | {name: source_tensor}
                infer_graph(inputs, [step, *self.nodes])
            except (Skip, CaseError):
                break
            self.inputs, self.nodes = inputs, [step, *self.nodes]
            ours, theirs = name, source
        self.keep_constant(ours, theirs, is_index)

    def keep_constant(self, ours: str, theirs: str, is_index: bool = False) -> None:
        value = self.facts.seen.get(theirs, self.facts.constants.get(theirs))
        if value is not None and (value.size <= _MOST_KEPT_ELEMS or is_index):
            self.inputs[ours] = Tensor.dense(value.reshape(self.inputs[ours].shape))

    def fuse_consumers(self, start: str, later: list[Any], results: set[str]) -> Case:
        """Elementwise nodes, and reduces that end their branch."""
        fused, reduced = {start: "y"}, set[str]()
        waiting: set[str] = set()  # values that need the region's results, and are not in it
        needed = set(results)
        for node in later:
            if not any(name in fused or name in waiting for name in node.input):
                continue
            free = (
                not (waiting | reduced).intersection(node.input) and len(fused) < _MOST_FUSED_NODES
            )
            if free and len(node.output) == 1 and self._add(node, fused):
                if self.nodes[-1].family == "reduce":
                    reduced.add(node.output[0])
            elif node.op_type != "Shape":
                needed.update(node.input)
                waiting.update(node.output)
        read = {arg for node in self.nodes for arg in node.args}
        outputs = [ours for theirs, ours in fused.items() if theirs in needed or ours not in read]
        return Case(self.inputs, tuple(self.nodes), tuple(outputs))

    def _add(self, node: Any, fused: dict[str, str]) -> bool:
        operands = list(node.input)
        if node.op_type in ("Pow", "Expand") or node.op_type.startswith("Reduce"):
            operands = operands[:1]
        out, sides = f"t{len(fused)}", dict[str, tuple[str, Tensor]]()
        try:
            for name in dict.fromkeys(operands):
                if name not in fused:
                    at = len(self.inputs) + len(sides)
                    sides[name] = (
                        f"side{at}",
                        tensors.data(_operand(name, self.facts), self.seed + 8 + at),
                    )
            args = [fused[name] if name in fused else sides[name][0] for name in operands]
            step = self._translate(node, args, out)
            infer_graph(self.inputs | dict(sides.values()), [*self.nodes, step])
        except (Skip, CaseError):
            return False
        self.inputs.update(sides.values())
        for theirs, (ours, _) in sides.items():
            self.keep_constant(ours, theirs)
        self.nodes.append(step)
        fused[node.output[0]] = out
        return True

    def _translate(self, node: Any, args: list[str], out: str) -> Node:
        constants, given = self.facts.constants, _attributes(node)
        second = constants.get(node.input[1]) if len(node.input) > 1 else None
        if node.op_type == "Pow" and second is not None and np.array_equal(second.reshape(-1), [2]):
            return Node("mul", (args[0], args[0]), out)
        op = _OPS.get(node.op_type)
        if op is None or node.output[0] not in self.facts.types:
            raise Skip("it does not fuse")
        dtype, shape = self.facts.types[node.output[0]]
        attrs: dict[str, Any] = {"dtype": dtype} if op == "cast" else {}
        if op == "broadcast":
            attrs = {"shape": shape}
        if op.startswith("reduce"):
            if second is None and any(node.input[1:]):
                raise Skip("its axes are not constant")
            axes = given.get("axes") if second is None else second.reshape(-1).tolist()
            rank = len(self.facts.types[node.input[0]].shape)
            every = () if given.get("noop_with_empty_axes") else tuple(range(rank))
            attrs = {"axes": axes or every, "keepdims": bool(given.get("keepdims", 1))}
        return Node(op, tuple(args), out, attrs)
