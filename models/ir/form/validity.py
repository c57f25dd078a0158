"""Whether the values of a call keep to what its op declares, and how a reference gets them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import INEXACT, NAMES, Array, widened
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes, ask
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Mask, Offsets
from strideproof.models.ir.form.results import as_int64 as as_int64
from strideproof.models.ir.form.results import everything, padding_value
from strideproof.models.ir.form.signature import Argument
from strideproof.models.ir.shapes import Attrs


class IndexOutOfRange(Exception):
    """An input breaks what its op declares. Kernels leave that undefined, so no target runs it."""


def prepared(
    op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs, strays: bool = False
) -> list[Array]:
    """The values as a reference takes them, or `IndexOutOfRange`.

    Integers that steer are int64. An index is wrapped, has one value for all padding, and 0 where
    it is not used. With `strays`, entries out of range are let through.
    """
    made = list(values)
    order = sorted(range(len(made)), key=lambda at: axes.arguments[at].role in op.partly_used)
    for at in order:
        argument = axes.arguments[at]
        if isinstance(argument.operand, Index):
            used = used_entries(op, axes, argument, made, attrs)
            made[at] = _index(axes, argument, made[at], used, strays)
        elif isinstance(argument.operand, Data):
            _check_data(argument.role, argument.operand, made[at])
        else:
            made[at] = _counts(axes, argument, made[at])
    if op.constrained:
        _check_places(op, axes, made, attrs)
        if op.valid is not None and not ask(op.valid, everything(op, axes, made, attrs)):
            raise IndexOutOfRange("the input fails the op's `valid`")
    return made


def used_entries(
    op: IndexedOp, axes: NamedAxes, argument: Argument, values: Sequence[Any], attrs: Attrs
) -> Array | None:
    """The mask of the entries that are read, if not all are."""
    index = argument.operand
    if not isinstance(index, Index) or index.used is None:
        return None
    used = np.asarray(ask(index.used, everything(op, axes, values, attrs)), bool)
    return np.broadcast_to(used, axes.shape(argument.dims))


def limits_of(axes: NamedAxes, argument: Argument) -> Any:
    """The number of places that an index can name: a number, or one for each coordinate."""
    limits = axes.limits(argument)
    if argument.has_coordinates:
        return np.array(limits, np.int64)
    return int(limits[0]) + (argument.into[0].name in axes.partial)


def is_padding(index: Index, values: Array, limits: Any) -> Array:
    if index.padding == "outside":
        return np.asarray((values < 0) | (values >= limits))
    return np.asarray(values < 0 if index.padding == "negative" else values == index.padding)


def is_stray(index: Index, values: Array, limits: Any) -> Array:
    """The entries of a wrapped index that are neither in range nor padding."""
    outside = np.asarray((values < 0) | (values >= limits))
    return outside if index.padding is None else outside & ~is_padding(index, values, limits)


def _index(
    axes: NamedAxes, argument: Argument, given: Array, used: Array | None, strays: bool
) -> Array:
    index, values, limits = argument.operand, as_int64(given), limits_of(axes, argument)
    assert isinstance(index, Index)
    read = values if used is None else values[used]
    if used is not None:
        values = np.where(used, values, 0)
    if not read.size:
        return values
    least, narrowest = int(read.min()), min(axes.limits(argument))
    if (least >= 0 or (index.wraps and least >= -narrowest)) and int(read.max()) < narrowest:
        return values if least >= 0 else np.asarray(values + (values < 0) * limits)
    if index.wraps:
        values = np.asarray(values + ((values < 0) & (values >= -limits)) * limits)
    stray = is_stray(index, values, limits) & (True if used is None else used)
    if not strays and stray.any():
        first = np.unravel_index(int(stray.argmax()), stray.shape)
        limit = int(np.broadcast_to(limits, stray.shape)[first])
        raise IndexOutOfRange(
            f"{argument.role} {given[first]} is outside [{-limit * index.wraps}, {limit})"
        )
    if index.padding is None:
        return values
    return np.where(is_padding(index, values, limits), padding_value(index), values)


def _counts(axes: NamedAxes, argument: Argument, given: Array) -> Array:
    operand, role = argument.operand, argument.role
    limit = axes.limits(argument)[0] if argument.into else None
    if isinstance(operand, Mask):
        if limit is not None and (count := true_count(axes, argument, given)) > limit:
            raise IndexOutOfRange(f"{role} has {count} true elements, of at most {limit}")
        return given
    values, problem = as_int64(given), ""
    if isinstance(operand, Integers):
        if ((values < operand.low) | (values > operand.high)).any():
            problem = f"must lie from {operand.low} to {operand.high}"
    elif isinstance(operand, Offsets):
        ends = values.shape[-1] and (values[..., 0] == 0).all() and (values[..., -1] == limit).all()
        if not ends or values.min(initial=0) < 0 or (np.diff(values) < 0).any():
            problem = f"must ascend from 0 to {limit}"
    elif isinstance(operand, Lengths):
        if values.min(initial=0) < 0 or (limit is not None and values.max(initial=0) > limit):
            problem = "must be 0 or more" if limit is None else f"must lie from 0 to {limit}"
        elif operand.total is not None and values.sum() != limit:
            problem = f"must add up to {limit}"
    if problem:
        raise IndexOutOfRange(f"{role} {problem}")
    return values


def true_count(axes: NamedAxes, argument: Argument, mask: Array) -> int:
    return int(np.count_nonzero(np.broadcast_to(mask, axes.shape(argument.dims))))


def _check_data(role: str, operand: Data, values: Array) -> None:
    if operand.nan and not operand.sorted:
        return
    values = widened(values) if NAMES[values.dtype] in INEXACT else values
    if (values != values).any():
        raise IndexOutOfRange(f"{role} must hold no NaN")
    if operand.sorted and values.ndim and (values[..., 1:] < values[..., :-1]).any():
        raise IndexOutOfRange(f"{role} must ascend")


def places_of(
    op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs, role: str
) -> Array:
    """The places that a prepared index names, and -1 where it names none.

    The coordinates of one place, in one tensor or in several, count as one number.
    """
    mine = [(a, v) for a, v in zip(axes.arguments, values, strict=True) if a.role == role]
    argument, first = mine[0]
    columns = [(value, limits_of(axes, one)) for one, value in mine]
    if argument.has_coordinates:
        columns = list(zip(np.moveaxis(first, -1, 0), axes.limits(argument), strict=True))
    places, named = np.zeros((), np.int64), np.ones((), bool)
    for column, limit in columns:
        places, named = places * limit + column, named & (column >= 0) & (column < limit)
    if (used := used_entries(op, axes, argument, values, attrs)) is not None:
        named = named & (used[..., 0] if argument.has_coordinates else used)
    return np.where(named, places, -1)


def lines(
    op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs, role: str
) -> Array:
    """`places_of`, with a row for each line within which the index may be unique or sorted."""
    places = places_of(op, axes, values, attrs, role)
    argument = next(one for one in axes.arguments if one.role == role)
    if argument.along is None or not places.size:
        return places.reshape(1, -1)
    return np.moveaxis(places, argument.along, -1).reshape(-1, places.shape[argument.along])


def repeats(places: Array) -> bool:
    ordered = np.sort(places)
    return bool(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any())


def _check_places(op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs) -> None:
    given = {argument.role: argument.operand for argument in axes.arguments}
    for role, index in given.items():
        if isinstance(index, Index) and (index.unique or index.sorted or index.apart):
            places = lines(op, axes, values, attrs, role)
            named = places >= 0
            if index.unique and repeats(places):
                raise IndexOutOfRange(f"{role} names a place twice")
            if index.sorted and (named & (places < np.maximum.accumulate(places, -1))).any():
                raise IndexOutOfRange(f"{role} must ascend")
            if index.apart in given:
                others = lines(op, axes, values, attrs, str(index.apart))
                if np.isin(places[named], others).any():
                    raise IndexOutOfRange(f"{role} names a place that {index.apart} names")
