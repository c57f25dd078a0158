"""Seeded Triton kernels over the operations. As a script, it runs them and saves the results."""

import importlib.util
import random
import sys
from pathlib import Path

import torch

INTS = ("int8", "int16", "int32", "int64", "uint8", "uint32")
FLOATS = ("float16", "float32", "float64")
GRID, ROWS, COLS = (3, 2), 4, 8
# Each makes a block of 4 by 8 from the blocks a and b. `p` is the program's number.
ON_ANY = [
    "a + b",
    "a - b",
    "a * b",
    "tl.minimum(a, b)",
    "tl.maximum(a, b)",
    "tl.where(a < b, a, b + b)",
    "(a <= b) ^ (a > 3)",
    "(a == b) | ((a >= b) & (b != 2))",
    "tl.abs(a)",
    "tl.max(a, 1)[:, None] - b",
    "tl.min(a, 0)[None, :] + b",
    "tl.argmax(a, 1)[:, None] + col",
    "tl.sum(a.to(tl.float64), 0)[None, :] + row",
    "tl.cumsum(a.to(tl.int32), 1)",
    "tl.cumsum(a.to(tl.int64), 0, reverse=True)",
    "tl.reshape(tl.trans(a), (4, 8))",
    "tl.split(tl.join(a, b))[1]",
    "clipped(a, b, p)",
    "looped(a, b, p)",
    "halved(a, p)",
    "tl.associative_scan(a, 1, larger)",
    "tl.reduce(a, 0, larger)[None, :] + b",
    "tl.reshape(tl.permute(tl.reshape(a, (2, 4, 4)), (2, 0, 1)), (4, 8))",
]
ON_INTS = [
    "a // (b | 1)",
    "a % (b | 1)",
    "a & b",
    "a | b",
    "a ^ b",
    "a << (b & 3)",
    "a >> (b & 3)",
    "a.to(tl.int32) * 100000003 // 7",
    "tl.umulhi(a.to(tl.uint32) * 99991, b.to(tl.uint32))",
    "a.to(tl.uint32) < b.to(tl.uint32)",
    "tl.xor_sum(a.to(tl.int32), 1)[:, None] + col",
    "a.to(tl.int8).to(tl.uint8, bitcast=True)",
]
ON_FLOATS = [
    "a / (tl.abs(b) + 1)",
    "-a",
    "tl.floor(f / 3)",
    "tl.ceil(f / 3)",
    "tl.sqrt(tl.abs(f))",
    "tl.exp(f / 64)",
    "tl.log(tl.abs(f) + 1)",
    "tl.exp2(f / 64)",
    "tl.log2(tl.abs(f) + 1)",
    "tl.sin(f)",
    "tl.cos(f)",
    "tl.rsqrt(tl.abs(f) + 1)",
    "tl.erf(f / 32)",
    "tl.sigmoid(f / 9)",
    "tl.fma(f, f, f)",
    "tl.clamp(f, -2.5, 7.0)",
    "f.to(tl.int32, bitcast=True)",
    "(f / 3).to(tl.int16)",
]

HEAD = """
import triton
import triton.language as tl

@triton.jit
def larger(a, b):
    return tl.where(a > b, a, b)

@triton.jit
def clipped(a, b, p):
    if p % 3 == 0:
        return a
    if p > 3:
        a = tl.maximum(a, b)
    else:
        a = tl.minimum(a, b)
    return a

@triton.jit
def looped(a, b, p):
    for i in range(p, 1, -2):
        for j in range(i % 3):
            a = tl.where(a < b, b, a - b).to(a.dtype)
    return a

@triton.jit
def halved(a, p):
    n, total = p + 0, a.to(tl.int32)
    while n > 0:
        total += n
        n = n // 2
    return total

@triton.jit
def atomics(x, y, out, n):
    at = tl.program_id(0) * 8 + tl.arange(0, 8)
    a, to = tl.load(x + at).to(tl.int32), tl.load(y + at).to(tl.int32) & 7
    cells = out.to(tl.pointer_type(tl.int32))
    tl.atomic_add(cells + to, a, mask=at < n)
    tl.atomic_max(cells + 8 + to, a)
    tl.atomic_min(cells + 16 + to, a)
    tl.atomic_xor(cells + 24 + to, a)
    tl.atomic_or(cells + 32 + to, a)
    own = cells + 64 + 24 * tl.program_id(1) + at
    tl.atomic_xchg(own, a)
    tl.store(own + 64, tl.atomic_cas(own, a | 1, to) + tl.atomic_and(own, a + 5))
    tl.store(own + 128, tl.load(own))

@triton.jit
def product(x, y, out, n):
    if tl.program_id(0) + tl.program_id(1) > 0:
        return
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    a, b = tl.load(x + at % n).to(tl.float16), tl.load(y + at % 191).to(tl.float16)
    tl.store(out + at, tl.dot(a, tl.trans(b)))
    tl.store(out + 256 + tl.arange(0, 8), tl.histogram(tl.load(x + tl.arange(0, 64)) & 7, 8))
"""
KERNEL = """
@triton.jit
def kernel{number}(x, y, out, n):
    p = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1)
    row, col = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    at = p * 32 + row * 8 + col
    a = tl.load(x + at, mask=at < n, other=1).to(tl.{dtype})
    b = tl.load(y + at).to(tl.{dtype})
    f = a.to(tl.float32)
"""
STORE = "    tl.store(out + {at} * 192 + at, ({text}).to(tl.float64))\n"


def kernels(seed):
    """Their source, and for each one what it stores. Every formula comes in two dtypes."""
    draw, source, listed = random.Random(seed), HEAD, {"atomics": [], "product": []}
    for dtypes, own in ((INTS, ON_INTS), (FLOATS, ON_FLOATS)):
        formulas = [*ON_ANY, *own] * 2
        draw.shuffle(formulas)
        for at, dtype in enumerate(dtypes):
            name, some = f"kernel{len(listed)}", formulas[at :: len(dtypes)]
            source += KERNEL.format(number=len(listed), dtype=dtype)
            source += "".join(STORE.format(at=n, text=text) for n, text in enumerate(some))
            listed[name] = [f"{text} in {dtype}" for text in some]
    return source, listed


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def results(path, seed):
    module, random_bits, made = imported(path), torch.Generator().manual_seed(seed), {}
    for name, formulas in kernels(seed)[1].items():
        x, y = torch.randint(-100, 100, (2, 192), generator=random_bits, dtype=torch.int32)
        out = torch.zeros(len(formulas) or 2, 192, dtype=torch.float64)
        getattr(module, name)[GRID](x, y, out, 19 if name == "atomics" else 187)
        made[name] = out.view(torch.int32) if name == "atomics" else out
    return made


if __name__ == "__main__":
    torch.save(results(Path(sys.argv[1]), int(sys.argv[2])), sys.argv[3])
