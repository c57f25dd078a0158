"""Small steps from a case of one indexed op. Each changes one thing and keeps the rest, since a
case that got deep into a target owes that to several things at once.

A step may raise `CaseError` or `BrokenReference`, and may leave the domain.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import FLOATS, itemsize
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.attributes import Choice
from strideproof.models.ir.form.named_axes import match
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies import thresholds
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import indices, layouts, one_op, op_shapes, sizes, values
from strideproof.strategies.draw.refill import filled, refill
from strideproof.strategies.traits import Layout, layout_of

_BLANK = Fill(0, 0, 1)
_MOST_REPEATED_ELEMS = 1 << 14


def operands(case: Case) -> dict[str, Argument]:
    (node,) = case.nodes
    return dict(zip(node.args, case.axes(node).arguments, strict=True))


def rebuilt(
    choose: Choose,
    domain: Domain,
    case: Case,
    *,
    shapes: Mapping[str, Shape] = {},
    views: Mapping[str, Layout] = {},
    dtypes: Mapping[str, str] = {},
    attrs: Mapping[str, Any] | None = None,
    fresh: Collection[str] = (),
) -> Case:
    """The case with these changes. Values stay where they can, except in the `fresh` operands."""
    (node,) = case.nodes
    inputs, stale = dict(case.inputs), set(fresh)
    steering = {name for name, one in operands(case).items() if not isinstance(one.operand, Data)}
    for name, old in case.inputs.items():
        view = views.get(name) or layouts.resized(layout_of(old), shapes.get(name, old.shape))
        dtype = dtypes.get(name, old.dtype)
        if view != layout_of(old) or dtype != old.dtype:
            source = None if name in steering or dtype != old.dtype else _repeated(old, view)
            inputs[name] = Tensor(dtype, *view, _BLANK if source is None else source)
            stale.update([name] * (source is None))
    node = node if attrs is None else replace(node, attrs=attrs)
    op = indexed_op(node.op)
    if not (shapes or dtypes or attrs or op.sized_by_values):
        kept = () if op.constrained else inputs.keys() - stale
        return case.with_values(filled(choose, domain, node, case.axes(node), inputs, kept))
    if op.sized_by_values:
        axes = match(op.signature, node.roles, [inputs[n].shape for n in node.args], node.attrs)
        inputs = filled(choose, domain, node, axes, inputs)
    made = Case(inputs, (node,), node.outs, case.machine)
    if op.sized_by_values or op.constrained:
        return refill(choose, domain, made)
    kept = inputs.keys() - stale - (steering if shapes or attrs else set())
    inputs = filled(choose, domain, node, made.axes(node), inputs, kept)
    for name, argument in operands(made).items():
        is_free = isinstance(argument.operand, Index) and not op.partly_used
        if is_free and name not in fresh and choose.chance(0.75):
            limit = min(made.axes(node).limits(argument), default=0)
            inputs[name] = _in_pattern(choose, case.inputs[name], inputs[name], limit)
    return made.with_values(inputs)


def _in_pattern(choose: Choose, old: Tensor, new: Tensor, limit: int) -> Tensor:
    """A ramp or a constant goes on at the new size, since a kernel may have taken a short cut."""
    view, reach = layout_of(new), indices.reachable(new.dtype, limit)
    if not 0 < min(old.size, new.size) <= max(old.size, view.storage_elems) <= _MOST_REPEATED_ELEMS:
        return new
    places = old.view().astype(np.int64).reshape(-1)
    if len(steps := np.unique(np.diff(places))) < 2:
        places = places[0] + np.arange(new.size) * (steps[0] if len(steps) else 1)
    if len(places) != new.size or layouts.shares(view) or places.min() < 0 or places.max() >= reach:
        return new
    return indices.laid_out(choose, new.dtype, view, places.reshape(new.shape), reach)


def _repeated(tensor: Tensor, view: Layout) -> Any:
    """Values like the tensor's, for another layout."""
    if isinstance(tensor.source, Fill):
        return tensor.source if tensor.size else None
    if tensor.size and view.storage_elems <= _MOST_REPEATED_ELEMS:
        return np.resize(tensor.view(), view.storage_elems)
    return None


