"""Values for a table's tensors: from their ranges, within what the op's operand allows."""

from dataclasses import replace
from math import ceil, floor, inf, isnan, prod

import numpy as np

from strideproof.models.ir.dtypes import (
    DTYPES,
    INEXACT,
    INTEGERS,
    NAMES,
    Array,
    integer_range,
    largest_float,
)
from strideproof.models.ir.fill import Fill, Unique
from strideproof.models.ir.form.foreign import Foreign, Skip, TableTensor
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index, Integers, Mask
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.draw.refill import ordered

_USUAL = (-8, 8)  # where a table gives no range
_MOST_LISTED_ELEMS = 4096
_MOST_ARRANGED_ELEMS = 1 << 22  # values that are sorted must be listed in the case file


def data(given: TableTensor, seed: int) -> Tensor:
    """Its range is cut to what the dtype holds."""
    if given.real and given.values is not None:
        return as_it_lies(given.values)
    if given.uniform:
        return _stretched(data(replace(given, shape=(), uniform=False), seed), given.shape)
    low, high = given.span or _USUAL
    if given.dtype not in INEXACT:
        return _integers(given, seed, *integer_range(given.dtype), _USUAL)
    if isnan(low) or isnan(high) or (low == high and abs(low) == inf):
        listed = prod(given.shape) <= _MOST_LISTED_ELEMS
        values = np.full(given.shape if listed else 1, low if low == high else np.nan)
        dense = Tensor.dense(values.astype(DTYPES[given.dtype]))
        return dense if listed else _stretched(dense, given.shape)
    most = min(largest_float(given.dtype), largest_float("float64") / 2)
    low, high = (min(max(end, -most), most) for end in (low, high))
    return Tensor.filled(given.dtype, given.shape, Fill(seed, low, high))


def _stretched(one: Tensor, shape: Shape) -> Tensor:
    """A tensor's first element, everywhere."""
    return Tensor(one.dtype, shape, (0,) * len(shape), 0, one.storage()[:1])


def _integers(
    given: TableTensor,
    seed: int,
    least: int,
    greatest: int,
    otherwise: tuple[int, int],
    distinct: Unique | None = None,
) -> Tensor:
    """Within `least` to `greatest`: the table's range, or `otherwise` if none of it is."""
    own = integer_range(given.dtype)
    least, greatest = max(least, own[0]), min(greatest, own[1])
    for low, high in (given.span or otherwise, otherwise, (least, least)):
        low, high = max(low, least), min(high, greatest)  # NaN, being first, stays NaN
        if low <= high or low == least > greatest:
            break
    low, high = floor(low), max(ceil(high), floor(low))
    return Tensor.filled(given.dtype, given.shape, Fill(seed, low, high + 1, distinct))


def operand_values(
    given: list[TableTensor], axes: NamedAxes, how: Foreign, seed: int
) -> list[Tensor]:
    """One tensor for each argument. What no range can say, such as offsets, may not hold yet."""
    return [_strided(one, _one(given, at, axes, how, seed)) for at, one in enumerate(given)]


def _strided(given: TableTensor, made: Tensor) -> Tensor:
    if given.strides is None or not isinstance(made.source, Fill):
        return made
    return replace(made, strides=given.strides)


