"""Peak memory of importing and minimizing a dump, as a multiple of its size. Linux only.

Usage: python benchmarks/dump_memory.py [MEGABYTES [KIND...]]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from strideproof import read_case

KERNELS = """
import numpy as np

def take(x, index, axis):  # does not wrap a negative index
    return x.take(index.clip(0), axis)

def embedding(x, index):  # counts elements in 25 bits, so most of the table has to stay
    return x[index * x.shape[1] % 2**25 // x.shape[1]]

def gather_elements(x, index, axis):  # the same
    return np.take_along_axis(x, index.clip(0), axis)

def index_reduce(x, index, source, axis, reduce, include_self):  # loses updates that collide
    y = x.copy()
    y[index] += source
    return y
"""


def dumps(megabytes):
    random, rows = np.random.default_rng(0), megabytes * 10**6 // (4 * 256)
    index = random.integers(rows, size=4096)
    yield (
        "take",
        lambda: {
            "x": random.random((rows, 256), np.float32),
            "index": np.r_[index, -5, index],
        },
    )
    yield "embedding", lambda: {"x": random.random((rows, 256), np.float32), "index": index}
    yield (
        "index_reduce",
        lambda: {
            "x": random.random((rows, 256), np.float32),
            "index": index,
            "source": random.random((4096, 256), np.float32),
            "reduce": "add",
        },
    )
    yield (
        "gather_elements",
        lambda: {
            "x": random.random((rows // 3, 256), np.float32),
            "index": random.integers(-1, 256, (rows // 3, 256)),
            "axis": 1,
        },
    )


def peaks(*words):
    """Seconds, and the peak bytes of all processes together (PSS) and of the largest (RSS)."""
    began, together, largest = time.monotonic(), 0, 0
    command = [sys.executable, "-m", "strideproof", *map(str, words)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                used = [one.memory_full_info() for one in (run, *run.children(recursive=True))]
                together = max(together, sum(one.pss for one in used))
                largest = max(largest, *(one.rss for one in used))
            time.sleep(0.01)
    assert run.returncode == 0, words
    return time.monotonic() - began, together, largest


def main(megabytes=200, *kinds):
    megabytes = int(megabytes)
    for op, arrays in dumps(megabytes):
        if kinds and op not in kinds:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch)
            np.savez(home / "dump.npz", **arrays())
            (home / "k.py").write_text(KERNELS)
            rows = {"import": peaks("import", home / "dump.npz", "--op", op, "--out", home / "in")}
            (case,) = (home / "in").glob("*.json")
            target = ("--target", home / f"k.py:{op}", "--op", op)
            rows["minimize"] = peaks("minimize", case, *target, "--out", home / "small.json")
            left = sum(one.size for one in read_case(home / "small.json").inputs.values())
        for step, (seconds, together, largest) in rows.items():
            print(
                f"{op:16} {step:9} {seconds:5.1f} s  all processes {together / 1e6:5.0f} MB "
                f"({together / 1e6 / megabytes:.1f}x)  largest {largest / 1e6:5.0f} MB"
            )
        print(f"{op:16} {left} input elements are left")


if __name__ == "__main__":
    main(*sys.argv[1:])
