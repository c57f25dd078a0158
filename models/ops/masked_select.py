"""The elements of x under the mask, in row-major order."""

import numpy as np

from strideproof.models.ir.form import Alias, Array, Data, Kit, Mask, OnnxGraph, Symbol, Values, op


def _onnx(graph: OnnxGraph, x: Symbol, mask: Symbol) -> str:
    under = graph.reshape(graph.expand(mask, mask.shape, x.shape), [x.size])
    return graph.add("Compress", graph.reshape(x, [x.size]), under, axis=0)


@op(
    x=Data("*shape"),
    mask=Mask("*shape", broadcasts=True),
    returns="count",
    sizes={"count": lambda mask, shape: np.count_nonzero(np.broadcast_to(mask, shape))},
    numpy="np.asarray({x})[np.broadcast_to({mask}, {x.shape})]",
    torch="torch.masked_select({x}, {mask})",
    onnx=_onnx,
    aliases={"boolean_mask": Alias()},
)
def masked_select(ref: Kit, x: Values, mask: Array) -> Values:
    return x[np.broadcast_to(mask, x.shape)]
