"""A case as format 1 JSON, laid out to be read by people and reviewed in git."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from math import isfinite
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import COMPLEX, INEXACT, NAMES, Array, round_to
from strideproof.models.ir.dynamic import spell
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.schema import FORMAT
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor, row_major
from strideproof.models.ir.text import escaped

_LINE_CHARS = 100


def elements(values: Array) -> list[Any]:
    """Row-major values as JSON, each float in the fewest digits that read back the same."""
    dtype = NAMES[values.dtype]
    if dtype in COMPLEX:
        return list(map(list, zip(elements(values.real), elements(values.imag), strict=True)))
    if dtype not in INEXACT:
        return list(values.reshape(-1).tolist())
    with np.errstate(all="ignore"):
        exact = values.reshape(-1).astype(np.float64)
        untidy = (np.trunc(exact) != exact) | (abs(exact) >= 1e9)
    short, todo = exact.copy(), np.flatnonzero(np.isfinite(exact) & untidy)
    for digits in range(1, 10 if dtype != "float64" else 0):
        tried = np.array([float(f"{value:.{digits}g}") for value in exact[todo].tolist()])
        same = round_to(tried, dtype).astype(np.float64) == exact[todo]
        short[todo[same]] = tried[same]
        todo = todo[~same]
    return [_number(value) for value in short.tolist()]


def _number(value: float) -> int | float | str:
    if not isfinite(value):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 1e9 and str(value) != "-0.0" else value


def _set(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None}


def _fill(fill: Fill) -> dict[str, Any]:
    unique = None if fill.unique is None else _set(**asdict(fill.unique))
    return _set(seed=fill.seed, low=fill.low, high=fill.high, unique=unique)


def _tensor(tensor: Tensor, file: str | None) -> dict[str, Any]:
    strides = [spell(stride) for stride in tensor.strides]
    implied = strides == [spell(stride) for stride in row_major(tensor.shape)]
    source = tensor.source
    return _set(
        dtype=tensor.dtype,
        shape=[spell(size) for size in tensor.shape],
        strides=None if implied else strides,
        offset=int(tensor.offset) or None,
        data=None if file or isinstance(source, Fill) else elements(source),
        file=file,
        fill=_fill(source) if isinstance(source, Fill) else None,
    )


def _node(node: Node) -> dict[str, Any]:
    attrs = {
        name: [spell(one) for one in value] if isinstance(value, tuple) else value
        for name, value in node.attrs.items()
    }
    out = list(node.outs) if node.more_outs else node.out
    return {"op": node.op, "args": node.places, **attrs, "out": out}


def _machine(machine: Machine) -> dict[str, Any] | None:
    if machine == Machine():
        return None
    usual = asdict(Machine())
    always = ("cores", "ub_bytes")
    return {k: v for k, v in asdict(machine).items() if k in always or v != usual[k]}


def _filled(record: Any) -> dict[str, Any] | None:
    """A record's fields as JSON, without the unset ones."""
    if record is None:
        return None
    fields: dict[str, Any] = json.loads(json.dumps(asdict(record)))
    unset = ("faults", "found", "options", "may_decline", "output_strides")
    return {k: v for k, v in fields.items() if v is not None and (v or k not in unset)}


def to_document(case: Case, files: Mapping[str, str] | None = None) -> dict[str, Any]:
    """`files` has, for some inputs, the file that stands in for their data."""
    files = files or {}
    expect = {k: {"shape": list(v.shape), "data": elements(v)} for k, v in case.expect.items()}
    return _set(
        format=FORMAT,
        title=case.title,
        origin=case.origin,
        templates=None if case.templates is None else list(case.templates),
        symbols=case.symbols or None,
        inputs={name: _tensor(tensor, files.get(name)) for name, tensor in case.inputs.items()},
        nodes=[_node(node) for node in case.nodes],
        outputs=list(case.outputs),
        expect={"error": "index"} if case.expect_index_error else expect or None,
        machine=_machine(case.machine),
        alignment=_filled(case.alignment),
        finding=_filled(case.finding),
    )


def dumps(case: Case, files: Mapping[str, str] | None = None) -> str:
    return escaped(_layout(to_document(case, files), 0, 0), backslash="\\\\") + "\n"


def _layout(value: Any, depth: int, used_chars: int) -> str:
    """One line where it fits, but always one input or node to a line."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or not value:
        return line
    items = list(value.values()) if isinstance(value, dict) else value
    nested = depth < 2 and any(isinstance(item, dict) for item in items)
    if not nested and used_chars + len(line) < _LINE_CHARS:
        return line
    indent = "  " * (depth + 1)
    if isinstance(value, dict):
        keys = [f"{indent}{json.dumps(key, ensure_ascii=False)}: " for key in value]
        rows = [k + _layout(v, depth + 1, len(k)) for k, v in zip(keys, items, strict=True)]
    elif nested:
        rows = [indent + json.dumps(item, ensure_ascii=False) for item in items]
    else:
        rows = []
        for word in (json.dumps(item, ensure_ascii=False) for item in items):
            if rows and len(rows[-1]) + len(word) + 3 <= _LINE_CHARS:
                rows[-1] += f", {word}"
            else:
                rows.append(indent + word)
    return line[0] + "\n" + ",\n".join(rows) + "\n" + "  " * depth + line[-1]
