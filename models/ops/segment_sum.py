"""The unsorted segment sum. Ids out of range are dropped."""

from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Size,
    Symbol,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases, tables


def _numpy(data: Symbol, ids: Symbol, num_segments: int, result: Symbol) -> list[str]:
    zeros = f"np.zeros({result.shape}, {data}.dtype)"
    stored = phrases.numpy_store(
        zeros, f"np.asarray({ids})[kept]", f"np.asarray({data})[kept]", "add"
    )
    return [f"kept = ({ids} >= 0) & ({ids} < {num_segments})", *stored]


def _torch(data: Symbol, ids: Symbol, num_segments: int) -> str:
    kept, rows, shape = phrases.torch_segments(data, ids, num_segments)
    return f"{data}.new_zeros({shape}).index_add(0, {kept}, {rows})[:{num_segments}]"


def _onnx(graph: OnnxGraph, data: Symbol, ids: Symbol, num_segments: int, row: Shape) -> str:
    places = phrases.onnx_segments(graph, ids, num_segments)
    zeros = graph.full([num_segments + 1, *row], 0, data.dtype)
    return graph.slice(
        graph.add("ScatterND", zeros, places, data, reduction="add"), [0], [num_segments]
    )


@op(
    data=Data("*picks *row"),
    ids=Index("*picks", into="segments", padding="outside"),
    num_segments=Size("segments"),
    returns="segments *row",
    combine="add",
    edges=("picks", "row", "segments"),
    numpy=_numpy,
    torch=_torch,
    onnx=_onnx,
    aliases={"unsorted_segment_sum": Alias()},
    imports=[
        Foreign("ttk:unsorted_segment_sum", "data ids num_segments", whole_axis=True),
        Foreign("ttk:segment_sum", adapt=tables.counted_segments, whole_axis=True, sorted=True),
    ],
)
def segment_sum(ref: Kit, data: Values, ids: Array, num_segments: int) -> Values:
    zeros = ref.full((num_segments, *data.shape[ids.ndim :]), 0, data.dtype)
    return ref.store(zeros, ids[ids >= 0], data[ids >= 0], "add")
