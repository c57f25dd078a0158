"""The rows `data[index]`, each times its weight if there are any, reduced by sorted segment ids."""

from dataclasses import replace

from strideproof.models.ir.dtypes import FLOATS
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
from strideproof.models.ops import phrases, tables


def _rows(data: Symbol, index: Symbol, weights: Symbol | None) -> str:
    if weights is None:
        return f"{data}[{index}]"
    return f"({data}[{index}] * {weights}.reshape({[index.size] + [1] * (data.rank - 1)}))"


def _numpy(
    data: Symbol, index: Symbol, ids: Symbol, weights: Symbol | None, reduce: str, result: Symbol
) -> list[str]:
    zeros = f"np.zeros({result.shape}, {data}.dtype)"
    return phrases.numpy_store(zeros, str(ids), _rows(data, index, weights), reduce, own=False)


def _torch(
    data: Symbol, index: Symbol, ids: Symbol, weights: Symbol | None, reduce: str, result: Symbol
) -> str:
    zeros, rows = f"{data}.new_zeros({result.shape})", _rows(data, index, weights)
    if reduce == "add":
        return f"{zeros}.index_add(0, {ids}, {rows})"
    return f"{zeros}.index_reduce(0, {ids}, {rows}, 'mean', include_self=False)"


def _onnx(
    graph: OnnxGraph,
    data: Symbol,
    index: Symbol,
    ids: Symbol,
    weights: Symbol | None,
    reduce: str,
    result: Symbol,
) -> str:
    rows = graph.add("Gather", data, index)
    if weights is not None:
        rows = graph.add("Mul", rows, graph.reshape(weights, [index.size] + [1] * (data.rank - 1)))
    zeros = replace(result, code=graph.full(result.shape, 0, data.dtype))
    picked = Symbol(rows, data.dtype, [index.size, *data.shape[1:]])
    places = graph.last_axis(graph.cast(ids))
    return phrases.onnx_store(graph, zeros, places, picked, reduce, own=reduce == "add")


@op(
    data=Data("n *row"),
    index=Index("k", into="n"),
    ids=Index("k", into="segments", sorted=True),
    weights=Data("k", optional=True, scale=True),
    num_segments=Size("segments"),
    reduce=Reduce(("add", "mean")),
    returns="segments *row",
    dtypes=FLOATS,
    numpy=_numpy,
    torch=_torch,
    torch_wraps=True,
    onnx=_onnx,
    aliases={
        "sparse_segment_sum": Alias({"reduce": "add"}),
        "sparse_segment_mean": Alias({"reduce": "mean"}),
    },
    imports=[
        Foreign(
            f"ttk:sparse_segment_{word}",
            "data index ids",
            fixed={"reduce": how},
            adapt=tables.counted_segments,
            whole_axis=True,
        )
        for word, how in (("sum", "add"), ("mean", "mean"))
    ],
)
def sparse_segment_reduce(
    ref: Kit,
    data: Values,
    index: Array,
    ids: Array,
    weights: Values | None,
    num_segments: int,
    reduce: str,
) -> Values:
    rows = data[index]
    if weights is not None:
        rows = ref.apply("mul", rows, weights.reshape(len(index), *[1] * (data.ndim - 1)))
    zeros = ref.full((num_segments, *data.shape[1:]), 0, data.dtype)
    return ref.store(zeros, ids, rows, reduce, include_self=False)