def resized(choose: Choose, domain: Domain, case: Case, moved: Mapping[str, int]) -> Case:
    problem = thresholds.moved_problem(domain, case, moved)
    return rebuilt(choose, domain, case, shapes=problem.shapes, attrs=problem.attrs)


def restrided(choose: Choose, domain: Domain, case: Case, name: str, view: Layout) -> Case:
    if layouts.shares(view) and not one_op.may_share(domain, operands(case)[name]):
        raise EmptyDomain("layouts", f"may not let elements of {name} share an address")
    return rebuilt(choose, domain, case, views={name: view})


def retyped(choose: Choose, domain: Domain, case: Case, name: str, width: int = 0) -> Case:
    """This operand and its kin in another dtype, of so many bytes if a `width` is given."""
    (node,) = case.nodes
    kinds = {arg: isinstance(one.operand, Data) for arg, one in operands(case).items()}
    key = "dtypes" if kinds[name] else "index_dtypes"
    if fitting := [one for one in getattr(domain, key) if itemsize(one) == width]:
        domain = replace(domain, **{key: tuple(fitting)})  # type: ignore[arg-type]
    drawn = one_op.dtypes(choose, domain, indexed_op(node.op), node, case.axes(node))
    pairs = zip(node.args, drawn, strict=True)
    return rebuilt(choose, domain, case, dtypes={a: d for a, d in pairs if kinds[a] == kinds[name]})


def redrawn(choose: Choose, domain: Domain, case: Case) -> Case:
    """Other axes and sizes, mostly with the same dtypes and the same choices. Often the rank is
    the same or one more, since high ranks are seldom drawn."""
    (node,) = case.nodes
    rank = len(case.inputs[node.args[0]].shape)
    if (near := tuple(r for r in domain.ranks if 0 <= r - rank <= 1)) and choose.chance(0.5):
        domain = _with_ranks(domain, near)
    attrs = indexed_op(node.op).attrs
    same = {k: v for k, v in node.attrs.items() if isinstance(attrs[k], Choice)}
    most_elems = max(sizes.budget(choose, domain), min(case.elements, 2048))
    problem = op_shapes.problem(
        choose, domain := thresholds.as_typed(domain, case), node.op, most_elems
    )
    problem = problem._replace(attrs=problem.attrs | same)
    return refill(choose, domain, one_op.with_layouts(choose, domain, problem, most_elems))


@lru_cache(maxsize=256)
def _with_ranks(domain: Domain, ranks: tuple[int, ...]) -> Domain:
    return replace(domain, ranks=ranks)


def with_input(case: Case, name: str, tensor: Tensor) -> Case:
    """The case with other values in one operand."""
    inputs = {**case.inputs, name: tensor}
    if indexed_op(case.nodes[0].op).sized_by_values:
        return Case(inputs, case.nodes, case.outputs, case.machine)
    return case.with_values(inputs)


def refilled(choose: Choose, domain: Domain, case: Case) -> Case:
    """Other values in one operand."""
    return rebuilt(choose, domain, case, fresh=[choose.pick(tuple(case.inputs))])


def relaid(choose: Choose, domain: Domain, case: Case) -> Case:
    """Another layout for one operand."""
    name, argument = choose.pick(tuple(operands(case).items()))
    shape, shares = case.inputs[name].shape, one_op.may_share(domain, argument)
    if not case.inputs[name].is_row_major and choose.chance(0.3):
        view = layouts.packed(shape)
    elif shares and "broadcast" in domain.layouts and choose.chance(0.12):
        view = layouts.expanded(shape, argument.along)
    else:
        view = layouts.strided(choose, domain, shape, shares=shares)
    return rebuilt(choose, domain, case, views={name: view}, fresh=[name])


