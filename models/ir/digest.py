"""The hash that names a stored case. Its encoding is spelled out, since it must never change.

Whatever a case gains later enters the encoding only where a case uses it.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256  # the fastest standard hash, where the CPU has instructions for it
from typing import TYPE_CHECKING

import numpy as np

from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Shape

if TYPE_CHECKING:
    from strideproof.models.ir.case import Case, Node


def digest(case: "Case") -> bytes:
    state = sha256()
    for name, tensor in case.inputs.items():
        state.update(_layout(name, tensor.dtype, tensor.shape, tensor.strides, tensor.offset))
        source = tensor.source
        state.update(
            _fill(source).encode()
            if isinstance(source, Fill)
            else tensor.storage().view(np.uint8).data
        )
    if "graph" not in case.shared:
        case.shared["graph"] = ", ".join(_graph(case))
    formulas = [size.text for size in case.extents() if isinstance(size, Dynamic)]
    state.update(f"({case.shared['graph']}, {formulas!r})".encode())
    return state.digest()[:16]


@lru_cache(maxsize=64)
def _layout(name: str, dtype: str, shape: Shape, strides: Shape, offset: int) -> bytes:
    geometry = f"{tuple(map(int, shape))}, {tuple(map(int, strides))}"
    return f"({name!r}, {dtype!r}, {geometry}, {int(offset)})".encode()


def _graph(case: "Case") -> tuple[str, ...]:
    machine, alignment = case.machine, case.alignment
    return (
        _tuple(map(_node, case.nodes)),
        _value(case.outputs),
        f"Machine(cores={machine.cores}, ub_bytes={machine.ub_bytes}, "
        f"threads={machine.threads}, order={machine.order})",
        "None"
        if alignment is None
        else f"Alignment(strategy={alignment.strategy!r}, "
        f"vectorized={_value(alignment.vectorized)}, "
        f"output_strides={_table(alignment.output_strides.items())})",
    )


def _tuple(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _value(value: object) -> str:
    if isinstance(value, (tuple, list)):
        return _tuple(map(_value, value))
    return repr(value) if isinstance(value, str) else str(value)


def _table(pairs: Iterable[tuple[str, object]]) -> str:
    return f"{{{', '.join(f'{key!r}: {_value(value)}' for key, value in pairs)}}}"


def _fill(fill: Fill) -> str:
    unique = fill.unique and (
        f"Unique(length={fill.unique.length}, stride={fill.unique.stride}, "
        f"among={fill.unique.among}, divide={fill.unique.divide})"
    )
    return f"Fill(seed={fill.seed}, low={fill.low}, high={fill.high}, unique={unique})"


def _node(node: "Node") -> str:
    later = "".join(
        f", {key}={_value(value)}"
        for key, value in (("more_outs", node.more_outs), ("absent", node.absent))
        if value
    )
    attrs = _table(node.attrs.items())
    return f"Node(op={node.op!r}, args={_value(node.args)}, out={node.out!r}, attrs={attrs}{later})"
