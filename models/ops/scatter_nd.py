"""ONNX's ScatterND: updates stored or combined at the coordinates on the index's last axis."""

from math import prod

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Foreign,
    Index,
    Kit,
    Reduce,
    Skip,
    Span,
    Symbol,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases
from strideproof.models.ops.tables import Changes


def _key(index: Symbol) -> str:
    return ", ".join(f"{index}[..., {at}]" for at in range(index.shape[-1]))


def _torch(x: Symbol, index: Symbol, updates: Symbol, reduce: str, in_place: bool) -> list[str]:
    if reduce in ("none", "add"):
        name = phrases.method("index_put", in_place)
        return [f"torch.ops.aten.{name}({x}, [{_key(index)}], {updates}, {reduce == 'add'})"]
    # The other reductions go along one axis only. Looking the rows up checks each coordinate.
    at, post, count = x.shape[: index.shape[-1]], x.shape[index.shape[-1] :], prod(index.shape[:-1])
    numbered = f"torch.arange({prod(at)}, device={x}.device).reshape({at})"
    flat, terms = f"{x}.reshape({[prod(at), *post]})", f"{updates}.reshape({[count, *post]})"
    how = phrases.TORCH_REDUCES[reduce]
    made = f"{flat}.index_reduce(0, rows, {terms}, {how!r}).reshape({x.shape})"
    return [
        f"rows = torch.ops.aten.index({numbered}, [{_key(index)}]).reshape({count})",
        f"{x}.copy_({made})" if in_place else made,
    ]


def _into_zeros(updates: TableTensor, declared: Shape | None) -> Changes:
    """TensorFlow's ScatterNd has no x."""
    if declared is None:
        raise Skip("it gives no output shape")
    return {"x": TableTensor(updates.dtype, declared, Span(0, 0))}


@op(
    x=Data("*at *post", written=True),
    index=Index("*picks #at", into="*at", wraps=True),
    updates=Data("*picks *post"),
    reduce=Reduce(("none", "add", "mul", "max", "min")),
    numpy=lambda x, index, updates, reduce: phrases.numpy_store(
        str(x), _key(index), updates, reduce
    ),
    torch=_torch,
    torch_wraps=True,
    onnx=lambda graph, x, index, updates, reduce: graph.add(
        "ScatterND", x, graph.cast(index), updates, reduction=reduce
    ),
    aliases={
        "ScatterND": Alias(),
        "scatter_nd_update": Alias({"reduce": "none"}),
        **{f"scatter_nd_{how}": Alias({"reduce": how}) for how in ("add", "mul", "max", "min")},
    },
    imports=[
        Foreign("ttk:scatter_nd_update ttk:tensor_scatter_update", fixed={"reduce": "none"}),
        Foreign("ttk:scatter_nd_add ttk:scatter_non_aliasing_add", fixed={"reduce": "add"}),
        *(Foreign(f"ttk:scatter_nd_{how}", fixed={"reduce": how}) for how in ("mul", "max", "min")),
        Foreign("ttk:scatter_nd", "index updates", fixed={"reduce": "add"}, adapt=_into_zeros),
        "atk:ScatterNdUpdate onnx:ScatterND",
    ],
)
def scatter_nd(ref: Kit, x: Values, index: Array, updates: Values, reduce: str) -> Values:
    return ref.store(x, tuple(np.moveaxis(index, -1, 0)), updates, reduce)
