"""PyTorch's operator-input logs, as text or as tritonbench's JSON. Nothing is ever evaluated."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.form.foreign import Skip, TableTensor, integer
from strideproof.verify.formats.claims import Claims, claims
from strideproof.verify.formats.reading import aten, sheet
from strideproof.verify.formats.reading.cells import Row, listed, mapping, tensor_of

_OPERATOR = re.compile(r"(?im)^[ \t]*Operator\s*:\s*(\w+\.[\w.]+)\s*$")
_COUNT = re.compile(r"(?i)^cnt\s*:\s*\d+\s*,")
_KINDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}


def read_text(text: str, preferred: str | None) -> list[Row] | None:
    _, *parts = _OPERATOR.split(text)
    calls = (
        (name, _COUNT.sub("", line.strip()))
        for name, lines in zip(parts[::2], parts[1::2], strict=True)
        for line in lines.split("\n")
        if line.strip() and not line.lstrip().startswith("#")
    )
    return _rows(calls, preferred) if parts else None


def read_json(document: Any, preferred: str | None) -> list[Row] | None:
    if not isinstance(document, dict) or not any(key.startswith("aten.") for key in document):
        return None
    calls = (
        (name, str(one.get("inputs") if isinstance(one, dict) else one))
        for name, entries in document.items()
        for one in (entries if isinstance(entries, list) else [entries])
    )
    return _rows(calls, preferred)


def _rows(calls: Iterable[tuple[str, str]], preferred: str | None) -> list[Row]:
    ops = claims("aten", preferred)
    return [
        Row(name, partial(_case, ops, name, text))
        for name, text in calls
        if aten.is_indexed(name, ops)
    ]


def _case(ops: Claims, name: str, text: str, seed: int) -> Case:
    makers: dict[str, Any] = {"T": _tensor, "ST": _sparse}
    call = listed(sheet.literal(text.strip(" '"), "the call", makers), "the call")
    if len(call) != 2:
        raise Skip("the call is not a pair of arguments and keywords")
    args, keywords = listed(call[0], "the arguments"), mapping(call[1], "the keywords")
    return aten.case_of(name, args, keywords, ops, seed).case


def _tensor(size: Any, dtype: Any, stride: Any = None) -> TableTensor:
    short = re.fullmatch(r"(f|bf|i|u|c)(\d+)", str(dtype))
    name = _KINDS[short[1]] + short[2] if short else "bool" if dtype == "b8" else dtype
    made = tensor_of(name, size, None)
    if stride is None:
        return made
    strides = tuple(integer(one, "a stride") for one in listed(stride, "stride"))
    return replace(made, strides=strides)


def _sparse(*_: object) -> None:
    raise Skip("a sparse tensor has no counterpart")
