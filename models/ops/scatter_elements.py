"""ONNX's ScatterElements. Updates may be larger than the index; the leading corner is used."""

from strideproof.models.ir.form import (
    Alias,
    Array,
    Axis,
    Data,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Reduce,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ops import phrases, tables
from strideproof.models.ops.tables import Changes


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


def _one_update(x: TableTensor, index: TableTensor, updates: TableTensor) -> Changes:
    return {"updates": updates.spread(x, index.shape or (1,))}


def _aten(x: TableTensor, index: TableTensor, updates: TableTensor) -> Changes:
    return {} if updates.shape else _one_update(x, index, updates)


def _is_scatter(row: TableRow) -> bool:
    told = "reduce" in row.attrs or "scatter" in row.name
    return tables.has(row, 3) and told and "alpha" not in row.attrs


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
    imports=[
        Foreign("ttk:scatter_elements ttk:scatter_elements_v2", whole_axis=True, unique=True),
        Foreign("atk:Scatter atk:ScatterReduce", attrs="axis reduce include_self"),
        Foreign("atk:ScatterAdd", attrs="axis", fixed={"reduce": "add"}),
        Foreign("atk:ScatterValue", attrs="axis reduce", adapt=_one_update),
        Foreign(
            "pypto:Scatter",
            "x index",
            when=lambda row: tables.has(row, 2, "src"),
            adapt=lambda x, index, row: _one_update(x, index, tables.scalar(row, "src")),
        ),
        Foreign("pypto:ScatterTensor", when=_is_scatter),
        "onnx:ScatterElements onnx:Scatter",
        Foreign("aten:scatter aten:scatter_reduce", "x axis index updates reduce", adapt=_aten),
        Foreign("aten:scatter_add", "x axis index updates", fixed={"reduce": "add"}),
    ],
)
def scatter_elements(
    ref: Kit, x: Values, index: Array, updates: Values, axis: int, reduce: str
) -> Values:
    return ref.store(x, ref.elements(axis, index), updates[tuple(map(slice, index.shape))], reduce)
