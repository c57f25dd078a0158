"""Unsorted segments under any reduction. Ids out of range are dropped.

An empty segment holds 1 for a product, the dtype's least finite value for a maximum, its greatest
for a minimum, and otherwise 0. As in TensorFlow, that value is a term of every segment but a mean,
so a maximum is never minus infinity.
"""

from strideproof.models.ir.dtypes import FLOATS, integer_range, largest_float
from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Reduce,
    Size,
    Symbol,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases


def _empty(dtype: str, reduce: str) -> float:
    if reduce not in ("max", "min"):
        return int(reduce == "mul")
    ends = (
        (-largest_float(dtype), largest_float(dtype)) if dtype in FLOATS else integer_range(dtype)
    )
    return ends[reduce == "min"]


def _numpy(data: Symbol, ids: Symbol, num_segments: int, reduce: str, result: Symbol) -> list[str]:
    start = f"np.full({result.shape}, {_empty(data.dtype, reduce)}, {data}.dtype)"
    key, rows = f"np.asarray({ids})[kept]", f"np.asarray({data})[kept]"
    stored = phrases.numpy_store(start, key, rows, reduce, own=reduce != "mean")
    return [f"kept = ({ids} >= 0) & ({ids} < {num_segments})", *stored]


def _torch(data: Symbol, ids: Symbol, num_segments: int, reduce: str) -> str:
    kept, rows, shape = phrases.torch_segments(data, ids, num_segments)
    start = f"{data}.new_full({shape}, {_empty(data.dtype, reduce)})"
    thin, wide = [ids.size] + [1] * (len(shape) - 1), [ids.size, *shape[1:]]
    spread = f"{kept}.long().reshape({thin}).expand({wide})"
    how = phrases.TORCH_REDUCES[reduce]
    own = f"include_self={reduce != 'mean'}"
    return f"{start}.scatter_reduce(0, {spread}, {rows}, {how!r}, {own})[:{num_segments}]"


def _onnx(
    graph: OnnxGraph, data: Symbol, ids: Symbol, num_segments: int, reduce: str, row: Shape
) -> str:
    places, shape = phrases.onnx_segments(graph, ids, num_segments), [num_segments + 1, *row]
    start = Symbol(graph.full(shape, _empty(data.dtype, reduce), data.dtype), data.dtype, shape)
    made = phrases.onnx_store(graph, start, places, data, reduce, own=reduce != "mean")
    return graph.slice(made, [0], [num_segments])


@op(
    data=Data("*picks *row"),
    ids=Index("*picks", into="segments", padding="outside"),
    num_segments=Size("segments"),
    reduce=Reduce(("add", "mul", "max", "min", "mean")),
    returns="segments *row",
    edges=("picks", "row", "segments"),
    numpy=_numpy,
    torch=_torch,
    onnx=_onnx,
    aliases={
        f"{kind}segment_{word}": Alias({"reduce": how})
        for word, how in (("max", "max"), ("min", "min"), ("prod", "mul"), ("mean", "mean"))
        for kind in ("", "unsorted_")
    },
    imports=[
        Foreign(
            f"ttk:unsorted_segment_{word}",
            "data ids num_segments",
            fixed={"reduce": how},
            whole_axis=True,
        )
        for word, how in (("max", "max"), ("min", "min"), ("prod", "mul"))
    ],
)
def segment_reduce(ref: Kit, data: Values, ids: Array, num_segments: int, reduce: str) -> Values:
    start = ref.full(
        (num_segments, *data.shape[ids.ndim :]), _empty(data.dtype, reduce), data.dtype
    )
    return ref.store(start, ids[ids >= 0], data[ids >= 0], reduce, include_self=reduce != "mean")
