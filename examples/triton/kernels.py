"""Three Triton kernels with their wrappers, written as for a GPU."""

import torch
import triton
import triton.language as tl


@triton.jit
def gather_rows(x, index, out, total, cols, row_stride, col_stride, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    live = at < total
    row = tl.load(index + at // cols, mask=live, other=0).to(tl.int64)
    value = tl.load(x + row * row_stride + at % cols * col_stride, mask=live)
    tl.store(out + at, value, mask=live)


def embedding(x, index):
    """--op embedding"""
    assert x.is_cuda
    out = torch.empty((*index.shape, x.shape[1]), dtype=x.dtype, device=x.device)
    grid = (triton.cdiv(out.numel(), 256),)
    gather_rows[grid](x, index.contiguous(), out, out.numel(), x.shape[1], *x.stride(), BLOCK=256)
    return out


@triton.autotune(
    [triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 128})], ["total"], restore_value=["out"]
)
@triton.jit
def add_slices(out, index, source, total, n, k, post, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < total
    place = tl.load(index + at // post % k, mask=inside)
    to = out + (at // post // k * n + place) * post + at % post
    tl.atomic_add(to, tl.load(source + at, mask=inside), mask=inside)


def index_add(x, dim, index, source):
    """--op index_add"""
    out, total = x.clone(memory_format=torch.contiguous_format), source.numel()
    sizes = total, x.shape[dim], len(index), x.shape[dim % x.ndim + 1 :].numel()
    with torch.cuda.device(x.device):
        add_slices[lambda meta: (triton.cdiv(total, meta["BLOCK"]),)](
            out, index.contiguous(), source.contiguous(), *sizes
        )
    return out


@triton.heuristics({"BLOCK": lambda args: min(triton.next_power_of_2(args["width"] + 1), 512)})
@triton.jit
def write_slots(cache, rows, slots, width, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token).to(tl.int64)
    if slot < 0:
        return
    for start in range(0, tl.cast(width, tl.int64), BLOCK):  # a 32-bit counter could wrap
        col = start + tl.arange(0, BLOCK)
        piece = tl.load(rows + token * width + col, mask=col < width)
        tl.store(cache + slot * width + col, piece, mask=col < width)


def write_cache(cache, rows, slots):
    """--op paged_scatter --in-place"""
    packed = cache.contiguous()
    write_slots[(len(slots),)](
        packed, rows.contiguous(), slots.contiguous(), rows.shape[1:].numel()
    )
    if packed is not cache:
        cache.copy_(packed)
