"""PyPTO CSV and JSON. A CSV does not name its op, so its columns and shapes tell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.form.foreign import Skip, Span, TableRow, TableTensor
from strideproof.models.ir.tensor import Shape
from strideproof.verify.formats.claims import Claim, claims, plain_name
from strideproof.verify.formats.reading import calls, sheet
from strideproof.verify.formats.reading.cells import (
    Row,
    listed,
    mapping,
    shape_of,
    span_of,
    tensor_of,
)

_PARAMETERS = ("axis", "accumulate", "reduce", "src", "alpha")


def read_csv(text: str, preferred: str | None) -> list[Row] | None:
    table = sheet.read(text, ("input_shape", "input_dtype"))
    if table is None:
        return None
    every = _claims(preferred)
    return [Row(cells.text("case_name"), partial(_from_cells, every, cells)) for cells in table]


def read_json(document: Any, preferred: str | None) -> list[Row] | None:
    entries = (
        mapping(document, "the file").get("test_cases") if isinstance(document, dict) else None
    )
    if not isinstance(entries, list):
        return None
    names = [
        mapping(one, "a case").get("case_name", "") if isinstance(one, dict) else ""
        for one in entries
    ]
    every = _claims(preferred)
    return [
        Row(str(name), partial(_from_json, every, one))
        for name, one in zip(names, entries, strict=True)
    ]


def _each(cells: sheet.Cells, column: str, required: bool = False) -> list[Any]:
    """A cell with one entry per tensor. A lone list of numbers is the entry of one tensor."""
    value = cells.value(column, required)
    if not isinstance(value, list):
        return [] if value is None else [value]
    return value if any(isinstance(item, list | str) for item in value) else [value]


def _from_cells(every: Sequence[Claim], cells: sheet.Cells, seed: int) -> Case:
    shapes, dtypes = _each(cells, "input_shape", True), _each(cells, "input_dtype", True)
    if len(shapes) != len(dtypes):
        raise Skip(f"it has {len(shapes)} input shapes and {len(dtypes)} dtypes")
    ranges = _each(cells, "input_datarange") + [None] * len(shapes)
    operands = [_operand(*one) for one in zip(dtypes, shapes, ranges, strict=False)]
    params = {key: cells.scalar(key) for key in _PARAMETERS if key in cells.texts}
    declared = next(map(shape_of, _each(cells, "output_shape")), None)
    return _case(every, cells.text("case_name"), operands, params, declared, seed)


def _from_json(every: Sequence[Claim], entry: Any, seed: int) -> Case:
    fields = mapping(entry, "the case")
    operands = []
    for tensor in (
        mapping(one, "a tensor") for one in listed(fields.get("input_tensors"), "input_tensors")
    ):
        ends = mapping(tensor.get("data_range") or {}, "data_range")
        operands.append(
            _operand(tensor.get("dtype"), tensor.get("shape"), [ends.get("min"), ends.get("max")])
        )
    outputs = listed(fields.get("output_tensors") or [], "output_tensors")
    declared = shape_of(mapping(outputs[0], "a tensor").get("shape")) if outputs else None
    params = mapping(fields.get("params") or {}, "params")
    name = str(fields.get("operation") or fields.get("case_name"))
    return _case(every, name, operands, params, declared, seed)


def _operand(dtype: Any, shape: Any, ends: Any) -> TableTensor:
    """A range leaves its upper end out, unless both ends are equal."""
    operand = tensor_of(dtype, shape, span_of(ends))
    if operand.span and operand.dtype not in FLOATS and operand.span.high - operand.span.low >= 1:
        return replace(operand, span=Span(operand.span.low, operand.span.high - 1))
    return operand


def _claims(preferred: str | None) -> list[Claim]:
    """All of them, since each op tells its own rows by their columns."""
    every = [claim for named in claims("pypto", preferred).values() for claim in named]
    return sorted(every, key=lambda claim: claim.op.name != preferred)


def _case(
    every: Sequence[Claim],
    name: str,
    operands: Sequence[TableTensor],
    params: Mapping[str, Any],
    declared: Shape | None,
    seed: int,
) -> Case:
    attrs = dict(params)
    attrs |= {key: span_of(params[key]) for key in ("src", "alpha") if key in params}
    attrs |= {key: params[key] or False for key in ("accumulate",) if key in params}
    row = TableRow(plain_name(name), operands, attrs, declared)
    named = (
        one
        for one in every
        if one.how.when or row.name in map(plain_name, one.how.names_in("pypto"))
    )
    return calls.build(row, list(named), seed, "it is no gather, scatter or indexed op").case
