"""TTK CSV: one kernel call to a row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.verify.formats.reading import families, sheet
from strideproof.verify.formats.reading.recipe import (
    Row,
    Skip,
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

# Each kernel's family, and the attributes that its name implies.
_KERNELS: dict[str, tuple[str, dict[str, Any]]] = {
    "gatherelements": ("gather_elements", {}),
    "gatherelementsv2": ("gather_elements", {}),
    "gatherv2": ("take", {}),
    "gathernd": ("gather_nd", {}),
    "scatterelements": ("scatter_elements", {}),
    "scatterelementsv2": ("scatter_elements", {}),
    "scatterupdate": ("scatter_rows", {}),
    "scatteradd": ("scatter_rows", {"reduce": "add"}),
    "inplaceindexadd": ("scatter_rows", {"reduce": "add"}),
    "scatterndupdate": ("scatter_nd", {}),
    "scatterndadd": ("scatter_nd", {"reduce": "add"}),
    "index": ("index", {}),
    "indexputv2": ("index_put", {}),
    "indexfill": ("index_fill", {}),
    "unsortedsegmentsum": ("segment_sum", {}),
}
# The scripts beside these tables draw the indices themselves, so the listed ranges mean nothing.
_OWN_INDICES = ("take", "scatter_elements", "segment_sum")


def read(text: str) -> list[Row] | None:
    table = sheet.read(text, ("op_name", "input_shapes"))
    if table is None:
        return None
    return [Row(cells.text("testcase_name"), partial(_case, cells)) for cells in table]


def _case(cells: sheet.Cells, seed: int) -> Case:
    kernel = cells.text("op_name")
    if plain_name(kernel) not in _KERNELS:
        raise Skip(f"kernel {kernel[:40]!r} has no counterpart")
    family, implied = _KERNELS[plain_name(kernel)]
    operands = list(_operands(cells))
    if family in ("index", "index_put"):  # two tensors of bookkeeping come before the indices
        data = 1 if family == "index" else 2
        del operands[data : data + 2]
    if family in _OWN_INDICES:
        operands[1:2] = [replace(index, span=None) for index in operands[1:2]]
    outputs = listed(cells.value("output_shapes") or [], "output_shapes")
    declared = shape_of(outputs[0]) if outputs and family not in ("index", "index_put") else None
    attrs = {**_attributes(cells), **implied}
    return families.build(
        TableRow(family, operands, attrs, family == "scatter_elements", declared), seed
    )


def _operands(cells: sheet.Cells) -> Iterator[TableTensor]:
    """Tensor lists are flattened, as their ranges already are. Absent inputs are left out."""
    shapes, dtypes = (
        listed(cells.value(c, required=True), c) for c in ("input_shapes", "input_dtypes")
    )
    if len(shapes) != len(dtypes):
        raise Skip(f"it has {len(shapes)} input shapes and {len(dtypes)} dtypes")
    spans = iter(listed(cells.value("input_data_ranges") or [], "input_data_ranges"))
    for shape, dtype in zip(shapes, dtypes, strict=True):
        many = isinstance(shape, list) and any(isinstance(one, list) for one in shape)
        members = shape if many else [shape]
        kinds = dtype if isinstance(dtype, list) else [dtype] * len(members)
        if len(kinds) != len(members):
            raise Skip(f"a tensor list has {len(members)} shapes and {len(kinds)} dtypes")
        for member, kind in zip(members, kinds, strict=True):
            span = span_of(next(spans, None))
            if member is not None:
                yield TableTensor.of(kind, member, span)


def _attributes(cells: sheet.Cells) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    for key, value in mapping(cells.value("attributes") or {}, "attributes").items():
        if key in ("axis", "dim", "batch_dims", "num_segments"):
            one = value[0] if isinstance(value, list) and len(value) == 1 else value
            attrs["axis" if key == "dim" else key] = integer(one, key)
        elif key in ("reduction", "reduce"):
            attrs["reduce"] = value
        elif key == "accumulate":
            attrs[key] = boolean(value, key)
        elif key == "indexed_sizes":
            attrs["axes"] = tuple(d for d, mark in enumerate(listed(value, key)) if mark)
        elif key == "include_self" and not value:
            raise Skip("include_self=False has no counterpart")
    return attrs
