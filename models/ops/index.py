"""NumPy's advanced indexing: one index for each of `axes`, and full slices on the other axes."""

from collections.abc import Sequence

from strideproof.models.ir.form import (
    Array,
    Axes,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Symbol,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases, tables


def _torch(x: Symbol, index: list[Symbol], axes: Sequence[int]) -> str:
    if all(one.shape for one in index):
        return f"{x}[{phrases.axes_key(x.rank, index, axes)}]"
    # Between brackets a 0-d tensor counts as a plain integer, which orders the axes differently.
    return f"torch.ops.aten.index({x}, [{phrases.axes_key(x.rank, index, axes, 'None')}])"


def _onnx(
    graph: OnnxGraph, x: Symbol, index: list[Symbol], axes: Sequence[int], picks: Shape
) -> str:
    x_perm, coordinates, slots_perm = phrases.onnx_picks(graph, x.rank, index, axes, picks)
    made = graph.add("GatherND", graph.transpose(x, x_perm), coordinates)
    return graph.transpose(made, phrases.inverse(slots_perm))


@op(
    x=Data("*pre *named *post"),
    index=Index("*picks", into="*named", wraps=True, variadic=True, broadcasts=True),
    axes=Axes("named"),
    returns="*pre *picks *post",
    edges=("named", "picks", "pre post", "pre", "post", "post"),
    numpy=lambda x, index, axes: f"{x}[{phrases.axes_key(x.rank, index, axes)}]",
    torch=_torch,
    torch_wraps=True,
    onnx=_onnx,
    imports=[
        Foreign("ttk:index", "x _ _ index", adapt=lambda: {"declared": None}),
        Foreign("aten:index aten:_unsafe_index", "x key", adapt=lambda key: tables.subscripts(key)),
        Foreign(
            "ttk:gather_nd atk:GatherNd onnx:GatherND",
            "x nd",
            adapt=lambda nd: {"index": tables.columns(nd)},
        ),
    ],
)
def index(ref: Kit, x: Values, *index: Array, axes: Sequence[int]) -> Values:
    return x[ref.slices([axis % x.ndim for axis in axes], index)]
