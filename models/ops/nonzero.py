"""The coordinates of the elements that are not zero, one element to a row, in row-major order."""

import numpy as np

from strideproof.models.ir.dtypes import REALS, widened
from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, OnnxGraph, Symbol, Values, op
from strideproof.models.ir.outcome import Declined


def _onnx(graph: OnnxGraph, x: Symbol) -> str:
    if not x.rank:
        raise Declined("ONNX Runtime gives a scalar one coordinate, where ONNX gives it none")
    return graph.add("Transpose", graph.add("NonZero", x))


@op(
    x=Data("*shape", compared=True),
    returns=Index("count #shape"),
    sizes={"count": lambda x: np.count_nonzero(widened(x))},
    dtypes=REALS,
    numpy="np.argwhere({x} != 0).astype(np.int64)",
    torch="torch.nonzero({x})",
    onnx=_onnx,
    aliases={"argwhere": Alias(), "NonZero": Alias()},
)
def nonzero(ref: Kit, x: Values) -> Array:
    return np.argwhere(ref.values(x) != 0).astype(np.int64)
