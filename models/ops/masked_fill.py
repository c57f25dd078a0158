"""A copy of x, with one value in each place under the mask."""

import numpy as np

from strideproof.models.ir.form import Array, Data, Foreign, Kit, Mask, Values, op
from strideproof.models.ops import phrases, tables


@op(
    x=Data("*shape", written=True),
    mask=Mask("*shape", broadcasts=True),
    value=Data(""),
    numpy="np.where({mask}, {value}, {x})",
    torch=lambda x, mask, value, in_place: (
        f"{x}.{phrases.method('masked_fill', in_place)}({mask}, {value})"
    ),
    onnx=lambda graph, x, mask, value: graph.add("Where", mask, value, x),
    imports=Foreign(
        "ttk:masked_fill atk:MaskedFillScalar atk:MaskedFillTensor aten:masked_fill",
        adapt=lambda x, mask, value: tables.under(x, mask) | {"value": value.spread(x)},
    ),
)
def masked_fill(ref: Kit, x: Values, mask: Array, value: Values) -> Values:
    return ref.store(x, np.broadcast_to(mask, x.shape), value)
