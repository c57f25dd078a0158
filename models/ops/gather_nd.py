"""ONNX's GatherND. The index's last axis holds coordinates, and its first `batch_dims` are x's."""

import numpy as np

from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, Rank, Symbol, Values, op


def _key(index: Symbol, batch: int, count_to: str) -> str:
    rank = index.rank - 1
    own = [
        f"{count_to.format(n)}.reshape({[n] + [1] * (rank - 1 - d)})"
        for d, n in enumerate(index.shape[:batch])
    ]
    return ", ".join([*own, *(f"{index}[..., {at}]" for at in range(index.shape[-1]))])


def _torch(x: Symbol, index: Symbol, batch_dims: int) -> str:
    key = _key(index, batch_dims, f"torch.arange({{}}, device={x}.device)")
    return f"torch.ops.aten.index({x}, [{key}])"


@op(
    x=Data("*batch *at *post"),
    index=Index("*batch *picks #at", into="*at", wraps=True),
    batch_dims=Rank("batch"),
    returns="*batch *picks *post",
    numpy=lambda x, index, batch_dims: f"{x}[{_key(index, batch_dims, 'np.arange({})')}]",
    torch=_torch,
    torch_wraps=True,
    onnx=lambda graph, x, index, batch_dims: graph.add(
        "GatherND", x, graph.cast(index), batch_dims=batch_dims
    ),
    aliases={"GatherND": Alias()},
    imports="ttk:gather_nd atk:GatherNd onnx:GatherND",
)
def gather_nd(ref: Kit, x: Values, index: Array, batch_dims: int) -> Values:
    own = np.indices(index.shape[:-1], sparse=True)[:batch_dims]
    key = (*own, *np.moveaxis(index, -1, 0))
    return x[key]
