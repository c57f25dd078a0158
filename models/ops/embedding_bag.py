"""Bags of rows from a table, each reduced. Padding does not count, and an empty bag gives 0."""

import numpy as np

from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.form import (
    Array,
    Data,
    Index,
    Kit,
    Offsets,
    Place,
    Reduce,
    Symbol,
    Values,
    op,
)
from strideproof.models.ops import phrases

_WAYS = {"sum": "add", "mean": "mean", "max": "max"}


def _numpy(
    weight: Symbol,
    index: Symbol,
    offsets: Symbol,
    mode: str,
    padding_index: int | None,
    result: Symbol,
) -> list[str]:
    zeros = f"np.zeros({result.shape}, {weight}.dtype)"
    return [
        f"bag = np.repeat(np.arange({result.shape[0]}), np.diff({offsets}))",
        f"kept = {index} != {-1 if padding_index is None else padding_index}",
        *phrases.numpy_store(
            zeros, "bag[kept]", f"{weight}[{index}[kept]]", _WAYS[mode], own=False
        ),
    ]


def _torch(
    weight: Symbol, index: Symbol, offsets: Symbol, mode: str, padding_index: int | None
) -> str:
    if index.dtype != offsets.dtype:
        index, offsets = index.long, offsets.long
    return (
        f"torch.nn.functional.embedding_bag({index}, {weight}, {offsets}, mode={mode!r}, "
        f"include_last_offset=True, padding_idx={padding_index})"
    )


@op(
    weight=Data("rows cols"),
    index=Index("k", into="rows"),
    offsets=Offsets("bags+1", into="k"),
    mode=Reduce(_WAYS),
    padding_index=Place("rows"),
    returns="bags cols",
    dtypes=FLOATS,
    edges=("rows", "cols", "cols", "k", "k", "bags"),
    numpy=_numpy,
    torch=_torch,
)
def embedding_bag(
    ref: Kit, weight: Values, index: Array, offsets: Array, mode: str, padding_index: int | None
) -> Values:
    bag, _ = ref.runs(np.diff(offsets))
    kept = index != (-1 if padding_index is None else padding_index)
    zeros = ref.full((len(offsets) - 1, weight.shape[1]), 0, weight.dtype)
    return ref.store(zeros, bag[kept], weight[index[kept]], _WAYS[mode], include_self=False)
