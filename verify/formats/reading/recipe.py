"""A row of a case table, in terms common to all tables: shapes, dtypes and ranges, no values."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil, floor, inf, isfinite, isnan, prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, INEXACT, integer_range, largest_float
from strideproof.models.ir.fill import Fill, Unique
from strideproof.models.ir.tensor import Shape, Tensor, check_shape

_ALIASES = {
    **{"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"},
    **{"float": "float32", "fp64": "float64", "double": "float64", "int": "int64"},
}
_USUAL = (-8, 8)  # where a table gives no range
_MOST_LISTED_ELEMS = 4096


class Skip(Exception):
    """A row that cannot be expressed as a case. The message is the reason."""


class Row(NamedTuple):
    """`make` builds the case from a seed, or raises Skip or CaseError."""

    name: str
    make: Callable[[int], Case]


class Span(NamedTuple):
    """Values from `low` to `high`, both included."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class TableTensor:
    dtype: str
    shape: Shape
    span: Span | None = None

    @classmethod
    def of(cls, dtype: object, shape: object, span: Span | None) -> "TableTensor":
        name = str(dtype).strip().lower().removeprefix("torch.").removeprefix("dt_")
        name = _ALIASES.get(name, name)
        if name not in DTYPES:
            raise Skip(f"dtype {name[:30]!r} has no counterpart")
        return cls(name, shape_of(shape), span)

    def values(self, seed: int) -> Tensor:
        """A data tensor, its range cut to what the dtype holds."""
        low, high = self.span or _USUAL
        if self.dtype not in INEXACT:
            return self.integers(seed, *integer_range(self.dtype), otherwise=_USUAL)
        if isnan(low) or isnan(high) or (low == high and abs(low) == inf):
            listed = prod(self.shape) <= _MOST_LISTED_ELEMS
            data = np.full(self.shape if listed else 1, low if low == high else np.nan)
            dense = Tensor.dense(data.astype(DTYPES[self.dtype]))
            return dense if listed else stretched(dense, self.shape)
        most = min(largest_float(self.dtype), largest_float("float64") / 2)
        low, high = (min(max(end, -most), most) for end in (low, high))
        return Tensor.filled(self.dtype, self.shape, Fill(seed, low, high))

    def integers(
        self,
        seed: int,
        least: int,
        greatest: int,
        otherwise: tuple[int, int],
        unique: Unique | None = None,
    ) -> Tensor:
        """Within `least` to `greatest`: the table's range, or `otherwise` if none of it is."""
        own = integer_range(self.dtype)
        least, greatest = max(least, own[0]), min(greatest, own[1])
        for low, high in (self.span or otherwise, otherwise, (least, least)):
            low, high = max(low, least), min(high, greatest)  # NaN, being first, stays NaN
            if low <= high or low == least > greatest:
                break
        low, high = floor(low), max(ceil(high), floor(low))
        return Tensor.filled(self.dtype, self.shape, Fill(seed, low, high + 1, unique))


def stretched(one: Tensor, shape: Shape) -> Tensor:
    """A tensor's first element, everywhere."""
    return Tensor(one.dtype, shape, (0,) * len(shape), 0, one.storage()[:1])


@dataclass(frozen=True, slots=True)
class TableRow:
    """`operands` are in the order of the family's arguments. `unique` asks for no duplicate index.

    `declared` is the result's shape according to the table.
    """

    family: str
    operands: Sequence[TableTensor]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    unique: bool = False
    declared: Shape | None = None


def shape_of(value: object) -> Shape:
    sizes = [value] if isinstance(value, int | float) else value
    if not isinstance(sizes, list | tuple):
        raise Skip(f"{str(value)[:40]!r} is not a shape")
    shape = tuple(integer(size, "a size") for size in sizes)
    check_shape(shape)
    return shape


def number(value: object, what: str) -> float:
    if isinstance(value, str):  # a number saved as text, or "inf"
        for kind in (int, float):
            with suppress(ValueError):
                value = kind(value)
                break
    if not isinstance(value, int | float) or (isinstance(value, int) and abs(value) >= 2**1023):
        raise Skip(f"{what} is {str(value)[:40]!r}, not a number")
    return value


def integer(value: object, what: str) -> int:
    """A spreadsheet may write 3 as 3.0."""
    whole = number(value, what)
    if not isfinite(whole) or whole % 1:
        raise Skip(f"{what} is {whole}, not an integer")
    return int(whole)


def boolean(value: object, what: str) -> bool:
    if value not in (True, False):
        raise Skip(f"{what} is {str(value)[:40]!r}; write true or false")
    return bool(value)


def span_of(value: object) -> Span | None:
    """From a constant, one in a list, or a pair. None stands for an open end."""
    ends = list(value) if isinstance(value, list | tuple) else [value]
    if not ends or any(end is None or end == "null" for end in ends):
        return None
    if len(ends) > 2:
        raise Skip(f"{str(value)[:40]!r} is not a range")
    return Span(*sorted(number(end, "the end of a range") for end in (ends[0], ends[-1])))


def plain_name(name: object) -> str:
    """`aclnnGatherV2` and `gather_v2` are one name."""
    return re.sub(r"[^a-z0-9]", "", str(name).lower()).removeprefix("aclnn")


def listed(value: object, what: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise Skip(f"{what} is {str(value)[:40]!r}, not a list")
    return list(value)


def mapping(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Skip(f"{what} is {str(value)[:40]!r}, not an object")
    return {str(key).lower(): item for key, item in value.items()}
