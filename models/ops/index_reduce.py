"""Slice `i` of source stored in, or combined into, slice `index[i]` of a copy of x."""

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Axis,
    Data,
    Flag,
    Foreign,
    Index,
    Kit,
    OnnxGraph,
    Reduce,
    Skip,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ops import phrases, tables
from strideproof.models.ops.tables import Changes


def _numpy(
    x: Symbol, index: Symbol, source: Symbol, axis: int, reduce: str, include_self: bool
) -> list[str]:
    return phrases.numpy_store(
        str(x), phrases.axes_key(x.rank, [index], [axis]), source, reduce, include_self
    )


def _torch(
    x: Symbol,
    index: Symbol,
    source: Symbol,
    axis: int,
    reduce: str,
    include_self: bool,
    in_place: bool,
) -> str:
    end = "_" * in_place
    if reduce == "none":
        return f"{x}.index_copy{end}({axis}, {index.long}, {source})"
    if reduce == "add":
        cleared = "" if include_self else f".index_fill{end}({axis}, {index.long}, 0)"
        return f"{x}{cleared}.index_add{end}({axis}, {index}, {source})"
    how = phrases.TORCH_REDUCES[reduce]
    return f"{x}.index_reduce{end}({axis}, {index}, {source}, {how!r}, include_self={include_self})"


def _onnx(
    graph: OnnxGraph,
    x: Symbol,
    index: Symbol,
    source: Symbol,
    axis: int,
    reduce: str,
    include_self: bool,
) -> str:
    return phrases.onnx_slices(graph, x, index, str(source), axis, reduce, include_self)


def _flat_index(x: TableTensor, index: TableTensor, source: TableTensor) -> Changes:
    """TensorFlow's scatters allow an index of any rank."""
    if source.shape != (*index.shape, *x.shape[1:]):
        raise Skip(f"updates of {list(source.shape)} are not one row of x for each index")
    return {"index": index.flat(), "source": source.shaped(*index.flat().shape, *x.shape[1:])}


def _aten(index: TableTensor, source: TableTensor, row: TableRow) -> Changes:
    alpha = row.attrs.get("alpha", 1)
    factor = None if alpha == 1 else TableTensor.of(np.array(alpha))
    return {"index": index.flat(), "source": tables.scaled(source, factor)}


_ROW_KERNELS = {
    "none": "ttk:scatter_update ttk:inplace_update",
    "add": "ttk:scatter_add ttk:inplace_add atk:TfScatterAdd",
    **{how: f"ttk:scatter_{how}" for how in ("mul", "max", "min")},
}


@op(
    x=Data("*pre n *post", written=True),
    index=Index("k", into="n", wraps=True),
    source=Data("*pre k *post"),
    axis=Axis("n"),
    reduce=Reduce(),
    include_self=Flag(True),
    edges=("n", "k", "k", "pre", "post", "post"),
    numpy=_numpy,
    torch=_torch,
    onnx=_onnx,
    aliases={
        name: Alias({"reduce": how, "include_self": True}, {"negative_indices": False})
        for name, how in (("index_add", "add"), ("index_copy", "none"))
    },
    imports=[
        Foreign(
            "ttk:inplace_index_add atk:IndexAdd atk:IndexAddV2",
            "x index source alpha?",
            attrs="axis",
            fixed={"reduce": "add", "include_self": True},
            adapt=lambda source, alpha: {"source": tables.scaled(source, alpha)},
        ),
        *(
            Foreign(f"aten:index_{name}", "x axis index source", fixed={"reduce": how}, adapt=_aten)
            for name, how in (("add", "add"), ("copy", "none"))
        ),
        Foreign("aten:index_reduce", "x axis index source reduce", adapt=_aten),
        *(
            Foreign(
                names, fixed={"axis": 0, "reduce": how, "include_self": True}, adapt=_flat_index
            )
            for how, names in _ROW_KERNELS.items()
        ),
    ],
)
def index_reduce(
    ref: Kit, x: Values, index: Array, source: Values, axis: int, reduce: str, include_self: bool
) -> Values:
    return ref.store(x, ref.slices(axis % x.ndim, index), source, reduce, include_self)
