"""`numpy.take`. With `batch_dims`, x and the index share their first axes, as in TensorFlow."""

from math import prod

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Axis,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Rank,
    Symbol,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.outcome import Declined
from strideproof.models.ops import tables
from strideproof.models.ops.tables import Changes


def _thin(x: Symbol, index: Symbol, axis: int, batch: int) -> tuple[list[int], list[int]]:
    """The index's shape for a gather along the axis, before and after it is broadcast."""
    at = axis % x.rank
    full = [*x.shape[:at], prod(index.shape[batch:]), *x.shape[at + 1 :]]
    return [size if d < batch or d == at else 1 for d, size in enumerate(full)], full


def _numpy(x: Symbol, index: Symbol, axis: int, batch_dims: int, result: Symbol) -> str:
    if not batch_dims:
        return f"np.take({x}, {index}, {axis})"
    thin, _ = _thin(x, index, axis, batch_dims)
    return f"np.take_along_axis({x}, {index}.reshape({thin}), {axis}).reshape({result.shape})"


def _torch(x: Symbol, index: Symbol, axis: int, batch_dims: int, result: Symbol) -> str:
    if batch_dims:
        thin, full = _thin(x, index, axis, batch_dims)
        picked = f"torch.gather({x}, {axis}, {index}.reshape({thin}).expand({full}))"
    elif index.rank == 1:
        return f"torch.index_select({x}, {axis}, {index})"
    elif x.rank == 2 and axis % 2 == 0:
        return f"torch.nn.functional.embedding({index}, {x})"
    else:
        picked = f"torch.index_select({x}, {axis}, {index}.reshape({index.size}))"
    return f"{picked}.reshape({result.shape})"


def _onnx(graph: OnnxGraph, x: Symbol, index: Symbol, axis: int, batch_dims: int) -> str:
    if not batch_dims:
        return graph.add("Gather", x, index, axis=axis)
    if axis % x.rank != batch_dims:
        raise Declined("ONNX has batch_dims only directly before the axis")
    return graph.add("GatherND", x, graph.last_axis(graph.cast(index)), batch_dims=batch_dims)


def _batch(index: TableTensor, batch_dims: int) -> Changes:
    return {"batch_dims": batch_dims + len(index.shape) * (batch_dims < 0)}


@op(
    x=Data("*batch *pre n *post"),
    index=Index("*batch *picks", into="n", wraps=True),
    axis=Axis("n"),
    batch_dims=Rank("batch", extension=True),
    returns="*batch *pre *picks *post",
    edges=("n", "picks", "batch pre", "post", "post"),
    numpy=_numpy,
    torch=_torch,
    onnx=_onnx,
    aliases={
        "index_select": Alias(narrowed={"index_ranks": (1,), "negative_indices": False}),
        "embedding": Alias({"axis": 0}, {"ranks": (2,), "negative_indices": False}),
        "gather_v2": Alias(),
        "Gather": Alias(),
    },
    imports=[
        Foreign("ttk:gather_v2 ttk:gather_v3", "x index axis", adapt=_batch, whole_axis=True),
        Foreign("atk:GatherV2 atk:IndexSelect", attrs="axis"),
        Foreign("atk:GatherV3", attrs="axis batch_dims", adapt=_batch),
        Foreign("aten:index_select", "x axis index", adapt=lambda index: {"index": index.flat()}),
        Foreign("atk:Take aten:take", adapt=lambda x: {"x": x.flat()}),
        Foreign("pypto:Gather", when=lambda row: tables.picks(row, elementwise=False)),
        "atk:Embedding ttk:embedding onnx:Gather aten:embedding",
    ],
)
def take(ref: Kit, x: Values, index: Array, axis: int, batch_dims: int = 0) -> Values:
    if not batch_dims:
        return x[ref.slices(axis % x.ndim, index)]
    # Index every axis up to `axis`, so that NumPy keeps the result's axes in order.
    axis %= x.ndim
    index = np.expand_dims(index, tuple(range(batch_dims, axis)))
    before = np.indices((*x.shape[:axis], *[1] * (index.ndim - axis)), sparse=True)[:axis]
    key = (*before, index)
    return x[key]
