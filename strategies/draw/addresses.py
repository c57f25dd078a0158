"""Which inputs of a graph end up as addresses, and which values keep those in range."""

from collections.abc import Iterator
from typing import NamedTuple

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import INTEGERS, SIGNED, integer_range
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.ops import indexed_op

_KEEP_VALUES = ("broadcast", "transpose", "concat")


class Bound(NamedTuple):
    """Any value below `limit` is valid, and with `wraps` any from `-limit` on."""

    limit: int
    wraps: bool


def bounds(case: Case) -> dict[str, Bound | None]:
    """The bound of each value that reaches an address.

    None marks one that the graph computes with. Only the case's author knows its valid range,
    so it must keep its values.
    """
    found: dict[str, Bound | None] = {}
    for node in reversed(case.nodes):
        if not found.keys().isdisjoint(node.outs):
            asked = [(arg, _through(case, node, found.get(node.out))) for arg in node.args]
        elif node.family == "indexed":
            asked = list(_of_operands(case, node))
        else:
            continue
        for name, bound in asked:
            found[name] = _both(bound, found.get(name, bound))
    return found


def _both(one: Bound | None, other: Bound | None) -> Bound | None:
    if one is None or other is None:
        return None
    return Bound(min(one.limit, other.limit), one.wraps and other.wraps)


def _of_operands(case: Case, node: Node) -> Iterator[tuple[str, Bound | None]]:
    """Only a plain index has a bound. What else must keep to a rule, keeps its values."""
    op, axes = indexed_op(node.op), case.axes(node)
    computed = not set(node.index_args) <= case.inputs.keys()
    tied = op.constrained or op.sized_by_values or (op.partly_used and computed)
    for name, one in zip(node.args, axes.arguments, strict=True):
        if isinstance(one.operand, Index) and not tied:
            limit = max(min(axes.limits(one)), one.operand.padding == "outside")
            yield name, Bound(limit, one.operand.wraps) if limit else None
        elif (
            not isinstance(one.operand, Data)
            or one.operand.constrained
            or op.valid
            or one.role in op.sized_by_values
        ):
            yield name, None


def _through(case: Case, node: Node, bound: Bound | None) -> Bound | None:
    """The bound of a node's operands, given that of its result."""
    if bound and node.op == "cast" and case.types[node.args[0]].dtype in INTEGERS:
        dtype = node.attrs["dtype"]
        return Bound(min(bound.limit, integer_range(dtype)[1] + 1), bound.wraps and dtype in SIGNED)
    return bound if node.op in _KEEP_VALUES else None


def survives_resizing(before: Case, after: Case) -> bool:
    """Whether computed indices stay valid when their inputs are cropped or repeated alike."""
    if after.only_node:
        return True
    computed = {name for name, bound in bounds(after).items() if bound is None}
    for old, new in zip(before.nodes, after.nodes, strict=True):
        if new.out in computed and new.family in ("reduce", "indexed"):
            return False
        if computed.intersection(new.args):
            if new.op == "concat" and new.out in computed:
                return False
            if new.family != "indexed":
                computed.add(new.out)
        if new.family == "indexed" and computed.intersection(new.args):
            op, was, now = indexed_op(new.op), before.axes(old), after.axes(new)
            shorter = (
                min(now.limits(a), default=0) < min(was.limits(a), default=0) for a in now.arguments
            )
            if op.constrained or op.partly_used or op.sized_by_values or any(shorter):
                return False
    return True
