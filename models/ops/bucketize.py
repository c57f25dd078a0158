"""For each element, how many boundaries lie below it, or with `right` not above it."""

import numpy as np

from strideproof.models.ir.dtypes import FLOATS, REALS
from strideproof.models.ir.form import Array, Data, Flag, Index, Kit, Symbol, Values, op


def _numpy(x: Symbol, boundaries: Symbol, right: bool) -> str:
    wide = ".astype(np.float64)" * (x.dtype in FLOATS)
    side = "right" if right else "left"
    return f"np.searchsorted({boundaries}{wide}, {x}{wide}, {side!r}).astype(np.int64)"


@op(
    x=Data("*shape", compared=True, nan=False),
    boundaries=Data("m", compared=True, sorted=True, nan=False),
    right=Flag(),
    returns=Index("*shape"),
    dtypes=REALS,
    numpy=_numpy,
    torch="torch.bucketize({x}, {boundaries}, right={right})",
)
def bucketize(ref: Kit, x: Values, boundaries: Values, right: bool) -> Array:
    found = np.searchsorted(ref.values(boundaries), ref.values(x), "right" if right else "left")
    return np.asarray(found, np.int64)
