"""Coverage tags, `feature:value`, that can be read off a case without running it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import prod

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import INTEGERS, SIGNED
from strideproof.models.ir.facts import fact
from strideproof.models.ir.form.attributes import Axes, Axis
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import groups_of
from strideproof.models.ir.form.results import own_dtypes
from strideproof.models.ir.ops import OPS, indexed_op
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw.ranks import rank_range
from strideproof.strategies.traits import axes_of, has_negatives, layout_kinds

_SIZE_BOUNDS = (0, 1, 1 << 4, 1 << 8, 1 << 12, 1 << 16)
_SIZE_NAMES = ("empty", "1", "to 16", "to 256", "to 4096", "to 65536", "larger")


def features(case: Case) -> frozenset[str]:
    """The tags of the case's indexed nodes, or of its one node if it has no other."""
    tags, addresses = _graph_tags(case)
    pairs = case.inputs.items()
    return tags.union(
        *[_index_tags(t) if name in addresses else _data_tags(t) for name, t in pairs]
    )


@fact
def _graph_tags(case: Case) -> tuple[frozenset[str], set[str]]:
    """With the names of the indices."""
    nodes = [node for node in case.nodes if node.family == "indexed"] or case.nodes[-1:]
    tags = frozenset(tag for node in nodes for tag in _node_tags(case, node))
    return tags, {name for node in nodes for name in node.index_args}


@fact
def _data_tags(tensor: Tensor) -> set[str]:
    return {f"layout:{kind}" for kind in layout_kinds(tensor)}


@fact
def _index_tags(tensor: Tensor) -> set[str]:
    sign = "negative" if has_negatives(tensor) else "plain"
    return {f"index_sign:{sign}", *(f"index_layout:{kind}" for kind in layout_kinds(tensor))}


def _node_tags(case: Case, node: Node) -> Iterator[str]:
    dtype, shape = case.types[node.args[1 if node.op == "where" else 0]]
    yield from (f"op:{node.op}", f"dtype:{dtype}", f"rank:{len(shape)}")
    counts = [prod(case.types[name].shape) for name in (*node.args, node.out)]
    yield f"elements:{_SIZE_NAMES[bisect_left(_SIZE_BOUNDS, min(counts) and max(counts))]}"
    if node.family != "indexed":
        return
    for name in node.index_args:
        if case.types[name].dtype in INTEGERS:
            yield f"index_dtype:{case.types[name].dtype}"
    for axis in axes_of(node) if shape else ():
        axis %= len(shape)
        yield "axis:last" if axis == len(shape) - 1 else "axis:middle" if axis else "axis:first"
    if (op := indexed_op(node.op)).reduce:
        yield f"reduce:{op.combines(node.attrs)}"


def universe(domain: Domain) -> tuple[str, ...]:
    """The tags that a campaign over the domain should reach."""
    indexed = [op for name in domain.ops if isinstance(op := OPS[name], IndexedOp)]
    ranks = [
        rank for rank in domain.ranks if any(_takes_rank(domain, op, rank) for op in domain.ops)
    ]
    top_rank = max(ranks, default=0)
    has_axis = any(isinstance(one, Axis | Axes) for op in indexed for one in op.attrs.values())
    reduces, dtypes = set[str | None](), set[str]()
    for name in domain.ops:
        with suppress(EmptyDomain):
            for way, able in _dtypes_by_way(domain, name):
                reduces.add(way)
                dtypes.update(able)
    fewest = domain.min_size ** min(ranks, default=0) if domain.min_size else 0
    most = min(domain.max_elements, domain.max_size**top_rank)
    sizes = _SIZE_NAMES[bisect_left(_SIZE_BOUNDS, fewest) : bisect_left(_SIZE_BOUNDS, most) + 1]
    if len(indexed) == len(domain.ops) and all(map(_needs_two, indexed)):
        sizes = tuple(name for name in sizes if name != "1")
    values = {
        "op": domain.ops,
        "dtype": [dtype for dtype in domain.dtypes if dtype in dtypes],
        "rank": ranks,
        "elements": sizes,
        "layout": _layouts(domain, top_rank) if dtypes else (),
        "axis": ("last", "first", "middle")[:top_rank] if has_axis else (),
        "reduce": [name for name in domain.reduces if name in reduces],
        **_index_values(domain, indexed, top_rank),
    }
    return tuple(f"{feature}:{value}" for feature, options in values.items() for value in options)


def _dtypes_by_way(domain: Domain, name: str) -> Iterator[tuple[str | None, Sequence[str]]]:
    """Each way in which the op may combine terms, with the dtypes of its first operand then."""
    op = OPS[name]
    if not isinstance(op, IndexedOp):
        yield None, op.dtypes
        return
    first = op.signature.operands[op.args[0]]
    for word in domain.ways(op):
        way = op.reduce[1].ways[word] if op.reduce else None
        own = own_dtypes(first) or op.dtypes_under(way or op.combine)
        yield way, own if isinstance(first, Data) else ()


def _index_values(
    domain: Domain, ops: Sequence[IndexedOp], top_rank: int
) -> dict[str, Sequence[str]]:
    indices = [
        (one, op.signature.patterns[role])
        for op in ops
        for role, one in op.signature.operands.items()
        if isinstance(one, Index) and own_dtypes(one) == INTEGERS
    ]
    if not indices:
        return {}
    rank = max(top_rank if groups_of(pattern) else len(pattern) for _, pattern in indices)
    shares = domain.duplicate_indices and any(one.may_share for one, _ in indices)
    negative = any(
        one.wraps or one.padding is not None or (one.used and domain.duplicate_indices)
        for one, _ in indices
    )
    negative = (
        negative and domain.negative_indices and not set(SIGNED).isdisjoint(domain.index_dtypes)
    )
    shared = () if shares else ("broadcast", "overlapping")
    return {
        "index_dtype": domain.index_dtypes,
        "index_layout": [kind for kind in _layouts(domain, rank) if kind not in shared],
        "index_sign": ["plain", "negative"][: 1 + negative],
    }


def _needs_two(op: IndexedOp) -> bool:
    """Whether no call has just one element in each tensor."""
    words = (word for pattern in op.signature.patterns.values() for word in pattern)
    longer = any(word.dim.plus > (not word.dim.names) or word.dim.times > 1 for word in words)
    return longer or any(one.margin for one in op.signature.relations)


def _takes_rank(domain: Domain, name: str, rank: int) -> bool:
    op = OPS[name]
    if isinstance(op, IndexedOp):
        least, most = rank_range(domain, op)
        return least <= rank <= most
    return rank > 0 or op.family == "elementwise"


def _layouts(domain: Domain, rank: int) -> list[str]:
    return [kind for kind in domain.layouts if rank > 1 or kind not in ("permuted", "overlapping")]
