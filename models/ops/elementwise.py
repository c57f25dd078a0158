"""Ops on each element, with NumPy's broadcasting. Their meaning is the oracle's."""

from collections.abc import Sequence

from strideproof.models.ir.dtypes import COMPLEX, FLOATS, INTEGERS, REALS
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.attributes import Attribute
from strideproof.models.ir.form.declaration import RuleOp, register
from strideproof.models.ir.shapes import Attrs, Type, broadcast_shapes, same_dtype
from strideproof.models.ir.tensor import check_dtype

_ARITHMETIC = (*REALS, *COMPLEX)
_NUMBERS = (*INTEGERS, *FLOATS, *COMPLEX)
_X, _AB = ("x",), ("a", "b")


def _same(args: Sequence[Type], attrs: Attrs) -> Type:
    return Type(same_dtype(*args), broadcast_shapes([arg.shape for arg in args]))


def _comparison(args: Sequence[Type], attrs: Attrs) -> Type:
    return Type("bool", _same(args, attrs).shape)


def _where(args: Sequence[Type], attrs: Attrs) -> Type:
    if args[0].dtype != "bool":
        raise CaseError("args", f"the condition is {args[0].dtype}; cast it to bool")
    return Type(same_dtype(*args[1:]), broadcast_shapes([arg.shape for arg in args]))


def _cast(args: Sequence[Type], attrs: Attrs) -> Type:
    check_dtype(attrs["dtype"])
    return Type(attrs["dtype"], args[0].shape)


for _names, _args, _rule, _dtypes in (
    ("abs", _X, _same, REALS),
    ("neg", _X, _same, _NUMBERS),
    ("exp sqrt rsqrt", _X, _same, FLOATS),
    ("relu", _X, _same, REALS),
    ("add", _AB, _same, _ARITHMETIC),
    ("sub", _AB, _same, _NUMBERS),
    ("mul", _AB, _same, _ARITHMETIC),
    ("div", _AB, _same, FLOATS),
    ("minimum maximum", _AB, _same, REALS),
    ("eq ne", _AB, _comparison, _ARITHMETIC),
    ("lt le gt ge", _AB, _comparison, REALS),
):
    for _name in _names.split():
        register(RuleOp(name=_name, family="elementwise", args=_args, rule=_rule, dtypes=_dtypes))

register(RuleOp(name="where", family="elementwise", args=("cond", "a", "b"), rule=_where))
register(
    RuleOp(
        name="cast", family="elementwise", args=_X, rule=_cast, attrs={"dtype": Attribute("str")}
    )
)
