"""The numbers that a target can work out from a case, and how to give one another value.

A target only says that it compared 1536 with 6144. That 1536 was the bytes of a row shows from
several cases, so each quantity has a key that means the same in all cases of an op.
"""

from collections.abc import Mapping, Set
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import FLOATS, REALS, integer_range, itemsize, largest_float
from strideproof.models.ir.facts import fact
from strideproof.models.ir.form.attributes import Number, Place, Start
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import Dims, names_in
from strideproof.models.ir.limits import MAX_EXTENT
from strideproof.models.ir.ops import indexed_op
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies import nearby, thresholds
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.traits import Layout

Key = tuple[object, ...]
Names = tuple[str, ...]
_Units = tuple[tuple[str, int], ...]  # each operand's role, and the bytes of its elements
_PARTS = {  # of a shape: those that kernels merge
    "all": slice(None),
    "first": slice(1),
    "second": slice(1, 2),
    "last but one": slice(-2, -1),
    "last": slice(-1, None),
    "rows": slice(-1),
    "row": slice(1, None),
}
LONG = 1024  # a size from here on is seldom drawn
_ROOMY_ELEMS, _DEAR_ELEMS = 1 << 14, 1 << 18


class Quantity(NamedTuple):
    """`value` counts `unit`s. A size is the product of `names`; the rest belong to an `operand`."""

    kind: Literal["size", "stride", "offset", "width", "rank", "attribute", "element"]
    value: int
    unit: int = 1
    names: Names = ()
    operand: str = ""
    axis: int = 0


def quantities(case: Case) -> dict[Key, Quantity]:
    """Of a case of one indexed op. Its neighbours have most of them too, so the parts are kept."""
    (node,) = case.nodes
    axes, free, found = case.axes(node), thresholds.free_sizes(case), dict[Key, Quantity]()
    roles = {one.role: name for name, one in nearby.operands(case).items()}
    units = tuple((role, itemsize(case.inputs[name].dtype)) for role, name in roles.items())
    indexed = {name for one in axes.arguments for name in names_in(one.into)}
    moved = tuple([name for name in free if name not in indexed])  # all elements that it moves
    for key, names in (*_products(tuple(free)), *[(("moved",), moved)] * bool(moved)):
        found |= _of_size(key, names, prod([axes.sizes[name] for name in names]), units)
    held: list[tuple[str, Dims]] = [(one.role, one.dims) for one in axes.arguments]
    for role, dims in (*held, *(("result", dims) for dims in axes.frame.results[:1])):
        shape = case.inputs[roles[role]].shape if role in roles else case.types[node.outs[-1]].shape
        if len(shape) == len(dims):
            found |= _of_shape(role, dims, shape, tuple(free), units)
    for role, name in roles.items():
        tensor = case.inputs[name]
        found |= _of_layout(role, name, itemsize(tensor.dtype), tensor.strides, tensor.offset)
        for word, end in _ends(tensor).items():
            found[role, word] = Quantity("element", end, operand=name)
    for name, attribute in indexed_op(node.op).attrs.items():
        if isinstance(attribute, Number | Start | Place) and type(node.attrs.get(name)) is int:
            found[name, "attribute"] = Quantity("attribute", node.attrs[name], operand=name)
    return found


@lru_cache(maxsize=256)
def _products(free: Names, most: int = 2) -> list[tuple[Key, Names]]:
    """The axes of each group, and of up to `most` groups together."""
    groups: dict[str, Names] = {}
    for name in free:
        groups[name.partition(".")[0]] = (*groups.get(name.partition(".")[0], ()), name)
    chosen = (some for count in range(most) for some in combinations(sorted(groups), count + 1))
    return [(some, tuple(name for group in some for name in groups[group])) for some in chosen]


@lru_cache(maxsize=4096)
def _of_size(key: Key, names: Names, value: int, units: _Units) -> dict[Key, Quantity]:
    found: dict[Key, Quantity] = {key: Quantity("size", value, 1, names)}
    return found | {(key, role): Quantity("size", value * n, n, names) for role, n in units}


