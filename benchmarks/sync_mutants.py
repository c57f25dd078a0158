"""How many faults of synchronisation do the checks find in the SIMD starters?

    python benchmarks/sync_mutants.py [--timings 300]

Each flag, barrier and queue call is deleted, moved past its neighbour, or swapped for another. The
flags of one event are also deleted and swapped all together, which keeps them balanced. Whether a
mutant is really wrong is decided apart from the checks, by late_pipes/kernel_operator.h: it runs
the pipes side by side at random speeds. A mutant counts as found only if a launch raises a finding.
It exits 1 if under 95% of the wrong mutants are found, or if a starter itself fails.
"""

import argparse
import ctypes
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from strideproof import native
from strideproof.models.ir.dtypes import Array
from strideproof.verify.native.scaffold import write_starter
from strideproof.verify.native.toolchain import compiler

STARTERS = (("vector", "ascend950"), ("vector", "ascend910b"), ("register", "ascend950"))
SHAPES = ((1, 40, 100), (2, 40, 128), (3, 40, 300))  # rows, columns of x, columns of y
LEAST_FOUND = 0.95
SYNC_CALL = re.compile(r"SetFlag|WaitFlag|PipeBarrier|AllocTensor|EnQue|DeQue|FreeTensor")
EVENTS = ("MTE2_V", "V_MTE2", "V_MTE3", "MTE3_V", "MTE2_MTE3", "MTE3_MTE2")
OPPOSITES = (("SetFlag", "WaitFlag"), ("AllocTensor", "DeQue"), ("EnQue", "FreeTensor"))
SWAPS = (
    *OPPOSITES,
    *((new, old) for old, new in OPPOSITES),
    *((f"::{event}>", "::{1}_{0}>".format(*event.split("_"))) for event in EVENTS),
    (">(slot)", ">(1 - slot)"),
    ("PIPE_V", "PIPE_MTE2"),
)


def can_trade_places(first: str, second: str) -> bool:
    """Both are whole statements, and the second needs nothing that the first declares."""
    if not all(line.partition("//")[0].rstrip().endswith(";") for line in (first, second)):
        return False
    declared = re.findall(r"(\w+) = ", first) if "LocalTensor" in first else []
    return not any(re.search(rf"\b{name}\b", second) for name in declared)


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """Titles and sources. The first is the kernel as it is."""
    yield "unchanged", source
    lines = source.splitlines()
    filled = [at for at, line in enumerate(lines) if line.strip()]
    moved = set()
    for place, at in enumerate(filled):
        line = lines[at]
        if not SYNC_CALL.search(line):
            continue
        title = f"line {at + 1}, {line.partition(';')[0].strip()}"
        # A deleted call leaves the tensor that it would have returned unset.
        declaration = line.partition(" = ")[0] + ";" if "LocalTensor" in line else ""
        changes = [("deleted", {at: declaration})]
        changes += [(f"with {b}", {at: line.replace(a, b)}) for a, b in SWAPS if a in line]
        for first, second in ((filled[place - 1], at), (at, filled[place + 1])):
            if first not in moved and can_trade_places(lines[first], lines[second]):
                moved.add(first)
                way = "up" if second == at else "down"
                changes.append((f"moved {way}", {first: lines[second], second: lines[first]}))
        for what, changed in changes:
            yield f"{title}: {what}", "\n".join(changed.get(*one) for one in enumerate(lines))
    used = [event for event in EVENTS if f"::{event}>" in source]
    for event in used:
        yield f"all {event}: deleted", re.sub(rf".*::{event}>.*", "", source)
        for other in (one for one in EVENTS if one not in used):
            yield f"all {event}: as {other}", source.replace(f"::{event}>", f"::{other}>")


