"""Kernels that keep a promise, or break it."""

import os

import numpy as np


def raises(x, index, axis):
    if index.size and not -x.shape[axis] <= int(index.min()) <= int(index.max()) < x.shape[axis]:
        raise IndexError("out of range")
    return np.take(x, index.astype(np.int64), axis)


def clamps(x, index, axis):
    n = x.shape[axis]
    places = np.minimum(index, 2**62).astype(np.int64) if index.itemsize == 8 else index.astype(int)
    return np.take(x, np.where(places < 0, places + n, places), axis, mode="clip")


def dies(x, index, axis):
    os.abort()


def gives_a_view(x, index, axis):
    return x[: len(index)]


def gives_columns_first(x, index, axis):
    return np.asfortranarray(np.take(x, index, axis))


def skips(cache, rows, slots):
    for row, slot in zip(rows, slots.tolist(), strict=False):
        if 0 <= slot < cache.shape[0] * cache.shape[1]:
            cache[divmod(slot, cache.shape[1])] = row


def updates_a_copy(cache, rows, slots):
    skips(np.ascontiguousarray(cache), rows, slots)


def takes_it_for_packed(cache, rows, slots):
    skips(cache.base[: cache.size].reshape(cache.shape), rows, slots)


def adds_narrow(data, ids, num_segments):
    np.add.at(out := np.zeros(num_segments, data.dtype), ids, data)
    return out


def adds_wide(data, ids, num_segments):
    return adds_narrow(data.astype(np.float32), ids, num_segments).astype(data.dtype)


def index_add(x, index, source, axis):
    np.add.at(out := x.copy(), index, source)
    return out
