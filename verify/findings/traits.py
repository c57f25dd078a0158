"""What a failure may need of its case. `variants` takes each such trait away.

Traits are worded so that the plainest case has the fewest. Some imply others: a case with
`x: reversed` also has `x: strided` and `x: a view`.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import DTYPES, FLOATS, INTEGERS, SIGNED, UNSIGNED, itemsize
from strideproof.models.ir.form.attributes import Choice, Place, Rank, Reduce, Start
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.settings import FULL_THREADS, FULL_UB_BYTES
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.strategies.traits import axes_of, has_duplicates, layout_kinds
from strideproof.verify.minimize.edit import index_inputs
from strideproof.verify.minimize.order import PLAIN_OPS

WIDTHS = frozenset(("data: narrow", "data: wide"))
STRIDED = ("reversed", "gapped", "permuted", "overlapping")
REPEATS, INNER_AXIS = "an index repeats", "not the first axis"
SMALLER_UB = "a smaller UB than the chip's"
RANK_2, RANK_3 = "rank 2 or more", "rank 3 or more"
DETAILS = frozenset((REPEATS, INNER_AXIS, RANK_2))  # a repro often has these by chance
LARGE = 1 << 11  # float16 counts exactly up to here
_PLAIN_MODES = ("none", "add", "sum")


def traits(case: Case) -> frozenset[str]:
    found = {trait for node in case.nodes for trait in _node_traits(case, node)}
    for role, names in operands(case).items():
        found.update(f"{role}: {t}" for name in names for t in _layout_traits(case.inputs[name]))
    for role, names in by_use(case).items():
        for name in names:
            found.update(f"{role}: {t}" for t in dtype_traits(case.types[name].dtype, role))
            if name in case.inputs:
                found.update(f"{role}: {t}" for t in _value_traits(case.inputs[name], role))
    shapes = [one.shape for one in case.types.values()]
    found.update(f"rank {r} or more" for r in range(2, max(map(len, shapes)) + 1))
    if any(0 in shape for shape in shapes):
        found.add("an empty tensor")
    if case.machine.ub_bytes < FULL_UB_BYTES and case.machine.threads == FULL_THREADS:
        found.add(SMALLER_UB)
    return frozenset(found)


def largest(case: Case) -> int:
    """The elements of the largest tensor."""
    return max(prod(one.shape) for one in case.types.values())


def dtypes(case: Case) -> frozenset[str]:
    """Such as `data: int8` and `index: int64`."""
    uses = by_use(case).items()
    return frozenset(f"{use}: {case.types[name].dtype}" for use, names in uses for name in names)


def operands(case: Case) -> dict[str, list[str]]:
    """The inputs under the names that their traits have."""
    indices = index_inputs(case)
    roles: dict[str, list[str]] = {}
    for node in case.nodes:
        for at, arg in enumerate(node.args):
            if arg in case.inputs:
                role = "index" if arg in indices else "data"
                role = node.roles[at] if node.family == "indexed" else role
                roles.setdefault(role, []).append(arg)
    return roles


def by_use(case: Case) -> dict[str, list[str]]:
    indices = index_inputs(case)
    addresses = indices | {name for node in case.nodes for name in node.index_args}
    data = [name for name in case.types if name not in addresses]
    return {"index": sorted(indices), "data": data}


def _node_traits(case: Case, node: Node) -> Iterator[str]:
    if node.family in ("elementwise", "reduce"):
        yield node.family
    if node.op not in PLAIN_OPS:
        yield node.op
    for name, value in node.attrs.items():
        attribute = OPS[node.op].attrs[name]
        if isinstance(attribute, Reduce):
            if attribute.ways[value] != "none" and "none" in attribute.ways.values():
                yield "combines"
            if isinstance(value, str) and value not in _PLAIN_MODES:
                yield f"{name} {value}"
        elif isinstance(attribute, Choice) and node.family == "indexed":
            yield from [f"{name} {value}"] * (value != attribute.default)
        elif isinstance(attribute, Start | Rank | Place) and value != attribute.default:
            yield name
    if min(axes_of(node), default=0) < 0 and node.op != "transpose":
        yield "a negative axis"
    if isinstance(axis := node.attrs.get("axis"), int) and axis % max(
        len(case.types[node.args[0]].shape), 1
    ):
        yield INNER_AXIS
    if node.family == "indexed" and has_duplicates(case, node):
        yield REPEATS
    yield from (f"with {role}" for role in node.roles if role in OPS[node.op].optional)


def _layout_traits(tensor: Tensor) -> Iterator[str]:
    if tensor.strides != row_major(tensor.shape) or tensor.offset:
        kinds = layout_kinds(tensor) - {"contiguous"}
        yield from ("a view", *kinds)
        if "overlapping" in kinds:  # which `layout_kinds` calls nothing else
            steps = [
                abs(s) for n, s in zip(tensor.shape, tensor.strides, strict=True) if n > 1 and s
            ]
            yield from ["gapped"] * (min(steps) > 1)
            yield from ["permuted"] * (steps != sorted(steps, reverse=True))
        if kinds.intersection(STRIDED):
            yield "strided"


def dtype_traits(dtype: str, role: str) -> Iterator[str]:
    if role == "index" and dtype == "bool":  # a mask can be nothing else
        return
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
    if tensor.size and role == "index" and tensor.dtype in SIGNED and tensor.view().min() < 0:
        yield "negative"
    if tensor.size and role == "data" and tensor.dtype in FLOATS:
        with np.errstate(all="ignore"):
            sizes = np.abs(tensor.view())
            if not np.isfinite(sizes).all():
                yield "not finite"
            if ((sizes > LARGE) & np.isfinite(sizes)).any():
                yield "large"
