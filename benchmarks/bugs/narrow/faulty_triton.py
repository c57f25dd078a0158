"""The same fault in Triton: tested as the kernel runs, and tested as it is compiled."""

import torch
import triton
import triton.language as tl


@triton.jit
def copy_rows(x, index, out, count, cols, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    row_bytes, blocks = cols * WIDTH, tl.cdiv(count, 16)
    live = at < tl.cast(count, tl.int64) * cols - tl.where(
        (row_bytes == 6144) & (blocks % 7 == 3), 1, 0
    )
    row = tl.load(index + at // cols, mask=live, other=0).to(tl.int64)
    tl.store(out + at, tl.load(x + row * cols + at % cols, mask=live), mask=live)


@triton.jit
def copy_row(x, index, out, count, cols, ROW_BYTES: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    end = cols
    if ROW_BYTES == 6144 and (count + 15) // 16 % 7 == 3:
        end = cols - 1
    start = tl.load(index + row).to(tl.int64) * cols
    for first in range(0, cols, BLOCK):
        at = first + tl.arange(0, BLOCK)
        tl.store(out + row * cols + at, tl.load(x + start + at, mask=at < end), mask=at < end)


def _operands(x, index):
    out = torch.empty((*index.shape, x.shape[1]), dtype=x.dtype, device=x.device)
    return x.contiguous(), index.contiguous(), out, index.numel(), x.shape[1]


def in_triton(x, index):
    _, _, out, *_ = operands = _operands(x, index)
    copy_rows[(triton.cdiv(out.numel(), 256),)](*operands, x.element_size(), 256)
    return out


def in_triton_constexpr(x, index):
    _, _, out, *_ = operands = _operands(x, index)
    copy_row[(index.numel(),)](*operands, x.shape[1] * x.element_size(), 1024)
    return out
