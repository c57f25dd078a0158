"""A copy of x, with values stored or added where advanced indexing points."""

from collections.abc import Sequence
from math import prod

from strideproof.models.ir.form import (
    Array,
    Axes,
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
from strideproof.models.ir.shapes import broadcast_shapes, normal_axes
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases, tables
from strideproof.models.ops.tables import Changes


def _fitted(values: Symbol, rank: int) -> str:
    """Without the leading axes of size 1 that assignment allows."""
    spare = values.rank - rank
    return f"{values}.reshape({values.shape[spare:]})" if spare > 0 else str(values)


def _numpy(
    x: Symbol,
    values: Symbol,
    index: list[Symbol],
    axes: Sequence[int],
    accumulate: bool,
    picks: Shape,
) -> list[str]:
    key, rank = phrases.axes_key(x.rank, index, axes), x.rank - len(axes) + len(picks)
    fitted = _fitted(values, rank)
    if accumulate and values.shape:  # `add.at` misreads values that it has to broadcast
        fitted = f"np.broadcast_to({fitted}, {x}[{key}].shape)"
    return phrases.numpy_store(str(x), key, fitted, "add" if accumulate else "none")


def _torch(
    x: Symbol,
    values: Symbol,
    index: list[Symbol],
    axes: Sequence[int],
    accumulate: bool,
    picks: Shape,
    in_place: bool,
) -> str:
    key, rank = phrases.axes_key(x.rank, index, axes, "None"), x.rank - len(axes) + len(picks)
    name = phrases.method("index_put", in_place)
    return f"torch.ops.aten.{name}({x}, [{key}], {_fitted(values, rank)}, {accumulate})"


def _onnx(
    graph: OnnxGraph,
    x: Symbol,
    values: Symbol,
    index: list[Symbol],
    axes: Sequence[int],
    accumulate: bool,
    pre: Shape,
    picks: Shape,
    post: Shape,
) -> str:
    x_perm, coordinates, slots_perm = phrases.onnx_picks(graph, x.rank, index, axes, picks)
    slots = (*pre, *picks, *post)
    spare = max(0, values.rank - len(slots))
    name = graph.reshape(values, values.shape[spare:]) if spare else values
    updates = graph.transpose(graph.expand(name, values.shape[spare:], slots), slots_perm)
    how = "add" if accumulate else "none"
    made = graph.add("ScatterND", graph.transpose(x, x_perm), coordinates, updates, reduction=how)
    return graph.transpose(made, phrases.inverse(x_perm))


def _unflattened(
    x: TableTensor, values: TableTensor, index: list[TableTensor], axes: Sequence[int] | None
) -> Changes:
    """A kernel takes its values flat."""
    if len(values.shape) != 1:
        return {}
    named = normal_axes(axes or range(len(index)), len(x.shape))
    rest = tuple(size for d, size in enumerate(x.shape) if d not in named)
    at = named[0] if named[-1] - named[0] == len(named) - 1 else 0
    slots = rest[:at] + broadcast_shapes([one.shape for one in index]) + rest[at:]
    return {"values": values.shaped(*slots)} if prod(slots) == values.shape[0] else {}


def _along(
    x: TableTensor,
    places: TableTensor,
    values: TableTensor,
    alpha: TableTensor | None,
    row: TableRow,
) -> Changes:
    """`x[places] = values` or `+= alpha * values`, on one axis."""
    return {
        "x": x.shaped(*x.shape or (1,)),
        "values": tables.scaled(values, alpha),
        "index": [places],
        "axes": (row.integer("axis", 0),),
    }


def _columns(places: TableTensor) -> Changes:
    return {"index": tables.columns(places)}


def _subscripted(x: TableTensor, key: list[TableTensor | None], values: TableTensor) -> Changes:
    """Values that are not broadcast tell how many places a mask has."""
    guess = tables.subscripts(key)
    axes = guess["axes"]
    if not axes or len(values.shape) != len(x.shape) - len(axes) + 1:
        return guess
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    return tables.subscripts(key, values.shape[at])


def _flat(x: TableTensor, places: TableTensor, values: TableTensor) -> Changes:
    return {"x": x.flat(), "values": values.flat(), "index": [places.flat()]}


_ROWS, _ADDS = "x places values alpha?", {"accumulate": True}


@op(
    x=Data("*pre *named *post", written=True),
    values=Data("*pre *picks *post", broadcasts="assigned"),
    index=Index("*picks", into="*named", wraps=True, variadic=True, broadcasts=True),
    axes=Axes("named"),
    accumulate=Reduce({False: "none", True: "add"}),
    edges=("named", "picks", "pre post", "pre", "post", "post"),
    odds=1.5,
    numpy=_numpy,
    torch=_torch,
    torch_wraps=True,
    onnx=_onnx,
    imports=[
        Foreign(
            "ttk:index_put_v2",
            "x values _ _ index",
            adapt=lambda x, values, index, axes: (
                _unflattened(x, values, index, axes) | {"declared": None}
            ),
        ),
        Foreign("atk:IndexPut atk:IndexPutImpl", attrs="accumulate", adapt=_unflattened),
        Foreign(
            "pypto:IndexPut_",
            when=lambda row: "accumulate" in row.attrs,
            adapt=_unflattened,
            unique=True,
        ),
        Foreign("ttk:scatter_update ttk:inplace_update", _ROWS, adapt=_along),
        Foreign(
            "ttk:scatter_add ttk:inplace_add ttk:inplace_index_add "
            "ttk:inplace_scatter_add ttk:tf_scatter_add",
            _ROWS,
            fixed=_ADDS,
            adapt=_along,
        ),
        Foreign("atk:IndexAdd atk:IndexAddV2", _ROWS, attrs="axis", fixed=_ADDS, adapt=_along),
        Foreign("atk:TfScatterAdd", _ROWS, fixed=_ADDS, adapt=_along),
        Foreign(
            "pypto:IndexAdd_",
            "x values places",
            when=lambda row: tables.has(row, 3, "alpha"),
            fixed=_ADDS,
            adapt=lambda x, places, values, row: _along(
                x, places, values, tables.scalar(row, "alpha"), row
            ),
        ),
        Foreign(
            "ttk:index_fill atk:IndexFill",
            _ROWS,
            attrs="axis",
            adapt=lambda x, places, values, row: _along(x, places, values.spread(x), None, row),
        ),
        Foreign("ttk:scatter_nd_update atk:ScatterNdUpdate onnx:ScatterND", _ROWS, adapt=_columns),
        Foreign("ttk:scatter_nd_add", _ROWS, fixed=_ADDS, adapt=_columns),
        Foreign(
            "aten:index_put aten:_index_put_impl aten:_unsafe_index_put",
            "x key values accumulate",
            adapt=_subscripted,
        ),
        Foreign("aten:put", "x places values accumulate", adapt=_flat),
    ],
)
def index_put(
    ref: Kit, x: Values, values: Values, *index: Array, axes: Sequence[int], accumulate: bool
) -> Values:
    key = ref.slices([axis % x.ndim for axis in axes], index)
    return ref.store(x, key, values, "add" if accumulate else "none")
