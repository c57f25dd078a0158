"""`range(start, stop, step)`. Compilers rewrite an op that takes its index from here."""

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Foreign,
    Index,
    Integers,
    Kit,
    Number,
    Symbol,
    op,
)

_FAR = 1 << 30


def _torch(start: Symbol, stop: Symbol, step: int) -> str:
    """Dynamo cannot trace ends that are tensors, and a written count would compile each fill."""
    count = f"(-(({start}.long() - {stop}) // {step})).clamp(min=0).item()"
    return f"torch.arange({count}, dtype={start}.dtype, device={start}.device) * {step} + {start}"


@op(
    start=Integers("", low=-_FAR, high=_FAR, dtype=("int64", "int32")),
    stop=Integers("", low=-_FAR, high=_FAR, dtype="start"),
    step=Number(-_FAR, _FAR, 1),
    returns=Index("count", dtype="start"),
    sizes={"count": lambda start, stop, step: step and len(range(int(start), int(stop), step))},
    valid=lambda step: step != 0,
    odds=0.3,
    ramp=lambda first, count, step: {"start": first, "stop": first + count * step, "step": step},
    numpy="np.arange({start}, {stop}, {step}, np.{result.dtype})",
    torch=_torch,
    onnx=lambda graph, start, stop, step: graph.add(
        "Range", start, stop, graph.constant(step, start.dtype)
    ),
    aliases={"range": Alias(), "Range": Alias()},
    imports=Foreign("onnx:Range", "start stop step"),
)
def arange(ref: Kit, start: Array, stop: Array, step: int) -> Array:
    return np.arange(int(start), int(stop), step, dtype=np.int64)
