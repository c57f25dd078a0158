"""The coordinates of the elements that are not zero, one element to a row, in row-major order."""

import numpy as np

from strideproof.models.ir.dtypes import REALS, widened
from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, Values, op


@op(
    x=Data("*shape", compared=True),
    returns=Index("count #shape"),
    sizes={"count": lambda x: np.count_nonzero(widened(x))},
    dtypes=REALS,
    numpy="np.argwhere({x} != 0).astype(np.int64)",
    torch="torch.nonzero({x})",
    onnx=lambda graph, x: graph.add("Transpose", graph.add("NonZero", x)),
    aliases={"argwhere": Alias(), "NonZero": Alias()},
    imports="ttk:non_zero atk:NonzeroV2 onnx:NonZero aten:nonzero",
)
def nonzero(ref: Kit, x: Values) -> Array:
    return np.argwhere(ref.values(x) != 0).astype(np.int64)
