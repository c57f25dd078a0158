"""Holds the Triton executor against a real GPU, one small kernel for each formula and dtype.

    python benchmarks/triton_against_gpu.py record FILE.npz     # needs the GPU
    python benchmarks/triton_against_gpu.py compare FILE.npz    # needs the same Triton, and no GPU

Operands are each pair of 16 edge values, and 256 drawn pairs. Results must have the same bits, but
any NaN equals any other. A formula marked `~` is rounded as the compiler likes, and gets a bound.
Lanes that Triton leaves undefined are not compared.
"""

import argparse
import multiprocessing
import runpy
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import torch

from strideproof.models.ir.dtypes import DTYPES
from strideproof.verify.emit.torch_arrays import to_torch

LANES, BATCH = 512, 40
KEY = "{}, {}: {}"
INTS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
FLOAT8 = {"float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}
IN_TRITON = {name: name for name in INTS + FLOATS} | FLOAT8 | {"bool": "int1"}

# `a` and `b` are blocks of 16 by 32, and `s` and `t` hold small whole numbers of the same dtype.
ON_ALL = """
tl.load(x + at, mask=at % 3 == 0, other=1.0); tl.load(x + at, mask=at < 77, other=b)
tl.where(col % 2 == 0, a, b); tl.reshape(tl.trans(a), (16, 32)); tl.split(tl.join(a, b))[1]
tl.gather(a, (at * 7) % 32, 1); tl.full((16, 32), 3, a.dtype)
"""
ON_NUMBERS = """
a + b; a - b; a * b; -a; a < b; a <= b; a > b; a >= b; a == b; a != b; a + 1; a * 3; a > 0.5
tl.abs(a); tl.minimum(a, b); tl.maximum(a, b); tl.where(a, 1, 2); a + at; a * 0.5
tl.load(x + at, mask=at % 3 == 0, other=-1); tl.flip(s, 1); tl.sort(s, 1)
tl.max(a, 1)[:, None]; tl.min(a, 0)[None, :]; tl.max(a); tl.sum(s, 1)[:, None]; tl.sum(s % 2)
tl.argmax(s, 1)[:, None]; tl.argmin(s, 0)[None, :]; tl.cumsum(s, 1); tl.cumsum(s, 0, reverse=True)
tl.cumprod(s % 2 + (col < 4), 1); tl.associative_scan(s, 1, last_set)
atomic(cells, tl.atomic_add(cells + row + 0 * col, s))
atomic(cells, tl.atomic_add(cells + at, b, mask=at % 3 == 0)); tl.atomic_add(cells + at, b)
atomic(cells, tl.atomic_max(cells + at, b)); atomic(cells, tl.atomic_min(cells + at, b))
atomic(cells, tl.atomic_max(cells + col + 0 * row, s)); tl.atomic_max(cells + at, b)
atomic(cells, tl.atomic_xchg(cells + at, b)); atomic(cells, tl.atomic_cas(cells + at, b, s))
"""
ON_INTS = """
a // divisor(a, b); a % divisor(a, b); a // 7; a % 7; a // 8; a % 8; (a | 1) // -3; a % -3
tl.cdiv(s, 3); a & b; a | b; a ^ b; ~a; a << (b & 7); a >> (b & 7); a << 5; a >> 5
tl.sum(a, 1)[:, None]; tl.cumsum(a, 1); tl.xor_sum(a, 1)[:, None]; tl.argmax(a, 1)[:, None]
tl.umulhi(a, b); a * 100000003 // 7; a + 2**31; a * n; a + wide; a < n; a < wide; ~ a / (b | 1)
atomic(cells, tl.atomic_and(cells + at, b)); atomic(cells, tl.atomic_or(cells + row + 0 * col, b))
atomic(cells, tl.atomic_xor(cells + col + 0 * row, b)); counted(a, n); tl.randint(7, a)
tl.reshape(tl.histogram(tl.reshape(s & 7, (512,)), 32), (1, 32))
tl.load(x + 128 + a.to(tl.int8)); tl.load(x + a.to(tl.uint8)); tl.load(x + (a > 0))
libdevice.popc(a); libdevice.clz(a); libdevice.ffs(a); twice(tl.dot(s, tl.trans(t)))
rounds(a, tl.max(a) // 2 - 2, tl.max(a) // 2 + 3); rounds(a, tl.min(s), tl.max(s)); a << b; a >> b
tl.gather(a, (s & 3), 0); tl.reshape(tl.histogram(tl.reshape(s, (512,)), 32), (1, 32))
"""
ON_FLOATS = """
~ a / b; s % t; a % b; tl.floor(a); tl.ceil(a); ~ tl.sqrt(a); tl.sqrt_rn(a); tl.div_rn(a, b)
tl.argmax(a, 1)[:, None]; tl.fma(a, b, -(a * b)); atomic(cells, tl.atomic_cas(cells + at, b, a + 1))
tl.fma(a, b, a); ~ s / 3 * t + s; tl.clamp(a, -2.5, 7.0); a * half; a + 0.1
tl.clamp(a, -2.5, 7.0, tl.PropagateNan.ALL); tl.maximum(a, b, tl.PropagateNan.ALL)
tl.minimum(a, b, tl.PropagateNan.ALL); ~ tl.exp(s / 3); ~ tl.exp2(s / 3); ~ tl.log(tl.abs(a))
~ tl.log2(tl.abs(s)); ~ tl.sin(s); ~ tl.cos(s); ~ tl.rsqrt(s); ~ tl.erf(s / 3); ~ tl.sigmoid(s)
libdevice.round(a - a * 2**-24); libdevice.round(a - a * 2**-53); libdevice.llrint(a)
libdevice.rint(a); libdevice.round(a); libdevice.trunc(a); libdevice.llrint(s / 2)
libdevice.isnan(a); libdevice.isinf(a); libdevice.signbit(b); libdevice.fmod(a, b)
libdevice.copysign(s, b); libdevice.nextafter(a, b); ~ libdevice.pow(s, t); ~ libdevice.tanh(a)
a.to(tl.float16, fp_downcast_rounding="rtz"); a.to(tl.bfloat16, fp_downcast_rounding="rtz")
a.to(tl.float8e5, fp_downcast_rounding="rtz"); twice(tl.dot(s, tl.trans(t)))
twice(tl.dot(s * 1.001, tl.trans(row == col).to(a.dtype)))
twice(tl.dot(s * 1.001, tl.trans(row == col).to(a.dtype), input_precision="ieee"))
"""
ON_BOOLS = "a & b; a | b; a ^ b; ~a; a + b; a * b; a < b; a == b; tl.sum(a, 1)[:, None]; tl.max(a)"
MIXED = ("a + b", "a < b")
MIXED_INTS = ("a // tl.where(b == -1, 3, b | 1)",)

HEAD = """
import triton
import triton.language as tl
from triton.language.extra import libdevice

@triton.jit
def divisor(a, b):
    return tl.where((b == 0) | ((b + 1).to(b.dtype) == 0), 3, b).to(b.dtype)

@triton.jit
def last_set(a, b):
    return tl.where(b > 0, b, a)

@triton.jit
def twice(a):
    return tl.reshape(tl.join(a, a), (16, 32))

@triton.jit
def counted(a, n):
    for i in range(n, n - 9, -2):
        a += i.to(a.dtype)
    return a

@triton.jit
def rounds(a, start, stop):
    for _ in range(start, stop):
        a += 1
    return a

@triton.jit
def atomic(cells, _):
    tl.debug_barrier()
    at = tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :]
    return tl.load(cells + at, volatile=True)
"""
KERNEL = """
@triton.jit
def kernel{number}(x, y, u, v, cells, out, kind, n, wide, half):
    row, col = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    at = row * 32 + col
    a, b, s, t = tl.load(x + at), tl.load(y + at), tl.load(u + at), tl.load(v + at)
    r = {text}
    if r.dtype == tl.int1:
        r = r.to(tl.int8)
    tl.store(out.to(tl.pointer_type(r.dtype)) + at, r)
    {kinds}
"""


def formulas():
    """As (the dtype of `a`, that of `b`, the formula)."""
    for dtype in IN_TRITON:
        texts = ON_ALL + ON_NUMBERS * (dtype in INTS + FLOATS) + ON_BOOLS * (dtype == "bool")
        texts += ON_INTS * (dtype in INTS) + ON_FLOATS * (dtype in FLOATS)
        own = [text.strip() for text in texts.replace("\n", ";").split(";") if text.strip()]
        for other, name in IN_TRITON.items():
            whole = dtype not in INTS + ("bool",) and other in INTS  # noqa: RUF005
            own += [f"tl.abs(s).to(tl.{name})"] * whole + [f"a.to(tl.{name})"]
            if other != dtype and {dtype, other} <= {*INTS, *FLOATS}:
                mixed = MIXED + MIXED_INTS * ({dtype, other} <= set(INTS))
                yield from ((dtype, other, text) for text in mixed)
        yield from ((dtype, dtype, text) for text in own)


def operands(name, second):
    """Edge values and drawn ones, and small whole numbers."""
    dtype, draw = DTYPES[name], np.random.default_rng(int(second))
    if name in INTS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        edges = [0, 1, 2, 3, 7, 100, -1, -2, -7, -100, low, low + 1, high, high - 1, high // 2]
        edges = [one % 256**dtype.itemsize for one in (*edges, 2**24 + 2**16 + 1)]
        edges = np.array(edges, f"u{dtype.itemsize}").view(dtype)
        drawn = draw.integers(low, high, 256, dtype, True) >> draw.integers(0, 8, 256, dtype)
    elif name == "bool":
        edges, drawn = np.arange(16) % 2 == 1, draw.random(256) < 0.5
    else:
        info = ml_dtypes.finfo(dtype)
        edges = [0, -0.0, 1, -1, 0.5, 2.5, -3.5, 300, np.inf, -np.inf, np.nan, info.max, info.tiny]
        edges = np.array([*edges, info.smallest_subnormal, 1 + 2**-8 + 2**-30, -1e10], np.float64)
        edges = edges.astype(dtype)
        drawn = (draw.standard_normal(256) * 4.0 ** draw.integers(-4, 4, 256)).astype(dtype)
    pairs = np.tile(edges, 16) if second else edges.repeat(16)
    small = draw.integers(0 if name.startswith("u") else -4, 5, LANES).astype(dtype)
    return np.concatenate([pairs, drawn]), small


def refusal(error):
    return "", np.frombuffer(repr(error)[-300:].encode(), np.uint8)


def results(chosen, device):
    """For each formula its dtype and bytes, or why it gave none."""
    names = [name for name in IN_TRITON if name != "bool"]
    kinds = "\n    ".join(
        f"if r.dtype == tl.{IN_TRITON[name]}: tl.store(kind, {at})" for at, name in enumerate(names)
    )
    made = {}
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        path, source = Path(folder, "kernels.py"), HEAD
        for number, (_, _, text) in enumerate(chosen):
            source += KERNEL.format(number=number, text=text.removeprefix("~ "), kinds=kinds)
        path.write_text(source)
        kernels = runpy.run_path(str(path))
        for number, (first, second, text) in enumerate(chosen):
            (a, s), (b, t) = operands(first, False), operands(second, True)
            given = [to_torch(one.copy()).to(device) for one in (a, b, s, t, a)]
            if "cells + row" in text or "cells + col" in text:
                given[-1] = given[2].clone()
            out = torch.zeros(8 * LANES, dtype=torch.uint8, device=device)
            kind = torch.zeros(1, dtype=torch.int32, device=device)
            key = KEY.format(first, second, text)
            try:
                kernels[f"kernel{number}"][(1,)](*given, out, kind, -5, 2**40 + 3, 0.1)
            except Exception as error:
                made[key] = refusal(error)
            else:
                made[key] = names[int(kind)], out.cpu().numpy()
    return made


def results_on(chosen, device):
    if device == "cuda":
        return results(chosen, device)
    from strideproof.verify.triton.lowering import catching_launches

    with catching_launches():
        return results(chosen, device)


def isolated(chosen, device):
    """Triton's compiler aborts on some formulas, and a fault spoils a process's later launches."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            return pool.submit(results_on, chosen, device).result()
    except RuntimeError as error:
        if len(chosen) == 1:
            return {KEY.format(*chosen[0]): refusal(error)}
        return isolated(chosen[::2], device) | isolated(chosen[1::2], device)


def all_results(device, jobs, only=""):
    every = [one for one in formulas() if only in KEY.format(*one)]
    multiprocessing.set_forkserver_preload(["torch", "triton", "ml_dtypes"])
    with ThreadPoolExecutor(jobs) as pool:
        batches = [every[at : at + BATCH] for at in range(0, len(every), BATCH)]
        parts = pool.map(partial(isolated, device=device), batches)
        return {key: one for part in parts for key, one in part.items()}


def record(path, jobs):
    made = all_results("cuda", jobs)
    dtypes, raws = zip(*made.values(), strict=True)
    raws = [np.pad(raw, (0, 8 * LANES - raw.size)) for raw in raws]
    np.savez_compressed(path, keys=list(made), dtypes=dtypes, raws=raws)


def undefined(text, dtype, a, b):
    """A shift by the width or more, and a float that does not fit its integer."""
    if text in ("a << b", "a >> b"):
        return (b < 0) | (b >= 8 * b.itemsize)
    if a.dtype.kind in "fV" and text in (f"a.to(tl.{dtype})", "libdevice.llrint(a)"):
        whole, limits = np.trunc(a.astype(np.float64)), np.iinfo(dtype)
        return ~((whole >= limits.min) & (whole < float(limits.max + 1)))
    return False


def differences(key, dtype, ours, theirs):
    """The lanes that differ, in words."""
    ours, theirs = (raw.view(DTYPES[dtype])[:LANES] for raw in (ours, theirs))
    same = ours.view(f"u{ours.itemsize}") == theirs.view(f"u{ours.itemsize}")
    if dtype not in INTS:
        wide, other = ours.astype(np.float64), theirs.astype(np.float64)
        same |= np.isnan(wide) & np.isnan(other)
        if ": ~ " in key:
            eps = float(ml_dtypes.finfo(ours.dtype).eps)
            same |= np.isclose(wide, other, 4 * eps, 4 * eps)
    first, second = key.partition(":")[0].split(", ")
    a, b = operands(first, False)[0], operands(second, True)[0]
    if dtype in INTS:
        same |= undefined(key.partition(": ")[2], dtype, a, b)
    return [f"{a[n]}, {b[n]}: {ours[n]} for {theirs[n]}" for n in np.flatnonzero(~same)]


def compare(path, jobs, only):
    saved = np.load(path)
    theirs = dict(zip(saved["keys"], zip(saved["dtypes"], saved["raws"], strict=True), strict=True))
    counts = Counter()
    for key, (dtype, raw) in all_results("cpu", jobs, only).items():
        their_dtype, their_raw = theirs.get(key) or sys.exit(f"{path} lacks {key}; record again")
        said = [bytes(one).rstrip(b"\0").decode("latin1") for one in (raw, their_raw)]
        if not dtype and not their_dtype:
            verdict, detail = "refused by both", ""
        elif not dtype or not their_dtype:
            verdict, detail = f"refused by the {'GPU' if dtype else 'executor'}", said[bool(dtype)]
        elif dtype != their_dtype:
            verdict, detail = "differ", f"{dtype} for {their_dtype}"
        else:
            wrong = differences(key, dtype, raw, their_raw)
            verdict = "differ" if wrong else "agree"
            detail = f"{len(wrong)} lanes; {'; '.join(wrong[:3])}" * bool(wrong)
        counts[verdict] += 1
        if detail:
            print(f"{verdict}: {key}: {detail}")
    print(dict(counts))
    return bool(counts["differ"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("record", "compare"))
    parser.add_argument("file")
    parser.add_argument("--jobs", type=int, default=8, help="processes")
    parser.add_argument("--only", default="", help="compare the formulas that hold this text")
    given = parser.parse_args()
    with np.errstate(all="ignore"):
        if given.step == "record":
            record(given.file, given.jobs)
        else:
            sys.exit(compare(given.file, given.jobs, given.only))
