"""Ops as users would declare them, each with a right kernel that works in another way."""

import numpy as np

from strideproof.ops import (
    Axis,
    Choice,
    Data,
    Flag,
    Index,
    Integers,
    Lengths,
    Mask,
    Number,
    Offsets,
    Size,
    op,
)

FLOATS = ("float16", "bfloat16", "float32", "float64")


@op(table="n d", ids=Index("k", into="n"))
def lookup(table, ids):
    return table[ids]


def lookup_right(table, ids):
    return np.take(table, ids.astype(np.int64), 0)


@op(x=Data("n d", written=True), ids=Index("k", into="n", wraps=True), rows="k d")
def put_rows(x, ids, rows):
    x[ids] = rows


def put_rows_right(x, ids, rows):
    """Of three stores to one row, the second stays."""
    out, order = x.copy(), np.roll(np.arange(len(ids)), 1)
    out[ids.astype(np.int64)[order]] = rows[order]
    return out


@op(x="n d", ids=Index("k", into="n"), rows="k d", alpha=Number(-2.0, 2.0, 1.0), dtypes=FLOATS)
def take_away_rows(x, ids, rows, alpha):
    np.subtract.at(x, ids, (alpha * rows).astype(x.dtype))
    return x


def take_away_rows_right(x, ids, rows, alpha):
    total = np.zeros(x.shape, np.float64 if x.dtype == np.float64 else np.float32)
    np.add.at(total, ids.astype(np.int64)[::-1], rows[::-1].astype(total.dtype))
    return (x.astype(total.dtype) - alpha * total).astype(x.dtype)


@op(
    values=Data("nnz"),
    columns=Index("nnz", into="n"),
    starts=Offsets("rows+1", into="nnz"),
    x="n",
    bias=Data("rows", optional=True),
    returns="rows",
    dtypes=FLOATS,
)
def csr_times(values, columns, starts, x, bias):
    y = np.zeros(len(starts) - 1, x.dtype) if bias is None else bias
    np.add.at(y, np.repeat(np.arange(len(y)), np.diff(starts)), values * x[columns])
    return y


def csr_times_right(values, columns, starts, x, bias):
    y = np.zeros(len(starts) - 1) if bias is None else bias.astype(np.float64)
    terms = values.astype(np.float64) * x[columns.astype(np.int64)].astype(np.float64)
    np.add.at(y, np.repeat(np.arange(len(y)), np.diff(starts.astype(np.int64))), terms)
    return y.astype(x.dtype)


@op(
    tokens="t h",
    experts=Index("t", into="e"),
    num_experts=Size("e", least=1),
    returns=("t h", Index("t"), Lengths("e")),
)
def route(tokens, experts, num_experts):
    order = np.argsort(experts, kind="stable")
    return tokens[order], order, np.bincount(experts, minlength=num_experts)


def route_right(tokens, experts, num_experts):
    return route.reference(tokens, experts.astype(np.int64), num_experts)


@op(packed="total d", lengths=Lengths("b", total="total"), fill=Choice(0, 1), left=Flag())
def pad_runs(packed, lengths, fill, left):
    width = int(lengths.max(initial=0))
    live = np.arange(width) < lengths[:, None]
    out = np.full((len(lengths), width, packed.shape[1]), fill, packed.dtype)
    out[live[:, ::-1] if left else live] = packed
    return out


def pad_runs_right(packed, lengths, fill, left):
    return pad_runs.reference(packed, lengths.astype(np.int64), fill, left)


@op(
    cache=Data("slots d", written=True, dtype="float8_e4m3fn"),
    rows=Data("k d", dtype=("float16", "float32")),
    slots=Index("k", into="slots", padding="negative"),
    scale=Data("", dtype="float32", scale=True),
)
def quantized_write(cache, rows, slots, scale):
    scaled = (rows[slots >= 0].astype(np.float32) / scale).clip(-448, 448)
    cache[slots[slots >= 0]] = scaled.astype(cache.dtype)


def quantized_write_right(cache, rows, slots, scale):
    out, live = cache.copy(), np.flatnonzero(slots >= 0)[::-1]
    scaled = (rows[live].astype(np.float32) * (1 / scale)).clip(-448, 448)
    out[slots[live].astype(np.int64)] = scaled.astype(cache.dtype)
    return out


@op(
    x="*pre n *post",
    keep=Mask("n"),
    shift=Integers("", low=-3, high=9),
    axis=Axis("n"),
    valid=lambda n: n != 3,
    returns="*pre kept *post",
)
def keep_and_roll(x, keep, shift, axis):
    return np.roll(np.compress(keep, x, axis), int(shift), axis)


def keep_and_roll_right(x, keep, shift, axis):
    assert x.shape[axis] != 3 and -3 <= shift <= 9
    return np.take(x, np.roll(np.flatnonzero(keep), int(shift)), axis)


@op(
    cache=Data("blocks heads block_size d", written=True),
    keys="tokens heads*d",
    slots=Index("tokens", into="blocks*block_size", padding=-1),
)
def write_heads(cache, keys, slots):
    block, place = np.divmod(slots[slots >= 0], max(cache.shape[2], 1))
    cache[block, :, place] = keys[slots >= 0].reshape(len(block), *cache.shape[1::2])


def write_heads_right(cache, keys, slots):
    out = cache.copy()
    for key, slot in reversed(list(zip(keys, slots.tolist(), strict=True))):
        if slot >= 0:
            block, place = divmod(slot, cache.shape[2])
            out[block, :, place] = key.reshape(cache.shape[1::2])
    return out


@op(
    q=Data("t 2*half", written=True),
    angles="longest half",
    positions=Index("t", into="longest"),
    dtypes=("float32", "float64"),
)
def rotate(q, angles, positions):
    (a, b), turn = np.hsplit(q, 2), angles[positions]
    return np.hstack([a * np.cos(turn) - b * np.sin(turn), a * np.sin(turn) + b * np.cos(turn)])


def rotate_right(q, angles, positions):
    wide = rotate.reference(q.astype(float), angles.astype(float), positions.astype(np.int64))
    return wide.astype(q.dtype)


@op(x="n d", ids=Index("k", into="n"), rows="k d", how=Choice("add", "multiply"))
def combine_rows(x, ids, rows, how):
    getattr(np, how).at(x, ids, rows)
    return x


def combine_rows_right(x, ids, rows, how):
    return combine_rows.reference(x.copy(), ids.astype(np.int64)[::-1], rows[::-1], how)


OWN_OPS = (
    combine_rows,
    write_heads,
    rotate,
    lookup,
    put_rows,
    take_away_rows,
    csr_times,
    route,
    pad_runs,
    quantized_write,
    keep_and_roll,
)
