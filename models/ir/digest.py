"""The hash that names a stored case. Its encoding is spelled out, since it must never change.

Whatever a case gains later enters the encoding only where a case uses it.
"""

from collections.abc import Iterable
from hashlib import sha256  # the fastest standard hash, where the CPU has instructions for it
from typing import TYPE_CHECKING

import numpy as np

from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.facts import fact
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor

if TYPE_CHECKING:
    from strideproof.models.ir.case import Case, Node


def digest(case: "Case") -> bytes:
    state, formulas = sha256(), list[str]()
    for name, tensor in case.inputs.items():
        spelled, own = _tensor(tensor)
        state.update(f"({name!r}, {spelled}".encode())
        if not isinstance(tensor.source, Fill):
            state.update(tensor.storage().view(np.uint8).data)
        formulas += own
    graph, own = _graph(case)
    state.update(f"({graph}, {formulas + own!r})".encode())
    return state.digest()[:16]


@fact
def _tensor(tensor: Tensor) -> tuple[str, list[str]]:
    """All but listed values, and its formulas."""
    geometry = f"{tuple(map(int, tensor.shape))}, {tuple(map(int, tensor.strides))}"
    fill = _fill(tensor.source) if isinstance(tensor.source, Fill) else ""
    text = f"{tensor.dtype!r}, {geometry}, {int(tensor.offset)}){fill}"
    return text, _formulas(tensor.shape + tensor.strides)


def _formulas(sizes: Iterable[int]) -> list[str]:
    return [size.text for size in sizes if isinstance(size, Dynamic)]


@fact
def _graph(case: "Case") -> tuple[str, list[str]]:
    machine, alignment = case.machine, case.alignment
    parts = (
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
    sizes = (size for node in case.nodes if node.op == "broadcast" for size in node.attrs["shape"])
    return ", ".join(parts), _formulas(sizes)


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
