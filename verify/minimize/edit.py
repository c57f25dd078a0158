"""Changing a case and keeping it whole: no dead node, no unused input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.tensor import Tensor

# A candidate, built only when it is tried. It may give None, or raise CaseError.
Edit = Callable[[], Case | None]


def rebuild(
    case: Case,
    inputs: Mapping[str, Tensor] | None = None,
    nodes: Sequence[Node] | None = None,
    outputs: Sequence[str] | None = None,
) -> Case:
    """The case with these inputs added or replaced, these nodes and these outputs."""
    outputs = tuple(dict.fromkeys(case.outputs if outputs is None else outputs))
    live, kept = set(outputs), []
    for node in reversed(case.nodes if nodes is None else nodes):
        if not live.isdisjoint(node.outs):
            live.update(node.args)
            kept.append(node)
    tensors = {k: v for k, v in {**case.inputs, **(inputs or {})}.items() if k in live}
    alignment = case.alignment
    if alignment is not None:
        strides = {k: v for k, v in alignment.output_strides.items() if k in outputs}
        alignment = replace(alignment, output_strides=strides)
    return replace(
        case, inputs=tensors, nodes=tuple(kept[::-1]), outputs=outputs, alignment=alignment
    )


def with_attrs(node: Node, **attrs: Any) -> Node:
    return replace(node, attrs={**node.attrs, **attrs})


def renamed(case: Case, names: Mapping[str, str], nodes: Sequence[Node]) -> Case:
    """The case made of `nodes`, with each use of a key of `names` reading its value instead."""
    nodes = [replace(node, args=tuple(names.get(a, a) for a in node.args)) for node in nodes]
    outputs = [names.get(name, name) for name in case.outputs]
    if case.alignment is not None:
        strides = {names.get(k, k): v for k, v in case.alignment.output_strides.items()}
        alignment = replace(case.alignment, output_strides=strides)
        case = replace(case, outputs=tuple(dict.fromkeys(outputs)), alignment=alignment)
    return rebuild(case, nodes=nodes, outputs=outputs)


def tidy_names(case: Case) -> Case | None:
    """Name the operands of a lone op as the op table does."""
    node = case.only_node
    if node is None or case.alignment or len(set(node.args)) < len(node.args):
        return None
    roles = node.roles
    names = [f"{r}{roles[:at].count(r)}" if roles.count(r) > 1 else r for at, r in enumerate(roles)]
    outs = ("y", *(f"y{at}" for at in range(1, len(node.outs))))
    if (tuple(names), outs) == (node.args, node.outs) or not set(names).isdisjoint(outs):
        return None
    inputs = {name: case.inputs[arg] for name, arg in zip(names, node.args, strict=True)}
    node = replace(node, args=tuple(names), out="y", more_outs=outs[1:])
    return replace(case, inputs=inputs, nodes=(node,), outputs=outs)


def sources(nodes: Sequence[Node], name: str) -> list[str]:
    """The inputs whose values flow into a value."""
    wanted = {name}
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outs):
            wanted.difference_update(node.outs)
            choosers = node.args[:1] if node.op == "where" else node.index_args
            wanted.update(arg for arg in node.args if arg not in choosers)
    return sorted(wanted)


def index_inputs(case: Case) -> set[str]:
    """The inputs whose values end up as addresses."""
    return {s for node in case.nodes for arg in node.index_args for s in sources(case.nodes, arg)}
