"""PyPTO CSV and JSON. A CSV does not name its op, so its columns and shapes tell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import FLOATS
from strideproof.models.ir.tensor import Shape
from strideproof.verify.formats.reading import families, sheet
from strideproof.verify.formats.reading.recipe import (
    Row,
    Skip,
    Span,
    TableRow,
    TableTensor,
    boolean,
    integer,
    listed,
    mapping,
    plain_name,
    shape_of,
    span_of,
)

_PARAMETERS = ("axis", "accumulate", "reduce", "src", "alpha")


def read_csv(text: str) -> list[Row] | None:
    table = sheet.read(text, ("input_shape", "input_dtype"))
    if table is None:
        return None
    return [Row(cells.text("case_name"), partial(_from_cells, cells)) for cells in table]


def read_json(document: Any) -> list[Row] | None:
    entries = (
        mapping(document, "the file").get("test_cases") if isinstance(document, dict) else None
    )
    if not isinstance(entries, list):
        return None
    names = [
        mapping(one, "a case").get("case_name", "") if isinstance(one, dict) else ""
        for one in entries
    ]
    return [
        Row(str(name), partial(_from_json, one)) for name, one in zip(names, entries, strict=True)
    ]


def _each(cells: sheet.Cells, column: str, required: bool = False) -> list[Any]:
    """A cell with one entry per tensor. A lone list of numbers is the entry of one tensor."""
    value = cells.value(column, required)
    if not isinstance(value, list):
        return [] if value is None else [value]
    return value if any(isinstance(item, list | str) for item in value) else [value]


def _from_cells(cells: sheet.Cells, seed: int) -> Case:
    shapes, dtypes = _each(cells, "input_shape", True), _each(cells, "input_dtype", True)
    if len(shapes) != len(dtypes):
        raise Skip(f"it has {len(shapes)} input shapes and {len(dtypes)} dtypes")
    ranges = _each(cells, "input_datarange") + [None] * len(shapes)
    operands = [_operand(*one) for one in zip(dtypes, shapes, ranges, strict=False)]
    params = {key: cells.scalar(key) for key in _PARAMETERS if key in cells.texts}
    declared = next(map(shape_of, _each(cells, "output_shape")), None)
    return families.build(_recipe(cells.text("case_name"), operands, params, declared), seed)


def _from_json(entry: Any, seed: int) -> Case:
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
    return families.build(_recipe(name, operands, params, declared), seed)


def _operand(dtype: Any, shape: Any, ends: Any) -> TableTensor:
    """A range leaves its upper end out, unless both ends are equal."""
    operand = TableTensor.of(dtype, shape, span_of(ends))
    if operand.span and operand.dtype not in FLOATS and operand.span.high - operand.span.low >= 1:
        return replace(operand, span=Span(operand.span.low, operand.span.high - 1))
    return operand


def _recipe(
    name: str, operands: Sequence[TableTensor], params: Mapping[str, Any], declared: Shape | None
) -> TableRow:
    def scalar(key: str) -> TableTensor:
        if params[key] is None:
            raise Skip(f"{key} is empty")
        return TableTensor("float64", (), span_of(params[key]))

    if "accumulate" in params:
        attrs = {"accumulate": boolean(params["accumulate"] or False, "accumulate")}
        return TableRow("index_put", operands, attrs, True, declared)
    if "axis" not in params or len(operands) < 2:
        raise Skip("it is no gather, scatter or index op: it has no axis, or no index")
    rest = {"axis": integer(params["axis"], "axis"), "reduce": params.get("reduce")}
    if "src" in params and len(operands) == 2:
        return TableRow("scatter_value", [*operands, scalar("src")], rest, declared=declared)
    if "alpha" in params and len(operands) == 3:
        x, source, index = operands
        rest["reduce"] = "add"
        return TableRow(
            "scatter_rows", [x, index, source, scalar("alpha")], rest, declared=declared
        )
    if len(operands) == 3 and ("reduce" in params or "scatter" in plain_name(name)):
        return TableRow("scatter_elements", operands, rest, declared=declared)
    if len(operands) != 2 or operands[1].dtype in FLOATS or plain_name(name).startswith("concat"):
        raise Skip("it is no gather, scatter or index op")
    x, index = operands
    fits = len(x.shape) == len(index.shape) and declared in (None, index.shape)
    elementwise = fits or "gatherelement" in plain_name(name)
    return TableRow("gather_elements" if elementwise else "take", operands, rest, declared=declared)