def as_it_lies(values: Array) -> Tensor:
    """A view as a tensor over the array that it views, with its strides and its offset."""
    owner = values
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    step = values.itemsize
    start = values.ctypes.data - owner.ctypes.data
    whole = not any(size % step for size in (start, owner.nbytes, *values.strides))
    if not (values.size and whole and owner.flags.forc):
        return Tensor.dense(values)
    storage = owner.ravel("K").view(values.dtype)
    strides = tuple(stride // step for stride in values.strides)
    return Tensor(NAMES[values.dtype], values.shape, strides, start // step, storage)


def _one(every: list[TableTensor], at: int, axes: NamedAxes, how: Foreign, seed: int) -> Tensor:
    given, argument = every[at], axes.arguments[at]
    operand = argument.operand
    if not isinstance(operand, Data | Mask) and given.dtype not in INTEGERS:
        raise Skip(f"the {argument.role} is {given.dtype}; only integers can be expressed there")
    if given.real:
        return data(given, seed)
    if isinstance(operand, Index) and given.values is None:
        return _index(every, at, operand, axes, how, seed)
    of_a_model = isinstance(operand, Data) and given.name  # its reader decides what to keep
    if given.values is not None and not of_a_model:
        made = Tensor.dense(given.values)
    elif isinstance(operand, Data | Mask):
        banned = isinstance(operand, Data) and operand.constrained
        nan = banned and any(map(isnan, given.span or ()))
        made = data(replace(given, span=None) if nan else given, seed + at)
    elif isinstance(operand, Integers):
        made = _integers(given, seed + at, operand.low, operand.high, _USUAL)
    else:
        most = min(axes.limits(argument), default=None)
        ends = (0, _USUAL[1] if most is None else most)
        made = _integers(given, seed + at, 0, 2**63 if most is None else most, ends)
    if isinstance(operand, Data) and operand.sorted:
        return ordered(operand, _listable(made, argument.role))
    return made


def _listable(tensor: Tensor, role: str) -> Tensor:
    if tensor.size > _MOST_ARRANGED_ELEMS:
        raise Skip(f"{role} is sorted, so its {tensor.size:,} values would have to be listed")
    return tensor


def _index(
    every: list[TableTensor], at: int, index: Index, axes: NamedAxes, how: Foreign, seed: int
) -> Tensor:
    given, argument = every[at], axes.arguments[at]
    limits = [max(size, int(index.padding == "outside")) for size in axes.limits(argument)]
    if 0 in limits and 0 not in given.shape:
        raise Skip("it indexes an empty axis")
    kin = [n for n, one in enumerate(axes.arguments) if one.role == argument.role]
    distinct = _distinct(every, at, kin, axes) if how.unique or index.unique else None
    if how.whole_axis or distinct:  # distinct indices take the whole axis, whatever the table says
        given = replace(given, span=None)
    # These seeds decide the names of the case files, so they never change.
    seed += max(kin[0], 2 * index.variadic) + (0 if distinct else at - kin[0])

    def places(shape: Shape, size: int, seed: int) -> Tensor:
        least = -size if index.wraps else -1 if index.padding in (-1, "negative", "outside") else 0
        return _integers(given.shaped(*shape), seed, least, size - 1, (0, size - 1), distinct)

    if len(set(limits)) > 1 and prod(given.shape) <= _MOST_LISTED_ELEMS:
        columns = (places(given.shape[:-1], n, seed + (d << 24)) for d, n in enumerate(limits))
        return Tensor.dense(np.stack([column.view() for column in columns], -1))
    made = places(given.shape, min(limits), seed)
    if (how.sorted or index.sorted) and not argument.has_coordinates:
        values = _listable(made, argument.role).view()
        return Tensor.dense(np.sort(values, argument.along).reshape(given.shape))
    return made


def _distinct(every: list[TableTensor], at: int, kin: list[int], axes: NamedAxes) -> Unique | None:
    """A fill without duplicates, if there are places enough. `kin` index together."""
    shape, argument = every[at].shape, axes.arguments[at]
    if argument.has_coordinates:
        return None
    if (along := argument.along) is not None:
        fits = 0 < shape[along] <= axes.limits(argument)[0]
        return Unique(shape[along], max(prod(shape[along + 1 :]), 1)) if fits else None
    sizes = [axes.limits(axes.arguments[n])[0] for n in kin]
    if len({every[n].shape for n in kin}) > 1 or not 0 < prod(shape) <= prod(sizes) <= 2**32:
        return None
    return Unique(prod(shape), 1, prod(sizes), prod(sizes[at - kin[0] + 1 :]))
