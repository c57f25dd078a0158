"""The set of right answers for one tensor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import (
    COMPLEX,
    FLOAT8,
    FLOATS,
    NAMES,
    Array,
    bits,
    from_parts,
    widened,
)

_REAL_FLOATS = frozenset((*FLOATS, *FLOAT8))


class Stores(NamedTuple):
    """Plain stores, which may collide: `values[k]` went to row-major position `positions[k]`."""

    positions: Array
    values: "Expected"


@dataclass(frozen=True, slots=True)
class Expected:
    """`value` is one right answer, and without the other fields the only one, bit for bit.

    Computed floats have float64 bounds `low` and `high`, NaN where the answer is NaN; each part
    of a complex bound holds for that part of the answer. `unsure`
    marks elements that are not compared. Any of `stores` may be the one that stays. Where a tensor
    has both, `moved` marks the elements that were only moved, and so must match bit for bit.
    """

    value: Array
    low: Array | None = None
    high: Array | None = None
    unsure: Array | None = None
    stores: Stores | None = None
    moved: Array | None = None

    @property
    def dtype(self) -> str:
        return NAMES[self.value.dtype]

    @property
    def is_float(self) -> bool:
        return self.dtype in _REAL_FLOATS

    @property
    def is_complex(self) -> bool:
        return self.dtype in COMPLEX

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    def __getitem__(self, key: Any) -> "Expected":
        return move(lambda part: part[key], self.settled())

    def reshape(self, *shape: int) -> "Expected":
        return move(lambda part: part.reshape(*shape), self.settled())

    def parts(self) -> tuple["Expected", "Expected"]:
        """The real and the imaginary parts of complex answers."""
        value, low, high, unsure, moved = self.value, self.low, self.high, self.unsure, self.moved
        if low is None or high is None:
            return Expected(value.real, unsure=unsure), Expected(value.imag, unsure=unsure)
        return (
            Expected(value.real, low.real, high.real, unsure, moved=moved),
            Expected(value.imag, low.imag, high.imag, unsure, moved=moved),
        )

    @property
    def uncompared(self) -> int:
        return 0 if self.unsure is None else int(np.count_nonzero(self.unsure))

    def bounds(self) -> tuple[Array, Array]:
        if self.low is None or self.high is None:
            exact = widened(self.value)
            return exact, exact
        return self.low, self.high

    def unsure_mask(self) -> Array:
        return np.broadcast_to(False, self.value.shape) if self.unsure is None else self.unsure

    def moved_mask(self) -> Array:
        if self.moved is None:
            return np.broadcast_to(self.low is None, self.value.shape)
        return self.moved

    def settled(self) -> "Expected":
        """As a later op sees it: colliding floats become a range, other collisions unsure."""
        if self.stores is None:
            return self
        positions, stored = self.stores
        lost = ~identical(self.value.reshape(-1)[positions], stored.value)
        if stored.low is None and not lost.any():
            return replace(self, stores=None)
        contested = np.zeros(self.value.shape, bool)
        if not self.is_float:
            contested.reshape(-1)[positions[lost]] = True
            if stored.low is not None:
                contested |= (np.bincount(positions, minlength=self.value.size) > 1).reshape(
                    self.shape
                )
            return replace(self, stores=None, unsure=either(self.unsure, contested))
        low, high = (np.array(bound, order="C") for bound in self.bounds())
        stored_low, stored_high = stored.bounds()
        np.minimum.at(low.reshape(-1), positions, stored_low)
        np.maximum.at(high.reshape(-1), positions, stored_high)
        contested.reshape(-1)[positions[lost]] = True
        unbounded = contested & ~(np.isfinite(low) & np.isfinite(high))
        moved = self.moved_mask() & ~contested if stored.low is None else None
        return Expected(self.value, low, high, either(self.unsure, unbounded), moved=moved)


def identical(a: Array, b: Array) -> Array:
    """Elementwise: the same bits, or both NaN. Any non-zero byte is a true bool."""
    if a.dtype == np.bool_:
        return np.asarray((bits(a) != 0) == (bits(b) != 0))
    if a.dtype.kind == "c":
        return np.asarray(identical(a.real, b.real) & identical(a.imag, b.imag))
    same = np.asarray(bits(a) == bits(b))
    if NAMES.get(a.dtype) in _REAL_FLOATS and not same.all():
        with np.errstate(invalid="ignore"):
            same = same | (np.isnan(a) & np.isnan(b))
    return np.asarray(same)


def joined(real: Expected, imaginary: Expected) -> Expected:
    """Computed complex answers, from those of their parts."""
    low, high = map(from_parts, real.bounds(), imaginary.bounds())
    unsure = either(real.unsure, imaginary.unsure)
    return Expected(from_parts(real.value, imaginary.value), low, high, unsure)


def either(*masks: Array | None) -> Array | None:
    """The union of masks, or None if it is empty."""
    union = None
    for mask in masks:
        if mask is not None and mask.any():
            union = mask if union is None else union | mask
    return union


def with_unsure(expected: Expected, *masks: Array | None) -> Expected:
    """The same answers, with more elements not compared."""
    extra = either(*masks)
    if extra is None:
        return expected
    unsure = np.asarray(expected.unsure_mask() | extra)
    return replace(expected, unsure=unsure)


def move(how: Callable[..., Array], *operands: Expected) -> Expected:
    """Rearrange elements. What is known about each element travels with it."""
    value = np.asarray(how(*(one.value for one in operands)))
    low = high = unsure = moved = None
    if any(one.low is not None for one in operands):
        lows, highs = zip(*(one.bounds() for one in operands), strict=True)
        low, high = np.asarray(how(*lows)), np.asarray(how(*highs))
        if any(one.low is None or one.moved is not None for one in operands):
            moved = np.asarray(how(*(one.moved_mask() for one in operands)))
    if any(one.unsure is not None for one in operands):
        unsure = either(np.asarray(how(*(one.unsure_mask() for one in operands))))
    return Expected(value, low, high, unsure, moved=moved)
