"""Reductions over axes. The result keeps the dtype."""

from collections.abc import Sequence

from strideproof.models.ir.dtypes import COMPLEX, FLOATS, REALS
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.attributes import Axes, Flag
from strideproof.models.ir.form.declaration import RuleOp, register
from strideproof.models.ir.shapes import Attrs, Type, normal_axes


def _reduce(args: Sequence[Type], attrs: Attrs) -> Type:
    (x,) = args
    axes = normal_axes(attrs["axes"], len(x.shape))
    if attrs["keepdims"]:
        return Type(x.dtype, tuple(1 if d in axes else size for d, size in enumerate(x.shape)))
    return Type(x.dtype, tuple(size for d, size in enumerate(x.shape) if d not in axes))


def _extreme(args: Sequence[Type], attrs: Attrs) -> Type:
    result = _reduce(args, attrs)
    if any(args[0].shape[axis] == 0 for axis in attrs["axes"]):
        raise CaseError(
            "axes", "an empty axis has no greatest or least element; use size 1 or more"
        )
    return result


for _name, _rule, _dtypes in (
    ("reduce_sum", _reduce, (*REALS, *COMPLEX)),
    ("reduce_mean", _reduce, FLOATS),
    ("reduce_max", _extreme, REALS),
    ("reduce_min", _extreme, REALS),
    ("reduce_prod", _reduce, (*REALS, *COMPLEX)),
):
    _attrs = {"axes": Axes(), "keepdims": Flag()}
    register(
        RuleOp(name=_name, family="reduce", args=("x",), rule=_rule, attrs=_attrs, dtypes=_dtypes)
    )
