"""Adaptations of a table's row that the imports of several ops share."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.form import Skip, TableRow, TableTensor
from strideproof.models.ir.shapes import broadcast_shapes

Changes = dict[str, Any]


def columns(index: TableTensor) -> list[TableTensor]:
    """An index whose last axis holds coordinates, as one index for each."""
    if not index.shape or not 0 < index.shape[-1] <= 16:
        raise Skip("an N-d index needs 1 to 16 coordinates")
    if index.values is not None:
        return [TableTensor.of(index.values[..., d].copy()) for d in range(index.shape[-1])]
    return [TableTensor(index.dtype, index.shape[:-1], index.span)] * index.shape[-1]


def subscripts(key: list[TableTensor | None], count: int | None = None) -> Changes:
    """ATen's list of indices, in which None is a whole axis and a mask stands for coordinates.

    A log does not say how many of a mask are set: `count`, or else half.
    """
    index: list[TableTensor | None] = []
    for one in key:
        if one is None or one.dtype not in ("bool", "uint8"):
            index.append(one)
        elif not one.shape:
            raise Skip("a mask without axes has no counterpart")
        elif one.values is None:
            index += [TableTensor("int64", (count or prod(one.shape) // 2,))] * len(one.shape)
        else:
            index += [TableTensor.of(at.astype(np.int64)) for at in np.nonzero(one.values)]
    axes = tuple(d for d, one in enumerate(index) if one is not None)
    return {"index": [index[d] for d in axes], "axes": axes}


def under(x: TableTensor, mask: TableTensor) -> Changes:
    """PyTorch broadcasts x to a mask, as it does a mask to x."""
    shape = broadcast_shapes([x.shape, mask.shape])
    if shape == x.shape:
        return {}
    if x.values is None:
        return {"x": x.shaped(*shape)}
    return {"x": TableTensor.of(np.broadcast_to(x.values, shape))}


def scalar(row: TableRow, column: str) -> TableTensor:
    """A scalar that PyPTO keeps in a column of its own."""
    if row.attrs[column] is None:
        raise Skip(f"{column} is empty")
    return TableTensor("float64", (), row.attrs[column])


def scaled(tensor: TableTensor, alpha: TableTensor | None) -> TableTensor:
    plain = alpha is None or alpha.span == (1, 1)
    return replace(tensor, factor=None if plain or alpha is None else alpha.spread(tensor))


def counted_segments(row: TableRow) -> Changes:
    """For a kernel that takes the number of segments from its last id."""
    if "num_segments" in row.attrs:
        return {}
    if not row.declared:
        raise Skip("it gives neither num_segments nor an output shape")
    return {"num_segments": row.declared[0]}


def has(row: TableRow, tensors: int, *named: str) -> bool:
    """Whether a PyPTO row works along an axis, on so many tensors and with these columns."""
    along = "axis" in row.attrs and "accumulate" not in row.attrs
    return along and len(row.tensors) == tensors and row.attrs.keys() >= set(named)


def picks(row: TableRow, *, elementwise: bool) -> bool:
    """Whether a PyPTO row is a gather, of single elements or else of slices."""
    if not has(row, 2) or "src" in row.attrs or row.name.startswith("concat"):
        return False
    x, index = row.tensors
    if x is None or index is None or index.dtype in FLOATS:
        return False
    fits = len(x.shape) == len(index.shape) and row.declared in (None, index.shape)
    return elementwise == (fits or "gatherelement" in row.name)
