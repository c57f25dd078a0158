"""Which inputs of a graph end up as addresses, and which values keep those in range."""

from typing import NamedTuple

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import INTEGERS, SIGNED, integer_range
from strideproof.strategies.traits import index_limits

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
        if node.out in found:
            asked = [(arg, _through(case, node, found[node.out])) for arg in node.args]
        elif node.family == "indexed":
            asked = list(zip(node.index_args, _of_indices(case, node), strict=True))
        else:
            continue
        for name, bound in asked:
            found[name] = _both(bound, found.get(name, bound))
    return found


def _both(one: Bound | None, other: Bound | None) -> Bound | None:
    if one is None or other is None:
        return None
    return Bound(min(one.limit, other.limit), one.wraps and other.wraps)


def _of_indices(case: Case, node: Node) -> list[Bound | None]:
    limits = index_limits(case, node)
    if node.op == "segment_sum":
        return [Bound(max(1, limits[0]), False)]
    paged = node.op == "paged_gather"
    # A block table need only be valid on the pages that its index names.
    if 0 in limits or (paged and not set(node.index_args) <= case.inputs.keys()):
        return [None] * len(limits)
    return [Bound(limit, not paged) for limit in limits]


def _through(case: Case, node: Node, bound: Bound | None) -> Bound | None:
    """The bound of a node's operands, given that of its result."""
    if bound and node.op == "cast" and case.types[node.args[0]].dtype in INTEGERS:
        dtype = node.attrs["dtype"]
        return Bound(min(bound.limit, integer_range(dtype)[1] + 1), bound.wraps and dtype in SIGNED)
    return bound if node.op in _KEEP_VALUES else None


def survives_resizing(before: Case, after: Case) -> bool:
    """Whether computed indices stay valid when their inputs are cropped or repeated alike."""
    computed = {name for name, bound in bounds(after).items() if bound is None}
    for old, new in zip(before.nodes, after.nodes, strict=True):
        if new.out in computed and new.family in ("reduce", "indexed"):
            return False
        if computed.intersection(new.args):
            if new.op == "concat" and new.out in computed:
                return False
            if new.family != "indexed":
                computed.add(new.out)
        if computed.intersection(new.index_args):
            limits = zip(index_limits(before, old), index_limits(after, new), strict=True)
            if new.op == "paged_gather" or any(now < was for was, now in limits):
                return False
    return True
