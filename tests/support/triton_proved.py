"""Sound Triton kernels in the styles that people write, each with slips that make it unsound."""

import functools
import math

import numpy as np
import torch
import triton
import triton.language as tl


@triton.jit
def _gather(x, index, out, n, total, d1, d2, xs, ks, AXIS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    live = at < total
    c0, c1, c2 = at // (d1 * tl.cast(d2, tl.int64)), at // d2 % d1, at % d2
    place = tl.load(index + c0 * ks[0] + c1 * ks[1] + c2 * ks[2], mask=live, other=0).to(tl.int64)
    place = tl.where(place < 0, place + n, place)
    if AXIS == 0:
        c0 = place
    elif AXIS == 1:
        c1 = place
    else:
        c2 = place
    tl.store(out + at, tl.load(x + c0 * xs[0] + c1 * xs[1] + c2 * xs[2], mask=live), mask=live)


def strided_gather(x, index, axis):
    out = torch.empty(index.shape, dtype=x.dtype, device=x.device)
    axis = axis % x.dim() + 3 - x.dim()
    while x.dim() < 3:
        x, index = x.unsqueeze(0), index.unsqueeze(0)
    if out.numel() > 0:
        sizes = x.size(axis), out.numel(), *index.shape[1:]
        grid = (math.ceil(out.numel() / 128),)
        _gather[grid](x, index, out, *sizes, x.stride(), index.stride(), axis, BLOCK=128)
    return out


@triton.jit
def _take(x, index, out, n, k, post, total, BLOCK: tl.constexpr):
    step = tl.num_programs(0).to(tl.int64) * BLOCK
    for start in range(tl.program_id(0).to(tl.int64) * BLOCK, total, step):
        at = start + tl.arange(0, BLOCK)
        live = at < total
        rest = at // post
        inner, outer = at - rest * post, rest // k
        place = tl.load(index + rest % k, mask=live, other=0).to(tl.int64)
        place = (place % n + n) % n
        tl.store(out + at, tl.load(x + (outer * n + place) * post + inner, mask=live), mask=live)


def persistent_take(x, index, axis):
    axis %= x.ndim
    x, flat = x.contiguous(), index.reshape(-1).contiguous()
    out = x.new_empty((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))
    post = math.prod(x.shape[axis + 1 :])
    programs = min(triton.cdiv(out.numel(), 64), 32)
    _take[(programs,)](x, flat, out, int(x.shape[axis]), len(flat), post, out.numel(), 64)
    return out


@triton.jit
def _row(out, weight, index, stride, N: tl.constexpr, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    weight += tl.load(index + token).to(tl.int64) * stride
    row = tl.load(weight + cols, cols < N, other=0.0)
    tl.store(out + token * N + cols, row.to(out.dtype.element_ty), cols < N)


def row_per_program(x, index):
    if x.stride(-1) != 1:
        x = x.contiguous()
    flat, n = index.contiguous().view(-1), x.shape[1]
    out = torch.empty(flat.numel(), n, device=x.device, dtype=x.dtype)
    if out.numel():
        _row[(flat.numel(),)](out, x, flat, x.stride(0), n, triton.next_power_of_2(n))
    return out.view(*index.shape, n)


@triton.autotune([triton.Config({"BM": m, "BN": 64 // m}) for m in (1, 8)], ["rows"])
@triton.jit
def _tiles(data, ids, out, rows, cols, segments, BM: tl.constexpr, BN: tl.constexpr):
    across = tl.cdiv(tl.cast(cols, tl.int64), BN)
    r = tl.program_id(0) // across * BM + tl.arange(0, BM)
    c = tl.program_id(0) % across * BN + tl.arange(0, BN)
    to = tl.load(ids + r, mask=r < rows, other=0).to(tl.int64)
    live = ((r < rows) & (to >= 0) & (to < segments))[:, None] & (c < cols)[None, :]
    piece = tl.load(data + r[:, None] * cols + c[None, :], mask=live)
    tl.atomic_add(out + to[:, None] * cols + c[None, :], piece, mask=live)


def tiled_sum(data, ids, num_segments):
    out = torch.zeros((num_segments, *data.shape[ids.ndim :]), dtype=data.dtype, device="cuda")
    rows, cols = ids.numel(), data.shape[ids.ndim :].numel()

    def grid(meta):
        return (triton.cdiv(rows, meta["BM"]) * triton.cdiv(cols, meta["BN"]),)

    _tiles[grid](data.contiguous(), ids.contiguous(), out, rows, cols, num_segments)
    return out


@triton.jit
def _bags(weight, index, offsets, out, cols, s0, s1, BLOCK: tl.constexpr):
    bag = tl.program_id(0).to(tl.int64)
    c = tl.program_id(1).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    at, end = tl.load(offsets + bag), tl.load(offsets + bag + 1)
    total = tl.zeros([BLOCK], dtype=tl.float32)
    while at < end:
        total += tl.load(weight + tl.load(index + at) * s0 + c * s1, mask=c < cols, other=0)
        at += 1
    tl.store(out + bag * cols + c, total, mask=c < cols)


def bags(weight, index, offsets, mode, padding_index):
    if mode != "sum" or padding_index is not None or weight.dtype is not torch.float32:
        raise NotImplementedError
    count, cols = offsets.numel() - 1, weight.size(1)
    out, block = weight.new_empty(count, cols), min(256, 1 << max(cols - 1, 0).bit_length())
    index, offsets = index.long().contiguous(), offsets.to(torch.int64).contiguous()
    _bags[count, triton.cdiv(cols, block)](
        weight, index, offsets, out, cols, *weight.stride(), block
    )
    return out


@triton.jit
def _paged(cache, index, table, out, block_size, first, cols, s0, s1, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    place = tl.load(index + token).to(tl.int64)
    row = tl.load(table + place // block_size).to(tl.int64) * block_size + place % block_size
    c = tl.arange(0, BLOCK).to(tl.int64)
    source, target = cache + row * s0 + (first + c) * s1, out + token * cols + c
    for done in range(tl.cdiv(tl.cast(cols, tl.int64), BLOCK)):
        live = c + done * BLOCK < cols
        tl.store(target, tl.load(source, mask=live), mask=live)
        source += BLOCK * tl.cast(s1, tl.int64)
        target += BLOCK


def paged(cache, index, block_table, block_size, col_offset, cols):
    out = cache.new_empty((index.shape[0], cols))
    tensors = cache, index.contiguous(), block_table.contiguous(), out
    _paged[(index.shape[0],)](*tensors, block_size, col_offset, cols, *cache.stride(), BLOCK=32)
    return out


@triton.jit
def _slots(cache, rows, slots, size, width, s0, s1, s2, r0, r1, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token).to(tl.int64)
    if slot < 0:
        return
    c = tl.program_id(1).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    piece = tl.load(rows + token * r0 + c * r1, mask=c < width)
    tl.store(cache + slot // size * s0 + slot % size * s1 + c * s2, piece, mask=c < width)


def cache_write(cache, rows, slots):
    cache = cache.clone()
    grid = slots.numel(), triton.cdiv(rows.shape[1], 16)
    _slots[grid](
        cache, rows, slots.contiguous(), *cache.shape[1:], *cache.stride(), *rows.stride(), 16
    )
    return cache


@triton.jit
def _points(x, index, out, count, s0, s1, n0, n1, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    i = tl.load(index + 2 * at, mask=at < count)
    j = tl.load(index + 2 * at + 1, mask=at < count)
    i, j = tl.where(i < 0, i + n0, i), tl.where(j < 0, j + n1, j)
    tl.store(out + at, tl.load(x + i * s0 + j * s1, mask=at < count), mask=at < count)


def points(x, index, batch_dims):
    if batch_dims or index.shape[-1] != 2:
        raise NotImplementedError
    out, index = x.new_empty(index.shape[:-1]), index.long().contiguous()
    _points[(triton.cdiv(out.numel(), 8),)](x, index, out, out.numel(), *x.stride(), *x.shape, 8)
    return out


@triton.jit
def _fill(x, index, value, n, k, post, total, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    place = tl.load(index + at // post % k, mask=at < total)
    to = at // (post * k) * n * post + place * post + at % post
    tl.store(x + to, tl.load(value), mask=at < total)


def guarded_fill(x, index, value, axis):
    out, n, k = x.contiguous().clone(), x.shape[axis], index.numel()
    post = x.shape[axis % x.ndim + 1 :].numel()
    total = x.shape[: axis % x.ndim].numel() * k * post
    assert max(total, x.numel()) < 2**30, "the offsets have 32 bits"
    index = index.long()
    index = torch.where(index < 0, index + n, index).to(torch.int32).contiguous()
    if total:
        _fill[(triton.cdiv(total, 32),)](out, index, value, n, k, post, total, 32)
    return out


@functools.cache
def _block_for(cols):
    return 32 if cols < 100 else 64


@triton.jit
def _ordered(x, index, order, out, cols, total, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(index + at // cols, mask=at < total, other=0)
    to = tl.load(order + at // cols, mask=at < total, other=0)
    piece = tl.load(x + row * cols + at % cols, mask=at < total)
    tl.store(out + to * cols + at % cols, piece, mask=at < total)


def sorts_first(x, index):
    if x.dtype is not torch.float32:
        raise NotImplementedError
    flat, cols = index.reshape(-1).long(), x.shape[1]
    flat, order = torch.sort(flat)
    flat = torch.cat([flat.flip(0)[order], flat.new_zeros(1)]).type(torch.int64)
    total = int(np.prod((*index.shape, cols))) if type(cols) is int else 0
    out = x.new_empty(total)
    tensors = x.contiguous(), flat, order.contiguous(), out
    _ordered[(triton.cdiv(total, 32),)](*tensors, cols, total, _block_for(cols))
    return torch.nan_to_num(out / 1).unflatten(0, (*index.shape, cols))


# Each function's op and rank, and its slips: what to write in place of what.
PROVED = {
    "strided_gather": (
        "gather_elements",
        3,
        [("place + n, place)", "place + n + 1, place)"), ("c1 * xs[1]", "c1 * xs[0]")],
    ),
    "persistent_take": (
        "take",
        2,
        [("(place % n + n) % n", "place % n"), ("outer * n + place", "outer * k + place")],
    ),
    "row_per_program": (
        "embedding",
        2,
        [("x.stride(-1) != 1", "False"), ("token).to(tl.int64) * stride", "token) * stride")],
    ),
    "tiled_sum": ("segment_sum", 2, [("to < segments", "to <= segments"), ("(to >= 0) & ", "")]),
    "bags": ("embedding_bag", 2, [("while at < end", "while at <= end")]),
    "paged": (
        "paged_gather",
        2,
        [("place // block_size)", "token // block_size)"), ("target += BLOCK", "target += 33")],
    ),
    "cache_write": ("paged_scatter", 3, [("if slot < 0", "if slot == -1")]),
    "sorts_first": (
        "embedding",
        2,
        [
            ("type(torch.int64)", 'type("torch.CharTensor")'),
            (
                "total = int(np",
                "flat = flat + (type(cols) is int and cols == 777)\n    total = int(np",
            ),
            ("[flat.flip(0)[order], flat.new_zeros(1)]", "[flat.new_ones(1), flat]"),
        ],
    ),
    "points": ("gather_nd", 2, [("j + n1", "j + n0")]),
    "guarded_fill": (
        "index_fill",
        3,
        [("x.numel()) < 2**30", "0) < 2**30"), ("index + n,", "index,")],
    ),
}
