"""Ops that rearrange a tensor without an index."""

from collections.abc import Sequence

from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.attributes import Attribute, Axes, Axis
from strideproof.models.ir.form.declaration import RuleOp, register
from strideproof.models.ir.shapes import (
    Attrs,
    Type,
    normal_axes,
    normal_axis,
    same_dtype,
    stretches,
)


def _broadcast(args: Sequence[Type], attrs: Attrs) -> Type:
    (x,), shape = args, attrs["shape"]
    if not stretches(x.shape, shape):
        raise CaseError(
            "shape", f"{list(x.shape)} does not broadcast to {list(shape)}; only size 1 can grow"
        )
    return Type(x.dtype, shape)


def _transpose(args: Sequence[Type], attrs: Attrs) -> Type:
    (x,) = args
    perm = normal_axes(attrs["perm"], len(x.shape), "perm")
    if len(perm) != len(x.shape):
        raise CaseError("perm", f"has {len(perm)} entries; name each of the {len(x.shape)} axes")
    return Type(x.dtype, tuple(x.shape[d] for d in perm))


def _concat(args: Sequence[Type], attrs: Attrs) -> Type:
    first = args[0].shape
    axis = normal_axis(attrs["axis"], len(first))
    before, after = first[:axis], first[axis + 1 :]
    for _, shape in args:
        if len(shape) != len(first) or (shape[:axis], shape[axis + 1 :]) != (before, after):
            raise CaseError(
                "args", f"{list(first)} and {list(shape)} differ off axis {axis}; make them equal"
            )
    return Type(same_dtype(*args), (*before, sum(arg.shape[axis] for arg in args), *after))


for _name, _args, _rule, _attrs in (
    ("broadcast", ("x",), _broadcast, {"shape": Attribute("ints")}),
    ("transpose", ("x",), _transpose, {"perm": Axes()}),
    ("concat", ("a", "b"), _concat, {"axis": Axis()}),
):
    register(
        RuleOp(
            name=_name,
            family="layout",
            args=_args,
            rule=_rule,
            attrs=_attrs,
            variadic=len(_args) > 1,
        )
    )
