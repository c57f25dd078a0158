"""A strided view of flat storage."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from strideproof.models.ir import dynamic
from strideproof.models.ir.dtypes import DTYPES, NAMES, Array
from strideproof.models.ir.errors import CaseError, suggest
from strideproof.models.ir.facts import Facts
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.limits import MAX_EXTENT, MAX_RANK

Shape = tuple[int, ...]


def row_major(shape: Sequence[int]) -> Shape:
    """The strides of a packed tensor. They are formulas where the sizes are."""
    strides = [1] * len(shape)
    for d in range(len(shape) - 1, 0, -1):
        size, inner = shape[d], strides[d]
        plain = type(size) is int and type(inner) is int
        strides[d - 1] = size * inner if plain else dynamic.product(size, inner)
    return tuple(strides)


def reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The lowest and highest position of a non-empty view, relative to its offset."""
    low = high = 0
    for size, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return low, high


def check_shape(shape: Sequence[int], where: str = "shape") -> None:
    if len(shape) > MAX_RANK:
        raise CaseError(where, f"rank {len(shape)} is over the limit of {MAX_RANK}; merge axes")
    if shape and min(shape) < 0:
        raise CaseError(where, f"size {min(shape)} is negative; use 0 or more")
    if prod(filter(None, shape)) > MAX_EXTENT:
        raise CaseError(where, "is over the limit of 2^48 elements; use smaller sizes")


def check_dtype(dtype: str) -> None:
    if dtype not in DTYPES:
        raise CaseError("dtype", f"unknown dtype {dtype!r}; {suggest(dtype, DTYPES)}")


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """Element `i` is at `offset + sum(i[d] * strides[d])` of the storage, counted in elements.

    `source` is the flat storage, which the tensor then owns, or the fill that stands for it.
    """

    dtype: str
    shape: Shape
    strides: Shape
    offset: int
    source: Array | Fill
    storage_elems: int = field(init=False, repr=False)
    facts: Facts = field(init=False, repr=False, default_factory=dict)
    _storage: Array | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        check_dtype(self.dtype)
        check_shape(self.shape)
        if len(self.strides) != len(self.shape):
            raise CaseError(
                "strides", f"has {len(self.strides)} entries; give {len(self.shape)}, one per axis"
            )
        if 0 in self.shape:
            object.__setattr__(self, "strides", row_major(self.shape))
            object.__setattr__(self, "offset", 0)
        needed = self._needed_elems()
        if isinstance(self.source, Fill):
            self.source.validate(self.dtype)
        elif self.source.dtype != DTYPES[self.dtype] or self.source.ndim != 1:
            raise CaseError("data", f"must be a flat array of {self.dtype}")
        elif self.source.size < needed:
            raise CaseError(
                "data",
                f"has {self.source.size} elements but the view needs {needed}; "
                "add data, or correct the shape, strides or offset",
            )
        else:
            needed = self.source.size
        object.__setattr__(self, "storage_elems", needed)

    def _needed_elems(self) -> int:
        if 0 in self.shape:
            return 0
        low, high = reach(self.shape, self.strides)
        if self.offset + low < 0:
            raise CaseError(
                "offset", f"the view reaches position {self.offset + low}; use at least {-low}"
            )
        if max((self.offset + high, *map(abs, self.strides))) >= MAX_EXTENT:
            raise CaseError("strides", "the view is over the limit of 2^48 elements; shrink it")
        return int(self.offset + high + 1)

    @classmethod
    def dense(cls, values: Array) -> "Tensor":
        """A row-major copy of an array."""
        flat = np.array(values, order="C").reshape(-1)
        return cls(NAMES[values.dtype], values.shape, row_major(values.shape), 0, flat)

    @classmethod
    def filled(cls, dtype: str, shape: Sequence[int], fill: Fill) -> "Tensor":
        """A row-major tensor whose values come from a fill."""
        return cls(dtype, tuple(shape), row_major(shape), 0, fill)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_row_major(self) -> bool:
        """Whether the elements are packed in order. Axes of size 1 and the offset do not count."""
        pairs = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return all(size == 1 or stride == packed for size, stride, packed in pairs)

    @property
    def is_one_value(self) -> bool:
        """Whether it has several elements, and they all lie in one place."""
        return self.size > 1 and reach(self.shape, self.strides) == (0, 0)

    def storage(self) -> Array:
        """The flat storage, read-only. A fill is computed on first use."""
        values = self._storage
        if values is None:
            if isinstance(self.source, Fill):
                values = self.source.storage(self.storage_elems, self.dtype)
            else:
                values = np.ascontiguousarray(self.source).view()
            values.flags.writeable = False
            object.__setattr__(self, "_storage", values)
        return values

    def forget_fill(self) -> None:
        """Give back the memory of a computed fill, until it is next used."""
        if isinstance(self.source, Fill):
            object.__setattr__(self, "_storage", None)

    def view(self) -> Array:
        """The tensor as a read-only NumPy view with its real strides."""
        return self.view_of(self.storage())

    def view_of(self, storage: Array) -> Array:
        """This layout laid over other flat storage, of any dtype."""
        step = storage.itemsize
        strides = [stride * step for stride in self.strides]
        return np.ndarray(self.shape, storage.dtype, storage, self.offset * step, strides)

    def positions(self) -> Array:
        """The storage position of every element."""
        return self.view_of(np.arange(self.storage_elems))

    def __reduce__(self) -> tuple[object, ...]:
        return Tensor, (self.dtype, self.shape, self.strides, self.offset, self.source)
