"""The write into a paged cache: row `i` goes to slot `slots[i]`. A negative slot is skipped."""

from math import prod

import numpy as np

from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, OnnxGraph, Symbol, Values, op
from strideproof.models.ops import phrases


def _live(slots: Symbol, rows: Symbol, block_size: int) -> tuple[str, str]:
    """The key and the rows of the slots that are not padding."""
    live, size = f"[{slots} >= 0]" if slots.negative else "", max(block_size, 1)
    first = f"[:{slots.size}]" if rows.shape[0] > slots.size else ""
    return f"{slots.long}{live} // {size}, {slots.long}{live} % {size}", f"{rows}{first}{live}"


def _torch(cache: Symbol, rows: Symbol, slots: Symbol, block_size: int, in_place: bool) -> str:
    key, live = _live(slots, rows, block_size)
    return f"{cache}.{phrases.method('index_put', in_place)}(({key}), {live})"


def _onnx(graph: OnnxGraph, cache: Symbol, rows: Symbol, slots: Symbol) -> str:
    numbers, used = graph.cast(slots), graph.slice(rows, [0], slots.shape)
    live = graph.add("GreaterOrEqual", numbers, graph.constant(0))
    numbers, used = (graph.add("Compress", one, live, axis=0) for one in (numbers, used))
    flat = graph.reshape(cache, [prod(cache.shape[:2]), *cache.shape[2:]])
    return graph.reshape(graph.add("ScatterND", flat, graph.last_axis(numbers), used), cache.shape)


@op(
    cache=Data("blocks block_size *row", written=True),
    rows=Data("k *row", larger="k"),
    slots=Index("k", into="blocks*block_size", padding="negative"),
    edges=("blocks", "block_size", "k", "k", "row", "row"),
    numpy=lambda cache, rows, slots, block_size: phrases.numpy_store(
        str(cache), *_live(slots, rows, block_size), "none"
    ),
    torch=_torch,
    onnx=_onnx,
    aliases={"reshape_and_cache": Alias(), "scatter_pa_cache": Alias()},
)
def paged_scatter(ref: Kit, cache: Values, rows: Values, slots: Array) -> Values:
    (live,) = np.nonzero(slots >= 0)
    return ref.store(cache, np.divmod(slots[live], cache.shape[1]), rows[live])
