"""What all tables' cells hold: dtypes, shapes, ranges, lists and objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.form.foreign import Skip, Span, TableTensor, integer, number
from strideproof.models.ir.tensor import Shape, check_shape

_ALIASES = {
    **{"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"},
    **{"float": "float32", "fp64": "float64", "double": "float64", "int": "int64"},
    **dict.fromkeys(("fp8e4m3", "fp8_e4m3", "fp8_e4m3fn", "float8_e4m3"), "float8_e4m3fn"),
    **dict.fromkeys(("fp8e5m2", "fp8_e5m2"), "float8_e5m2"),
    **{"cfloat": "complex64", "cdouble": "complex128"},
}


class Row(NamedTuple):
    """`make` builds the case from a seed, or raises Skip or CaseError."""

    name: str
    make: Callable[[int], Case]


def dtype_of(dtype: object) -> str:
    name = str(dtype).strip().lower().removeprefix("torch.").removeprefix("dt_")
    name = _ALIASES.get(name, name)
    if name not in DTYPES:
        raise Skip(f"dtype {name[:30]!r} has no counterpart")
    return name


def tensor_of(dtype: object, shape: object, span: Span | None) -> TableTensor:
    return TableTensor(dtype_of(dtype), shape_of(shape), span)


def shape_of(value: object) -> Shape:
    sizes = [value] if isinstance(value, int | float) else value
    if not isinstance(sizes, list | tuple):
        raise Skip(f"{str(value)[:40]!r} is not a shape")
    shape = tuple(integer(size, "a size") for size in sizes)
    check_shape(shape)
    return shape


def span_of(value: object) -> Span | None:
    """From a constant, one in a list, or a pair. None stands for an open end."""
    ends = list(value) if isinstance(value, list | tuple) else [value]
    if not ends or any(end is None or end == "null" for end in ends):
        return None
    if len(ends) > 2:
        raise Skip(f"{str(value)[:40]!r} is not a range")
    return Span(*sorted(number(end, "the end of a range") for end in (ends[0], ends[-1])))


def listed(value: object, what: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise Skip(f"{what} is {str(value)[:40]!r}, not a list")
    return list(value)


def mapping(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Skip(f"{what} is {str(value)[:40]!r}, not an object")
    return {str(key).lower(): item for key, item in value.items()}
