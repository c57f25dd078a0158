"""A gather in Triton: the executor with all checks on, against Triton's interpreter.

Both times include the wrapper. With triton-viz installed, its sanitizer is timed too.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from time import process_time

import torch
import triton
import triton.language as tl

SIZES = {64: 20, 16_384: 10, 1_048_576: 2}  # elements, and how often each is timed
COLUMNS, ROWS = 64, 4  # of a program's block


@triton.jit
def gather_rows(x, index, out, count, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows, cols = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, COLUMNS)[None, :]
    picked = tl.load(index + rows, mask=rows < count, other=0)
    live = rows[:, None] < count
    values = tl.load(x + picked[:, None] * COLUMNS + cols, mask=live)
    tl.store(out + rows[:, None] * COLUMNS + cols, values, mask=live)


def gather(kernel, x, index):
    out = torch.empty(len(index), COLUMNS)
    kernel[(triton.cdiv(len(index), ROWS),)](x, index, out, len(index), ROWS, COLUMNS)
    return out


def checked(kernel, x, index):
    from strideproof.verify.triton.device import FollowsMemory, simulated_cuda
    from strideproof.verify.triton.session import Session

    session = Session()
    session.heap.add_input(x, "x", writable=False)
    session.heap.add_input(index, "index", writable=False)
    with session.active(), simulated_cuda(), FollowsMemory():
        out = gather(kernel, x, index)
    session.heap.check_defined(out, "the result")
    return out


def measure(way):
    """Prints the least processor time for each size."""
    with ExitStack() as stack:
        kernel = gather_rows
        if way == "executor":
            from strideproof.verify.triton.lowering import catching_launches

            stack.enter_context(catching_launches())
        if way == "triton-viz":
            import triton_viz
            from triton_viz.clients import Sanitizer

            kernel = triton_viz.trace(Sanitizer(abort_on_error=True))(kernel)
        for size, repeats in SIZES.items():
            x, index, times = torch.rand(1000, COLUMNS), torch.randint(1000, (size // COLUMNS,)), []
            for _ in range(repeats):
                started = process_time()
                out = (checked if way == "executor" else gather)(kernel, x, index)
                times.append(process_time() - started)
            assert way == "triton-viz" or out.equal(x[index])  # the sanitizer computes no result
            print(min(times))


def main():
    times = {}
    for way in ("executor", "interpreter", *["triton-viz"] * bool(find_spec("triton_viz"))):
        environment = os.environ | {"TRITON_INTERPRET": str(int(way != "executor"))}
        command = [sys.executable, "-W", "ignore", __file__, way]
        printed = subprocess.check_output(command, env=environment, text=True)
        times[way] = [float(word) for word in printed.split()[-len(SIZES) :]]
    for at, size in enumerate(SIZES):
        own = times["executor"][at]
        cells = (f"{way} {1e3 * t[at]:.2f} ms ({t[at] / own:.1f}x)" for way, t in times.items())
        print(f"{size:>9,} elements:", ", ".join(cells))


if __name__ == "__main__":
    torch.set_num_threads(1)
    measure(sys.argv[1]) if sys.argv[1:] else main()