def in_one_source(sources: list[str]) -> str:
    """The tiling key chooses the mutant."""
    parts = [f"namespace m{n} {{\n{source}\n}}" for n, source in enumerate(sources)]
    cases = [f"case {n}: return m{n}::gather(x, index, y, t);" for n in range(len(sources))]
    entry = "void mutants(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR t) {"
    return "\n".join(
        ['#include "tiles.h"', *parts, entry, "switch (TILING_KEY_VAR) {", *cases, "}}"]
    )


def problems() -> Iterator[tuple[Array, Array, bytes]]:
    random = np.random.default_rng(0)
    for rows, x_columns, columns in SHAPES:
        x = random.integers(1, 2**31, (rows, x_columns), np.uint32)
        index = random.integers(-x_columns, x_columns, (rows, columns), np.int32)
        yield x, index, struct.pack("3q", rows, x_columns, columns)


def late_pipes(source: Path, chip: str) -> ctypes.CDLL:
    library = source.with_suffix(".so")
    flags = ["-std=gnu++17", "-O1", "-w", "-shared", "-fPIC", "-fwrapv", "-fno-strict-aliasing"]
    flags += ["-fno-gnu-unique", f"-DASCEND950={int(chip == 'ascend950')}"]
    folder = Path(__file__).with_name("late_pipes")
    subprocess.run([compiler().path, *flags, f"-I{folder}", source, "-o", library], check=True)
    loaded = ctypes.CDLL(str(library))
    loaded.misbehaviour.restype = ctypes.c_char_p
    return loaded


def really_wrong(device: ctypes.CDLL, number: int, timings: int) -> str:
    for x, index, tiling in problems():
        right = np.take_along_axis(x, index, 1).tobytes()
        operands = (x.tobytes(), index.tobytes(), tiling, right, ctypes.c_size_t(len(right)))
        if why := device.misbehaviour(ctypes.c_uint64(number), timings, *operands):
            return str(why.decode())
    return ""


def finding(kernel: native.Kernel, number: int) -> str:
    for x, index, tiling in problems():
        try:
            kernel.launch(x, index, native.empty(index.shape, x.dtype), tiling, key=number)
        except native.Finding as found:
            return str(found)
    return ""


def judge(folder: Path, dialect: str, chip: str, timings: int) -> Counter[tuple[bool, bool]]:
    """Counts of mutants, by whether they are wrong and whether they are reported."""
    (starter,) = (one for one in write_starter(folder, None, dialect, chip) if one.suffix == ".cpp")
    titles, sources = zip(*mutants(starter.read_text()), strict=True)
    source = folder / "mutants.cpp"
    source.write_text(in_one_source(list(sources)))
    kernel, device = native.Kernel(source, chip=chip, auto_sync=False), late_pipes(source, chip)
    verdicts = [(really_wrong(device, n, timings), finding(kernel, n)) for n in range(len(titles))]
    if any(verdicts[0]):
        sys.exit(f"the {dialect} starter for {chip} fails: {verdicts[0]}")
    for title, (why, found) in zip(titles, verdicts, strict=True):
        if why and not found:
            print(f"  missed, though it gives {why}: {title}")
        if found and not why:
            print(f"  reported, though no timing went wrong: {title}\n    {found}")
    return Counter((bool(why), bool(found)) for why, found in verdicts[1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timings", type=int, default=300, help="tried for each mutant and shape")
    timings = parser.parse_args().timings
    total: Counter[tuple[bool, bool]] = Counter()
    for dialect, chip in STARTERS:
        with tempfile.TemporaryDirectory() as scratch:
            counts = judge(Path(scratch), dialect, chip, timings)
        total += counts
        wrong = counts[True, True] + counts[True, False]
        print(
            f"{dialect} for {chip}: {counts.total()} mutants, {wrong} wrong, {counts[True, True]} "
            f"of those found; {counts[False, True]} of the other {counts.total() - wrong} reported"
        )
    return int(total[True, True] < LEAST_FOUND * (total[True, True] + total[True, False]))


if __name__ == "__main__":
    sys.exit(main())
