"""A copy of x, with one value in each slice that the index names."""

from strideproof.models.ir.form import (
    Array,
    Axis,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Symbol,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases
from strideproof.models.ops.tables import Changes


def _onnx(
    graph: OnnxGraph, x: Symbol, index: Symbol, value: Symbol, axis: int, pre: Shape, post: Shape
) -> str:
    rows = graph.expand(value, (), (*pre, index.size, *post))
    return phrases.onnx_slices(graph, x, index, rows, axis, "none")


def _one_value(x: TableTensor, index: TableTensor, value: TableTensor) -> Changes:
    return {"index": index.flat(), "value": value.spread(x)}


@op(
    x=Data("*pre n *post", written=True),
    index=Index("k", into="n", wraps=True),
    value=Data(""),
    axis=Axis("n"),
    numpy=lambda x, index, value, axis: phrases.numpy_store(
        str(x), phrases.axes_key(x.rank, [index], [axis]), value, "none"
    ),
    torch=lambda x, index, value, axis, in_place: (
        f"{x}.{phrases.method('index_fill', in_place)}({axis}, {index.long}, {value})"
    ),
    torch_wraps=True,
    onnx=_onnx,
    imports=[
        Foreign(
            "ttk:index_fill ttk:inplace_index_fill atk:IndexFill atk:IndexFillTensor",
            attrs="axis",
            renames={"axis": "dim"},
            adapt=_one_value,
        ),
        Foreign("aten:index_fill", "x axis index value", adapt=_one_value),
    ],
)
def index_fill(ref: Kit, x: Values, index: Array, value: Values, axis: int) -> Values:
    return ref.store(x, ref.slices(axis % x.ndim, index), value)
