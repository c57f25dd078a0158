"""The elements of x under the mask, in row-major order."""

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Kit,
    Mask,
    OnnxGraph,
    Skip,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.shapes import normal_axis
from strideproof.models.ops.tables import Changes, under


def _onnx(graph: OnnxGraph, x: Symbol, mask: Symbol) -> str:
    under = graph.reshape(graph.expand(mask, mask.shape, x.shape), [x.size])
    return graph.add("Compress", graph.reshape(x, [x.size]), under, axis=0)


def _compress(x: TableTensor, mask: TableTensor, row: TableRow) -> Changes:
    """The same elements in the same order, though ONNX keeps the other axes."""
    x = x if "axis" in row.attrs else x.flat()
    axis = normal_axis(row.integer("axis", 0), len(x.shape))
    if mask.shape != x.shape[axis : axis + 1]:
        raise Skip("its condition is not as long as its axis")
    return {"x": x, "mask": mask.shaped(*mask.shape, *[1] * (len(x.shape) - axis - 1))}


@op(
    x=Data("*shape"),
    mask=Mask("*shape", broadcasts=True),
    returns="count",
    sizes={"count": lambda mask, shape: np.count_nonzero(np.broadcast_to(mask, shape))},
    numpy="np.asarray({x})[np.broadcast_to({mask}, {x.shape})]",
    torch="torch.masked_select({x}, {mask})",
    onnx=_onnx,
    aliases={"boolean_mask": Alias()},
    imports=[
        "ttk:masked_select ttk:masked_select_v3",
        Foreign("onnx:Compress", adapt=_compress),
        Foreign("aten:masked_select", adapt=under),
    ],
)
def masked_select(ref: Kit, x: Values, mask: Array) -> Values:
    return x[np.broadcast_to(mask, x.shape)]
