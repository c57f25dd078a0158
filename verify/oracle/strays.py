"""Indices out of range, for a kernel that promises to raise, skip or clamp.

To skip is to aim at a spare slice of zeros: a store is lost there, and a load gives 0.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.form.attributes import Size
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.form.validity import (
    IndexOutOfRange,
    as_int64,
    is_stray,
    limits_of,
    prepared,
    used_entries,
)
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import Attrs, Type
from strideproof.verify.oracle.expected import Expected, Stores, move
from strideproof.verify.oracle.promises import Promises


class MustRaise(IndexOutOfRange):
    """The only right answer is an exception."""


class Contained(NamedTuple):
    """A call with every index in range."""

    axes: NamedAxes
    args: list[Expected]
    attrs: Attrs
    padded: bool = False

    def cropped(self, results: list[Expected], types: Sequence[Type]) -> list[Expected]:
        pairs = zip(results, types, strict=False)
        return [_cropped(one, want) for one, want in pairs] if self.padded else results


def contained(
    op: IndexedOp, axes: NamedAxes, args: Sequence[Expected], attrs: Attrs, promises: Promises
) -> Contained:
    given = [arg.value for arg in args]
    values = prepared(op, axes, given, attrs, strays=True)
    outside: dict[int, Array] = {}
    for at, argument in enumerate(axes.arguments):
        if isinstance(index := argument.operand, Index):
            if index.wraps and not promises.wraps(op):
                values[at] = as_int64(given[at])
            mask = is_stray(index, values[at], limits_of(axes, argument))
            used = used_entries(op, axes, argument, values, attrs)
            if (mask := mask if used is None else mask & used).any():
                outside[at] = mask
    if outside and (0 in axes.sizes.values() or any(arg.value.size == 0 for arg in args)):
        raise Declined(
            "an index is out of range in a call with an empty tensor, which may not look"
        )
    if outside and promises.out_of_range == "raise":
        at, mask = next(iter(outside.items()))
        raise MustRaise(f"{axes.arguments[at].role} {given[at][mask].flat[0]} is out of range")
    for at, mask in outside.items():
        limits = limits_of(axes, axes.arguments[at])
        inside = limits if promises.out_of_range == "skip" else np.clip(values[at], 0, limits - 1)
        values[at] = np.where(mask, inside, values[at])
    args = with_indices(axes, args, values)
    if outside and promises.out_of_range == "skip":
        return _padded(op, axes, args, attrs)
    return Contained(axes, args, attrs)


def with_indices(
    axes: NamedAxes, args: Sequence[Expected], values: Sequence[Array]
) -> list[Expected]:
    pairs = zip(axes.arguments, args, values, strict=True)
    return [arg if isinstance(one.operand, Data) else Expected(value) for one, arg, value in pairs]


def _padded(op: IndexedOp, axes: NamedAxes, args: Sequence[Expected], attrs: Attrs) -> Contained:
    """One more place on every axis that an index names. A spare entry of a table names one too."""
    indices = [one for one in axes.arguments if isinstance(one.operand, Index)]
    grown = {dim.names[0] for one in indices for dim in one.into if dim.names}
    wider = axes._replace(sizes={k: n + (k in grown) for k, n in axes.sizes.items()})
    several = any(
        len(dim.names) > 1 and dim.names[0].endswith(".0") for i in indices for dim in i.into
    )
    if axes.partial or several:
        raise Declined("what it means to skip an index is not known for this call", gap=True)
    padded = [
        move(partial(_pad, axes, wider, argument), arg)
        for argument, arg in zip(axes.arguments, args, strict=True)
    ]
    stated = {
        k: v + 1
        for k, v in attrs.items()
        if isinstance(one := op.attrs[k], Size) and one.of in grown
    }
    return Contained(wider, padded, {**attrs, **stated}, padded=True)


def _pad(axes: NamedAxes, wider: NamedAxes, argument: Argument, values: Array) -> Array:
    more = [
        new - old
        for new, old in zip(wider.shape(argument.dims), axes.shape(argument.dims), strict=True)
    ]
    if not any(more):
        return values
    if not isinstance(argument.operand, Data | Index) or argument.operand.broadcasts:
        raise Declined("what it means to skip an index is not known for this op", gap=True)
    spare: Any = limits_of(axes, argument) if isinstance(argument.operand, Index) else 0
    result = np.full(
        [n + extra for n, extra in zip(values.shape, more, strict=True)], spare, values.dtype
    )
    result[tuple(map(slice, values.shape))] = values
    return result


def _cropped(result: Expected, want: Type) -> Expected:
    corner = tuple(map(slice, want.shape))
    if result.ndim != len(want.shape) or result.value[corner].shape != want.shape:
        raise Declined("skipping an index changes the size of this op's result", gap=True)
    kept = result[corner]
    if result.stores is None:
        return kept
    numbers = np.full(result.shape, -1)
    numbers[corner] = np.arange(kept.value.size).reshape(want.shape)
    positions = numbers.reshape(-1)[result.stores.positions]
    stores = Stores(positions[positions >= 0], result.stores.values[positions >= 0])
    return Expected(kept.value, kept.low, kept.high, kept.unsure, stores, kept.moved)
