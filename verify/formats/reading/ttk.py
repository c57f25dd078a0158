"""TTK CSV: one kernel call to a row."""

from collections.abc import Iterator
from functools import partial

from strideproof.models.ir.case import Case
from strideproof.models.ir.form.foreign import Skip, TableRow, TableTensor
from strideproof.verify.formats.claims import Claims, claims, plain_name
from strideproof.verify.formats.reading import calls, sheet
from strideproof.verify.formats.reading.cells import (
    Row,
    listed,
    mapping,
    shape_of,
    span_of,
    tensor_of,
)


def read(text: str, preferred: str | None) -> list[Row] | None:
    table = sheet.read(text, ("op_name", "input_shapes"))
    if table is None:
        return None
    kernels = claims("ttk", preferred)
    return [Row(cells.text("testcase_name"), partial(_case, kernels, cells)) for cells in table]


def _case(kernels: Claims, cells: sheet.Cells, seed: int) -> Case:
    kernel = cells.text("op_name")
    unknown = f"kernel {kernel[:40]!r} has no counterpart"
    if plain_name(kernel) not in kernels:
        raise Skip(unknown)
    tensors = [one for some in operand_groups(cells) for one in some]
    outputs = listed(cells.value("output_shapes") or [], "output_shapes")
    attrs = mapping(cells.value("attributes") or {}, "attributes")
    if "dim" in attrs:
        attrs["axis"] = attrs["dim"]
    if "indexed_sizes" in attrs:
        marks = listed(attrs["indexed_sizes"], "indexed_sizes")
        attrs["axes"] = tuple(d for d, mark in enumerate(marks) if mark)
    first = outputs[0] if outputs else None
    is_open = first is None or (isinstance(first, list) and (-1 in first or -2 in first))
    declared = None if is_open else shape_of(first)
    row = TableRow(kernel, tensors, attrs, declared)
    return calls.build(row, kernels[plain_name(kernel)], seed, unknown).case


def operand_groups(cells: sheet.Cells) -> Iterator[list[TableTensor | None]]:
    """The tensors of each input: several for a list, and None for an absent one."""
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
        ranges = [span_of(next(spans, None)) for _ in members]
        yield [
            None if member is None else tensor_of(kind, member, span)
            for member, kind, span in zip(members, kinds, ranges, strict=True)
        ]
