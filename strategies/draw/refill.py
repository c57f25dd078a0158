"""New values for a case that keeps its structure, so that one compile serves many inputs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import prod

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import FLOAT8, INEXACT, integer_range, widened
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.validity import IndexOutOfRange, prepared
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import addresses, indices, values
from strideproof.strategies.draw.named_sizes import has_values
from strideproof.strategies.draw.steering import steered
from strideproof.strategies.draw.values import Use
from strideproof.strategies.traits import layout_kinds, layout_of

_USES: dict[str, Use] = {
    "none": "move",
    "add": "sum",
    "sub": "sum",
    "mean": "sum",
    "reduce_sum": "sum",
    "reduce_mean": "sum",
    "mul": "product",
    "div": "product",
    "exp": "product",
    "reduce_prod": "product",
    **dict.fromkeys(("max", "min", "maximum", "minimum", "reduce_max", "reduce_min"), "order"),
    "sqrt": "positive",
    "rsqrt": "positive",
}
_ATTEMPTS = 6
_MOST_GROWTH = 64  # of a result whose size hangs on values, over the inputs


def refill(choose: Choose, domain: Domain, case: Case, bulk: Choose | None = None) -> Case:
    """The same graph, dtypes, layouts and machine, with other values. May raise `EmptyDomain`.

    An input from which the graph computes an index keeps its values, since only its author knows
    their range. In a graph, data keeps its range for the same reason, but for a few special values.
    With `bulk`, that chooses a single op's data, and `choose` only the patterns of its indices.
    """
    inputs, node = dict(case.inputs), case.only_node
    if node is None:
        inputs.update(_graph_inputs(choose, domain, case))
    elif node.family == "indexed":
        inputs = filled(choose, domain, node, case.axes(node), inputs, bulk=bulk)
    else:
        inputs.update(_plain_data(bulk or choose, domain, case, node))
    if not (node and node.family == "indexed" and indexed_op(node.op).sized_by_values):
        return case.with_values(inputs)
    made = Case(inputs, case.nodes, case.outputs, case.machine, case.alignment)
    most = min(domain.max_elements, _MOST_GROWTH * (64 + max(t.size for t in inputs.values())))
    if any(prod(made.types[out].shape) > most for out in node.outs):
        raise EmptyDomain("max_elements", f"is below the results of {node.op}; raise it")
    return made


def filled(
    choose: Choose,
    domain: Domain,
    node: Node,
    axes: NamedAxes,
    blank: dict[str, Tensor],
    kept: Collection[str] = (),
    bulk: Choose | None = None,
) -> dict[str, Tensor]:
    """Valid values for the operands of an indexed node. Those that are `kept` have theirs, but
    the ones that steer stay or go together."""
    op = indexed_op(node.op)
    if not has_values(axes):
        raise EmptyDomain("min_size", "leaves an index no whole place to name; raise it")
    for _ in range(_ATTEMPTS):
        inputs = blank | dict(_data(bulk or choose, domain, node, axes, blank, kept))
        if all(name in kept for name in node.index_args) and node.index_args:
            return inputs
        inputs |= steered(choose, domain, node, axes, inputs)
        try:
            if op.constrained or op.partly_used:
                views = [inputs[name].view() for name in node.args]
                prepared(op, axes, views, node.attrs, strays=domain.stray_indices)
        except IndexOutOfRange as error:
            problem = str(error)
        else:
            return inputs
    raise EmptyDomain("ops", f"no valid input of {op.name} was drawn, as {problem}; check the op")


def use_of(node: Node, axes: NamedAxes) -> tuple[Use | None, int]:
    """What an indexed node does with its data, if its op says, and how many terms can meet."""
    how = indexed_op(node.op).combines(node.attrs)
    steering = [one for one in axes.arguments if not isinstance(one.operand, Data)]
    shapes = [(axes.shape(one.dims), one.along) for one in steering or axes.arguments]
    terms = max(prod(shape) if along is None else shape[along] for shape, along in shapes)
    return None if how is None else _USES.get(how, "move"), 1 + terms


def _data(
    choose: Choose,
    domain: Domain,
    node: Node,
    axes: NamedAxes,
    inputs: Mapping[str, Tensor],
    kept: Collection[str],
) -> Iterator[tuple[str, Tensor]]:
    said, terms = use_of(node, axes)
    use: Use = said or ("sum" if choose.chance(0.6) else "move")
    style = None
    for name, argument in dict(zip(node.args, axes.arguments, strict=True)).items():
        operand, tensor = argument.operand, inputs[name]
        if not isinstance(operand, Data) or name in kept:
            continue
        # Operands mostly share a style: a far larger one would drown the other in a sum.
        if style is None or style.dtype != tensor.dtype or choose.chance(0.3):
            few = operand.compared and choose.chance(0.65)
            style = (
                values.few(choose, domain, tensor.dtype)
                if few
                else values.style(choose, domain, tensor.dtype, use, terms)
            )
        own = values.style(choose, domain, tensor.dtype, "positive") if operand.scale else style
        tensor = values.styled(choose, own, layout_of(tensor))
        yield name, ordered(operand, tensor) if operand.constrained else tensor


def ordered(operand: Data, tensor: Tensor) -> Tensor:
    """Without NaN, and ascending if the operand is sorted."""
    storage = tensor.storage().copy()
    inexact = tensor.dtype in INEXACT
    if inexact:
        storage[np.isnan(storage)] = 0
    if operand.sorted and tensor.shape:
        view = tensor.view_of(storage)
        view[...] = np.sort(widened(view) if inexact else view)
    return replace(tensor, source=storage)


def _plain_data(
    choose: Choose, domain: Domain, case: Case, node: Node
) -> Iterator[tuple[str, Tensor]]:
    shape, style = case.types[node.args[0]].shape, None
    terms = prod(shape[axis] for axis in node.attrs["axes"]) if node.family == "reduce" else 2
    for name, tensor in case.inputs.items():
        if node.op == "cast" and node.attrs["dtype"] != tensor.dtype:
            style = castable(choose, domain, tensor.dtype, node.attrs["dtype"])
        elif style is None or style.dtype != tensor.dtype or choose.chance(0.3):
            style = values.style(choose, domain, tensor.dtype, _USES.get(node.op, "move"), terms)
        yield name, values.styled(choose, style, layout_of(tensor))


def castable(choose: Choose, domain: Domain, dtype: str, target: str) -> values.Style:
    """Values that the target dtype holds, since a cast of any other is not compared."""
    if dtype == "bool" or target in ("bool", "float64"):
        return values.style(choose, domain, dtype)
    ranges = [
        (-400, 400)
        if one in FLOAT8
        else (-60_000, 60_000)
        if one in INEXACT
        else integer_range(one)
        for one in (dtype, target)
    ]
    reach = choose.pick((4, 100, 1 << 64))
    low, high = max(-reach, *(r[0] for r in ranges)), min(reach, *(r[1] for r in ranges))
    return values.Style(dtype, low, high)


def _graph_inputs(choose: Choose, domain: Domain, case: Case) -> dict[str, Tensor]:
    bounds, inputs = addresses.bounds(case), dict[str, Tensor]()
    readers = Counter(arg for node in case.nodes for arg in node.args)
    for node in case.nodes:
        # A node that has its indices to itself gets the patterns of its own op.
        names = node.index_args
        if names and all(n in case.inputs and readers[n] == 1 and bounds[n] for n in names):
            inputs.update(steered(choose, domain, node, case.axes(node), dict(case.inputs)))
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
