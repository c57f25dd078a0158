"""New values for a case that keeps its structure, so that one compile serves many inputs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import FLOATS, SIGNED, integer_range
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.shapes import broadcast_shapes
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import addresses, indices, values
from strideproof.strategies.draw.values import Use
from strideproof.strategies.traits import index_limits, layout_kinds, layout_of

_USES: dict[str, Use] = {
    "add": "sum",
    "sub": "sum",
    "reduce_sum": "sum",
    "reduce_mean": "sum",
    "segment_sum": "sum",
    "mul": "product",
    "div": "product",
    "exp": "product",
    "reduce_prod": "product",
    "sqrt": "positive",
    "rsqrt": "positive",
}


def refill(choose: Choose, domain: Domain, case: Case) -> Case:
    """The same graph, dtypes, layouts and machine, with other values.

    An input from which the graph computes an index keeps its values, since only its author knows
    their range. In a graph, data keeps its range for the same reason, but for a few special values.
    """
    inputs = dict(case.inputs)
    node = case.only_node
    if node is None:
        inputs.update(_graph_inputs(choose, domain, case))
    else:
        inputs.update(_data(choose, domain, case, node))
        if node.family == "indexed":
            inputs.update(_indices(choose, domain, case, node))
        if node.op == "paged_gather" and domain.duplicate_indices and choose.chance(0.15):
            inputs.update(_padded_table(domain, inputs, node))
    return Case(inputs, case.nodes, case.outputs, case.machine, case.alignment)


def use_of(case: Case, node: Node) -> tuple[Use, int]:
    """What the node does with its data, and how many elements can meet in one result."""
    shapes, attrs = [case.types[arg].shape for arg in node.args], node.attrs
    use = _USES.get(node.op, "move")
    if node.op == "scatter_elements":
        return _USES.get(attrs["reduce"], "move"), 1 + shapes[1][attrs["axis"]]
    if node.op == "index_put" and attrs["accumulate"]:
        return "sum", 1 + prod(broadcast_shapes(shapes[2:]))
    if node.op == "segment_sum":
        return use, prod(shapes[1])
    if node.family == "reduce":
        return use, prod(shapes[0][axis] for axis in attrs["axes"])
    return use, 2


def _data(choose: Choose, domain: Domain, case: Case, node: Node) -> Iterator[tuple[str, Tensor]]:
    use, terms = use_of(case, node)
    style, index_args = None, node.index_args
    for name in dict.fromkeys(node.args):
        tensor = case.inputs[name]
        if name in index_args:
            continue
        # Operands mostly share a style: a far larger one would drown the other in a sum.
        if node.op == "cast" and node.attrs["dtype"] != tensor.dtype:
            style = castable(choose, domain, tensor.dtype, node.attrs["dtype"])
        elif style is None or style.dtype != tensor.dtype or choose.chance(0.3):
            style = values.style(choose, domain, tensor.dtype, use, terms)
        yield name, values.styled(choose, style, layout_of(tensor))


def castable(choose: Choose, domain: Domain, dtype: str, target: str) -> values.Style:
    """Values that the target dtype holds, since a cast of any other is not compared."""
    if dtype == "bool" or target in ("bool", "float64"):
        return values.style(choose, domain, dtype)
    ranges = [(-60_000, 60_000) if one in FLOATS else integer_range(one) for one in (dtype, target)]
    reach = choose.pick((4, 100, 1 << 64))
    low, high = max(-reach, *(r[0] for r in ranges)), min(reach, *(r[1] for r in ranges))
    return values.Style(dtype, low, high)


def _indices(
    choose: Choose, domain: Domain, case: Case, node: Node
) -> Iterator[tuple[str, Tensor]]:
    names, limits = node.index_args, index_limits(case, node)
    tensors = [case.inputs[name] for name in names]
    if node.op == "segment_sum":
        ids = tensors[0]
        yield names[0], indices.segment_ids(choose, domain, ids.dtype, layout_of(ids), limits[0])
    elif min(limits) == 0:
        return
    elif node.op in ("index", "index_put") and len(names) > 1 and _jointly(choose, domain, tensors):
        reaches = [indices.reachable(t.dtype, n) for t, n in zip(tensors, limits, strict=True)]
        unique = not domain.duplicate_indices
        flat = indices.places(choose, tensors[0].shape, prod(reaches), unique=unique)
        for name, tensor, reach in list(zip(names, tensors, reaches, strict=True))[::-1]:
            chosen = indices.signed(choose, domain, tensor.dtype, np.asarray(flat % reach), reach)
            yield name, indices.laid_out(choose, tensor.dtype, layout_of(tensor), chosen, reach)
            flat = flat // reach
    else:
        axis = node.attrs["axis"] if node.op.endswith("_elements") else None
        wraps = node.op != "paged_gather"
        for name in dict.fromkeys(names):
            tensor = case.inputs[name]
            limit = min(n for other, n in zip(names, limits, strict=True) if other == name)
            view = layout_of(tensor)
            yield name, indices.index(choose, domain, tensor.dtype, view, limit, axis, wraps)


def _padded_table(
    domain: Domain, inputs: dict[str, Tensor], node: Node
) -> Iterator[tuple[str, Tensor]]:
    """The block table with -1 for each page that no index names, as servers pad theirs."""
    index, table = (inputs[name] for name in node.index_args)
    apart = len(set(node.args)) == len(node.args) and table.is_row_major
    if domain.negative_indices and table.dtype in SIGNED and apart and index.size:
        used = index.view().astype(np.int64) // node.attrs["block_size"]
        storage = np.full_like(table.storage(), -1)
        table.view_of(storage)[used] = table.view()[used]
        yield node.args[2], replace(table, source=storage)


def _jointly(choose: Choose, domain: Domain, tensors: list[Tensor]) -> bool:
    """Whether several indices follow one pattern through the elements that they name together."""
    first = tensors[0]
    if any(t.shape != first.shape for t in tensors) or len(set(map(id, tensors))) < len(tensors):
        return False
    if not domain.duplicate_indices:
        return first.size > 0
    listed = all(0 < t.storage_elems <= indices.MAX_LISTED_ELEMS for t in tensors)
    return listed and choose.chance(0.4)


def _graph_inputs(choose: Choose, domain: Domain, case: Case) -> dict[str, Tensor]:
    bounds, inputs = addresses.bounds(case), dict[str, Tensor]()
    readers = Counter(arg for node in case.nodes for arg in node.args)
    for node in case.nodes:
        # A node that has its indices to itself gets the patterns of its own op.
        names = node.index_args
        if names and all(n in case.inputs and readers[n] == 1 and bounds[n] for n in names):
            inputs.update(_indices(choose, domain, case, node))
    for name, tensor in case.inputs.items():
        if name not in bounds:
            tensor = reshuffled(choose, tensor)
            inputs[name] = values.salted(choose, domain, tensor) if choose.chance(0.2) else tensor
        elif name not in inputs and (bound := bounds[name]):
            dtype, view = tensor.dtype, layout_of(tensor)
            inputs[name] = indices.index(
                choose, domain, dtype, view, bound.limit, None, bound.wraps
            )
    return inputs


def reshuffled(choose: Choose, tensor: Tensor) -> Tensor:
    """Other values from the same range: a new seed, or the same elements in another order."""
    if isinstance(tensor.source, Fill):
        return replace(tensor, source=replace(tensor.source, seed=choose.seed()))
    storage = tensor.storage().copy()
    seen = np.arange(len(storage))
    if layout_kinds(tensor) != {"contiguous"} or len(storage) != tensor.size:
        seen = np.unique(tensor.positions())  # a gap may hold anything
    storage[seen] = storage[seen[np.argsort(values.noise(choose, len(seen), 1 << 62))]]
    return replace(tensor, source=storage)
