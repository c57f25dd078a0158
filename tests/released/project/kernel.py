"""A user's targets: one right, and three with a bug each."""

import numpy as np


def mended(x, index, axis):
    return np.take(x, index.astype(np.int64), axis)


def take(x, index, axis):
    """Clamps negative indices."""
    return np.take(x, np.maximum(index.astype(np.int64), 0), axis)


def take_flat(x, index, axis):
    """Serves one rank of index."""
    if index.ndim > 1:
        raise ValueError("the index is not flat")
    return mended(x, index, axis)


def take_bytes(x, index, axis):
    """Loses the low byte of 64-bit integers."""
    if x.dtype == np.bool_:
        raise NotImplementedError("no bool")
    if x.dtype == np.int64:
        x = (x >> 8 << 8).astype(np.int64)
    return mended(x, index, axis)
