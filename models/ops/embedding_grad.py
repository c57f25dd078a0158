"""The gradient of a table: each row sums, or averages, the rows of grad that picked it.

The padding row, and a row that nothing picked, hold 0.
"""

from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    Place,
    Reduce,
    Size,
    Symbol,
    Values,
    op,
)
from strideproof.models.ops import phrases

_WAYS = {False: "add", True: "mean"}


def _numpy(
    grad: Symbol, index: Symbol, padding_index: int | None, scale_grad_by_freq: bool, result: Symbol
) -> list[str]:
    zeros = f"np.zeros({result.shape}, {grad}.dtype)"
    key, rows = f"np.asarray({index})[kept]", f"{grad}[kept]"
    return [
        f"kept = {index} != {-1 if padding_index is None else padding_index}",
        *phrases.numpy_store(zeros, key, rows, _WAYS[scale_grad_by_freq], own=False),
    ]


def _torch(
    grad: Symbol,
    index: Symbol,
    num_weights: int,
    padding_index: int | None,
    scale_grad_by_freq: bool,
) -> str:
    padding = -1 if padding_index is None else padding_index
    return (
        f"torch.ops.aten.embedding_dense_backward({grad}, {index.long}, {num_weights}, "
        f"{padding}, {scale_grad_by_freq})"
    )


@op(
    grad=Data("*picks cols"),
    index=Index("*picks", into="rows"),
    num_weights=Size("rows"),
    padding_index=Place("rows"),
    scale_grad_by_freq=Reduce(_WAYS),
    returns="rows cols",
    dtypes=FLOATS,
    edges=("picks", "picks", "cols", "cols", "rows"),
    numpy=_numpy,
    torch=_torch,
    aliases={"embedding_dense_backward": Alias()},
    imports=Foreign(
        "aten:embedding_dense_backward",
        "grad index num_weights padding_index scale_grad_by_freq",
        adapt=lambda padding_index: {
            "padding_index": None if padding_index == -1 else padding_index
        },
    ),
)
def embedding_grad(
    ref: Kit,
    grad: Values,
    index: Array,
    num_weights: int,
    padding_index: int | None,
    scale_grad_by_freq: bool,
) -> Values:
    kept = index != (-1 if padding_index is None else padding_index)
    zeros = ref.full((num_weights, grad.shape[-1]), 0, grad.dtype)
    return ref.store(zeros, index[kept], grad[kept], _WAYS[scale_grad_by_freq], include_self=False)
