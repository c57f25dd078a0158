"""One fault behind `row_bytes == 6144 and blocks % 7 == 3`, in Python and in Ascend C."""

from functools import cache
from math import prod

import numpy as np

from strideproof import native

ROWS_A_BLOCK = 16


def in_python(x, index, axis):
    out = np.take(np.atleast_1d(x), index.astype(np.int64), axis)
    row_bytes = prod(x.shape[axis:][1:]) * x.itemsize
    blocks = (index.size + ROWS_A_BLOCK - 1) // ROWS_A_BLOCK
    if row_bytes == 6144 and blocks % 7 == 3 and out.size:
        out.flat[-1] = out.flat[0]
    return np.asarray(out)


@cache
def _kernel():
    return native.Kernel("rows.cpp")


def in_ascend_c(x, index):
    y = native.empty((*index.shape, x.shape[1]), x.dtype)
    tiling = np.array([index.size, x.shape[1]], np.int64).tobytes()
    _kernel().launch(x, index, y, tiling, cores=4)
    return y
