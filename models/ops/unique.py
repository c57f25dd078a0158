"""The distinct values in ascending order, each element's place among them, and their counts."""

import numpy as np

from strideproof.models.ir.dtypes import FLOATS, NAMES, REALS, widened
from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    Lengths,
    OnnxGraph,
    Skip,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ops.tables import Changes


def _numpy(x: Symbol) -> list[str]:
    wide = ".astype(np.float64)" * (x.dtype in FLOATS)
    return [
        f"kept, places, counts = np.unique({x}{wide}, return_inverse=True, return_counts=True)",
        f"kept.astype({x}.dtype), places.reshape({x.shape}), counts",
    ]


def _onnx(graph: OnnxGraph, x: Symbol) -> tuple[str, str, str]:
    kept, _, places, counts = graph.add_many("Unique", 4, graph.reshape(x, [x.size]), sorted=1)
    return kept, graph.reshape(places, x.shape), counts


def _of_elements(x: TableTensor, row: TableRow) -> Changes:
    if "axis" in row.attrs and len(x.shape) > 1:
        raise Skip("distinct slices along an axis have no counterpart")
    return {}


@op(
    x=Data("*shape", compared=True, nan=False),
    returns=("distinct", Index("*shape"), Lengths("distinct")),
    sizes={"distinct": lambda x: len(np.unique(widened(x) if NAMES[x.dtype] in FLOATS else x))},
    dtypes=REALS,
    numpy=_numpy,
    torch="torch.unique({x}, sorted=True, return_inverse=True, return_counts=True)",
    onnx=_onnx,
    aliases={"unique_with_counts": Alias(), "Unique": Alias()},
    imports=Foreign(
        "ttk:unique_with_counts_and_sorting atk:Unique atk:Unique2 onnx:Unique "
        "aten:_unique aten:_unique2",
        adapt=_of_elements,
    ),
)
def unique(ref: Kit, x: Values) -> tuple[Values, Array, Array]:
    _, places, counts = np.unique(ref.values(x), return_inverse=True, return_counts=True)
    places = places.reshape(x.shape).astype(np.int64)
    # As stores that collide, so that either zero may stand for both.
    kept = ref.store(ref.full(counts.shape, 0, x.dtype), places, x)
    return kept, places, counts.astype(np.int64)
