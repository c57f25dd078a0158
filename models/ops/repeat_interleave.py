"""`numpy.repeat`, with a count for each slice."""

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Axis,
    Data,
    Foreign,
    Kit,
    Lengths,
    Span,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.form.foreign import integer
from strideproof.models.ir.shapes import normal_axis
from strideproof.models.ops.tables import Changes


def _counts(x: TableTensor, repeats: TableTensor | None, axis: int, row: TableRow) -> Changes:
    """Without an axis x is flat. One count may stand for all, and may be an attribute."""
    x = x if "axis" in row.attrs and x.shape else x.flat()
    size = x.shape[normal_axis(axis, len(x.shape))]
    repeats = repeats or TableTensor("int64", (1,))
    if (listed := row.attrs.get("repeats")) is not None:
        counts = [
            integer(one, "a count") for one in (listed if isinstance(listed, list) else [listed])
        ]
        repeats = TableTensor(
            repeats.dtype, repeats.shape, Span(min(counts, default=0), max(counts, default=0))
        )
    return {"x": x, "repeats": repeats.shaped(size) if repeats.flat().shape == (1,) else repeats}


def _positions(repeats: TableTensor) -> Changes:
    """ATen's kernel repeats positions, and a later call picks the slices."""
    if repeats.values is None:
        return {"x": repeats}
    return {"x": TableTensor.of(np.arange(repeats.values.size, dtype=repeats.dtype))}


@op(
    x=Data("*pre n *post"),
    repeats=Lengths("n"),
    axis=Axis("n"),
    returns="*pre total *post",
    sizes={"total": lambda repeats: repeats.sum()},
    edges=("n", "n", "pre", "post"),
    numpy="np.repeat({x}, {repeats}, {axis})",
    torch="torch.repeat_interleave({x}, {repeats}, {axis})",
    aliases={"repeat": Alias()},
    imports=[
        Foreign("ttk:repeat_interleave atk:RepeatInterleaveWithDim", attrs="axis", adapt=_counts),
        Foreign(
            "atk:RepeatInterleaveIntWithDim", "x repeats?", attrs="repeats axis", adapt=_counts
        ),
        Foreign("atk:RepeatInterleaveInt", "x repeats?", attrs="repeats", adapt=_counts),
        Foreign("atk:RepeatInterleave", adapt=_counts),
        Foreign("aten:repeat_interleave", "repeats", adapt=_positions),
    ],
)
def repeat_interleave(ref: Kit, x: Values, repeats: Array, axis: int) -> Values:
    return x[ref.slices(axis % x.ndim, ref.runs(repeats)[0])]
