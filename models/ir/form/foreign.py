"""How an op says which rows of case tables, ONNX nodes and ATen calls are calls of it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from math import isfinite, prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.tensor import Shape

FORMATS = ("ttk", "atk", "pypto", "onnx", "aten")


class Skip(Exception):
    """A row that cannot be expressed as a case. The message is the reason."""


class Span(NamedTuple):
    """Values from `low` to `high`, both included."""

    low: float
    high: float


@dataclass(frozen=True, slots=True, eq=False)
class TableTensor:
    """A tensor as a table gives it: a range, and rarely its `values`.

    A `uniform` one holds one value, with zero strides. One with a `factor` is multiplied by that
    scalar before the op. `name` is that of a model's value, while it stands for just that.
    The values of a `real` one come from a run, and are kept as they lie in memory. A log gives
    `strides` without values.
    """

    dtype: str
    shape: Shape
    span: Span | None = None
    _: KW_ONLY
    values: Array | None = None
    uniform: bool = False
    factor: "TableTensor | None" = None
    name: str | None = None
    real: bool = False
    strides: Shape | None = None

    @classmethod
    def of(cls, values: Array) -> "TableTensor":
        return cls(values.dtype.name, values.shape, values=values, real=True)

    def shaped(self, *shape: int) -> "TableTensor":
        """The same range of values in another shape."""
        same = self.values is not None and prod(shape) == prod(self.shape)
        values = self.values.reshape(shape) if same and self.values is not None else None
        if shape == self.shape:
            return self
        real = self.real and same
        return replace(self, shape=shape, values=values, name=None, real=real, strides=None)

    def flat(self) -> "TableTensor":
        return self.shaped(prod(self.shape))

    def spread(self, like: "TableTensor", shape: Shape = ()) -> "TableTensor":
        """This scalar in the dtype of the tensor that it goes into, all over a shape."""
        if self.real and self.values is not None:
            with np.errstate(all="ignore"):
                one = self.values.astype(DTYPES[like.dtype]).reshape(())
            return TableTensor.of(np.broadcast_to(one, shape))
        return TableTensor(like.dtype, shape, self.span, uniform=bool(shape))


@dataclass(frozen=True, slots=True)
class TableRow:
    """One call as its table has it. `name` is the table's for the op, and `declared` is the shape
    of the first result. A table that does not name its attributes has them in `unnamed`."""

    name: str
    tensors: Sequence[TableTensor | None]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    declared: Shape | None = None
    unnamed: Sequence[Any] | None = None

    def integer(self, key: str, default: int | None = None) -> int:
        value = self.attrs.get(key, default)
        if value is None:
            raise Skip(f"{key} is missing")
        return integer(value[0] if isinstance(value, list) and len(value) == 1 else value, key)


@dataclass(frozen=True, eq=False)
class Foreign:
    """`names` are words of the form `FORMAT:NAME`. docs/formats.md has the rest."""

    names: str
    tensors: str | None = None
    _: KW_ONLY
    attrs: str = ""
    renames: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    when: Callable[[TableRow], bool] | None = None
    adapt: Callable[..., Mapping[str, Any]] | None = None
    whole_axis: bool = False
    unique: bool = False
    sorted: bool = False
    exports: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for word in self.names.split() or [""]:
            form, _, name = word.partition(":")
            if form not in FORMATS or not name:
                raise InputError(
                    f"imports: {word!r} is no FORMAT:NAME; the formats are {', '.join(FORMATS)}"
                )

    def names_in(self, form: str) -> list[str]:
        words = (word.partition(":") for word in self.names.split())
        return [name for where, _, name in words if where == form]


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
