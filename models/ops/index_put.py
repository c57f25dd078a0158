"""A copy of x, with values stored or added where advanced indexing points."""

from collections.abc import Sequence

from strideproof.models.ir.form import (
    Array,
    Axes,
    Data,
    Index,
    Kit,
    OnnxGraph,
    Reduce,
    Symbol,
    Values,
    op,
)
from strideproof.models.ir.tensor import Shape
from strideproof.models.ops import phrases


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
)
def index_put(
    ref: Kit, x: Values, values: Values, *index: Array, axes: Sequence[int], accumulate: bool
) -> Values:
    key = ref.slices([axis % x.ndim for axis in axes], index)
    return ref.store(x, key, values, "add" if accumulate else "none")