@lru_cache(maxsize=256)
def _of_shape(
    role: str, dims: Dims, shape: Shape, free: Names, units: _Units
) -> dict[Key, Quantity]:
    found: dict[Key, Quantity] = {}
    for word, part in _PARTS.items():
        if names := tuple([name for name in names_in(dims[part]) if name in free]):
            found |= _of_size((role, word), names, prod(shape[part]), units)
    return found


@lru_cache(maxsize=256)
def _of_layout(
    role: str, name: str, width: int, strides: Shape, offset: int
) -> dict[Key, Quantity]:
    rank = len(strides)
    found: dict[Key, Quantity] = {
        (role, "width"): Quantity("width", width, 1, (), name),
        (role, "bits"): Quantity("width", 8 * width, 8, (), name),
        (role, "rank"): Quantity("rank", rank, 1, (), name),
    }
    for word, unit in (("elements", 1), ("bytes", width)):
        found[role, "offset", word] = Quantity("offset", offset * unit, unit, (), name)
        for axis in (axis for axis in (0, 1, -2, -1) if -rank <= axis < rank):
            value = strides[axis] * unit
            found[role, axis, word] = Quantity("stride", value, unit, (), name, axis % rank)
    return found


@fact
def _ends(tensor: Tensor) -> dict[str, int]:
    if not (tensor.size and tensor.storage_elems <= _ROOMY_ELEMS and tensor.dtype in REALS[1:]):
        return {}
    view = tensor.view()
    # Along a stride of 0 there is nothing new, however long the axis.
    seen = view[tuple(slice(None if stride else 1) for stride in tensor.strides)]
    with np.errstate(all="ignore"):
        least, most, last = float(seen.min()), float(seen.max()), float(view.flat[-1])
    ends = {"least": least, "most": most, "largest": max(-least, most), "last": last}
    return {word: int(end) for word, end in ends.items() if abs(end) < MAX_EXTENT}


