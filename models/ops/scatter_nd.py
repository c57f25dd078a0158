"""ONNX's ScatterND: updates stored or combined at the coordinates on the index's last axis."""

import numpy as np

from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, Reduce, Symbol, Values, op
from strideproof.models.ir.outcome import Declined
from strideproof.models.ops import phrases


def _key(index: Symbol) -> str:
    return ", ".join(f"{index}[..., {at}]" for at in range(index.shape[-1]))


def _torch(x: Symbol, index: Symbol, updates: Symbol, reduce: str, in_place: bool) -> str:
    if reduce not in ("none", "add"):
        raise Declined("PyTorch stores and adds at coordinates, and has no other reduction there")
    name = phrases.method("index_put", in_place)
    return f"torch.ops.aten.{name}({x}, [{_key(index)}], {updates}, {reduce == 'add'})"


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
)
def scatter_nd(ref: Kit, x: Values, index: Array, updates: Values, reduce: str) -> Values:
    return ref.store(x, tuple(np.moveaxis(index, -1, 0)), updates, reduce)
