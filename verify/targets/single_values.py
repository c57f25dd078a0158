"""Operands that an operator also takes as one value, as a scatter may its updates.

A case holds such an operand in its full shape, with every stride 0. So the op and its reference
need no second form, and the binding's `single()` hands the operator a scalar.
"""

from collections.abc import Collection
from dataclasses import replace

from strideproof.models.ir.case import Case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor, row_major


def _inputs(case: Case, roles: Collection[str]) -> dict[str, Tensor]:
    node = case.only_node
    pairs = zip(node.roles, node.args, strict=True) if node and roles else ()
    return {
        name: case.inputs[name]
        for role, name in pairs
        if node and role in roles and node.args.count(name) == 1
    }


def has_single(case: Case, roles: Collection[str]) -> bool:
    return any(one.is_one_value for one in _inputs(case, roles).values())


def with_single(case: Case, roles: Collection[str]) -> Case:
    """Each of those operands keeps its first stored value."""
    inputs = dict(case.inputs)
    for name, one in _inputs(case, roles).items():
        if one.size > 1:
            source = one.source if isinstance(one.source, Fill) else one.source[one.offset :][:1]
            inputs[name] = Tensor(one.dtype, one.shape, (0,) * len(one.shape), 0, source)
    return replace(case, inputs=inputs)


def without_single(case: Case, roles: Collection[str]) -> Case:
    """With those operands packed, for whatever would take a single value for a view."""
    packed = {
        name: replace(one, strides=row_major(one.shape), offset=0)
        if isinstance(one.source, Fill)
        else Tensor.dense(one.view())
        for name, one in _inputs(case, roles).items()
        if one.is_one_value
    }
    return replace(case, inputs={**case.inputs, **packed}) if packed else case