def with_value(
    choose: Choose,
    domain: Domain,
    case: Case,
    one: Quantity,
    value: int,
    spared: Set[str] = frozenset(),
) -> Case:
    """The case with the quantity at this value, or just past it. May raise `CaseError`."""
    count = -(-value // one.unit) if value > one.value else value // one.unit
    if one.kind == "size":
        return nearby.resized(choose, domain, case, _factors(choose, case, one, count, spared))
    if one.kind == "attribute":
        return _with_attribute(choose, domain, case, one.operand, count)
    if one.kind == "width":
        return nearby.retyped(choose, domain, case, one.operand, count)
    if one.kind == "rank":
        key = "ranks" if one.operand == case.nodes[0].args[0] else "index_ranks"
        narrowed = {key: (count,)} if count in getattr(domain, key) else {}
        return nearby.redrawn(choose, replace(domain, **narrowed), case)  # type: ignore[arg-type]
    if one.kind == "element":
        return _with_element(choose, domain, case, one.operand, count)
    tensor = case.inputs[one.operand]
    strides, old = list(tensor.strides), abs(tensor.strides[one.axis]) if tensor.shape else 0
    if one.kind == "stride":  # outer axes step over the wider rows
        wider = -(-abs(count) // old) if old else 1
        strides = [stride * (wider if abs(stride) > old else 1) for stride in strides]
        strides[one.axis] = count
    back = sum((n - 1) * -s for n, s in zip(tensor.shape, strides, strict=True) if s < 0)
    view = Layout(tensor.shape, tuple(strides), max(back, count if one.kind == "offset" else 0))
    if view.storage_elems > domain.max_elements:
        raise EmptyDomain("max_elements", "is below the storage")
    return nearby.restrided(choose, domain, case, one.operand, view)


def _factors(
    choose: Choose, case: Case, one: Quantity, total: int, spared: Set[str]
) -> Mapping[str, int]:
    """Sizes with this product. Where the case would grow much, other sizes mostly give way, but
    for those that are `spared`. But a long row is worth little if it is the only one."""
    sizes = thresholds.free_sizes(case)
    if total < 1:
        raise EmptyDomain("min_size", "is above the size; empty tensors are drawn anyway")
    name = choose.pick([name for name in one.names if name not in spared] or one.names)
    others = {other: sizes[other] for other in one.names if other != name}
    extra = one.value // one.unit - sizes[name] * prod(others.values())  # an axis may be larger
    total = max(1, total - extra * (not others))
    for other in choose.shuffled(others):
        if total % prod(others.values()) and (other not in spared or choose.chance(0.3)):
            others[other] = 1
    moved = others | {name: max(1, total // prod(others.values()))}
    growth = total / max(1, one.value // one.unit)
    for other in choose.shuffled(sorted(sizes.keys() - moved.keys() - spared)):
        elements = case.elements * growth
        if sizes[other] > 1 and choose.chance(
            0.6 * (elements > _ROOMY_ELEMS) + 0.3 * (elements > _DEAR_ELEMS)
        ):
            moved[other] = min(sizes[other], choose.pick((1, 2, 2, 3)))
            growth *= moved[other] / sizes[other]
    kept = spared | {*one.names}
    for _, names in _products(tuple(sizes), 1) if total >= LONG else ():
        is_single = all((sizes | moved)[name] == 1 and name not in kept for name in names)
        if is_single and choose.chance(0.7):
            moved[choose.pick(names)] = choose.pick((2, 2, 3))
    return moved


def _with_attribute(choose: Choose, domain: Domain, case: Case, name: str, value: int) -> Case:
    """The axis that it names a place on grows to hold it."""
    (node,) = case.nodes
    attribute, shapes = indexed_op(node.op).attrs[name], {}
    if isinstance(attribute, Place) and value >= case.axes(node).sizes[attribute.of]:
        case = nearby.resized(choose, domain, case, {attribute.of: value + choose.integer(1, 3)})
    for arg, one in nearby.operands(case).items():
        if isinstance(attribute, Start) and attribute.of in one.larger:
            more = max(0, value - node.attrs[name])
            pairs = zip(case.inputs[arg].shape, one.dims, strict=True)
            shapes[arg] = tuple(n + more * (dim.name == attribute.of) for n, dim in pairs)
    attrs = {**case.nodes[0].attrs, name: value}
    return nearby.rebuilt(choose, domain, case, shapes=shapes, attrs=attrs)


def _with_element(choose: Choose, domain: Domain, case: Case, name: str, value: int) -> Case:
    """One element or all of an operand. The axis that an index points into grows to hold it."""
    argument = nearby.operands(case)[name]
    operand, into = argument.operand, names_in(argument.into)
    op = indexed_op(case.nodes[0].op)
    if not isinstance(operand, Data | Index) or op.constrained or op.partly_used:
        raise EmptyDomain("ops", "has values that hang on each other")
    if isinstance(operand, Index):
        limit, needed = min(case.axes(case.nodes[0]).limits(argument)), max(value + 1, -value)
        if (value < 0 and not operand.wraps) or (needed > limit and argument.has_coordinates):
            raise EmptyDomain("ops", "has no such index")
        if needed > limit:
            axis = Quantity("size", limit, 1, into)
            case = with_value(choose, domain, case, axis, needed + choose.pick((0, 0, 1, 7)))
        if needed > min(case.axes(case.nodes[0]).limits(nearby.operands(case)[name])):
            raise EmptyDomain("ops", "has no such index")
    tensor = case.inputs[name]
    top = largest_float(tensor.dtype) if tensor.dtype in FLOATS else None
    least, most = (-top, top) if top else integer_range(tensor.dtype)
    if not (least <= value <= most and tensor.size):
        raise EmptyDomain("dtypes", "has none that holds the value")
    storage = tensor.storage().copy()
    at = choose.pick((0, tensor.size - 1, choose.integer(0, tensor.size - 1), None))
    tensor.view_of(storage)[... if at is None else np.unravel_index(at, tensor.shape)] = value
    return nearby.with_input(case, name, replace(tensor, source=storage))
