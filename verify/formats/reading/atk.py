"""ATK JSON: a list of API calls."""

from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.verify.formats.reading import families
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
    span_of,
)

# Each API's family, its attributes in order (they may be unnamed), and those that it implies.
_APIS: dict[str, tuple[str, tuple[str, ...], dict[str, Any]]] = {
    "gather": ("gather_elements", ("axis",), {}),
    "gatherv2": ("take", ("axis",), {}),
    "gatherv3": ("take", ("axis", "batch_dims"), {}),
    "indexselect": ("take", ("axis",), {}),
    "embedding": ("take", (), {}),
    "take": ("take_flat", (), {}),
    "gathernd": ("gather_nd", (), {}),
    "scatter": ("scatter_elements", ("axis", "reduce"), {}),
    "scatteradd": ("scatter_elements", ("axis",), {"reduce": "add"}),
    "scatterreduce": ("scatter_elements", ("axis", "reduce", "include_self"), {}),
    "scattervalue": ("scatter_value", ("axis", "reduce"), {}),
    "scatterndupdate": ("scatter_nd", (), {}),
    "index": ("index", (), {}),
    "indexput": ("index_put", ("accumulate",), {}),
    "indexputimpl": ("index_put", ("accumulate",), {}),
    "indexadd": ("scatter_rows", ("axis",), {"reduce": "add"}),
    "indexaddv2": ("scatter_rows", ("axis",), {"reduce": "add"}),
    "indexfill": ("index_fill", ("axis",), {}),
}


def read(document: Any) -> list[Row] | None:
    entries = document if isinstance(document, list) else [document]
    keys = ({str(key).lower() for key in one} for one in entries if isinstance(one, dict))
    if not any("inputs" in one and one & {"aclnn_name", "api_type", "name"} for one in keys):
        return None
    return [Row(_label(entry), partial(_case, entry)) for entry in entries]


def _label(entry: Any) -> str:
    fields = mapping(entry, "the case") if isinstance(entry, dict) else {}
    parts = fields.get("aclnn_name"), fields.get("id")
    return " ".join(str(part).removesuffix(".0") for part in parts if part is not None)


def _case(entry: Any, seed: int) -> Case:
    fields = mapping(entry, "the case")
    api = str(fields.get("aclnn_name") or str(fields.get("name")).rpartition(".")[2])
    name = plain_name(api).removeprefix("inplace")
    if name not in _APIS:
        raise Skip(f"API {api[:40]!r} has no counterpart")
    family, names, implied = _APIS[name]
    tensors: list[TableTensor] = []
    members: list[TableTensor] = []  # of a list of indices, which our ops take last
    values = []
    for argument in listed(fields.get("inputs"), "inputs"):
        if isinstance(argument, list):
            members += [_operand(mapping(one, "an input")) for one in argument]
        elif (one := mapping(argument, "an input")).get("type") == "attr":
            value = one.get("range_values")
            values.append(value[0] if isinstance(value, list) and len(value) == 1 else value)
        else:
            tensors.append(_operand(one))
    if "axis" in names and not values:
        raise Skip("the attribute dim is missing")
    attrs = {key: _attribute(key, value) for key, value in zip(names, values, strict=False)}
    if not attrs.pop("include_self", True):
        raise Skip("include_self=False has no counterpart")
    return families.build(TableRow(family, tensors + members, {**attrs, **implied}), seed)


def _attribute(key: str, value: Any) -> Any:
    if key in ("accumulate", "include_self"):
        return boolean(value, key)
    return value if key == "reduce" and isinstance(value, str) else integer(value, key)


def _operand(fields: dict[str, Any]) -> TableTensor:
    shape = fields.get("shape")
    shape = () if shape is None and fields.get("type") == "scalar" else shape
    return TableTensor.of(fields.get("dtype"), shape, _span(fields.get("range_values")))


def _span(values: Any) -> Span | None:
    if not isinstance(values, dict):
        return span_of(values)
    # A normal distribution whose parameters are ranges: take the middle of each, to two deviations.
    mean, deviation = (sum(span_of(values.get(key)) or (0, 0)) / 2 for key in ("mean", "std"))
    return Span(mean - 2 * abs(deviation), mean + 2 * abs(deviation))
