"""Bags of rows from a table, each reduced. Padding does not count, and an empty bag gives 0."""

import numpy as np

from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.form import (
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    Offsets,
    Place,
    Reduce,
    Skip,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ops import phrases
from strideproof.models.ops.tables import Changes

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


def _bags(
    weight: TableTensor,
    index: TableTensor,
    offsets: TableTensor,
    weights: TableTensor | None,
    mode: str,
    padding_index: int | None,
    row: TableRow,
) -> Changes:
    """PyTorch's arguments. Tables mark weights as absent by a range that is null or infinite."""
    given = row.name.startswith("aten.")
    if "mode_number" in row.attrs:
        mode = dict(enumerate(_WAYS)).get(row.integer("mode_number"), "unknown")
    weighted = weights and (given or (weights.span and np.isfinite(weights.span).all()))
    if mode == "sum" and weighted:
        raise Skip("weights for each sample have no counterpart")
    count = weight.shape[0] if weight.shape else 0
    pads = padding_index is not None and padding_index != -1 and -count <= padding_index < count
    ends = offsets.flat().shape[0] + (not row.integer("include_last_offset", 0))
    if offsets.values is not None and offsets.shape != (ends,):
        last = np.array([index.flat().shape[0]], offsets.dtype)
        offsets = TableTensor.of(np.concatenate([offsets.values.reshape(-1), last]))
    return {
        "index": index.flat(),
        "offsets": offsets.shaped(ends),
        "mode": mode,
        "padding_index": (padding_index or 0) % count if pads else None,
    }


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
    imports=[
        Foreign(
            "ttk:embedding_bag",
            "weight index offsets weights?",
            adapt=_bags,
            whole_axis=True,
            renames={"padding_index": "padding_idx"},
            exports={"include_last_offset": True},
        ),
        Foreign(
            "atk:EmbeddingBag",
            "weight index offsets weights?",
            attrs="_ mode_number _ include_last_offset padding_index",
            adapt=_bags,
        ),
        Foreign(
            "aten:_embedding_bag aten:_embedding_bag_forward_only",
            "weight index offsets _ mode_number _ weights? include_last_offset padding_index",
            attrs="mode_number include_last_offset",
            adapt=_bags,
        ),
    ],
)
def embedding_bag(
    ref: Kit, weight: Values, index: Array, offsets: Array, mode: str, padding_index: int | None
) -> Values:
    bag, _ = ref.runs(np.diff(offsets))
    kept = index != (-1 if padding_index is None else padding_index)
    zeros = ref.full((len(offsets) - 1, weight.shape[1]), 0, weight.dtype)
    return ref.store(zeros, bag[kept], weight[index[kept]], _WAYS[mode], include_self=False)