def in_other_layouts(choose: Choose, domain: Domain, case: Case, count: int) -> Iterator[Case]:
    """Up to so many cases with the very same values, so that the oracle's answer serves them all.
    Each operand gets a few layouts, and they are combined."""
    if not count or not all(tensor.size for tensor in case.inputs.values()):
        return
    options: list[list[Tensor]] = []
    more = round(count ** (1 / len(case.inputs)))
    for tensor in case.inputs.values():
        views = [layouts.packed(tensor.shape), layout_of(tensor)]
        views += [layouts.strided(choose, domain, tensor.shape, shares=False) for _ in range(more)]
        others = (view for view in dict.fromkeys(views) if view != layout_of(tensor))
        options.append([tensor, *(_laid_out(tensor, view) for view in others)])
    total = prod(map(len, options))
    numbers = dict.fromkeys(choose.integer(0, total - 1) for _ in range(3 * count))
    for number in islice(filter(None, numbers), count):
        inputs = {}
        for name, tensors in zip(case.inputs, options, strict=True):
            number, at = divmod(number, len(tensors))
            inputs[name] = tensors[at]
        yield case.with_values(inputs)


def _laid_out(tensor: Tensor, view: Layout) -> Tensor:
    """Gaps hold others of its values."""
    stored = tensor.storage()[::-1]
    length = view.storage_elems
    storage = stored[None].repeat(-(-length // len(stored)), 0).reshape(-1)[:length]
    moved = Tensor(tensor.dtype, *view, storage)
    moved.view_of(storage)[...] = tensor.view()
    return moved


def _one_size(choose: Choose, domain: Domain, case: Case) -> Case:
    name, old = choose.pick(tuple(thresholds.free_sizes(case).items()) or [("", 1)])
    way = choose.weighted((("near", 3), ("least", 2), ("edge", 3), ("anywhere", 2)))
    if way == "near":
        size = old + choose.pick((1, -1, 1, -1, 2, 3, old, -(old // 2), -old % 8 or 8))
    elif way == "least":
        size = choose.pick((1, 1, 2, 3))
    elif way == "edge":
        size = sizes.edge(choose, domain, 1, max(300, 4 * old))
    else:
        size = choose.integer(1, max(2 * old, 1 << choose.integer(3, 11)))
    return resized(choose, domain, case, {name: max(size, 1)})


def _one_dtype(choose: Choose, domain: Domain, case: Case) -> Case:
    return retyped(choose, domain, case, choose.pick(tuple(case.inputs)))


def _special_values(choose: Choose, domain: Domain, case: Case) -> Case:
    floats = [
        name
        for name, one in operands(case).items()
        if case.inputs[name].dtype in FLOATS and isinstance(one.operand, Data)
        if not (one.operand.constrained or one.operand.scale)
    ]
    if not floats:
        return refilled(choose, domain, case)
    for name in floats if choose.chance(0.5) else [choose.pick(floats)]:
        case = with_input(case, name, values.salted(choose, domain, case.inputs[name]))
    return case


def _one_option(choose: Choose, domain: Domain, case: Case) -> Case:
    """Another value for an attribute, or an operand that broadcasts or is larger than need be."""
    (node,) = case.nodes
    other = op_shapes.sibling(choose, domain, node, case.axes(node), exactly=True)
    shapes = dict(zip(node.args, other.shapes.values(), strict=True))
    shapes = {name: shape for name, shape in shapes.items() if shape != case.inputs[name].shape}
    attrs = {k: v for k, v in other.attrs.items() if node.attrs.get(k, v) != v}
    if shapes and (not attrs or choose.chance(0.5)):
        name = choose.pick(tuple(shapes))
        view = layouts.layout(choose, domain, shapes[name], shares=False)
        return rebuilt(choose, domain, case, shapes=shapes, views={name: view})
    if not attrs:
        return refilled(choose, domain, case)
    key = choose.pick(tuple(attrs))
    return rebuilt(choose, domain, case, attrs={**node.attrs, key: attrs[key]}, fresh=node.args)


_STEPS: tuple[tuple[Callable[[Choose, Domain, Case], Case], float], ...] = (
    (refilled, 2.5),
    (_special_values, 1.5),
    (relaid, 3),
    (_one_size, 4),
    (_one_dtype, 2),
    (_one_option, 2.5),
    (redrawn, 2),
)


def step(choose: Choose, domain: Domain, case: Case) -> Case:
    return choose.weighted(_STEPS)(choose, domain, case)
