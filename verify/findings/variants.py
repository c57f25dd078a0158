"""Variants of a case: for each trait, the least change that takes it away."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, FLOATS, INTEGERS, SIGNED, Array
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.form.attributes import Attribute, Axes, Axis, Reduce
from strideproof.models.ir.form.operands import Index
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.traits import layout_kinds
from strideproof.verify.findings.traits import (
    INNER_AXIS,
    LARGE,
    REPEATS,
    by_use,
    dtype_traits,
    operands,
    traits,
)
from strideproof.verify.minimize.edit import index_inputs, rebuild
from strideproof.verify.minimize.order import INDEX_DTYPES, VALUE_DTYPES, counting
from strideproof.verify.minimize.relayout import Manner

Change = Callable[[Case], Case]

_LADDERS = {"index": INDEX_DTYPES, "data": VALUE_DTYPES}
_SMALL = 16  # sums of a few such numbers are exact in every dtype
_MOST_GROWN_ELEMS = 1 << 16


def changes(case: Case, keeping: frozenset[str] = frozenset()) -> dict[str, Change]:
    """For each trait that can go, the least change that takes it away.

    A dtype becomes the plainest that has those of its traits that are among `keeping`.
    """
    found: dict[str, Change] = {}
    for role, names in operands(case).items():
        found[f"{role}: reversed"] = partial(_each, names, partial(_stepping_forward, -1))
        found[f"{role}: broadcast"] = partial(_each, names, partial(_stepping_forward, 0))
        for kind in ("gapped", "permuted", "offset"):
            found[f"{role}: {kind}"] = partial(_each, names, partial(_laid_without, kind))
        found[f"{role}: a view"] = partial(_each, names, lambda one: Tensor.dense(one.view()))
    uses = by_use(case)
    found["index: negative"] = _wrapped
    found["data: not finite"] = partial(_each, uses["data"], partial(_tamed, False))
    found["data: large"] = partial(_each, uses["data"], partial(_tamed, True))
    for role, ladder in _LADDERS.items():
        sets = {one: {f"{role}: {t}" for t in dtype_traits(one, role)} for one in ladder}
        every = set().union(*sets.values())
        plain = next((one for one in ladder if sets[one] >= keeping & every), None)
        if plain is not None:
            retype = partial(_each, uses[role], partial(_retyped, plain, role))
            found |= dict.fromkeys(sorted(every - sets[plain]), retype)
    found["combines"] = partial(_with_attrs, _plain_store)
    found["a negative axis"] = partial(_with_attrs, _from_the_front)
    found[INNER_AXIS] = partial(_with_attrs, _to_the_first)
    found[REPEATS] = _spread
    has = traits(case)
    return {trait: change for trait, change in found.items() if trait in has}


def changed(case: Case, change: Change) -> Case | None:
    """Nothing where the change makes no valid case."""
    with suppress(CaseError, BrokenReference):
        variant = change(replace(case, expect={}, templates=None))
        variant.check_runnable()
        return variant
    return None


def other_dtypes(case: Case, use: str) -> Iterator[tuple[str, Case]]:
    """The case in each dtype that holds its `data` or its `index`, if those are small integers."""
    names = [name for name in by_use(case)[use] if name in case.inputs]

    def values(one: Case) -> list[complex]:
        return [v for name in names for v in one.inputs[name].view().astype(complex).flat]

    if set(values(case)) <= set(range(-_SMALL, _SMALL + 1)):
        for dtype in _LADDERS[use]:
            variant = changed(case, partial(_each, names, partial(_retyped, dtype, use)))
            if variant and values(variant) == values(case):
                yield dtype, variant


def laid_out(role: str, kind: str, case: Case) -> Case:
    """The case with one operand `gapped`, `reversed` or `broadcast`, and nothing else."""
    sign, gap = {"gapped": (1, 1), "reversed": (-1, 0), "broadcast": (0, 0)}[kind]
    indices = index_inputs(case)

    def lay(name: str) -> Tensor:
        values = case.inputs[name].view()
        if name not in indices and "broadcast" in layout_kinds(case.inputs[name]):
            values = counting(values.size).astype(values.dtype).reshape(values.shape)
        order = tuple(reversed(range(values.ndim)))
        return Manner(order, (sign,) * values.ndim, (gap,) * values.ndim, 0).lay(values)

    return rebuild(case, {name: lay(name) for name in operands(case)[role]})


def _each(names: list[str], change: Callable[[Tensor], Tensor], case: Case) -> Case:
    return rebuild(case, {name: change(case.inputs[name]) for name in names if name in case.inputs})


def _stepping_forward(sign: int, tensor: Tensor) -> Tensor:
    manner = Manner.of(tensor)
    if sign not in manner.signs:
        return tensor
    signs = tuple(1 if one == sign else one for one in manner.signs)
    return replace(manner, signs=signs).lay(tensor.view())


def _laid_without(kind: str, tensor: Tensor) -> Tensor:
    if kind not in layout_kinds(tensor):
        return tensor
    manner, rank = Manner.of(tensor), len(tensor.shape)
    plainer = {
        "gapped": replace(manner, gaps=(0,) * rank),
        "permuted": replace(manner, order=tuple(reversed(range(rank)))),
        "offset": replace(manner, lead=0),
    }
    return plainer[kind].lay(tensor.view())


def _tamed(finite: bool, tensor: Tensor) -> Tensor:
    """With small numbers in place of the large `finite` ones, or else of the others."""
    if tensor.dtype not in FLOATS:
        return tensor
    values = tensor.storage()
    with np.errstate(all="ignore"):
        odd = np.isfinite(values) & (np.abs(values) > LARGE) if finite else ~np.isfinite(values)
    return replace(tensor, source=np.where(odd, counting(odd.size).astype(values.dtype), values))


def _retyped(dtype: str, role: str, tensor: Tensor) -> Tensor:
    if tensor.dtype == dtype or (role == "index" and tensor.dtype not in INTEGERS):
        return tensor
    values = tensor.storage()
    with np.errstate(all="ignore"):
        if role == "data" and dtype in FLOATS and tensor.dtype in INTEGERS:
            values = np.fmod(values.astype(np.float64), LARGE)  # adds no trait of its own
        elif np.iscomplexobj(values) and not np.issubdtype(DTYPES[dtype], np.complexfloating):
            values = values.real
        return replace(tensor, dtype=dtype, source=values.astype(DTYPES[dtype]))


def _wrapped(case: Case) -> Case:
    """Negative indices name the same places from the front, or failing that other places."""
    limits: dict[str, int] = {}
    for node in (node for node in case.nodes if node.family == "indexed"):
        limits |= _limits(case, node)

    def wrap(name: str, values: Array) -> Array:
        wide = values.astype(np.int64)
        most = min(max(limits.get(name, 0), 1), int(np.iinfo(values.dtype).max))
        return np.where(wide < 0, wide % most if name in limits else ~wide, wide)

    signed = {n: case.inputs[n] for n in index_inputs(case) if case.inputs[n].dtype in SIGNED}
    inputs = {
        name: replace(one, source=wrap(name, one.storage()).astype(DTYPES[one.dtype]))
        for name, one in signed.items()
    }
    return rebuild(case, inputs)


def _spread(case: Case) -> Case:
    """Each repeat of an index names a place of its own, on an axis that grows if it has to."""
    node = case.only_node
    if node is None or not _limits(case, node):
        raise CaseError("index", "only the index of a lone op is spread")
    name = next(iter(_limits(case, node)))
    index = case.inputs[name]
    values = index.view().astype(np.int64).ravel()
    places = values % max(_places(case), 1)
    roomy = next((one for one in _grown(case, index.size) if _places(one) >= index.size), None)
    if roomy is None:
        raise CaseError("index", "no axis makes room")
    repeated = np.ones(index.size, bool)
    repeated[np.unique(places, return_index=True)[1]] = False
    places[repeated] = np.setdiff1d(np.arange(index.size), places)[: repeated.sum()]
    spread = np.where(values < 0, places - _places(roomy), places).astype(DTYPES[index.dtype])
    variant = rebuild(roomy, {name: Manner.of(index).lay(spread.reshape(index.shape))})
    if traits(case) ^ traits(variant) != {REPEATS}:
        raise CaseError("index", "more than the repeats would change")
    return variant


def _places(case: Case) -> int:
    return next(iter(_limits(case, case.nodes[0]).values()))


def _limits(case: Case, node: Node) -> dict[str, int]:
    """For each index of an indexed node, how many places it can name."""
    axes = case.axes(node)
    pairs = zip(node.args, axes.arguments, strict=True)
    return {arg: min(axes.limits(one)) for arg, one in pairs if isinstance(one.operand, Index)}


def _grown(case: Case, size: int) -> Iterator[Case]:
    """The case, and then with one axis of its first operand repeated up to this size."""
    yield case
    name = case.nodes[0].args[0]
    tensor = case.inputs[name]
    for axis, extent in enumerate(tensor.shape):
        if 0 < extent < size and tensor.size // extent * size <= _MOST_GROWN_ELEMS:
            values = np.take(tensor.view(), np.arange(size) % extent, axis)
            with suppress(CaseError):
                yield rebuild(case, {name: Manner.of(tensor).lay(values)})


def _plain_store(attribute: Attribute, value: Any, rank: int) -> Any:
    ways = attribute.ways if isinstance(attribute, Reduce) else {}
    return next((word for word, way in ways.items() if way == "none"), value)


def _from_the_front(attribute: Attribute, value: Any, rank: int) -> Any:
    if isinstance(attribute, Axes):
        return tuple(axis % rank for axis in value)
    return value % rank if isinstance(attribute, Axis) else value


def _to_the_first(attribute: Attribute, value: Any, rank: int) -> Any:
    return (-rank if value < 0 else 0) if isinstance(attribute, Axis) else value


def _with_attrs(change: Callable[[Attribute, Any, int], Any], case: Case) -> Case:
    nodes = []
    for node in case.nodes:
        rank = max(len(case.types[node.args[0]].shape), 1)
        attrs = {
            name: change(OPS[node.op].attrs[name], value, rank)
            for name, value in node.attrs.items()
        }
        nodes.append(replace(node, attrs=attrs))
    return rebuild(case, nodes=nodes)
