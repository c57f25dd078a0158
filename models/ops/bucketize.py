"""For each element, how many boundaries lie below it, or with `right` not above it."""

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, FLOATS, REALS
from strideproof.models.ir.form import (
    Array,
    Data,
    Flag,
    Foreign,
    Index,
    Kit,
    Skip,
    Symbol,
    TableRow,
    TableTensor,
    Values,
    op,
)
from strideproof.models.ir.form.foreign import number
from strideproof.models.ops.tables import Changes


def _numpy(x: Symbol, boundaries: Symbol, right: bool) -> str:
    wide = ".astype(np.float64)" * (x.dtype in FLOATS)
    side = "right" if right else "left"
    return f"np.searchsorted({boundaries}{wide}, {x}{wide}, {side!r}).astype(np.int64)"


def _listed_boundaries(x: TableTensor, row: TableRow) -> Changes:
    listed = row.attrs.get("boundaries")
    if not isinstance(listed, list):
        raise Skip("the attribute boundaries is missing, or is no list")
    wanted = np.array([number(one, "a boundary") for one in listed], np.float64)
    with np.errstate(all="ignore"):
        values = wanted.astype(DTYPES[x.dtype])
    if x.dtype not in FLOATS and (values != wanted).any():
        raise Skip(f"a boundary is no {x.dtype}, as x is")
    return {"boundaries": TableTensor(x.dtype, values.shape, values=values)}


@op(
    x=Data("*shape", compared=True, nan=False),
    boundaries=Data("m", compared=True, sorted=True, nan=False),
    right=Flag(),
    returns=Index("*shape"),
    dtypes=REALS,
    numpy=_numpy,
    torch="torch.bucketize({x}, {boundaries}, right={right})",
    imports=[
        "ttk:bucketize_v2 aten:bucketize",
        Foreign("ttk:bucketize", "x", adapt=_listed_boundaries),
    ],
)
def bucketize(ref: Kit, x: Values, boundaries: Values, right: bool) -> Array:
    found = np.searchsorted(ref.values(boundaries), ref.values(x), "right" if right else "left")
    return np.asarray(found, np.int64)
