"""A back end's scatter with a bug: of updates that name one place, it adds only the last."""

import numpy as np


def scatter(x, index, updates, axis, reduce):
    if reduce not in ("none", "add"):
        raise NotImplementedError(reduce)
    key = list(np.indices(index.shape))
    updates = updates[tuple(key)]
    key[axis] = index
    y = x.copy()
    y[tuple(key)] = updates if reduce == "none" else y[tuple(key)] + updates
    return y
