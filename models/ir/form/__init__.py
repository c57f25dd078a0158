"""The form in which an op is declared, by us or by a user. `strideproof.ops` exports it."""

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.form.attributes import (
    Axes,
    Axis,
    Choice,
    Flag,
    Number,
    Place,
    Rank,
    Reduce,
    Size,
    Start,
)
from strideproof.models.ir.form.declaration import Alias, op
from strideproof.models.ir.form.foreign import Foreign, Skip, Span, TableRow, TableTensor
from strideproof.models.ir.form.kit import Kit, Values
from strideproof.models.ir.form.operands import Data, Index, Integers, Lengths, Mask, Offsets
from strideproof.models.ir.form.spelling import OnnxGraph, Symbol

__all__ = [
    "Alias",
    "Array",
    "Axes",
    "Axis",
    "Choice",
    "Data",
    "Flag",
    "Foreign",
    "Index",
    "Integers",
    "Kit",
    "Lengths",
    "Mask",
    "Number",
    "Offsets",
    "OnnxGraph",
    "Place",
    "Rank",
    "Reduce",
    "Size",
    "Skip",
    "Span",
    "Start",
    "Symbol",
    "TableRow",
    "TableTensor",
    "Values",
    "op",
]
