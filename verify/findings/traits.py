"""What a failure may need of its case, and how to take each such trait away.

Traits are worded so that the plainest case has the fewest. Some imply others: a case with
`x: reversed` also has `x: strided` and `x: a view`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, FLOATS, INTEGERS, SIGNED, UNSIGNED, Array, itemsize
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.ops import arg_role
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.strategies.traits import index_limits, layout_kinds
from strideproof.verify.minimize.edit import index_inputs, rebuild
from strideproof.verify.minimize.order import INDEX_DTYPES, PLAIN_OPS, VALUE_DTYPES, counting
from strideproof.verify.minimize.relayout import Manner

Change = Callable[[Case], Case]

WIDTHS = frozenset(("data: narrow", "data: wide"))
STRIDED = ("reversed", "gapped", "permuted", "overlapping")
_LARGE = 1 << 11  # float16 counts exactly up to here
_PLAIN_MODES = ("none", "add", "sum")


def traits(case: Case) -> frozenset[str]:
    found = {trait for node in case.nodes for trait in _node_traits(node)}
    for role, names in operands(case).items():
        found.update(f"{role}: {t}" for name in names for t in _layout_traits(case.inputs[name]))
    for role, names in _by_use(case).items():
        for name in names:
            found.update(f"{role}: {t}" for t in _dtype_traits(case.types[name].dtype, role))
            if name in case.inputs:
                found.update(f"{role}: {t}" for t in _value_traits(case.inputs[name], role))
    shapes = [one.shape for one in case.types.values()]
    found.update(f"rank {r} or more" for r in range(3, max(map(len, shapes)) + 1))
    if any(0 in shape for shape in shapes):
        found.add("an empty tensor")
    return frozenset(found)


def largest(case: Case) -> int:
    """The elements of the largest tensor."""
    return max(prod(one.shape) for one in case.types.values())


def operands(case: Case) -> dict[str, list[str]]:
    """The inputs under the names that their traits have."""
    indices = index_inputs(case)
    roles: dict[str, list[str]] = {}
    for node in case.nodes:
        for at, arg in enumerate(node.args):
            if arg in case.inputs:
                role = "index" if arg in indices else "data"
                role = arg_role(node.op, at) if node.family == "indexed" else role
                roles.setdefault(role, []).append(arg)
    return roles


def _by_use(case: Case) -> dict[str, list[str]]:
    indices = index_inputs(case)
    addresses = indices | {name for node in case.nodes for name in node.index_args}
    data = [name for name in case.types if name not in addresses]
    return {"index": sorted(indices), "data": data}


def _node_traits(node: Node) -> Iterator[str]:
    if node.family in ("elementwise", "reduce"):
        yield node.family
    if node.op not in PLAIN_OPS:
        yield node.op
    if node.attrs.get("reduce", "none") != "none" or node.attrs.get("accumulate"):
        yield "combines"
    for name, value in node.attrs.items():
        if isinstance(value, str) and name != "dtype" and value not in _PLAIN_MODES:
            yield f"{name} {value}"
    if min((node.attrs.get("axis") or 0, *node.attrs.get("axes", ()))) < 0:
        yield "a negative axis"
    yield from (name for name in ("col_offset", "batch_dims") if node.attrs.get(name))


def _layout_traits(tensor: Tensor) -> Iterator[str]:
    if tensor.strides != row_major(tensor.shape) or tensor.offset:
        kinds = layout_kinds(tensor) - {"contiguous"}
        yield from ("a view", *kinds)
        if kinds.intersection(STRIDED):
            yield "strided"


def _dtype_traits(dtype: str, role: str) -> Iterator[str]:
    if role == "index" and dtype in INTEGERS:
        if dtype != "int64":
            yield "not int64"
    elif dtype in INTEGERS or dtype == "bool":
        yield "integer"
    if itemsize(dtype) < 4:
        yield "narrow"
    if itemsize(dtype) >= 8 and role != "index":
        yield "wide"
    if dtype in UNSIGNED:
        yield "unsigned"
    if dtype not in (*INTEGERS, "float16", "float32", "float64"):
        yield dtype


def is_dtype_trait(trait: str) -> bool:
    return trait.partition(": ")[2] in (
        "not int64",
        "integer",
        "narrow",
        "wide",
        "unsigned",
        *DTYPES,
    )


def _value_traits(tensor: Tensor, role: str) -> Iterator[str]:
    if tensor.size and role == "index" and tensor.view().min() < 0:
        yield "negative"
    if tensor.size and role == "data" and tensor.dtype in FLOATS:
        with np.errstate(all="ignore"):
            sizes = np.abs(tensor.view())
            if not np.isfinite(sizes).all():
                yield "not finite"
            if ((sizes > _LARGE) & np.isfinite(sizes)).any():
                yield "large"


def changes(case: Case, keeping: frozenset[str] = frozenset()) -> dict[str, Change]:
    """For each trait that can go, the least change that takes it away.

    A dtype becomes the plainest that has those of its traits that are among `keeping`.
    """
    found: dict[str, Change] = {}
    for role, names in operands(case).items():
        found[f"{role}: reversed"] = partial(_each, names, partial(_stepping_forward, -1))
        found[f"{role}: broadcast"] = partial(_each, names, partial(_stepping_forward, 0))
        found[f"{role}: a view"] = partial(_each, names, lambda one: Tensor.dense(one.view()))
    uses = _by_use(case)
    found["index: negative"] = _wrapped
    found["data: not finite"] = partial(_each, uses["data"], partial(_tamed, False))
    found["data: large"] = partial(_each, uses["data"], partial(_tamed, True))
    for role, ladder in (("index", INDEX_DTYPES), ("data", VALUE_DTYPES)):
        sets = {one: {f"{role}: {t}" for t in _dtype_traits(one, role)} for one in ladder}
        every = set().union(*sets.values())
        plain = next((one for one in ladder if sets[one] >= keeping & every), None)
        if plain is not None:
            retype = partial(_each, uses[role], partial(_retyped, plain, role))
            found |= dict.fromkeys(sorted(every - sets[plain]), retype)
    found["combines"] = partial(_with_attrs, lambda name, value, _: _PLAIN_STORE.get(name, value))
    found["a negative axis"] = partial(_with_attrs, _from_the_front)
    has = traits(case)
    return {trait: change for trait, change in found.items() if trait in has}


def changed(case: Case, change: Change) -> Case | None:
    """Nothing where the change makes no valid case."""
    with suppress(CaseError):
        variant = change(replace(case, expect={}, templates=None))
        variant.check_runnable()
        return variant
    return None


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


def _tamed(finite: bool, tensor: Tensor) -> Tensor:
    """With small numbers in place of the large `finite` ones, or else of the others."""
    if tensor.dtype not in FLOATS:
        return tensor
    values = tensor.storage()
    with np.errstate(all="ignore"):
        odd = np.isfinite(values) & (np.abs(values) > _LARGE) if finite else ~np.isfinite(values)
    return replace(tensor, source=np.where(odd, counting(odd.size).astype(values.dtype), values))


def _retyped(dtype: str, role: str, tensor: Tensor) -> Tensor:
    if tensor.dtype == dtype or (role == "index" and tensor.dtype not in INTEGERS):
        return tensor
    values = tensor.storage()
    with np.errstate(all="ignore"):
        if role == "data" and dtype in FLOATS and tensor.dtype in INTEGERS:
            values = np.fmod(values.astype(np.float64), _LARGE)  # adds no trait of its own
        elif np.iscomplexobj(values) and not np.issubdtype(DTYPES[dtype], np.complexfloating):
            values = values.real
        return replace(tensor, dtype=dtype, source=values.astype(DTYPES[dtype]))


def _wrapped(case: Case) -> Case:
    """Negative indices name the same places from the front, or failing that other places."""
    limits: dict[str, int] = {}
    for node in (node for node in case.nodes if node.family == "indexed"):
        limits |= dict(zip(node.index_args, index_limits(case, node), strict=False))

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


_PLAIN_STORE: Mapping[str, Any] = {"reduce": "none", "accumulate": False}


def _from_the_front(name: str, value: Any, rank: int) -> Any:
    if name == "axes":
        return tuple(axis % rank for axis in value)
    return value % rank if name == "axis" and value else value


def _with_attrs(change: Callable[[str, Any, int], Any], case: Case) -> Case:
    nodes = []
    for node in case.nodes:
        rank = max(len(case.types[node.args[0]].shape), 1)
        attrs = {name: change(name, value, rank) for name, value in node.attrs.items()}
        nodes.append(replace(node, attrs=attrs))
    return rebuild(case, nodes=nodes)
