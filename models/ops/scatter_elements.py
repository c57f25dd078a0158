"""ONNX's ScatterElements. Updates may be larger than the index; the leading corner is used."""

from strideproof.models.ir.form import (
    Alias,
    Array,
    Axis,
    Data,
    Index,
    Kit,
    OnnxGraph,
    Reduce,
    Symbol,
    Values,
    op,
)
from strideproof.models.ops import phrases


def _numpy(x: Symbol, index: Symbol, updates: Symbol, axis: int, reduce: str) -> list[str]:
    corner = f"[{', '.join(f':{n}' for n in index.shape)}]" * (updates.shape != index.shape)
    return phrases.numpy_store(
        str(x), phrases.elements_key(index, axis), f"{updates}{corner}", reduce
    )


def _torch(
    x: Symbol, index: Symbol, updates: Symbol, axis: int, reduce: str, in_place: bool
) -> str:
    name = {"none": "scatter", "add": "scatter_add"}.get(reduce, "scatter_reduce")
    how = f", {phrases.TORCH_REDUCES[reduce]!r}" if name == "scatter_reduce" else ""
    start = f"{x}.{name}_(" if in_place else f"torch.{name}({x}, "
    return f"{start}{axis}, {index}, {updates}{how})"


def _onnx(
    graph: OnnxGraph, x: Symbol, index: Symbol, updates: Symbol, axis: int, reduce: str
) -> str:
    whole = updates.shape == index.shape
    used = updates if whole else graph.slice(updates, [0] * index.rank, index.shape)
    return graph.add("ScatterElements", x, index, used, axis=axis, reduction=reduce)


@op(
    x=Data("*pre n *post", larger="pre post", written=True),
    index=Index("*pre k *post", into="n", wraps=True, along="k"),
    updates=Data("*pre k *post", larger="pre k post"),
    axis=Axis("n"),
    reduce=Reduce(("none", "add", "mul", "max", "min")),
    edges=("n", "n", "k", "k", "pre", "post", "pre post", "pre k post"),
    odds=2.0,  # stores have more ways to go wrong than loads
    numpy=_numpy,
    torch=_torch,
    onnx=_onnx,
    aliases={
        "scatter": Alias({"reduce": "none"}),
        "scatter_add": Alias({"reduce": "add"}),
        "scatter_reduce": Alias(narrowed={"reduces": ("add", "mul", "max", "min")}),
        "put_along_axis": Alias({"reduce": "none"}),
        "ScatterElements": Alias(),
    },
)
def scatter_elements(
    ref: Kit, x: Values, index: Array, updates: Values, axis: int, reduce: str
) -> Values:
    return ref.store(x, ref.elements(axis, index), updates[tuple(map(slice, index.shape))], reduce)
