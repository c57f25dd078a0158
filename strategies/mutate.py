"""Cases close to a given one: the same graph on other strides, indices, sizes or dtypes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.choose import Choose, Seeded
from strideproof.strategies.domain import Domain, EmptyDomain
from strideproof.strategies.draw import addresses, indices, layouts, machines, one_op, sizes, values
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.traits import Layout, index_sources, layout_of

_ATTEMPTS = 24
_BEYOND_REPAIR = (
    "fixed",
    "ops",
    "graphs",
    "ranks",
    "index_ranks",
    "reduces",
    "batch_dims",
    "negative_axes",
)
# A larger case is nearly always cut down first, so that it does not take all the time.
_ROOMY_ELEMS = 1 << 17
_FULL_SIZE_ELEMS = 1 << 24


def neighbours(case: Case, domain: Domain, seed: int) -> Iterator[Case]:
    """Neighbours of the case, without end."""
    choose = Seeded(seed)
    while True:
        yield neighbour(choose, domain, case)


def neighbour(choose: Choose, domain: Domain, case: Case) -> Case:
    """The case after one to three changes, valid and inside the domain.

    If the domain admits nothing near the case, this is a fresh case of one of its ops.
    """
    bare = Case(case.inputs, case.nodes, case.outputs, case.machine, case.alignment)
    for _ in range(_ATTEMPTS):
        with suppress(
            CaseError, BrokenReference
        ):  # a change that the graph's shapes or dtypes do not allow
            changed = _affordable(choose, domain, bare)
            for _ in range(choose.weighted(((1, 5), (2, 3), (3, 1)))):
                changed = choose.weighted(_CHANGES)(choose, domain, changed)
            changed = _repaired(choose, domain, changed)
            changed.check_runnable()
            objection = domain.objection(changed)
            if objection in _BEYOND_REPAIR:
                break
            if changed is not bare and objection is None:
                return replace(changed, machine=machines.roomy(changed.machine, changed.elements))
    own = [node.op for node in case.nodes if node.op in domain.ops]
    for _ in range(_ATTEMPTS):
        with suppress(EmptyDomain):
            return one_op.single(choose, domain, choose.pick(own or domain.ops))
    raise EmptyDomain("domain", "admits no case near the given one; widen it")


def enlarged(choose: Choose, domain: Domain, case: Case, most_elems: int) -> Case:
    """The case with one or two sizes many times as large. May raise `CaseError`."""
    for last in (False, True)[choose.integer(0, 1) :]:
        old = choose.pick(sorted({n for one in case.inputs.values() for n in one.shape}) or [1])
        shapes = [shape for _, shape in case.types.values() if old in shape]
        room = min((most_elems / max(prod(s), 1)) ** (1 / s.count(old)) for s in shapes or [(old,)])
        factor = room ** (choose.integer(50 * last, 100) / 100)
        new = max(old, int(old * factor)) + choose.pick((0, 0, 1, 3))
        case = _with_size(case, old, new, 4 * most_elems)
    return refill(choose, domain, case)


def _affordable(choose: Choose, domain: Domain, case: Case) -> Case:
    most = min(_ROOMY_ELEMS, domain.max_elements)
    if case.elements <= _FULL_SIZE_ELEMS and choose.chance(_ROOMY_ELEMS / (4 * case.elements + 1)):
        most = max(most, min(case.elements, domain.max_elements))
    whole, stuck = case, {0, 1, 2, 3}
    while max(prod(shape) for _, shape in case.types.values()) > most:
        lengths = {size for tensor in case.inputs.values() for size in tensor.shape} - stuck
        if not lengths:
            break
        longest = max(lengths)
        try:
            case = _with_size(case, longest, choose.integer(max(2, longest // 16), longest // 2))
        except CaseError:
            stuck.add(longest)
    return case if case is whole else refill(choose, domain, case)


def _repaired(choose: Choose, domain: Domain, case: Case) -> Case:
    """Undo what the domain objects to, where one of the changes can."""
    for _ in range(2 * len(case.inputs)):
        change = _REPAIRS.get(domain.objection(case) or "")
        if change is None:
            break
        case = change(choose, domain, case)
    return case


def _relaid(tensor: Tensor, layout: Layout, *, exactly: bool = False) -> Tensor:
    """The tensor in another layout or size, with values of its range or `exactly` its own."""
    if exactly and tensor.storage_elems > _ROOMY_ELEMS:
        return tensor
    if isinstance(tensor.source, Fill) and not exactly:
        return Tensor(tensor.dtype, *layout, tensor.source)
    elements = tensor.view()
    moved = Tensor(tensor.dtype, *layout, storage := np.resize(elements, layout.storage_elems))
    if layout.shape == tensor.shape:
        moved.view_of(storage)[...] = elements
    return moved


def _cropped_or_repeated(tensor: Tensor, shape: Shape) -> Tensor:
    """Element `i` of the result is element `i` modulo the old shape."""
    if all(new <= old for new, old in zip(shape, tensor.shape, strict=True)):
        return replace(tensor, shape=shape)
    if tensor.storage_elems > _ROOMY_ELEMS:
        raise CaseError("shape", "is too large to repeat")
    if any(new > old == 0 for new, old in zip(shape, tensor.shape, strict=True)):
        raise CaseError("shape", "has no element to repeat")
    wrapped = (np.arange(new) % max(old, 1) for new, old in zip(shape, tensor.shape, strict=True))
    return Tensor.dense(tensor.view()[np.ix_(*wrapped)])


def _computed_with(case: Case) -> set[str]:
    return {name for name, bound in addresses.bounds(case).items() if bound is None}


def _with_new_fills(
    choose: Choose, domain: Domain, case: Case, changed: Mapping[str, Tensor]
) -> Case:
    return refill(choose, domain, replace(case, inputs={**case.inputs, **changed}))


def _restrided(choose: Choose, domain: Domain, case: Case) -> Case:
    name = choose.pick(tuple(case.inputs))
    tensor = case.inputs[name]
    exactly = name in _computed_with(case)
    layout = layouts.strided(choose, domain, tensor.shape, shares=not exactly)
    return _with_new_fills(choose, domain, case, {name: _relaid(tensor, layout, exactly=exactly)})


def _packed(choose: Choose, domain: Domain, case: Case) -> Case:
    kept = _computed_with(case)
    inputs = {
        name: _relaid(tensor, layouts.packed(tensor.shape), exactly=name in kept)
        for name, tensor in case.inputs.items()
    }
    return _with_new_fills(choose, domain, case, inputs)


def _resized(choose: Choose, domain: Domain, case: Case) -> Case:
    """One size moved by a little, or on to an edge, wherever it occurs."""
    lengths = sorted({size for tensor in case.inputs.values() for size in tensor.shape if size})
    if not lengths:
        return refill(choose, domain, case)
    old = choose.pick(lengths)
    new = old + choose.pick((1, -1, 1, -1, 2, 3, old, -(old // 2), -old % 8 or 8))
    if choose.chance(0.3):
        new = sizes.edge(choose, domain, 1, max(4 * old, 64))
    return refill(choose, domain, _with_size(case, old, max(new, 1)))


def _with_size(case: Case, old: int, new: int, most: int = _ROOMY_ELEMS) -> Case:
    """The indices may then be out of range: refill the result."""

    def moved(shape: Shape) -> Shape:
        return tuple(new if size == old else size for size in shape)

    def node(one: Node) -> Node:
        attrs = dict(one.attrs)
        for key, attribute in OPS[one.op].attrs.items():
            if isinstance(attribute, Size) and not attribute.least and attrs[key] == old:
                attrs[key] = new
        if one.op == "broadcast":
            attrs["shape"] = moved(attrs["shape"])
        return replace(one, attrs=attrs)

    most = max(most, 2 * max(prod(shape) for _, shape in case.types.values()))
    if any(prod(moved(shape)) > most for _, shape in case.types.values()):
        raise CaseError("shape", "grows too much")
    kept, inputs = _computed_with(case), dict(case.inputs)
    for name, tensor in case.inputs.items():
        if old in tensor.shape and name in kept:
            inputs[name] = _cropped_or_repeated(tensor, moved(tensor.shape))
        elif old in tensor.shape:
            inputs[name] = _relaid(tensor, layouts.packed(moved(tensor.shape)))
    alignment = case.alignment and replace(case.alignment, output_strides={})
    resized = Case(inputs, tuple(map(node, case.nodes)), case.outputs, case.machine, alignment)
    if not addresses.survives_resizing(case, resized):
        raise CaseError("shape", "could put a computed index out of range")
    return resized


def _retyped(choose: Choose, domain: Domain, case: Case) -> Case:
    """Every data input of one dtype, in another."""
    sources = index_sources(case) | (set() if case.only_node else _computed_with(case))
    data = {name: one for name, one in case.inputs.items() if name not in sources}
    if not data:
        return case
    old, new = choose.pick(tuple(data.values())).dtype, values.dtype(choose, domain)
    changed = {
        name: values.data(choose, domain, new, layout_of(one), "product", 4)
        for name, one in data.items()
        if one.dtype == old
    }
    return _with_new_fills(choose, domain, case, changed)


def _index_retyped(choose: Choose, domain: Domain, case: Case) -> Case:
    dtype, bounds = indices.dtype(choose, domain), addresses.bounds(case)
    changed = {
        name: Tensor(dtype, *layout_of(tensor), Fill(0, 0, 1))
        for name, tensor in case.inputs.items()
        if bounds.get(name)
    }
    return _with_new_fills(choose, domain, case, changed)


def _remachined(choose: Choose, domain: Domain, case: Case) -> Case:
    moved = replace(case, machine=machines.machine(choose, domain, case.elements))
    return refill(choose, domain, moved)


_Change = Callable[[Choose, Domain, Case], Case]
_CHANGES: tuple[tuple[_Change, float], ...] = (
    (refill, 4),
    (_restrided, 5),
    (_resized, 5),
    (_retyped, 2),
    (_index_retyped, 1),
    (_remachined, 2),
    (_packed, 0.5),
)
_REPAIRS: dict[str, _Change] = {
    "dtypes": _retyped,
    "index_dtypes": _index_retyped,
    "layouts": _packed,
    "in_place": _packed,
    "negative_indices": refill,
    "duplicate_indices": refill,
    "special_values": refill,
}
