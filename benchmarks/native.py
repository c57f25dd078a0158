"""Checked launches a second of the starter kernels, on one core.

    python benchmarks/native.py [--seconds 1]

A launch is the whole adapter: tiling in Python, a fresh output, the run with every check on, and
the copy back. The baseline is the plain NumPy op. Times are CPU time. It exits 1 if a small launch
falls below 2,000 a second.
"""

import argparse
import runpy
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.verify.native.scaffold import write_starter

COLUMNS = 16
SMALL_ELEMS = 256
LEAST_SMALL_PER_S = 2000


def scatter_add(x: Any, index: Any, updates: Any, axis: int, reduce: str) -> Any:
    y = x.copy()
    np.add.at(y, (index, np.arange(COLUMNS)), updates)
    return y


def segment_sum(data: Any, ids: Any, num_segments: int) -> Any:
    y = np.zeros((num_segments, COLUMNS), data.dtype)
    np.add.at(y, ids, data)
    return y


def workloads(elems: int) -> Iterator[tuple[tuple[str, ...], Callable[..., Any], tuple[Any, ...]]]:
    """A starter by op, dialect and chip; the NumPy op; the arguments."""
    random, rows = np.random.default_rng(0), elems // COLUMNS
    x = random.integers(-8, 8, (rows, COLUMNS)).astype(np.float32)  # sums are exact in any order
    index = random.integers(0, rows, x.shape)
    yield ("gather_elements",), np.take_along_axis, (x, index, 0)
    yield ("scatter_elements",), scatter_add, (x, index, x[::-1].copy(), 0, "add")
    yield ("segment_sum",), segment_sum, (x, index[:, 0] % 8, 8)
    for simd in (("vector", "ascend950"), ("vector", "ascend910b"), ("register", "ascend950")):
        yield ("gather_elements", *simd), np.take_along_axis, (x, index % COLUMNS, 1)


def per_second(call: Callable[[], Any], seconds: float) -> float:
    start, count = time.process_time(), 0
    while (spent := time.process_time() - start) < seconds:
        call()
        count += 1
    return count / spent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="CPU time for each figure")
    seconds = parser.parse_args().seconds
    slow = False
    print(f"{'kernel':36}{'elements':>10}{'launches/s':>12}{'ns/element':>12}{'x NumPy':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        for elems in (SMALL_ELEMS, 16384, 1 << 20):
            for starter, plain, arguments in workloads(elems):
                op = " ".join(starter)
                write_starter(Path(scratch, op), *starter)
                target = runpy.run_path(str(Path(scratch, op, "target.py")))["target"]
                np.testing.assert_array_equal(target(*arguments), plain(*arguments))
                rate = per_second(partial(target, *arguments), seconds)
                ratio = per_second(partial(plain, *arguments), seconds / 4) / rate
                print(f"{op:36}{elems:10,}{rate:12,.0f}{1e9 / rate / elems:12.0f}{ratio:9.0f}")
                slow |= elems == SMALL_ELEMS and rate < LEAST_SMALL_PER_S
    return int(slow)


if __name__ == "__main__":
    sys.exit(main())
