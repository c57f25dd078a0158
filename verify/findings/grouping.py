"""Telling bugs apart, when all that a target shows is a wrong value.

The minimizer removes every trait of a case that the failure can do without, so the traits of a
minimal case are what its bug needs. A failing case that has them all may be the same bug; one
that lacks any is another. Traits are worded so that the plainest case has the fewest.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod

import numpy as np

from strideproof.models.ir.case import MODELS, Case, Node
from strideproof.models.ir.dtypes import FLOATS, INTEGERS, UNSIGNED, itemsize
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.ops import arg_role
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.verify.check import judge
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.minimize import graph_passes, shape_passes, value_passes
from strideproof.verify.minimize.edit import index_inputs
from strideproof.verify.minimize.order import PLAIN_OPS
from strideproof.verify.oracle import IndexOutOfRange
from strideproof.verify.results import Result, Signature
from strideproof.verify.targets.protocol import Target

_SOURCE_LINE = re.compile(r"\.\w+:\d+")


@dataclass(frozen=True, slots=True)
class Cause:
    """One bug: how it shows, and the traits that a case needs to show it."""

    signature: Signature
    needs: frozenset[str]


def diagnose(minimal: Case, signature: Signature) -> Cause:
    """The cause of a minimized failure. It runs nothing.

    A model's site names a buffer or a variant, and a source line names itself, so there the
    signature is the cause.
    """
    if signature.target in MODELS or _SOURCE_LINE.search(signature.site):
        return Cause(signature, frozenset())
    return Cause(signature, traits(minimal))


def explains(causes: Sequence[Cause], case: Case, signature: Signature) -> Cause | None:
    """The most specific of these causes that could be behind a failure. It runs nothing."""
    alike = [cause for cause in causes if cause.signature == signature]
    has = traits(case) if any(cause.needs for cause in alike) else frozenset()
    return max((c for c in alike if c.needs <= has), key=lambda c: len(c.needs), default=None)


def unexplained(
    causes: Sequence[Cause],
    case: Case,
    result: Result,
    target: Target,
    tolerance: Tolerance = DERIVED_BOUND,
    calls: int = 6,
) -> Case | None:
    """A variant of an explained case that lacks what the known bugs need, and still fails."""

    def variants() -> Iterator[Case]:
        for one in (
            shape_passes.pack_layouts,
            value_passes.replace_values,
            value_passes.simplify_dtypes,
            graph_passes.simplify_nodes,
            shape_passes.halve_axes,
        ):
            for edit in one(case):
                try:
                    variant = edit()
                except (CaseError, IndexOutOfRange):
                    continue
                if variant is not None and not explains(causes, variant, result.signature):
                    yield variant

    if any(cause.signature == result.signature and not cause.needs for cause in causes):
        return None
    for variant in islice(variants(), calls):
        if judge([variant], [target], tolerance)[0].results[0].signature == result.signature:
            return variant
    return None


def traits(case: Case) -> frozenset[str]:
    found: set[str] = set()
    indices = index_inputs(case)
    for node in case.nodes:
        found.update(_node_traits(node))
        for at, arg in enumerate(node.args):
            if arg in case.inputs:
                role = "index" if arg in indices else "data"
                role = arg_role(node.op, at) if node.family == "indexed" else role
                found.update(f"{role}: {trait}" for trait in _layout_traits(case.inputs[arg]))
    for name, tensor in case.inputs.items():
        role = "index" if name in indices else "data"
        found.update(f"{role}: {trait}" for trait in _value_traits(tensor, name in indices))
    for name, (dtype, _) in case.types.items():
        if name in indices or not any(name in node.index_args for node in case.nodes):
            role = "index" if name in indices else "data"
            found.update(f"{role}: {trait}" for trait in _dtype_traits(dtype, name in indices))
    shapes = [one.shape for one in case.types.values()]
    found.update(f"rank {r} or more" for r in range(3, max(map(len, shapes)) + 1))
    most = max(map(prod, shapes))
    found.update(f"{4**k} elements or more" for k in range(2, 16) if most >= 4**k)
    if any(0 in shape for shape in shapes):
        found.add("an empty tensor")
    return frozenset(found)


def _node_traits(node: Node) -> Iterator[str]:
    if node.family in ("elementwise", "reduce"):
        yield node.family
    if node.op not in PLAIN_OPS:
        yield node.op
    how = node.attrs.get("reduce", "add" if node.attrs.get("accumulate") else "none")
    if how != "none":
        yield "combines"
        if how != "add":
            yield f"reduce {how}"
    if min((node.attrs.get("axis", 0), *node.attrs.get("axes", ()))) < 0:
        yield "a negative axis"
    yield from (name for name in ("col_offset", "batch_dims") if node.attrs.get(name))


def _layout_traits(tensor: Tensor) -> Iterator[str]:
    if tensor.strides != row_major(tensor.shape) or tensor.offset:
        yield "a view"


def _dtype_traits(dtype: str, is_index: bool) -> Iterator[str]:
    if is_index and dtype in INTEGERS:
        if dtype != "int64":
            yield "not int64"
    elif dtype not in FLOATS:
        yield "integer"
    if itemsize(dtype) < 4:
        yield "narrow"
    if itemsize(dtype) == 8 and not is_index:
        yield "wide"
    if dtype in UNSIGNED:
        yield "unsigned"
    if dtype in ("bool", "bfloat16"):
        yield dtype


def _value_traits(tensor: Tensor, is_index: bool) -> Iterator[str]:
    if not tensor.size:
        return
    values = tensor.view()
    if is_index and values.min() < 0:
        yield "negative"
    if not is_index and tensor.dtype in FLOATS and not np.isfinite(values).all():
        yield "not finite"
