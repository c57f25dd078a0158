"""ATK JSON: a list of API calls."""

from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.form.foreign import Skip, Span, TableRow, TableTensor
from strideproof.verify.formats.claims import Claims, claims, plain_name
from strideproof.verify.formats.reading import calls
from strideproof.verify.formats.reading.cells import Row, listed, mapping, span_of, tensor_of


def read(document: Any, preferred: str | None) -> list[Row] | None:
    entries = document if isinstance(document, list) else [document]
    keys = ({str(key).lower() for key in one} for one in entries if isinstance(one, dict))
    if not any("inputs" in one and one & {"aclnn_name", "api_type", "name"} for one in keys):
        return None
    apis = claims("atk", preferred)
    return [Row(_label(entry), partial(_case, apis, entry)) for entry in entries]


def _label(entry: Any) -> str:
    fields = mapping(entry, "the case") if isinstance(entry, dict) else {}
    parts = fields.get("aclnn_name"), fields.get("id")
    return " ".join(str(part).removesuffix(".0") for part in parts if part is not None)


def _case(apis: Claims, entry: Any, seed: int) -> Case:
    fields = mapping(entry, "the case")
    api = str(fields.get("aclnn_name") or str(fields.get("name")).rpartition(".")[2])
    unknown = f"API {api[:40]!r} has no counterpart"
    claimed = apis.get(plain_name(api)) or apis.get(plain_name(api).removeprefix("inplace"))
    if not claimed:
        raise Skip(unknown)
    tensors: list[TableTensor] = []
    members: list[TableTensor] = []  # of a list of tensors, which our ops want last
    values = []
    for argument in listed(fields.get("inputs"), "inputs"):
        if isinstance(argument, list):
            items = [mapping(one, "an input") for one in argument]
            if items and all(str(one.get("type")).startswith("attr") for one in items):
                tensors.append(_numbers(items))
            else:
                members += map(_operand, items)
        elif (one := mapping(argument, "an input")).get("type") == "attr":
            value = one.get("range_values")  # of a range, its first end will do
            values.append(value[0] if isinstance(value, list) and 0 < len(value) < 3 else value)
        else:
            tensors.append(_operand(one))
    row = TableRow(api, tensors + members, unnamed=values)
    return calls.build(row, claimed, seed, unknown).case


def _numbers(items: list[dict[str, Any]]) -> TableTensor:
    """An array of integers that is given as a list of attributes."""
    ends = [end for one in items for end in _span(one.get("range_values")) or ()]
    return TableTensor("int64", (len(items),), Span(min(ends), max(ends)) if ends else None)


def _operand(fields: dict[str, Any]) -> TableTensor:
    shape = fields.get("shape")
    shape = () if shape is None and fields.get("type") == "scalar" else shape
    return tensor_of(fields.get("dtype"), shape, _span(fields.get("range_values")))


def _span(values: Any) -> Span | None:
    if not isinstance(values, dict):
        return span_of(values)
    # A normal distribution whose parameters are ranges: take the middle of each, to two deviations.
    mean, deviation = (sum(span_of(values.get(key)) or (0, 0)) / 2 for key in ("mean", "std"))
    return Span(mean - 2 * abs(deviation), mean + 2 * abs(deviation))
