"""A copy of x whose places under the mask take source's elements in row-major order."""

import numpy as np

from strideproof.models.ir.form import (
    Array,
    Data,
    Foreign,
    Kit,
    Mask,
    OnnxGraph,
    Symbol,
    Values,
    op,
)
from strideproof.models.ops import phrases, tables


def _numpy(x: Symbol, mask: Symbol, source: Symbol) -> list[str]:
    stored = phrases.numpy_store(str(x), "under", f"{source}.reshape(-1)[: under.sum()]", "none")
    return [f"under = np.broadcast_to({mask}, {x.shape})", *stored]


def _onnx(graph: OnnxGraph, x: Symbol, mask: Symbol, source: Symbol) -> str:
    under = graph.reshape(graph.expand(mask, mask.shape, x.shape), [x.size])
    places = graph.add("Transpose", graph.add("NonZero", under))
    count = graph.slice(graph.add("Shape", places), [0], [1])
    taken = graph.add("Slice", graph.reshape(source, [source.size]), graph.constant([0]), count)
    return graph.reshape(graph.add("ScatterND", graph.reshape(x, [x.size]), places, taken), x.shape)


@op(
    x=Data("*shape", written=True),
    mask=Mask("*shape", broadcasts=True, most="*given"),
    source=Data("*given"),
    numpy=_numpy,
    torch=lambda x, mask, source, in_place: (
        f"{x}.{phrases.method('masked_scatter', in_place)}({mask}, {source})"
    ),
    onnx=_onnx,
    imports=["ttk:masked_scatter", Foreign("aten:masked_scatter", adapt=tables.under)],
)
def masked_scatter(ref: Kit, x: Values, mask: Array, source: Values) -> Values:
    under = np.broadcast_to(mask, x.shape)
    return ref.store(x, under, source.reshape(-1)[: np.count_nonzero(under)])
